#!/usr/bin/env bash
# Runs nginx in front of a service, and reloads it whenever the service's endpoints change.
# It needs nginx, jq, and a login with at least the viewer role.
set -euo pipefail
if (($# != 3)); then
	echo "usage: $0 OWNER JOB [HOST:]PORT    the job must have a port named http" >&2
	exit 2
fi
# The owner is named because anyone may take the name of a job that has ended.
owner=$1 job=$2 listen=$3
PATH=$PATH:/usr/sbin

dir=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$dir"' EXIT
chmod 755 "$dir" # under root, nginx's workers have another account
cp "$(dirname "$0")/nginx.conf" "$dir"
echo "listen $listen;" >"$dir/listen.conf"
touch "$dir/servers.conf"

nginx -p "$dir" -c nginx.conf -e stderr &
nginx=$!
until [[ -s $dir/nginx.pid ]]; do
	kill -0 $nginx 2>/dev/null
	sleep 0.05
done

# One line of server directives for each list of endpoints. Only an IPv6 address takes brackets.
directives='[.endpoints[] | select(.ports.http)
	| (.address | if contains(":") then "[\(.)]" else . end) as $host
	| "server \($host):\(.ports.http) max_fails=0;"] | join(" ")'
berth endpoints "$job" --owner "$owner" --watch -o json | jq --unbuffered -r "$directives" | while read -r servers; do
	echo "$servers" >"$dir/servers.new"
	mv "$dir/servers.new" "$dir/servers.conf"
	kill -HUP $nginx
done &

# If either ends, so does the other.
wait -n
