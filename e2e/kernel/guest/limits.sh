# shellcheck shell=sh
# An agent with a cgroup of its own, and no systemd. The guest has 512 MiB.
. /test/steps.sh

diagnose() { cat /tmp/log; }

own=/sys/fs/cgroup/berth
mkdir $own

# start CGROUP starts a server and its agent there, as protected from the OOM killer as the packaged unit is.
start() {
	: >/tmp/log
	sh -c "echo \$\$ >$1/cgroup.procs; echo -900 >/proc/self/oom_score_adj; exec berth start --master --resources cpu=8,memory=8Gi" >/tmp/log 2>&1 &
	agent=$!
	await grep 'Node guest is up' /tmp/log
}

start $own
expect 'the node enforces limits' "$(berth nodes -o json)" '*"enforced": true*'

hold small --memory 32Mi --cpu 2
group=$(cgroup_of small)
expect 'memory is a limit' "$(cat "$group/memory.max")" 33554432
expect 'there is no swap' "$(cat "$group/memory.swap.max")" 0
expect 'CPU is a weight' "$(cat "$group/cpu.weight")" 200
expect 'a job is not protected from the OOM killer' "$(cat "/proc/$(pid_of small)/oom_score_adj")" 0
await grep -qx -- -900 "/proc/$(supervisor_of small)/oom_score_adj"
expect 'a job may use what it asked for' "$(order small "$(take 24)")" '*status 0'
await test ! -e "$group"

hold bystander --memory 32Mi
hold greedy --memory 32Mi
expect 'a job that passes its limit is killed whole' "$(order greedy "$(take 48); sleep 600")" '*reached its memory limit of 32 MiB*status 137'

hold visited --memory 32Mi
expect "exec is in the instance's cgroup" "$(berth exec visited -- cat /proc/self/cgroup)" "$(cat "/proc/$(pid_of visited)/cgroup")"
berth exec visited -- sh -c "$(take 48)" || true
expect 'and shares its limit' "$(outcome berth wait visited)" '*reached its memory limit of 32 MiB*status 137'

hold roomy --memory 4Gi
expect "the node's running out is not blamed on the limit" "$(exhaust_node roomy)" '*the node ran out of memory*status 137'

hold unlimited
expect 'nor on a job that has none' "$(exhaust_node unlimited)" '*the node ran out of memory*status 137'

hold shot --memory 32Mi
expect 'another SIGKILL is not blamed on memory' "$(order shot 'kill -9 $$')" '*killed by signal 9*status 137'

expect 'a limit too small to start in is named' "$(outcome berth run --memory 4Ki -- true)" '*memory limit of 4096 bytes*status [1-9]*'

kill -9 $agent
wait $agent 2>/dev/null || true
start $own/berth-agent
expect 'a limit outlasts its agent' "$(order bystander "$(take 48)")" '*reached its memory limit of 32 MiB*status 137'

# The same limits in an image. The agent finds runc when it next starts.
. /test/registry.sh
insmod /opt/overlay.ko
ln -s /opt/runc /bin/runc
kill -9 $agent
wait $agent 2>/dev/null || true
start $own/berth-agent
contain() { berth run -d --name "$1" --image "$image" --memory 32Mi -- sh -c "$2" >/dev/null; }

contain modest "$(take 24)"
expect 'an image may use what it asked for' "$(outcome berth wait modest)" '*status 0'
contain bloated "$(take 48); sleep 600"
expect 'an image that passes its limit is killed whole' "$(outcome berth wait bloated)" '*reached its memory limit of 32 MiB*status 137'
contain entered 'sleep 600'
expect 'it can read its limit' "$(berth exec entered -- sh -c 'cat /sys/fs/cgroup$(cut -d : -f 3 /proc/self/cgroup)/memory.max')" 33554432
berth exec entered -- sh -c "$(take 48)" || true
expect 'which exec shares' "$(outcome berth wait entered)" '*reached its memory limit of 32 MiB*status 137'
expect 'no cgroup is left' "$(find /sys/fs/cgroup -name 'berth-[ci]*')" ''

echo PASS
