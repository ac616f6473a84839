# shellcheck shell=bash
# What the tests that boot a guest share. They run in the repository's root, with the kernel and programs that make setup got.
set -euo pipefail
shopt -s inherit_errexit

cache=${TOOLS:-$HOME/.cache/berth-tools}/guest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# boot MEMORY SECONDS ARGUMENTS [ARCHIVE] boots with $work/root as the root, laid over a cpio archive if one is given.
# The guest reports on its second serial port, where the kernel's messages cannot split a line.
boot() {
	cp -R e2e/kernel/guest "$work/root/test"
	chmod -R a+rX "$work/root"
	{
		[[ -z ${4:-} ]] || cat "$4"
		(cd "$work/root" && find . | cpio --quiet -o -H newc -R 0:0)
	} >"$work/initrd"
	# The guest's clock counts instructions and skips idle time, so no load on this machine can make anything in it time out.
	timeout --foreground "$2" qemu-system-x86_64 -accel tcg -nic none -m "$1" -nodefaults -display none -no-reboot \
		-icount shift=0,sleep=off -rtc clock=vm \
		-kernel "$cache/vmlinuz" -initrd "$work/initrd" -append "console=ttyS0 panic=-1 $3" \
		-serial "file:$work/console" -serial stdio </dev/null | stdbuf -oL tr -d '\r' | tee "$work/report" || true
	if ! grep -qx PASS "$work/report"; then
		tail -n 40 "$work/console" >&2
		fail "the guest did not pass; above is the end of its console"
	fi
}
