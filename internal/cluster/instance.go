package cluster

import (
	"strconv"

	"github.com/berth/berth/internal/placement"
	"github.com/berth/berth/report"
)

type instance struct {
	InstanceRecord
	version  *version
	resident placement.Resident
	due      Instant
	// Its places in version.ready, the timers and its node's list.
	inReady, inTimers, onNode int32
	mark                      mark
}

func (in *instance) job() *jobState { return in.version.job }

func (in *instance) String() string { return in.job().Name + "/" + strconv.Itoa(in.Index) }

// holdsNode reports whether the instance takes room on its node.
func (r *InstanceRecord) holdsNode() bool { return r.Node != "" && (r.Lingering || !r.State.Final()) }

// mustStop reports whether its agent is to stop it. One that was given up as lost is
// stopped unasked only if its job allows for a replacement.
func (in *instance) mustStop() bool {
	return in.Stop != NotStopped || in.Kill || in.Lingering && isRestartable(in.version.spec)
}

// isReady reports whether only the want of a node keeps the instance waiting.
func (r *InstanceRecord) isReady() bool {
	return r.State == report.Pending && !r.Gated && !r.BackingOff && !r.Paused
}

// isActive reports whether the instance has been placed and has not ended.
func (r *InstanceRecord) isActive() bool { return r.State != report.Pending && !r.State.Final() }

var byIndex = &heapOrder[*instance]{
	less:  func(a, b *instance) bool { return a.Index < b.Index || a.Index == b.Index && a.ID < b.ID },
	place: func(in *instance) *int32 { return &in.inReady },
}

// launch makes a waiting instance from the fields of record that the caller cares about.
func (c *Cluster) launch(v *version, record InstanceRecord) *instance {
	c.counters.Instance++
	c.changed.counters = c.changed.counters || c.preview == nil
	record.ID, record.Job, record.Version, record.Paused = c.counters.Instance, v.job.ID, v.number, v.job.isPaused()
	record.State, record.Created, record.Queued = report.Pending, c.now, max(record.Queued, c.now)
	return c.addInstance(v, record)
}

func (c *Cluster) addInstance(v *version, record InstanceRecord) *instance {
	in := &instance{InstanceRecord: record, version: v}
	c.instances.add(in.ID, in)
	v.job.instances.add(in.ID, in)
	v.instances++
	if c.preview != nil {
		c.preview.note(in, InstanceRecord{})
		c.engine.OnUndo(func() {
			c.list(in, -1)
			in.State = report.Stopped
			c.queue.update(in)
			c.instances.unadd()
			v.job.instances.unadd()
			v.instances--
		})
	}
	c.list(in, 1)
	c.queue.update(in)
	c.noteInstance(in)
	return in
}

func (c *Cluster) edit(in *instance, change func()) {
	if c.preview != nil {
		before := in.InstanceRecord
		c.preview.note(in, before)
		c.engine.OnUndo(func() { c.relist(in, func() { in.InstanceRecord = before }) })
	}
	c.relist(in, change)
	c.noteInstance(in)
}

func (c *Cluster) relist(in *instance, change func()) {
	c.list(in, -1)
	change()
	c.list(in, 1)
	c.queue.update(in)
}

func (c *Cluster) noteInstance(in *instance) {
	j := in.job()
	note(c, &c.changed.instances, in, &in.mark, altered)
	note(c, &c.changed.jobs, j, &j.mark, touched)
}

// list adds an instance to the indexes that depend on its record (1), or takes it out (-1).
func (c *Cluster) list(in *instance, sign int32) {
	j := in.job()
	if in.holdsNode() {
		n := c.nodes[in.Node]
		n.list(in, sign)
		note(c, &c.changed.nodes, n, &n.mark, touched)
	}
	if in.State.Final() {
		if !in.Lingering {
			c.history.list(in, sign)
		}
		return
	}
	if in.State == report.Pending {
		j.waiting += sign
		c.counts.Waiting += int(sign)
	} else {
		j.active += sign
		c.counts.Active += int(sign)
	}
	if in.Stop != NotStopped {
		j.stopping += sign
	}
	if in.Gated {
		j.gated += sign
	}
	if in.Unproven {
		j.unproven += sign
	}
	j.owner.add(in.version.spec, int64(sign))
	if sign < 0 {
		c.timers.remove(in)
	} else if in.due, _ = in.nextTimer(); in.due != 0 {
		c.timers.add(in)
	}
}

// reseat puts a loaded instance back on its node.
func (c *Cluster) reseat(in *instance) {
	if !in.holdsNode() {
		return
	}
	tenant := &in.version.tenant
	if in.Lingering {
		tenant = c.engine.NewGhost(in.version.spec)
	}
	devices := in.Devices
	if devices == nil {
		devices = []placement.Device{}
	}
	c.engine.Restore(&in.resident, tenant, in.Node, devices)
}

// seat records the node that the engine has just given an instance.
func (c *Cluster) seat(in *instance) {
	r := &in.resident
	c.edit(in, func() {
		in.Node, in.Devices, in.Standing = r.Node(), r.Devices(), r.Standing
		switch {
		case in.Gated:
		case in.version.spec.Hold:
			in.State, in.Started = report.Running, c.now
		default:
			in.State = report.Placed
		}
	})
	c.queue.neighboursChanged(r.Tenant())
	if in.Gated {
		return
	}
	if c.preview == nil {
		c.counts.Placed++
		in.version.unmatched = false
	} else {
		c.preview.placed = append(c.preview.placed, in)
	}
	if in.Unproven && in.version.spec.Hold {
		c.prove(in)
	}
}

// vacate frees an instance's room, if it holds any.
func (c *Cluster) vacate(in *instance) {
	if r := &in.resident; r.Placed() {
		c.queue.roomFreed(r.Node())
		c.engine.Remove(r)
		c.queue.neighboursChanged(r.Tenant())
	}
}
