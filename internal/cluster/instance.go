package cluster

import (
	"strconv"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement"
)

type instance struct {
	InstanceRecord
	version *version
	member  sched.Member[*instance]
	due     Instant
	// Its places among the timers and in its node's list.
	inTimers, onNode int32
	// inGate is set while it is in its job's gate.
	inGate bool
	mark   mark
}

const (
	// editEffort is the cost of changing a record, and later of storing it.
	editEffort = 2 * effort.Microsecond
	// scanEffort is that of looking at one in a loop over many.
	scanEffort = 200
)

func (in *instance) job() *jobState { return in.version.job }

func (in *instance) allocation() *placement.Allocation { return &in.member.Allocation }

func (in *instance) String() string { return in.job().Name + "/" + strconv.Itoa(in.Index) }

// mustStop reports whether its agent is to stop it. One that was abandoned is
// stopped unasked only if its job allows for a replacement.
func (in *instance) mustStop() bool {
	return in.Stop != NotStopped || in.Kill || in.Phase == Abandoned && isRestartable(in.version.spec)
}

// launch makes a waiting instance from the fields of record that the caller cares about.
func (c *Cluster) launch(v *version, record InstanceRecord) *instance {
	c.counters.Instance++
	record.ID, record.Job, record.Version = c.counters.Instance, v.job.ID, v.number
	record.Created, record.Queued = c.now, max(record.Queued, c.now)
	if record.Wait < ForPredecessors {
		record.Wait = c.nextWait(v.job, &record)
	}
	return c.addInstance(v, record)
}

// nextWait is what an instance waits for once no other instance holds it back.
func (c *Cluster) nextWait(j *jobState, r *InstanceRecord) Wait {
	switch {
	case c.inOpenBatch(&j.JobRecord):
		return ForAdmission
	case r.Queued > c.now:
		return ForBackoff
	case j.isPaused():
		return ForResume
	}
	return ForNode
}

// endWait has an instance go on to the next thing that it must wait for. It is for use inside an edit.
func (c *Cluster) endWait(in *instance) {
	in.Queued = max(in.Queued, c.now)
	in.Wait = c.nextWait(in.job(), &in.InstanceRecord)
}

func (c *Cluster) addInstance(v *version, record InstanceRecord) *instance {
	c.meter.Checkpoint()
	in := &instance{InstanceRecord: record, version: v}
	in.member.Value = in
	c.instances.add(in.ID, in)
	v.job.instances.add(in.ID, in)
	v.instances++
	if c.journal.Recording() {
		c.journal.OnUndo(func() {
			c.index(in, -1)
			in.Phase = Ended // for the gate, which lets go of its instances lazily
			c.instances.unadd()
			v.job.instances.unadd()
			v.instances--
		})
	}
	c.dryRun.noteInstance(in, InstanceRecord{})
	c.index(in, 1)
	c.edited(in)
	return in
}

// edit changes an instance's record.
func (c *Cluster) edit(in *instance, change func()) {
	c.meter.Checkpoint()
	if c.journal.Recording() {
		before := in.InstanceRecord
		c.dryRun.noteInstance(in, before)
		c.journal.OnUndo(func() { c.reindex(in, func() { in.InstanceRecord = before }) })
	}
	c.reindex(in, change)
	c.edited(in)
}

// edited tells the scheduler and the next Flush.
func (c *Cluster) edited(in *instance) {
	c.meter.Spend(editEffort)
	switch group := &in.version.group; {
	case !in.waitsFor(ForNode):
		c.sched.Dequeue(group, &in.member)
	case !in.member.IsWaiting():
		c.sched.Enqueue(group, &in.member, sched.Ticket{Index: in.Index, ID: in.ID, Since: int64(in.Queued), Avoid: in.nodesToAvoid()})
	}
	j := in.job()
	note(c, &c.changed.instances, in, &in.mark, altered)
	note(c, &c.changed.jobs, j, &j.mark, touched)
}

func (c *Cluster) reindex(in *instance, change func()) {
	c.index(in, -1)
	change()
	c.index(in, 1)
}

// index adds an instance to the indexes that depend on its record (1), or takes it out (-1).
func (c *Cluster) index(in *instance, sign int32) {
	j := in.job()
	if in.holdsNode() {
		n := c.nodes[in.Node]
		n.list(in, sign)
		note(c, &c.changed.nodes, n, &n.mark, touched)
	}
	if in.Phase == Ended {
		c.history.list(in, sign)
	}
	if in.hasEnded() {
		return
	}
	if in.Phase == Waiting {
		j.waiting += sign
		c.counts.Waiting += int(sign)
	} else {
		j.active += sign
		c.counts.Active += int(sign)
	}
	if in.Stop == NotStopped {
		in.version.serving += sign
	} else {
		j.stopping += sign
	}
	if in.waitsFor(ForPredecessors) {
		j.gate.count(in, sign)
	}
	if in.Role == Successor {
		j.successors += sign
	}
	j.owner.add(in.version.spec, int64(sign))
	if sign < 0 {
		c.timers.Remove(in)
		return
	}
	in.due, _ = in.nextTimer()
	if in.due != 0 {
		c.timers.Add(in)
	}
}

// restoreAllocation gives an instance the room that its record says it holds.
func (c *Cluster) restoreAllocation(in *instance) {
	if !in.holdsNode() {
		return
	}
	request := in.version.request()
	if in.Phase == Abandoned {
		request = c.engine.NewUnlabelled(in.version.spec)
	}
	devices := in.Devices
	if devices == nil {
		devices = []placement.Device{}
	}
	c.engine.Restore(in.allocation(), request, in.Node, devices)
	c.sched.Added(in.allocation())
}
