#!/usr/bin/env bash
# Builds the release of this checkout into dist/: dist.sh OS/ARCH|python...
# The same commit and the same Go give the same bytes. Needs GNU tar, nfpm for Linux, and Python with venv for the wheel.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
umask 022

fail() {
	echo "dist: $*" >&2
	exit 1
}

(($#)) || fail 'name a platform, such as linux/amd64'
for platform; do
	[[ $platform =~ ^(linux|darwin)/(amd64|arm64)$|^python$ ]] || fail "there is no release for $platform; write linux or darwin, a slash, and amd64 or arm64; or python, for the wheel"
done
commit=$(git rev-parse HEAD) || fail 'the version comes from git; build from a clone'

# Nothing of the builder's own settings may reach the binary. An empty GOFLAGS would not override go env's file.
export CGO_ENABLED=0 GOFLAGS=-trimpath GOWORK=off GOAMD64=v1 GOARM64=v8.0 LC_ALL=C TZ=UTC
unset GOOS GOARCH
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH
maintainer=${MAINTAINER:-$(git log -1 --format='%cn <%ce>')}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"

# version_of BINARY reads the version that Go gives each program of this checkout, so that no file's name can disagree with it.
version_of() {
	local info
	info=$(go version -m "$1")
	grep -q "vcs.revision=$commit" <<<"$info" || fail 'Go did not record this commit; build from a clone, not a linked worktree'
	awk '$1 == "mod" { print $3 }' <<<"$info"
}

# notices OS ARCH prints the licences of all that is linked in, which they require to go with a binary.
notices() {
	echo "Berth includes the modules below, and Go's standard library, whose licence is that of golang.org/x/sys."
	GOOS=$1 GOARCH=$2 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/berth | sort -u |
		while read -r module dir; do
			files=$(find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort)
			[[ $files ]] || fail "$module has no licence file"
			printf '\n======== %s\n\n' "$module"
			xargs -d '\n' cat <<<"$files"
		done
}

# units DIR BINDIR copies the systemd units, for a binary in BINDIR.
units() {
	mkdir -p "$1"
	for unit in packaging/systemd/*.service; do
		sed "s|^ExecStart=/usr/local/bin/|ExecStart=$2/|" "$unit" >"$1/${unit##*/}"
	done
}

# deb TREE ARCH packs a tree that is laid out for /usr/local.
deb() {
	local stage=$work/deb-$2 doc number=${version#v}
	# Debian sorts ~ before a release, as Go does the first hyphen. To Debian, a hyphen would begin a revision.
	number=${number/-/\~}
	number=${number//-/.}
	mkdir "$stage"
	cp -R packaging/deb/. "$stage"
	cp -R "$1" "$stage/usr"
	units "$stage/usr/lib/systemd/system" /usr/bin
	mv "$stage"/usr/share/zsh/{site-functions,vendor-completions}
	doc=$stage/usr/share/doc/berth
	mv "$stage/copyright" "$doc"
	rm "$doc/LICENSE"
	printf 'berth (%s) unstable; urgency=medium\n\n  * Built from commit %s.\n\n -- %s  %s\n' \
		"$number" "$commit" "$maintainer" "$(date -R -d "@$SOURCE_DATE_EPOCH")" >"$doc/changelog"
	gzip -9n "$stage"/usr/share/man/man1/* "$doc"/{changelog,THIRD-PARTY}
	chmod -R u=rwX,go=rX "$stage"
	find "$stage" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	(cd "$stage" && ARCH=$2 NUMBER=$number MAINTAINER=$maintainer nfpm package -p deb -t "$work/dist/berth_${number}_$2.deb" >/dev/null)
}

# python_version prints the version as Python writes it, so that pip puts releases in the order that Go does.
python_version() {
	sed -E -e 's/^v//' \
		-e 's/-(0\.)?([0-9]{14})-([0-9a-f]{12})/.dev\2+\3/' \
		-e 's/\.0\.([0-9]{14})-([0-9a-f]{12})/.post0.dev\1+\2/' \
		-e 's/(\+.*)\+dirty$/\1.dirty/' <<<"$version"
}

wheel() {
	local log
	git ls-files -z sdk/python | xargs -0 cp --parents -t "$work"
	sed -i "s/^version = .*/version = \"$(python_version)\"/" "$work/sdk/python/pyproject.toml"
	python3 -m venv "$work/venv" || fail 'the wheel needs Python with venv; apt install python3-venv, or leave python out of PLATFORMS'
	"$work/venv/bin/pip" install -q --disable-pip-version-check -c sdk/python/requirements-dev.txt hatchling
	log=$(cd "$work/sdk/python" && "$work/venv/bin/hatchling" build -t wheel -d "$work/dist" 2>&1) || fail "$log"
}

go build -buildvcs=true -ldflags='-s -w' -o "$work/manual" ./packaging/manual
version=$(version_of "$work/manual")
for platform; do
	echo "dist: building $platform" >&2
	if [[ $platform == python ]]; then
		wheel
		continue
	fi
	os=${platform%/*} arch=${platform#*/}
	GOOS=$os GOARCH=$arch go build -buildvcs=true -ldflags='-s -w' -o "$work/berth" ./cmd/berth
	name=berth_${version#v}_${os}_$arch
	tree=$work/$name
	install -D "$work/berth" "$tree/bin/berth"
	"$work/manual" share "$tree/share" "$version" "$(date -I -d "@$SOURCE_DATE_EPOCH")"
	install -D -m 644 LICENSE "$tree/share/doc/berth/LICENSE"
	notices "$os" "$arch" >"$tree/share/doc/berth/THIRD-PARTY"
	if [[ $os == linux ]]; then
		install -D -m 644 -t "$tree/share/doc/berth/examples/proxy" examples/proxy/{nginx.conf,server.py,web.yaml}
		install -t "$tree/share/doc/berth/examples/proxy" examples/proxy/proxy.sh
		units "$tree/lib/systemd/system" /usr/local/bin
		deb "$tree" "$arch"
	fi
	tar -c -C "$work" --format=gnu --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner "$name" |
		gzip -n >"$work/dist/$name.tar.gz"
done

(cd "$work/dist" && sha256sum berth* >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
cat dist/SHA256SUMS
