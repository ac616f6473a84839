#!/usr/bin/env bash
# Gets what `make test` needs and this machine lacks. Where it cannot, it names all of that, and fails.
#
# Libraries and compilers are installed with apt. A package that would start a server or change how the machine
# boots is never installed: its program is unpacked into $TOOLS, which the Makefile puts first on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${TOOLS:-$HOME/.cache/berth-tools}
PATH=$tools:$PATH:/usr/sbin

fail() {
	echo "setup: $*" >&2
	exit 1
}

has() { command -v "$1"; }
has_header() { printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ -; }
has_python() { /usr/bin/python3 -c 'import ensurepip' && "${PYTHON:-python3}" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'; }
has_chromium() { has "${CHROMIUM:-chromium}" || has chromium-browser || has google-chrome; }
has_static_busybox() { has busybox && ! ldd "$(has busybox)"; }

# need HOW PACKAGE CHECK... notes that a package is to be installed or unpacked, unless a check finds what it is needed for.
need() {
	"${@:3}" &>/dev/null || printf -v "$1" '%s %s' "${!1}" "$2"
}

survey() {
	install='' unpack=''
	need install gcc has gcc # for the race detector
	need install curl has curl
	need install jq has jq
	need install iproute2 has ip
	need install runc has runc
	need install libnss3-tools has certutil
	need install python3-venv has_python
	need install default-jdk-headless javac --release 17 --version
	need install maven has mvn
	need install g++ has "${CXX:-c++}"
	need install cmake has cmake
	need install libcurl4-openssl-dev has_header curl/curl.h
	need install libssl-dev has_header openssl/ssl.h
	need install nlohmann-json3-dev has_header nlohmann/json.hpp
	need install libgtest-dev has_header gtest/gtest.h
	need unpack nginx has nginx
	need unpack docker-registry has docker-registry
	need unpack busybox-static has_static_busybox
	if [[ $system == ubuntu ]]; then
		need unpack chromium has "${CHROMIUM:-chromium}" # Ubuntu's chromium-browser only leads to a snap
	else
		need install chromium has_chromium
	fi
	if [[ $(uname -sm) == 'Linux x86_64' ]]; then
		need install qemu-system-x86 has qemu-system-x86_64
		need install cpio has cpio
		need unpack linux-image-cloud-amd64 test -e "$tools/guest/vmlinuz" -a -e "$tools/guest/overlay.ko"
	fi
	[[ $system ]] || return 0
	need install ca-certificates test -e /etc/ssl/certs/ca-certificates.crt
	if [[ $system == ubuntu ]]; then
		need install debian-archive-keyring test -e /usr/share/keyrings/debian-archive-keyring.gpg
		need install fontconfig has fc-list
	fi
}

# supported_system prints debian or ubuntu, or nothing. Older releases have too old a curl and nginx.
supported_system() (
	[[ -e /etc/os-release ]] || return 0
	# shellcheck disable=SC1091
	source /etc/os-release
	local release=${VERSION_ID:-99} # testing and unstable have no number
	case ${ID:-} in
	debian) ((release < 12)) || echo debian ;;
	ubuntu) ((${release%%.*} < 24)) || echo ubuntu ;;
	esac
)

install_packages() {
	local as_root=(env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1)
	if ((EUID != 0)); then
		has sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install --no-install-recommends $*"
		as_root=(sudo "${as_root[@]}")
	fi
	echo "setup: installing $*"
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" apt-get install -y -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=600 "$@" >/dev/null
}

# refuse_what_cannot_be_installed comes first, so that nobody waits for packages and then hears of it.
refuse_what_cannot_be_installed() {
	local release
	release=$(grep -oE '[0-9a-f]{40}' e2e/release_test.go)
	git cat-file -e "$release" 2>/dev/null || fail 'the test of upgrades builds the last release from history; use a clone, and if it is shallow, run: git fetch --unshallow'
	unshare -rn true 2>/dev/null || fail 'the tests of images need Linux, and user namespaces, which this account cannot make.
On Ubuntu, allow them until the next boot: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
In a container, start it with --privileged. make test-go needs neither.'
}

system=$(supported_system)
survey
if [[ -z $system && $install$unpack ]]; then
	fail "only on Debian 12, Ubuntu 24.04 and later does make test get what it needs. This machine lacks, by Debian's names:
 $install$unpack
Install those, as docs/project/testing.md says, or run make test-go, which needs only Go."
fi
refuse_what_cannot_be_installed
[[ $install$unpack ]] || exit 0

# shellcheck disable=SC2086 # they are lists of words
{
	[[ -z $install ]] || install_packages $install
	[[ -z $unpack ]] || scripts/unpack.sh "$system" "$tools" $unpack
}
survey
[[ -z $install$unpack ]] || fail "these are installed, but are too old or are hidden by others on the PATH:$install$unpack"
