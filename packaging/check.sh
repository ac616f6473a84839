#!/usr/bin/env bash
# Proves the release of HEAD, for this machine's platform, in a temporary directory. It installs nothing outside that.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# expect WHAT TEXT PATTERN
expect() {
	# shellcheck disable=SC2053 # it is a pattern
	[[ $2 == $3 ]] || fail "$1: got '$2', want '$3'"
	echo "ok: $1"
}

for tool in dpkg-deb lintian man systemd-analyze zsh fish; do
	command -v $tool >/dev/null || fail "$tool is missing; apt install lintian man-db systemd zsh fish"
done
for tool in runc docker-registry busybox curl /usr/bin/python3; do
	command -v $tool >/dev/null || fail "$tool is missing; run make setup"
done

commit=$(git rev-parse HEAD) module=$(go list -m) arch=$(go env GOHOSTARCH) tag=v0.9.0-rc.1
untagged=v0.0.0-$(TZ=UTC git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S)-${commit:0:12}
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
chmod 755 "$work" # a root agent's jobs have ids of their own
git clone -q --no-tags . "$work/src"
cd "$work"
# These are dist.sh's, so that all the builds share their compiled packages. A link with no debugger's tables is quicker.
export CGO_ENABLED=0 GOFLAGS='-trimpath -ldflags=-w'

demo() {
	local output
	output=$(cd / && "$2" demo --once 2>&1) || fail "$1: $output"
	expect "$1 runs the demo" "$output" '*replica 0 is serving on cpu-1*gpu-3 then fits*removed its files'
}

built_version() { go -C src build -o "$work/built" ./cmd/berth && ./built version; }

check_checkout() {
	expect 'go run claims no version' "$(go -C src run ./cmd/berth version)" "berth (devel) go* linux/$arch"
	expect 'go build names its commit' "$(built_version)" "berth $untagged go* commit $commit"
	echo >>src/LICENSE
	expect 'go build owns up to changes' "$(built_version)" "berth $untagged+dirty go* commit $commit"
	git -C src checkout -q LICENSE
}

