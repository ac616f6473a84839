# shellcheck shell=bash
# What the tests that boot a guest share. They run in the repository's root, and install nothing on this machine.
set -euo pipefail
shopt -s inherit_errexit

cache=${TOOLS:-$HOME/.cache/berth-tools}/guest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# fetch PACKAGE PATTERN NAME keeps one file of a Debian package in the cache, as NAME.
fetch() {
	(cd "$work" && apt-get -qq -o APT::Sandbox::User=root download "$1") || fail "could not download $1; run apt-get update"
	mkdir -p "$cache"
	dpkg-deb --fsys-tarfile "$work/$1"_*.deb | tar -xO --wildcards "$2" >"$cache/$3.$$"
	mv "$cache/$3.$$" "$cache/$3"
}

# kernel_package prints the name of Debian's cloud kernel, or nothing if apt knows none.
kernel_package() {
	{ apt-cache depends linux-image-cloud-amd64 2>/dev/null || true; } | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }'
}

# fetch_kernel keeps the kernel and its module for overlays, which must be of one build.
fetch_kernel() {
	[[ ! -e $cache/vmlinuz || ! -e $cache/overlay.ko ]] || return 0
	fetch "$(kernel_package)" './boot/vmlinuz-*' vmlinuz
	fetch "$(kernel_package)" '*/overlay.ko*' overlay.ko
}

# boot MEMORY SECONDS ARGUMENTS [ARCHIVE] boots with $work/root as the root, laid over a cpio archive if one is given.
# The guest reports on its second serial port, where the kernel's messages cannot split a line.
boot() {
	fetch_kernel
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
