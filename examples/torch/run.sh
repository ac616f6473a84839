#!/bin/sh
# Starts two agents on this machine's loopback, and runs allreduce.py across them.
# Usage: run.sh BERTH PYTHON, both as absolute paths.
set -eu
berth=$1 python=$2
cd "$(dirname "$0")"
data=$(mktemp -d)
unset BERTH_ADDR BERTH_TOKEN
export BERTH_DATA_DIR="$data/a"
daemons=

finish() {
	"$berth" stop allreduce >/dev/null 2>&1 || true
	# shellcheck disable=SC2086 # it is a list
	kill $daemons 2>/dev/null || true
	wait
	rm -rf "$data"
}
trap finish EXIT
trap 'exit 130' INT TERM

"$berth" start --master --listen 127.0.0.1:0 --node-id a --advertise 127.0.0.1 --run-as "$(id -un)" >"$data/a.log" 2>&1 &
daemons=$!
until grep -qs '^Node a is up' "$data/a.log"; do
	kill -0 "$daemons" 2>/dev/null || { cat "$data/a.log" && exit 1; }
	sleep 0.2
done
server=$(sed -n 's/^Berth is serving on \([^ ,]*\).*/\1/p' "$data/a.log")
"$berth" token create --name join --role node >"$data/token" 2>/dev/null
"$berth" start --join "$server" --token-file "$data/token" --data-dir "$data/b" --node-id b \
	--advertise 127.0.0.1 --run-as "$(id -un)" --log-level warn &
daemons="$daemons $!"

"$berth" run --name allreduce --gang --count 2 --max-per node=1 --schedule-timeout 1m \
	--env GLOO_SOCKET_IFNAME=lo -- "$python" allreduce.py
