#!/usr/bin/env bash
# Takes programs out of packages, which it does not install. It needs no root, and changes nothing outside DIRECTORY.
#   unpack.sh debian|ubuntu DIRECTORY PACKAGE...
set -euo pipefail
shopt -s inherit_errexit
system=$1
mkdir -p "$2"
tools=$(realpath "$2")
shift 2
# It is beside the programs, so that each appears whole, by a rename.
work=$(mktemp -d -p "$tools")
trap 'rm -rf "$work"' EXIT
cd "$work"

# from own|debian sets the options by which apt reads this system's archive, or Debian's, into lists of its own.
# The machine's lists may be too old, as mirrors drop the versions that they replace.
from() {
	local archive=$1
	[[ $system != debian ]] || archive=own
	apt=(-qq -o "Dir::State::Lists=$work/$archive" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache"
		-o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true -o Acquire::Languages=none)
	if [[ $archive == debian ]]; then
		printf 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/%s main\n' \
			'debian bookworm' 'debian-security bookworm-security' >debian.list
		apt+=(-o "Dir::Etc::SourceList=$work/debian.list" -o Dir::Etc::SourceParts=/dev/null)
	fi
	[[ ! -e $archive ]] || return 0
	mkdir -p "$archive/partial" cache/archives/partial
	touch status
	apt-get "${apt[@]}" update
}

# take PACKAGE PATTERN NAME keeps one file of a package.
take() {
	[[ $(compgen -G "$1_*.deb") ]] || apt-get "${apt[@]}" download "$1"
	dpkg-deb --fsys-tarfile "$1"_*.deb | tar -xO --wildcards "$2" >taken
	chmod 755 taken
	mv taken "$tools/$3"
}

# take_kernel keeps a kernel and its module for overlays, which must be of one build.
take_kernel() {
	local package
	package=$(apt-cache "${apt[@]}" -q=0 depends "$1" | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }')
	mkdir -p "$tools/guest"
	rm -f "$tools/guest/overlay.ko"
	take "$package" './boot/vmlinuz-*' guest/vmlinuz
	take "$package" '*/overlay.ko*' guest/overlay.ko
}

# take_chromium keeps it with all its libraries but the C library, which must be the one that came with this system's loader.
take_chromium() {
	local home=$tools/chromium.d libraries
	apt-get "${apt[@]}" install -y --download-only --no-install-recommends chromium
	for package in cache/archives/*.deb; do
		[[ $package == */libc6_* ]] || dpkg-deb -x "$package" files
	done
	rm -rf "$home"
	mv files "$home"
	libraries=$(printf %s: "$home"{,/usr}/lib/*-linux-gnu "$home"/usr/lib/*-linux-gnu/pulseaudio)
	printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "${libraries%:}" "$home/usr/lib/chromium/chromium" >taken
	chmod 755 taken
	mv taken "$tools/chromium"
}

echo "setup: unpacking $* into $tools"
for name; do
	case $name in
	nginx | docker-registry)
		from own
		take "$name" "*bin/$name" "$name"
		;;
	busybox-static)
		from own
		take "$name" '*/bin/busybox' busybox
		;;
	linux-image-*)
		from debian
		take_kernel "$name"
		;;
	chromium)
		from debian
		take_chromium
		;;
	*)
		echo "unpack: what to take from $name is not known" >&2
		exit 2
		;;
	esac
done
