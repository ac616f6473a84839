package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Claim is what an instance is and holds. Its agent keeps it, and hands it back
// on each connection, because the cluster may not know what runs: it may have
// been restored from an older backup, or have had the node removed. Such an
// instance is taken into the records, so that it holds its room, is listed, and
// can be stopped like any other.
type Claim struct {
	Instance, Job, JobID string
	Version, Index       int
	Owner, Program       string
	Labels               []string
	Request              job.Resources
	Devices              map[string][]string
}

// unknownOwner owns what an agent of format 1 started, whose claims name nobody. No token can have this name.
const unknownOwner = "(unknown)"

func (in *instance) claim() Claim {
	j, spec := in.job(), in.version.spec
	return Claim{
		Instance: formatID(in.ID), Job: j.Name, JobID: formatID(j.ID), Version: in.Version, Index: in.Index, Owner: j.Owner,
		Program: spec.Program(), Labels: spec.Labels, Request: spec.Request(), Devices: devicesByResource(in.Devices),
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
func (c *Cluster) recover(n *node, claim Claim) {
	id := parseID(claim.Instance)
	in := c.instances.get(id)
	if in != nil && in.Node == n.ID && in.holdsNode() && in.State != report.Pending {
		return
	}
	event := report.Event{Actor: "node:" + n.ID, Action: "instance.recover", Node: n.ID, Job: clip(claim.Job), Detail: fmt.Sprint("index ", claim.Index)}
	var err error
	switch {
	case id == 0 || id > c.counters.Instance || claim.Index < 0 || in != nil && in.version.spec.Hold:
		err = fmt.Errorf("this cluster never started an instance %.40q", claim.Instance)
	case in == nil:
		err = c.recoverUnknown(n, claim)
	case in.State == report.Pending:
		c.recoverWaiting(in, n, claim)
	case in.holdsNode():
		err = fmt.Errorf("it has been started again on %s", in.Node)
	default:
		err = c.recoverEnded(in, n, claim)
	}
	if err != nil {
		event.Action, event.Detail = "instance.stray", fmt.Sprintf("%s runs here and holds no room, as %v", event.Detail, err)
	}
	c.record(event)
}

// recoverWaiting is for an instance that had yet to start when the backup was taken.
func (c *Cluster) recoverWaiting(in *instance, n *node, claim Claim) {
	c.vacate(in)
	c.edit(in, func() {
		in.State, in.Started, in.Node, in.Devices = report.Running, c.now, n.ID, listDevices(claim.Devices)
		in.Gated, in.BackingOff, in.Paused = false, false, false
	})
	c.reseat(in)
	c.queue.neighboursChanged(&in.version.tenant)
	if in.Job == c.counters.ReservedFor {
		c.reserve(nil, nil)
	}
}

// recoverEnded is for an instance that was given up while it ran on. If it was
// told to stop, or has been replaced, it is stopped now. Otherwise nobody has
// asked for its end, and it runs on under a record that says so.
func (c *Cluster) recoverEnded(in *instance, n *node, claim Claim) error {
	if in.Stop != NotStopped || isRestartable(in.version.spec) {
		c.edit(in, func() { in.Node, in.Devices, in.Lingering = n.ID, listDevices(claim.Devices), true })
		c.reseat(in)
		return nil
	}
	c.history.list(in, -1)
	c.forget(in)
	return c.recoverUnknown(n, claim)
}

func (c *Cluster) recoverUnknown(n *node, claim Claim) error {
	claim.Owner = cmp.Or(claim.Owner, unknownOwner)
	v := c.knownVersion(claim)
	if v == nil {
		var err error
		if v, err = c.recoveredVersion(claim); err != nil {
			return err
		}
	}
	j := v.job
	if j.Recovered || claim.Index >= j.NextIndex {
		c.editJob(j, func() { j.Count, j.NextIndex = j.Count+1, max(j.NextIndex, claim.Index+1) })
	}
	in := c.addInstance(v, InstanceRecord{
		ID: parseID(claim.Instance), Job: j.ID, Version: v.number, Index: claim.Index, Outcome: Outcome{State: report.Running},
		Node: n.ID, Devices: listDevices(claim.Devices), Created: c.now, Started: c.now,
	})
	c.reseat(in)
	c.queue.neighboursChanged(&v.tenant)
	if j.Stopped {
		c.stop(in, ByUser, "its job was stopped")
	} else if !j.Recovered {
		c.keepOneOfIndex(in)
	}
	return nil
}

// keepOneOfIndex settles which instance carries on an index that now has two. One
// that waits gives way, and of two that run the older, if it may be replaced.
func (c *Cluster) keepOneOfIndex(in *instance) {
	const reason = "another instance has taken over its index"
	for other := range in.job().live() {
		switch {
		case other == in || other.Index != in.Index || other.Stop != NotStopped:
		case other.Started == 0 || other.ID < in.ID && isRestartable(other.version.spec):
			c.stop(other, ByReplacement, reason)
		case isRestartable(in.version.spec):
			c.stop(in, ByReplacement, reason)
		}
	}
}

// knownVersion finds the version of a live job that a claim is an instance of. A
// gang has none, as the end of its earlier members would take the later ones with it.
func (c *Cluster) knownVersion(claim Claim) *version {
	j := c.jobs.get(parseID(claim.JobID))
	if j == nil || !j.isLive() || j.Recovered {
		return nil
	}
	v := j.version(claim.Version)
	if v == nil || v.spec.IsGang() || !v.accountsFor(claim) {
		return nil
	}
	return v
}

func (v *version) accountsFor(claim Claim) bool {
	return v.job.Owner == claim.Owner && !v.spec.Hold && v.spec.Request().String() == claim.Request.String()
}

// recoveredVersion finds or makes the job that stands in for a claim's. It has
// that job's id and name, where no other has them.
func (c *Cluster) recoveredVersion(claim Claim) (*version, error) {
	name := claim.Job
	for n := 1; c.names.live(name) != nil; n++ {
		if j := c.names.live(name); j.Recovered && j.current().accountsFor(claim) {
			return j.current(), nil
		}
		name = fmt.Sprintf("%.100s-recovered-%d", claim.Job, n)
	}
	spec := &job.Job{Name: name, Count: 1, Command: []string{cmp.Or(claim.Program, "?")}, Labels: claim.Labels, Resources: claim.Request}
	if err := spec.Validate(); err != nil || name == "" {
		return nil, fmt.Errorf("its agent's record of it is damaged (%w)", err)
	}
	id := parseID(claim.JobID)
	if id == 0 || id > c.counters.Job || c.jobs.get(id) != nil {
		c.counters.Job++
		id, c.changed.counters = c.counters.Job, true
	}
	j := c.addJob(JobRecord{ID: id, Name: name, Owner: claim.Owner, Version: 1, Submitted: c.now, Recovered: true})
	c.giveUnixID(j.owner)
	return c.addVersion(j, SpecRecord{Version: 1, Spec: spec}), nil
}
