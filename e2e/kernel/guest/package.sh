# shellcheck shell=sh
# The package's units under systemd, set up as docs/reference/install.md says. The guest has 1.5 GiB.
. /test/steps.sh

diagnose() {
	systemd-cgls --no-pager || true
	journalctl --no-pager -n 40 -u "berth*" || true
}

property() { systemctl show --value -p "$1" berth-agent; }
runs_job() { berth run --schedule-timeout 5m -- true; }
install_package() { dpkg -i "$1" >/tmp/dpkg.log 2>&1 || fail "$(cat /tmp/dpkg.log)"; }
drop_in() { printf '[Service]\n%b\n' "$1" >/etc/systemd/system/berth-agent.service.d/test.conf && systemctl daemon-reload; }
said() { journalctl -o cat "_SYSTEMD_INVOCATION_ID=$(property InvocationID)" | grep "$1"; }
scopes() { systemctl list-units --all --plain --no-legend 'berth-jobs-*' | cut -d ' ' -f 1; }
has_scopes() { [ "$(scopes | wc -l)" = "$1" ]; }
has_new_agent() { [ "$(property MainPID)" != "$1" ] && [ "$(property SubState)" = running ]; }

crash_agent() {
	crashed=$(property MainPID)
	kill -9 "$crashed"
	await has_new_agent "$crashed"
}

stop_and_start_agent() {
	systemctl stop berth-agent
	systemctl daemon-reload
	systemctl start berth-agent
}

# outlasts NAME COMMAND... runs the command under a limited job. The job holds 20 MiB of its 32 from
# before, so it is killed for taking 20 more only if both its limit and its usage have been kept.
outlasts() {
	job=$1
	shift
	hold "$job" --memory 32Mi
	sh -c "echo \$\$ >'$(cgroup_of "$job")/cgroup.procs'; head -c 20M /dev/zero >/dev/shm/$job"
	"$@"
	runs_job
	expect "a running job's limit outlasts: $*" "$(order "$job" "$(take 20)")" '*reached its memory limit of 32 MiB*status 137'
	rm "/dev/shm/$job"
}

limits_new_jobs() {
	runs_job
	expect "$1" "$(outcome berth run --memory 32Mi -- sh -c "$(take 48)")" '*reached its memory limit of 32 MiB*status 137'
}

systemctl --version | head -n 1
# mmdebstrap forbids packages to restart services while it builds, and the image was taken then.
rm -f /usr/sbin/policy-rc.d
install_package /old.deb
systemctl enable --quiet --now berth-server
await test -s /var/lib/berth/admin.token
await sh -c 'berth login localhost </var/lib/berth/admin.token'
printf 'BERTH_FLAGS=--join 127.0.0.1:7420 --resources cpu=8,memory=8Gi\nBERTH_TOKEN=%s\n' \
	"$(berth token create --role node --ttl 1h 2>/dev/null)" >/etc/berth/agent.env
systemctl enable --quiet --now berth-agent
await said 'is up'

# An older package may have set no limit. If it has, the upgrade must keep it.
hold elder --memory 32Mi
elder_limit=$(cat "$(cgroup_of elder)/memory.max")
install_package /new.deb
limits_new_jobs 'after an upgrade, new jobs are limited'
expect 'the node says so' "$(berth nodes -o json)" '*"enforced": true*'
expect 'the agent did not fail to start' "$(property NRestarts)" 0
expect "the upgrade keeps a running job's memory.max of $elder_limit" "$(cat "$(cgroup_of elder)/memory.max")" "$elder_limit"
expect 'that job ends as it would have' "$(order elder 'exit 3')" '*status 3'

await has_scopes 1
hold probe
limits=$(tr -s ' ' <"/proc/$(pid_of probe)/limits")
expect 'a job may lock any memory' "$limits" '*Max locked memory unlimited unlimited*'
expect 'a job may open many files' "$limits" '*Max open files 131072 1048576*'
expect 'a job may have many threads' "$(systemctl show --value -p TasksMax "$(scopes)")" infinity
expect 'a job is not protected from the OOM killer' "$(cat "/proc/$(pid_of probe)/oom_score_adj")" 0
expect 'the agent is' "$(cat "/proc/$(property MainPID)/oom_score_adj")" -900
await grep -qx -- -900 "/proc/$(supervisor_of probe)/oom_score_adj"
hold roomy --memory 4Gi
expect "the node's running out is not blamed on the limit" "$(exhaust_node roomy)" '*the node ran out of memory*status 137'
expect 'it ends no other job' "$(order probe true)" '*status 0'
expect 'nor the agent' "$(property NRestarts)" 0

outlasts restart systemctl restart berth-agent
outlasts crash crash_agent
outlasts stop stop_and_start_agent
outlasts reexec systemctl daemon-reexec
outlasts upgrade install_package /new.deb
await has_scopes 1
echo "ok: earlier agents' scopes end with their last jobs"

scope=$(scopes)
systemctl stop "$scope"
await grep -q memory "/sys/fs/cgroup/berth.slice/$scope/jobs/cgroup.subtree_control"
limits_new_jobs 'a stopped scope is made again'

systemctl set-property --runtime berth.slice MemoryMax=400M
hold shared --memory 4Gi
expect "a limit on the slice binds jobs, and is named" "$(order shared "$(take 500)")" '*berth.slice reached the limit*status 137'
systemctl set-property --runtime berth.slice MemoryMax=infinity

mkdir /etc/systemd/system/berth-agent.service.d
drop_in 'Slice=system.slice\nDelegateSubgroup='
systemctl restart berth-agent
await said 'give it Slice=berth.slice'
echo 'ok: a unit outside the slice is told its mend'

if [ "$(systemctl --version | sed -n '1s/^systemd \([0-9]*\).*/\1/p')" -ge 254 ]; then
	drop_in 'Slice=system.slice'
	systemctl restart berth-agent
	runs_job
	outlasts subgroup systemctl restart berth-agent
fi

# The agent's unit does not wait for a server that is away, and says so.
rm -r /etc/systemd/system/berth-agent.service.d
systemctl daemon-reload
systemctl stop berth-server
systemctl restart berth-agent
expect 'an agent starts without its server' "$(property StatusText)" 'Not connected*connection refused'
systemctl start berth-server
runs_job
expect 'and joins when it is back' "$(property StatusText)" 'Joined as node guest.'
expect "jobs do not get systemd's socket" "$(outcome berth run -- printenv NOTIFY_SOCKET)" '*status 1'

systemctl disable --quiet --now berth-agent
: >/etc/berth/agent.env
# shellcheck disable=SC2016 # it is text
note='a "b" c\d $HOME %n it'\''s'
berth token create --role node 2>/dev/null | berth join localhost --attr "note=$note"
expect 'berth join returns with its node up' "$(berth nodes)" '*guest*UP*'
expect 'systemd passes its flags on as they were typed' "$(tr '\0' '\n' <"/proc/$(property MainPID)/cmdline" | grep -cxF "note=$note")" 1

dpkg -r berth >/dev/null
await has_scopes 0
echo 'ok: removing the package leaves no scope'

echo PASS
