#!/bin/sh
set -eu
. ./venv.sh
"$venv/bin/ruff" check --no-cache . ../../bench/functions --config pyproject.toml
"$venv/bin/ruff" format --no-cache --check . ../../bench/functions --config pyproject.toml
"$venv/bin/mypy" --cache-dir "$venv/mypy-cache"
