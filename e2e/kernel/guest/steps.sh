# shellcheck shell=sh
# The steps that both guests' tests are written in. Each test defines diagnose, to show its logs.
set -eu
cd /
mkdir -m 777 /run/test

fail() {
	echo "FAIL: $*"
	berth ps | cat
	diagnose
	exit 1
}

# expect WHAT TEXT PATTERN
expect() {
	# shellcheck disable=SC2254 # it is a pattern
	case $2 in
	$3) echo "ok: $1" ;;
	*) fail "$1: got '$2', want '$3'" ;;
	esac
}

# await COMMAND... repeats a command until it succeeds.
await() {
	deadline=$(($(date +%s) + 60))
	until last=$("$@" 2>&1); do
		[ "$(date +%s)" -lt $deadline ] || fail "timed out waiting for: $*: $last"
		sleep 1
	done
}

# outcome COMMAND... prints what the command does, and then its exit status.
outcome() {
	status=0
	"$@" 2>&1 || status=$?
	echo "status $status"
}

# hold NAME FLAG... starts a job that waits for orders, and returns once it runs.
hold() {
	name=$1
	shift
	mkfifo -m 666 "/run/test/$name.order"
	berth run -d --name "$name" "$@" -- sh /test/job.sh "$name" >/dev/null
	await test -s "/run/test/$name.pid"
}

pid_of() { cat "/run/test/$1.pid"; }
cgroup_of() { echo "/sys/fs/cgroup$(cut -d : -f 3 "/proc/$(pid_of "$1")/cgroup")"; }
supervisor_of() { sed -n 's/^PPid:\s*//p' "/proc/$(pid_of "$1")/status"; }

# order NAME COMMAND has a held job run a last command, and prints how the job ended.
order() {
	# Opened for reading too, so that a job that has died does not block this.
	echo "$2" 1<>"/run/test/$1.order"
	outcome berth wait "$1"
}

# take MIB prints a command that takes so much memory, and exits 0 if it gets it.
take() { echo "dd if=/dev/zero of=/dev/null bs=${1}M count=1"; }

# exhaust_node NAME orders a job to take more than the node has. A file takes most of it first, which is quicker to emulate.
exhaust_node() {
	mkdir -p /ballast
	mount -t tmpfs -o size=100% ballast /ballast
	available=$(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo)
	fallocate -l $(((available - 64 * 1024) * 1024)) /ballast/file
	order "$1" "$(take 200)"
	umount /ballast
}
