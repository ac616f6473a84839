#!/usr/bin/env bash
# Runs a command in a clone of the last commit, on a Debian that has only Go, git and make. It needs root and debootstrap.
#   fresh.sh SUITE COMMAND
# FRESH_ROOT=DIR keeps the system there, and uses it again. FRESH_CACHES=1 lends it this machine's Go caches.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

(($# == 2)) || fail "usage: $0 SUITE COMMAND"
((EUID == 0)) || fail 'making a root needs root'
command -v debootstrap >/dev/null || fail 'debootstrap is missing; apt install debootstrap'
suite=$1 command=$2

if [[ ${FRESH_ROOT:-} ]]; then
	root=$(realpath "$FRESH_ROOT")
	[[ ! -e $root || -e $root/.berth-fresh ]] || fail "$root exists, and this script did not make it; name a new directory"
else
	work=$(mktemp -d -p /var/tmp)
	root=$work/root
	trap 'grep -F " $root" /proc/self/mounts || rm -rf --one-file-system "$work"' EXIT
fi

if [[ ! -e $root/.berth-fresh ]]; then
	echo "== making $suite in $root"
	# Every mount, debootstrap's too, is in a namespace that ends with its command. So none is there when the root is deleted.
	log=$(unshare --mount debootstrap --variant=minbase --include=git,make "$suite" "$root") || fail "$log"
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
	# It reaches the network as this machine does.
	for path in /etc/hosts /etc/resolv.conf /etc/pip.conf /usr/local/share/ca-certificates; do
		[[ ! -e $path ]] || cp -RL --parents "$path" "$root"
	done
	git init -q -b unborn "$root/src"
	touch "$root/.berth-fresh"
fi
git -C "$root/src" fetch -q "$PWD" HEAD
git -C "$root/src" checkout -q --force --detach FETCH_HEAD

# inside runs as the first process of new mount and PID namespaces.
inside() {
	mount --bind "$root" "$root"
	mount --bind --mkdir -o ro "$(go env GOROOT)" "$root/usr/local/go"
	if [[ ${FRESH_CACHES:-} ]]; then
		mount --bind --mkdir "$(go env GOCACHE)" "$root/root/.cache/go-build"
		mount --bind --mkdir "$(go env GOMODCACHE)" "$root/root/go/pkg/mod"
	fi
	mount --rbind /dev "$root/dev"
	mount --rbind /sys "$root/sys"
	mount -t proc proc "$root/proc"
	local settings=(HOME=/root PATH=/usr/local/go/bin:/usr/sbin:/usr/bin:/sbin:/bin "GOPROXY=$(go env GOPROXY)" "GOFLAGS=$(go env GOFLAGS)")
	for name in http_proxy https_proxy no_proxy; do
		[[ -z ${!name:-} ]] || settings+=("$name=${!name}")
	done
	# A process under chroot may make no user namespace, which containers need.
	cd "$root"
	pivot_root . mnt
	hash -r
	/bin/umount --lazy /mnt
	cd /src
	/usr/bin/env -i "${settings[@]}" bash -ec "$command"

	for package in nginx docker-registry; do
		! dpkg-query -s $package &>/dev/null || fail "$package was installed, which starts a server on a real machine"
	done
	echo "== passed on a fresh $suite: $command"
}

export root suite command
export -f inside fail
unshare --mount --pid --fork --kill-child bash -euo pipefail -c inside
