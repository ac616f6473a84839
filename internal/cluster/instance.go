package cluster

import (
	"cmp"
	"strconv"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement"
)

type instance struct {
	InstanceRecord
	version *version
	// node is nil unless it holds room on one.
	node   *node
	member sched.Member[*instance]
	due    Instant
	// Its places among the timers, in its job's holdback, in its node's list, and among those that a dry run has touched.
	inTimers, inHoldback, onNode, inDryRun int32
	// weight is what it counts for in the history.
	weight int32
	// inGate is set while it is in its job's gate.
	inGate bool
	// leftJobBare is set as it is forgotten, if it is the last of an ended job.
	leftJobBare bool
	mark        mark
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

func compareAges(a, b *instance) int { return cmp.Compare(a.ID, b.ID) }

// mustStop reports whether its agent is to stop it. One that was abandoned is
// stopped unasked only if its job allows for a replacement, or its gang has been let go.
func (in *instance) mustStop() bool {
	return in.Stop != NotStopped && in.Readiness != Leaving || in.Kill || in.Phase == Abandoned && (isRestartable(in.version.spec) || letsPeersGo(in.version.spec))
}

// launch makes a waiting instance from the fields of record that the caller cares about.
func (l *ledger) launch(v *version, record InstanceRecord) *instance {
	l.counters.Instance++
	record.ID, record.Job, record.Version = l.counters.Instance, v.job.ID, v.number()
	record.Created, record.Queued = l.now, max(record.Queued, l.now)
	if record.Wait < ForPredecessors {
		record.Wait = l.nextWait(v.job, &record)
	}
	return l.addInstance(v, record)
}

// nextWait is what an instance waits for once no other instance holds it back.
func (l *ledger) nextWait(j *jobState, r *InstanceRecord) Wait {
	switch {
	case l.inOpenBatch(&j.JobRecord):
		return ForAdmission
	case r.Queued > l.now:
		return ForBackoff
	case j.isPaused():
		return ForResume
	case j.AwaitsParents || j.MaxRunning > 0:
		return ForRelease
	}
	return ForNode
}

// endWait has an instance go on to the next thing that it must wait for. It is for use inside an edit.
func (l *ledger) endWait(in *instance) {
	in.Queued = max(in.Queued, l.now)
	in.Wait = l.nextWait(in.job(), &in.InstanceRecord)
}

func (l *ledger) addInstance(v *version, record InstanceRecord) *instance {
	l.meter.Checkpoint()
	in := &instance{InstanceRecord: record.clone(), version: v}
	in.member.Value, in.member.Allocation.ID = in, in.ID
	l.instances.add(in.ID, in)
	v.job.instances.add(in.ID, in)
	v.instances++
	if l.journal.Recording() {
		l.journal.OnUndo(func() {
			l.index(in, -1)
			in.Phase = Ended // for the gate, which lets go of its instances lazily
			l.followNode(in)
			l.instances.unadd()
			v.job.instances.unadd()
			v.instances--
		})
	}
	l.dryRun.noteInstance(in, InstanceRecord{})
	l.index(in, 1)
	l.followUsage(in, false)
	l.edited(in)
	return in
}

// edit changes an instance's record.
func (l *ledger) edit(in *instance, change func()) {
	l.meter.Checkpoint()
	if l.journal.Recording() {
		before := in.clone()
		l.dryRun.noteInstance(in, before)
		l.journal.OnUndo(func() { l.reindex(in, func() { in.InstanceRecord = before }) })
	}
	wasActive := in.isActive()
	l.index(in, -1)
	l.spares.editInstance(&in.InstanceRecord, change)
	l.index(in, 1)
	l.followUsage(in, wasActive)
	l.edited(in)
}

// edited tells the scheduler and the next Flush.
func (l *ledger) edited(in *instance) {
	l.meter.Spend(editEffort)
	switch group := &in.version.group; {
	case !in.waitsFor(ForNode):
		l.sched.Dequeue(group, &in.member)
	case !in.member.IsWaiting():
		l.sched.Enqueue(group, &in.member, sched.Ticket{
			Index: in.Index, Since: int64(in.Queued),
			Avoid: in.nodesToAvoid(), AvoidDevices: in.AvoidDevices, Patient: in.Requeued,
		})
	}
	l.engine.SetLeaving(in.allocation(), in.Stop != NotStopped)
	j := in.job()
	l.noteRelease(j)
	note(l, &l.changed.instances, in, &in.mark, altered)
	note(l, &l.changed.jobs, j, &j.mark, touched)
}

func (l *ledger) reindex(in *instance, change func()) {
	l.index(in, -1)
	change()
	l.index(in, 1)
}

// index adds an instance to the indexes that depend on its record (1), or takes it out (-1).
func (l *ledger) index(in *instance, sign int32) {
	j := in.job()
	if sign > 0 {
		l.followNode(in)
	}
	if in.Phase == Ended {
		l.history.list(in, sign)
	}
	if in.hasEnded() {
		return
	}
	if in.Phase == Waiting {
		j.waiting += sign
		j.owner.waiting += int(sign)
		l.counts.Waiting += int(sign)
	} else {
		j.active += sign
		l.counts.Active += int(sign)
	}
	if in.Stop == NotStopped {
		in.version.serving += sign
	} else {
		j.stopping += sign
	}
	j.countForHoldback(in, sign)
	if in.waitsFor(ForPredecessors) {
		j.lists().gate.count(in, sign)
	}
	if len(in.Awaits) > 0 {
		l.claims.index(in, sign)
	}
	if in.lacksPorts() {
		j.portless += sign
	}
	if in.Phase == Silent {
		j.silent += sign
	}
	if in.isRecordedReady() {
		in.version.ready += sign
	}
	if in.Role != Sole || in.Stop != NotStopped {
		in.countInMoves(sign)
	}
	if sign < 0 {
		if in.inTimers != 0 {
			l.timers.Remove(in)
		}
		return
	}
	in.due, _ = in.nextTimer()
	if in.due != 0 {
		l.timers.Add(in)
	}
}

// followNode keeps an instance in the list of the node that it holds, and in no other. Most edits leave it where it is.
func (l *ledger) followNode(in *instance) {
	if n := in.node; n != nil {
		note(l, &l.changed.nodes, n, &n.mark, touched)
		if in.holdsNode() && in.Node == n.ID {
			return
		}
		n.remove(in)
	}
	if in.holdsNode() {
		n := l.nodeOf(in)
		n.add(in)
		note(l, &l.changed.nodes, n, &n.mark, touched)
	}
}

// nodeOf finds the node that an instance's record names. If the engine has just chosen it, that saves a lookup.
func (l *ledger) nodeOf(in *instance) *node {
	n, _ := in.allocation().NodeTag().(*node)
	if n == nil || n.ID != in.Node {
		return l.nodes[in.Node]
	}
	return n
}

// countInMoves keeps the counts by which a rollout knows whether to go on. A newcomer that
// may never run does not hold it up, or a service with more instances than places could not be changed.
func (in *instance) countInMoves(sign int32) {
	j := in.job()
	mayNeverRun := in.Phase == Silent || in.waitsFor(ForNode) || in.waitsFor(ForResume)
	if in.Role == Successor {
		j.successors += sign
	}
	if in.Role == Newcomer && in.Stop == NotStopped && !mayNeverRun {
		in.version.newcomers += sign
	}
	if mayNeverRun && (in.Stop != NotStopped || in.Role == Successor) {
		j.stuck += sign
	}
}

// takePlace records the node of an allocation, and what it holds there.
func (r *InstanceRecord) takePlace(a *placement.Allocation) {
	r.Node, r.Devices, r.NodeShare, r.Standing = a.Node(), a.Devices(), a.Share(), a.Standing
}

// dropPlace forgets the node, and what was held there.
func (r *InstanceRecord) dropPlace() {
	r.Node, r.Devices, r.NodeShare, r.Ports = "", nil, placement.NodeShare{}, nil
}

// restoreAllocation gives an instance the room that its record says it holds.
func (l *ledger) restoreAllocation(in *instance) {
	if !in.holdsNode() {
		return
	}
	request := in.version.request()
	if in.Phase == Abandoned {
		request = l.engine.NewUnlabelled(in.version.spec)
	}
	devices := in.Devices
	if devices == nil {
		devices = []placement.Device{}
	}
	l.engine.RestoreWithShare(in.allocation(), request, in.Node, devices, in.NodeShare)
	l.sched.Added(in.allocation(), int64(cmp.Or(in.Started, in.PlacedAt, l.now)))
}
