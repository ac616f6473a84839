#!/usr/bin/env bash
# Types $WORK/step.sh into a machine's shell, or with no name into the scenario's own, and prints all that it shows: type.sh NAME
# A shell keeps its directory and its exported variables from one step to the next.
set -euo pipefail
name=$1

if [[ $name && ${2:-} != entered ]]; then
	site=/proc/$(<"$WORK/site.pid")/ns
	exec nsenter --net="$site/net" --mount="$site/mnt" --pid="$site/pid_for_children" \
		nsenter --target "$(<"$WORK/machines/$name/pid")" --mount --uts bash "$0" "$name" entered
fi
if [[ $name ]]; then
	export HOME=/var/home/you TMPDIR=/var/tmp TEST_PATH=$PATH PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
	cd "$HOME"
fi

# The output goes to a file, as a command in the background would hold a pipe open.
screen=$(mktemp -p "$WORK" screen.XXXXXX)
status=0
bash -e -o pipefail -c '
	[[ ! -e $0 ]] || . "$0"
	trap "{ export -p; printf \"cd %q\n\" \"\$PWD\"; } >\"\$0\"" EXIT
	. "$WORK/step.sh"' "$WORK/shell-$name" >>"$screen" 2>&1 || status=$?
cat "$screen"
exit $status
