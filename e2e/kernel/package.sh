#!/usr/bin/env bash
# Tests the package under systemd: boots a Debian, and runs guest/package.sh.
#   package.sh SUITE DEB [OLDER-DEB]
# The guest begins with the older package, or else the same one, and upgrades under a running job.
if (($# < 2 || $# > 3)); then
	echo "usage: $0 SUITE DEB [OLDER-DEB]" >&2
	exit 2
fi
suite=$1
new=$(realpath -e "$2") && old=$(realpath -e "${3:-$2}") || exit
cd "$(dirname "$0")/../.." || exit
source e2e/kernel/host.sh

command -v mmdebstrap >/dev/null || fail 'mmdebstrap is missing; apt install mmdebstrap'

# The whole system is the initramfs, so the kernel needs no module for a disk.
system=$cache/$suite.cpio
if [[ ! -e $system ]]; then
	echo "building $system"
	mkdir -p "$cache"
	# shellcheck disable=SC2016 # the hook's shell expands $1
	mmdebstrap --quiet --architectures=amd64 --variant=essential --include=systemd,passwd \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--customize-hook='rm -r "$1"/var/cache/apt "$1"/var/lib/apt/lists/*_*; : >"$1/etc/resolv.conf"' \
		--customize-hook='cd "$1" && find . -xdev ! -name system.cpio | cpio --quiet -o -H newc >system.cpio' \
		--customize-hook="download /system.cpio $work/system.cpio" "$suite" /dev/null
	mv "$work/system.cpio" "$system"
fi

install -D -m 644 e2e/kernel/guest/test.service "$work/root/etc/systemd/system/test.service"
echo guest >"$work/root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$work/root/etc/hosts"
cp "$new" "$work/root/new.deb"
cp "$old" "$work/root/old.deb"
boot 1536 3000 'rdinit=/lib/systemd/systemd systemd.unit=test.service systemd.show_status=no' "$system"
