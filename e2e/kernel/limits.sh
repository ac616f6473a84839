#!/usr/bin/env bash
# Tests limits on a real kernel: boots Debian's, with BusyBox and bin/berth, and runs guest/limits.sh.
cd "$(dirname "$0")/../.." || exit
source e2e/kernel/host.sh

if [[ $(uname -sm) != 'Linux x86_64' ]]; then
	echo 'SKIP: the guest runs this build of berth, so it must be for linux/amd64'
	exit 0
fi

install -D "$(command -v busybox)" "$work/root/bin/busybox"
install bin/berth "$work/root/bin/berth"
install -D -t "$work/root/opt" "$cache/overlay.ko" "$(command -v runc)" "$(command -v docker-registry)"
for library in $(ldd "$work"/root/opt/{runc,docker-registry} | grep -o '\s/\S*' | sort -u); do
	install -D "$library" "$work/root$library"
done
ln -s test/init "$work/root/init"
boot 512 900 ''
