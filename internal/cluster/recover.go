package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Claim is what an instance is and holds. Its agent keeps it, and hands it back
// on each connection, because the cluster may not know what runs: it may have
// been restored from an older backup, or have had the node removed. Such an
// instance is taken into the records, so that it holds its room, is listed, and
// can be stopped like any other.
type Claim struct {
	Instance, Job, JobID  string
	Version, Index, Count int
	Owner, Program        string
	Labels                []string
	Request               job.Resources
	Devices               map[string][]string
	Ports                 map[string]int
}

// unknownOwner owns what an agent of format 1 started, whose claims name nobody. No token can have this name.
const unknownOwner = "(unknown)"

func (in *instance) claim() Claim {
	j, spec := in.job(), in.version.spec
	return Claim{
		Instance: formatID(in.ID), Job: j.Name, JobID: formatID(j.ID), Version: in.Version, Index: in.Index, Count: in.toldCount(), Owner: j.Owner,
		Program: spec.Program(), Labels: spec.Labels, Request: spec.Request(), Devices: devicesByResource(in.Devices), Ports: in.Ports,
	}
}

func listDevices(byResource map[string][]string) (devices []placement.Device) {
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		for _, name := range byResource[resource] {
			devices = append(devices, placement.Device{Resource: resource, Name: name})
		}
	}
	return devices
}

// recover makes sure that an instance which runs on n holds its room there.
func (l *lifecycle) recover(n *node, claim Claim) {
	id := parseID(claim.Instance)
	in := l.instances.get(id)
	if in != nil && in.Node == n.ID && in.holdsNode() && in.Phase != Waiting {
		if in.lacksPorts() {
			l.observePorts(in, claim.Ports)
		}
		return
	}
	event := report.Event{Actor: "node:" + n.ID, Action: "instance.recover", Node: n.ID, Job: clip(claim.Job), Detail: fmt.Sprint("index ", claim.Index)}
	var err error
	switch {
	case id == 0 || id > l.counters.Instance || claim.Index < 0 || in == nil && claim.Index > maxIndex || in != nil && in.version.spec.Hold:
		err = fmt.Errorf("this cluster never started an instance %.40q", claim.Instance)
	case in == nil:
		err = l.recoverUnknown(n, claim)
	case in.Phase == Waiting:
		l.recoverWaiting(in, n, claim)
	case in.holdsNode():
		err = fmt.Errorf("it has been started again on %s", in.Node)
	default:
		l.recoverEnded(in, n, claim)
	}
	if err != nil {
		event.Action, event.Detail = "instance.stray", fmt.Sprintf("%s runs here and holds no room, as %v", event.Detail, err)
	}
	l.record(event)
}

// recoverWaiting is for an instance that had yet to start when the backup was taken.
func (l *lifecycle) recoverWaiting(in *instance, n *node, claim Claim) {
	l.releaseClaim(in)
	l.sched.Release(in.allocation())
	l.edit(in, func() {
		in.enter(Running, byAgent)
		in.PlacedAt, in.Started = l.now, l.now
		in.Node, in.Devices, in.Ports = n.ID, listDevices(claim.Devices), claim.ports()
	})
	l.restoreAllocation(in)
}

// recoverEnded is for an instance that was given up while it ran on. How it ended stands, but it holds its room again.
func (l *lifecycle) recoverEnded(in *instance, n *node, claim Claim) {
	l.edit(in, func() {
		in.enter(Abandoned, byAgent)
		in.Node, in.Devices, in.Ports = n.ID, listDevices(claim.Devices), claim.ports()
	})
	l.restoreAllocation(in)
}

func (l *lifecycle) recoverUnknown(n *node, claim Claim) error {
	claim.Owner = cmp.Or(claim.Owner, unknownOwner)
	spec := &job.Job{
		Name: claim.Job, Count: max(claim.Count, 1), Command: []string{cmp.Or(claim.Program, "?")}, Labels: claim.Labels, Resources: claim.Request,
	}
	if err := spec.Validate(); err != nil || claim.Job == "" {
		return fmt.Errorf("its agent's record of it is damaged (%w)", err)
	}
	v := l.versionOf(claim, spec)
	j := v.job
	l.editJob(j, func() {
		if v.recovered {
			j.Unseen = max(j.Unseen-1, 0)
		}
		if claim.Index >= j.NextIndex {
			j.Count, j.NextIndex = max(j.Count, claim.Count), claim.Index+1
		}
	})
	in := l.addInstance(v, InstanceRecord{
		ID: parseID(claim.Instance), Job: j.ID, Version: v.number(), Index: claim.Index, Phase: Running,
		Node: n.ID, Created: l.now, PlacedAt: l.now, Started: l.now,
		InstanceExtras: &InstanceExtras{Devices: listDevices(claim.Devices), Ports: claim.ports()},
	})
	l.restoreAllocation(in)
	if j.Stopped {
		l.stop(in, ByUser, "its job was stopped")
	} else if !j.current().recovered {
		l.keepOneOfIndex(in)
	}
	return nil
}

