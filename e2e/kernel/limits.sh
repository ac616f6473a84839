#!/usr/bin/env bash
# Tests limits on a real kernel: boots Debian's, with BusyBox and bin/berth, and runs guest/limits.sh.
cd "$(dirname "$0")/../.." || exit
source e2e/kernel/host.sh

# Only CI must have what it takes.
skip() {
	[[ ${CI:-} != true ]] || fail "$*"
	echo "SKIP: $*"
	exit 0
}

if [[ $(uname -sm) != 'Linux x86_64' ]]; then
	echo 'SKIP: the guest runs this build of berth, so it must be for linux/amd64'
	exit 0
fi
for tool in qemu-system-x86_64 cpio runc docker-registry; do
	command -v $tool >/dev/null || skip "$tool is missing; apt install qemu-system-x86 cpio runc docker-registry"
done
[[ -e $cache/overlay.ko || $(kernel_package) ]] || skip "apt does not know Debian's linux-image-cloud-amd64"
[[ -e $cache/busybox ]] || fetch busybox-static '*/bin/busybox' busybox

install -D "$cache/busybox" "$work/root/bin/busybox"
install bin/berth "$work/root/bin/berth"
fetch_kernel
install -D -t "$work/root/opt" "$cache/overlay.ko" "$(command -v runc)" "$(command -v docker-registry)"
for library in $(ldd "$work"/root/opt/{runc,docker-registry} | grep -o '\s/\S*' | sort -u); do
	install -D "$library" "$work/root$library"
done
ln -s test/init "$work/root/init"
boot 512 900 ''
