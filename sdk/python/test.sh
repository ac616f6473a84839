#!/bin/sh
set -eu
. ./venv.sh

# The wheel, with only what it says that it needs, runs the examples and the scenarios outside the checkout.
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
"$venv/bin/hatchling" build -t wheel -d "$outside"
"$python" -m venv --without-pip "$outside/venv"
"$venv/bin/pip" --python "$outside/venv/bin/python" install -q -c requirements-dev.txt "$outside"/berth-*.whl
BERTH_TEST_PYTHON=$outside/venv/bin/python "$venv/bin/pytest" -q "$@"
cp example.py "$outside"
cd "$outside"
test -f venv/lib/*/site-packages/berth/py.typed
venv/bin/python -I example.py >printed
printf 'hello from n1\nSUCCEEDED\n' | diff - printed
