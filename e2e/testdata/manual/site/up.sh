#!/usr/bin/env bash
# Makes empty machines for a guide to be followed on, and keeps them until it is killed: up.sh NAME...
#
# Each has its own host name, /etc, /var, /usr/local and /usr/share. They share one network that has only loopback,
# on which each has an address that is not a loopback one, so that Berth uses TLS. Berth, its units' settings and
# the other programs are real. What is in bin/ stands in for apt, scp, sudo and systemctl.
# A machine has the GPUs in the scenario's file NAME.cards.
set -euo pipefail
if (($$ != 1)); then
	echo $$ >site.pid
	exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

ip link set lo up
number=0
echo '127.0.0.1 localhost' >hosts
for name; do
	address=192.0.2.$((++number))
	ip address add "$address/32" dev lo
	echo "$address $name" >>hosts
done

# An overlay's upper layer cannot be on another overlay, as $WORK may be.
mkdir layers
mount -t tmpfs layers layers

boot() {
	local name=$1 root=$WORK/machines/$1
	hostname "$name"
	for dir in /etc /usr/share /usr/local; do
		mkdir -p "layers/$name$dir"/{upper,work}
		mount -t overlay overlay -o "lowerdir=$dir,upperdir=$WORK/layers/$name$dir/upper,workdir=$WORK/layers/$name$dir/work" $dir
	done
	rm -rf /etc/berth /usr/local/bin/berth
	cp --remove-destination hosts /etc/hosts
	mkdir -p "$root"/var/{lib,log,tmp,home/you}
	chmod 1777 "$root/var/tmp"
	mount --bind "$root/var" /var
	install -m 755 "$SITE"/bin/* /usr/local/bin
	install -m 755 <(echo -e "#!/bin/sh\ncat '$WORK/$name.cards' 2>/dev/null || true") /usr/local/bin/nvidia-smi
	echo $$ >"$root/pid"
	echo up
	exec sleep infinity
}
export -f boot
for name; do
	read -r < <(unshare --mount --uts bash -euc 'boot "$0"' "$name")
done

echo 'The machines are up.'
exec sleep infinity
