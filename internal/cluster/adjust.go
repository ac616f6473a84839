package cluster

import (
	"math"
	"slices"
)

// An adjustment makes a job's instances match its record.
//
// A command may concern 100,000 instances, and must be stored whole. So it writes only
// the job's record, which says what is wanted, and the instances follow in slices:
//
//	in the record   what follows
//	Dismissal       every instance is stopped
//	Renewing        moves to other versions are called off, and those that wait are made again in the present one
//	Missing         so many are launched
//	Surplus         so many are stopped
//	MaxRunning      those in the queue that are past it are held back
//
// Last, those that wait for predecessors are let go if none is left. The command takes
// the first slice itself, and that is nearly always all. While any adjustment is left, the
// worker places nothing and fires no timer, so it never acts on half a job. An agent may
// still report an end, and that instance then gets its dismissal out of turn.
//
// The type holds only what saves a slice from repeating the last one's search. A
// later command starts it afresh, and so does a load.
type adjustment struct {
	job *jobState
	// dismissed and renewed are the last instance ids that those stages have seen.
	dismissed, renewed uint64
	indexes            *indexesInUse
	shrink             shrink
	throttle           throttle
}

// adjustments are those that their commands could not finish, oldest first.
type adjustments struct {
	queue []*adjustment
	byJob map[*jobState]*adjustment
	// owners have a Stop, which goes through their jobs as a Dismissal does through instances.
	// They take their turns only when the queue is empty.
	owners []*owner
	// begun counts all that have joined either list.
	begun int

	// gang and then edits come before both lists. edits are the rest of an accepted
	// [FleetChange], and drained has the jobs whose rollouts it has started.
	gang    *gangPlacement
	edits   []NodeEdit
	drained map[*jobState]bool
}

func (all *adjustments) isEmpty() bool {
	return len(all.queue)+len(all.owners) == 0 && !all.holdsPlacing()
}

// holdsPlacing reports whether even a placement out of turn must wait.
func (all *adjustments) holdsPlacing() bool { return all.gang != nil || len(all.edits) > 0 }

// endless is for the rare command that needs all of a job's instances as they are to be.
func (l *ledger) endless() Slice { return Slice{l.meter, math.MaxInt64} }

// adjust follows a change to what j's record wants. It leaves to the worker what does not fit into slice.
func (l *lifecycle) adjust(j *jobState, slice Slice) {
	a := adjustment{job: j}
	done := l.adjustSome(&a, slice)
	if !done || l.todo.adjustments.byJob[j] != nil {
		l.adjustLater(a)
	}
}

func (l *lifecycle) adjustLater(a adjustment) {
	all := &l.todo.adjustments
	queued := all.byJob[a.job]
	if queued == nil {
		queued = &adjustment{}
		if all.byJob == nil {
			all.byJob = map[*jobState]*adjustment{}
		}
		all.byJob[a.job] = queued
		all.queue = append(all.queue, queued)
		all.begun++
	}
	*queued = a
	l.todo.backlog = true
}

func (l *lifecycle) stopJobsLater(o *owner) {
	all := &l.todo.adjustments
	if !slices.Contains(all.owners, o) {
		all.owners = append(all.owners, o)
	}
	all.begun++
	l.todo.backlog = true
}

// adjustNext works on the oldest adjustment, and reports whether there was one.
func (w *worker) adjustNext(slice Slice) bool {
	all := &w.todo.adjustments
	switch {
	case all.isEmpty():
		return false
	case all.gang != nil:
		w.recordSome(slice)
		return true
	case len(all.edits) > 0:
		w.editNextNode()
		return true
	}
	if len(all.queue) == 0 {
		// An owner stays listed until the instances of their last job have stopped too.
		if w.stopSomeJobs(all.owners[0], slice) && len(all.queue) == 0 {
			all.owners = all.owners[1:]
		}
		return true
	}
	a := all.queue[0]
	isForgotten := w.jobs.get(a.job.ID) != a.job
	if isForgotten || w.adjustSome(a, slice) {
		delete(all.byJob, a.job)
		all.queue[0] = nil
		all.queue = all.queue[1:]
	}
	return true
}

// adjustSome reports whether it has finished. Each stage makes some headway even if slice is over.
func (l *lifecycle) adjustSome(a *adjustment, slice Slice) bool {
	return l.dismissSome(a, slice) && l.renewSome(a, slice) && l.growSome(a, slice) && l.shrinkSome(a, slice) &&
		l.throttleSome(a, slice) && l.openGate(a.job, slice)
}

// isAdjusting reports whether the job's record wants something that its instances do not show yet.
func (j *jobState) isAdjusting() bool {
	return j.isDismissing() || j.Renewing || j.Missing > 0 || j.Surplus > 0 || j.queuesTooMany()
}

// Adjustments counts the changes that have been left to later slices since the
// cluster was loaded. If a command raises it, [Cluster.Adjusted] says when it is complete.
func (w *worker) Adjustments() int { return w.todo.adjustments.begun }

// Adjusted reports whether the first count of those changes show in the instances.
func (w *worker) Adjusted(count int) bool {
	all := &w.todo.adjustments
	return all.isEmpty() || len(all.owners) == 0 && all.begun-len(all.queue) >= count
}

// visitSome visits j's instances from a cursor on, and reports whether it reached the last.
func (l *lifecycle) visitSome(j *jobState, cursor *uint64, slice Slice, visit func(*instance)) bool {
	began := *cursor
	for in := range j.instances.after(began) {
		if *cursor != began && slice.Over() {
			return false
		}
		l.meter.Spend(scanEffort)
		visit(in)
		*cursor = in.ID
	}
	return true
}