// keepOneOfIndex decides which instance carries on an index that now has two. One that
// waits gives way, and of two that run the older, if it may be replaced. An earlier
// gang gives way whole, or the news of its end would take the later one with it.
func (l *lifecycle) keepOneOfIndex(in *instance) {
	const reason = "another instance has taken over its index"
	// A gang's members are made together, so their ids follow their indexes.
	firstOfGang := func(member *instance) uint64 { return member.ID - uint64(member.Index) }
	for other := range in.job().live() {
		isRival := other.Index == in.Index || other.version.spec.IsGang() && firstOfGang(other) != firstOfGang(in)
		switch {
		case other == in || !isRival || other.Stop != NotStopped:
		case other.Started == 0 || other.ID < in.ID && (isRestartable(other.version.spec) || other.version != in.version):
			l.stop(other, ByReplacement, reason)
		case isRestartable(in.version.spec):
			l.stop(in, ByReplacement, reason)
		}
	}
}

// versionOf finds or makes the version that a claim is an instance of. spec is what the claim tells of it.
func (l *lifecycle) versionOf(claim Claim, spec *job.Job) *version {
	j := l.jobs.get(parseID(claim.JobID))
	if j == nil || !j.isLive() || j.Owner != claim.Owner {
		j = l.standInFor(claim)
	}
	if j == nil {
		return l.addRecoveredJob(claim, spec)
	}
	for _, v := range j.versions {
		isSame := v.number() == claim.Version || v.number() == -claim.Version || v == j.current() && v.recovered
		if isSame && !v.spec.Hold && v.spec.Request().String() == claim.Request.String() {
			return v
		}
	}
	// The job was changed after the backup. The version gets a number below all that the job
	// will give out, so that a restart goes back to the latest one whose command is known.
	latest := j.current()
	spec.Name, spec.Restart, spec.ReplaceAfter, spec.Gang = j.Name, latest.spec.Restart, latest.spec.ReplaceAfter, latest.spec.IsGang()
	number := -max(claim.Version, 1)
	for j.version(number) != nil {
		number--
	}
	v := l.addVersion(j, SpecRecord{Version: number, Spec: l.templates.Share(spec), Recovered: true})
	j.versions = slices.Insert(j.versions[:len(j.versions)-1], 0, v)
	l.editJob(j, func() { j.Unseen = spec.Count })
	return v
}

// standInFor finds the job that an earlier claim has made for a job whose id was taken or not known.
func (l *lifecycle) standInFor(claim Claim) *jobState {
	for _, name := range []string{claim.Job, standInName(claim)} {
		j := l.names.live(name)
		if j != nil && j.Owner == claim.Owner && j.current().recovered && j.Unseen > 0 && j.ID > parseID(claim.JobID) {
			return j
		}
	}
	return nil
}

func standInName(claim Claim) string {
	return fmt.Sprintf("%.100s-recovered-%d", claim.Job, parseID(claim.JobID))
}

// addRecoveredJob makes a job for a claim, with its own id and name where it can have them.
func (l *lifecycle) addRecoveredJob(claim Claim, spec *job.Job) *version {
	id := parseID(claim.JobID)
	isFree := id != 0 && id <= l.counters.Job && l.jobs.get(id) == nil
	if namesake := l.names.live(claim.Job); namesake != nil && isFree && namesake.ID < id {
		l.supersede(namesake)
	} else if namesake != nil {
		spec.Name = standInName(claim)
	}
	if !isFree {
		l.counters.Job++
		id = l.counters.Job
	}
	j := l.addJob(JobRecord{
		ID: id, Name: spec.Name, Owner: claim.Owner, Version: 1, Count: spec.Count, NextIndex: spec.Count, Submitted: l.now,
		JobExtras: &JobExtras{Unseen: spec.Count},
	})
	l.giveUnixID(j.owner)
	return l.addVersion(j, SpecRecord{Version: 1, Spec: l.templates.Share(spec), Recovered: true})
}

// supersede is for a job that the backup shows as live, but that must have ended, as a
// later job has had its name. Its agents will say how, and nothing more of it may start.
func (l *lifecycle) supersede(j *jobState) {
	if j.waiting > 0 || j.Missing > 0 || isRestartable(j.current().spec) || j.current().spec.Hold {
		l.stopJob(&Caller{Name: "berth"}, j, nil, false, l.NewSlice())
	}
}
