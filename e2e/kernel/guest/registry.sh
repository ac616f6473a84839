# shellcheck shell=sh
# Starts a registry with one image, of BusyBox, and names that in $image. Nothing here can push, so it writes the registry's files itself.
store=/tmp/registry/docker/registry/v2

# put DIRECTORY TYPE stores standard input, links it into a directory of the repository, and prints its descriptor.
put() {
	cat >/tmp/blob
	sum=$(sha256sum /tmp/blob | cut -c -64)
	echo "{\"mediaType\": \"application/vnd.oci.image.$2\", \"digest\": \"sha256:$sum\", \"size\": $(wc -c </tmp/blob)}"
	blob=$store/blobs/sha256/$(echo "$sum" | cut -c -2)/$sum
	link=$store/repositories/busybox/$1/sha256/$sum
	mkdir -p "$blob" "$link"
	mv /tmp/blob "$blob/data"
	printf %s "sha256:$sum" >"$link/link"
}

layer=$(tar -c bin/busybox bin/sh bin/dd bin/sleep bin/cat bin/cut | put _layers layer.v1.tar)
config=$(echo '{"os": "linux", "architecture": "amd64"}' | put _layers config.v1+json)
echo "{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.manifest.v1+json\", \"config\": $config, \"layers\": [$layer]}" |
	put _manifests/revisions manifest.v1+json >/dev/null
# shellcheck disable=SC2034 # the test uses it
image=127.0.0.1:5000/busybox@sha256:$(ls $store/repositories/busybox/_manifests/revisions/sha256)

printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: /tmp/registry}}\nhttp: {addr: "127.0.0.1:5000"}\n' >/tmp/registry.yml
/opt/docker-registry serve /tmp/registry.yml >/dev/null 2>&1 &
await wget -qO- http://127.0.0.1:5000/v2/