check_archive() {
	src/packaging/dist.sh "linux/$arch" python >/dev/null
	(cd src/dist && sha256sum --check --quiet SHA256SUMS)
	(umask 077 && git clone -q src elsewhere && TZ=Asia/Tokyo elsewhere/packaging/dist.sh "linux/$arch" python >/dev/null)
	expect 'another clone gives the same bytes' "$(<elsewhere/dist/SHA256SUMS)" "$(<src/dist/SHA256SUMS)"
	mkdir local
	tar -xzf src/dist/*.tar.gz -C local --strip-components=1
	expect "the archive's version" "$(local/bin/berth version)" "berth $untagged go* commit $commit"
	demo 'the archive' "$work/local/bin/berth"
	mv src/dist/*.deb untagged.deb
	expect "the wheel's version with no tag" "$(basename src/dist/*.whl)" "berth-0.0.0.dev${untagged:7:14}+${commit:0:12}-py3-none-any.whl"
}

check_deb() {
	src/packaging/dist.sh "linux/$arch" python >/dev/null
	mv src/dist/*.deb tagged.deb
	mv src/dist/*.whl .
	expect "the wheel's version at a tag" "$(echo ./*.whl)" ./berth-0.9.0rc1-py3-none-any.whl
	dpkg-deb -x tagged.deb root
	dpkg-deb -e tagged.deb control
	expect 'the packaged version' "$(root/usr/bin/berth version)" "berth $tag go* commit $commit"
	expect "the package's version at a tag" "$(dpkg-deb -f tagged.deb Version)" '0.9.0~rc.1'
	expect "the package's version with no tag" "$(dpkg-deb -f untagged.deb Version)" "0.0.0~${untagged:7:14}.${commit:0:12}"
	expect 'the settings are conffiles' "$(sort control/conffiles | xargs)" '/etc/berth/agent.env /etc/berth/server.env'
	expect 'lintian finds no fault' "$(lintian --allow-root tagged.deb untagged.deb 2>&1)" ''
	demo 'the unpacked package' "$work/root/usr/bin/berth"
}

check_manual() {
	local share=$work/root/usr/share page warnings
	warnings=$(for page in "$share"/man/man1/*; do MANWIDTH=140 man --warnings -l "$page" >/dev/null; done 2>&1)
	expect 'the man pages have no warning' "$warnings" ''
	local PATH=$work/root/usr/bin:$PATH
	expect 'fish completes' "$(fish --no-config -c "source $share/fish/vendor_completions.d/berth.fish; complete -C 'berth expl'")" 'explain*'
	expect 'zsh finds its completion' "$(zsh -fc "fpath+=($share/zsh/vendor-completions); autoload compinit; compinit -Du; echo \$_comps[berth]")" _berth
	expect 'bash loads its completion' "$(bash -c "source $share/bash-completion/completions/berth; complete -p berth")" '*__start_berth berth'
}

check_units() {
	local faults
	cp -R root system
	cp -Rn /usr/lib/systemd/system system/usr/lib/systemd
	faults=$(MANPATH=$work/root/usr/share/man systemd-analyze verify --root="$work/system" berth-server.service berth-agent.service 2>&1) || fail "$faults"
	# systemd before 254 passes over this key, which a root agent does not need.
	expect 'systemd accepts the units' "$(grep -v "Unknown key.*DelegateSubgroup" <<<"$faults" || true)" ''
}

# calls SCRIPT ARGUMENT... prints what one of the package's scripts would do to a host with systemd.
calls() {
	sed "s|/run/systemd/system|$work|" "control/$1" >script
	PATH=$work/mocks /bin/sh script "${@:2}" | xargs
}

check_scripts() {
	mkdir mocks
	for tool in groupadd useradd systemctl deb-systemd-invoke rm; do
		printf '#!/bin/sh\necho %s "$@" ";"\n' $tool >mocks/$tool
	done
	printf '#!/bin/sh\nexit 2\n' >mocks/getent
	chmod +x mocks/*
	local reload='systemctl --system daemon-reload ;' wants=/etc/systemd/system/multi-user.target.wants
	expect 'installing makes the account, and starts nothing' "$(calls postinst configure '')" "groupadd --system berth ; useradd --system +([^;]) berth ; $reload"
	printf '#!/bin/sh\n' >mocks/getent
	expect 'upgrading restarts what runs' "$(calls prerm upgrade 2 && calls postrm upgrade 2 && calls postinst configure 1)" \
		"*([[:space:]])$reload?$reload deb-systemd-invoke try-restart berth-server.service berth-agent.service ;"
	expect 'removing stops the services' "$(calls prerm remove)" 'deb-systemd-invoke stop berth-agent.service berth-server.service ;'
	expect 'purging keeps the data' "$(calls postrm purge)" "rm -f $wants/berth-server.service $wants/berth-agent.service ; $reload"
}

# install_from_git VERSION has a module cache of its own, where the made-up tag can mislead no later build.
install_from_git() {
	local proxies
	proxies=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
	GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/src.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
		GOPRIVATE=$module GOPROXY=$proxies GOMODCACHE=$work/modules GOFLAGS="$GOFLAGS -modcacherw" GOBIN=$work/gobin \
		go install "$module/cmd/berth@$1" 2>install.log || fail "$(<install.log)"
	gobin/berth version
}

# await WHAT LOG COMMAND... repeats a command for up to two minutes.
await() {
	local deadline=$((SECONDS + 120))
	until "${@:3}" &>/dev/null; do
		((SECONDS < deadline)) || fail "$1: $(<"$2")"
		sleep 0.1
	done
}

# upload TYPE stores standard input in the registry, and prints its descriptor.
upload() {
	local digest place
	cat >blob
	digest=sha256:$(sha256sum blob | cut -c -64)
	place=$(curl -fsS --noproxy '*' -X POST -w '%header{location}' "http://$registry/v2/busybox/blobs/uploads/")
	curl -fsS --noproxy '*' -T blob "$place&digest=$digest"
	echo "{\"mediaType\": \"application/vnd.oci.image.$1\", \"digest\": \"$digest\", \"size\": $(wc -c <blob)}"
}

# start_registry serves $registry/busybox:1, which has a file that this machine does not.
start_registry() {
	local layer config type=application/vnd.oci.image.manifest.v1+json
	printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: "127.0.0.1:0"}\n' "$work/registry" >registry.yml
	docker-registry serve registry.yml &>registry.log &
	await 'the registry did not start' registry.log grep 'listening on' registry.log
	registry=$(grep -oP 'listening on \K[0-9.:]+' registry.log)
	install -D "$(command -v busybox)" image/bin/busybox
	echo 'hello from an image' >image/greeting
	layer=$(tar -c -C image bin greeting | upload layer.v1.tar)
	config=$(echo "{\"os\": \"linux\", \"architecture\": \"$arch\"}" | upload config.v1+json)
	curl -fsS --noproxy '*' -X PUT -H "Content-Type: $type" "http://$registry/v2/busybox/manifests/1" \
		-d "{\"schemaVersion\": 2, \"mediaType\": \"$type\", \"config\": $config, \"layers\": [$layer]}"
}

# check_work WHAT BINDIR REQUIREMENT installs the Python SDK, and runs each kind of work as a user who has no checkout.
check_work() {
	local what=$1 home server
	home=$(mktemp -d -p "$work")
	chmod 755 "$home"
	/usr/bin/python3 -m venv "$home/venv"
	"$home/venv/bin/pip" install -q --disable-pip-version-check "$3"
	cp src/sdk/python/example_functions.py "$home"
	local user=(env -i -C "$home" "HOME=$home" "BERTH_DATA_DIR=$home/data" "PATH=$2:/usr/bin:/usr/sbin:/bin")
	local homes=()
	((EUID != 0)) || homes=(--homes "$home/homes")
	"${user[@]}" berth start --master --listen 127.0.0.1:0 --node-id here "${homes[@]}" >"$home/out" 2>"$home/log" &
	server=$!
	await "$what did not start" "$home/log" test -s "$home/out"
	local client=(timeout 300 "${user[@]}")
	# shellcheck disable=SC2016 # the job's shell expands it
	expect "$what: a job" "$("${client[@]}" berth run -- sh -c 'echo hello from $BERTH_NODE')" 'hello from here'
	expect "$what: an image" "$("${client[@]}" berth run --image "$registry/busybox:1" -- busybox cat /greeting)" 'hello from an image'
	expect "$what: a function" "$("${client[@]}" venv/bin/python example_functions.py)" 332833500
	expect "$what: the function's worker was a job" "$("${client[@]}" berth ps)" '*example_functions-*-square-*'
	kill $server
	wait $server
	expect "$what: a function with no cluster" "$("${client[@]}" BERTH_DATA_DIR= venv/bin/python example_functions.py)" 332833500
}

check_checkout
check_archive
expect 'go install of a commit names it' "$(install_from_git "$commit")" "berth $untagged go* commit ${commit:0:12}"
demo 'go install' "$work/gobin/berth"
start_registry
check_work 'from a git URL' "$work/gobin" "git+file://$work/src@$commit#subdirectory=sdk/python"
git -C src tag $tag
expect 'go install of a tag' "$(install_from_git $tag)" "berth $tag go* linux/$arch"
expect 'go build at a tag' "$(built_version)" "berth $tag go* commit $commit"
check_deb
check_work 'from the package and the wheel' "$work/root/usr/bin" "$work"/berth-*.whl
check_manual
check_units
check_scripts
