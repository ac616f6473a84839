package cluster

import (
	"time"

	"github.com/berth/berth/internal/sched/effort"
)

// While there is a backlog, Advance works it off. A command then gets only this
// part of a slice, enough to place its own job, or a thousand commands would take a thousand slices.
const busyShare = 100

// worker does what commands and timers have left to do, a slice at a time.
type worker struct{ lifecycle }

// todo is the work that commands have set off. None of it is stored, as loading finds it all again.
type todo struct {
	// backlog is set if the last slice ended before the work did.
	backlog bool
	// endings has the jobs of which an instance has ended.
	endings []*jobState
	// claims has the leads of those that may be complete.
	claims      []*instance
	adjustments adjustments
	admissions  admissions
	parents     parentQueue
	moves       moveQueue

	// unreviewed is set by a command, a timer or a placement. Without one, a review would only repeat the last.
	unreviewed bool
	// reviewAt is when to try the blocked rollouts again, or 0.
	reviewAt Instant
}

// Slice is an allowance of work.
type Slice struct {
	meter *effort.Meter
	end   int64
}

// NewSlice starts an allowance, by default of about 10 ms. A caller that
// asks many things in a row should stop when it is over, and go on in a later turn.
func (l *ledger) NewSlice() Slice { return Slice{l.meter, l.meter.Spent() + l.config.SliceEffort} }

// severalSlices is the allowance of work that is far better done in one step.
func (l *ledger) severalSlices() Slice {
	return Slice{l.meter, l.meter.Spent() + 4*l.config.SliceEffort}
}

// Over reports whether the allowance has been used up.
func (s Slice) Over() bool { return s.meter.Spent() >= s.end }

// Busy reports whether work is left for the next [Cluster.Advance].
func (w *worker) Busy() bool { return w.todo.backlog }

// Placing reports whether some of that work is to find out if waiting instances have a node.
func (w *worker) Placing() bool {
	return !w.todo.adjustments.isEmpty() || len(w.releases) > 0 || len(w.todo.admissions.jobs)+len(w.todo.claims) > 0 || w.sched.HasWork()
}

// commandSlice is the allowance of one command.
func (w *worker) commandSlice() Slice {
	if w.todo.backlog {
		return Slice{w.meter, w.meter.Spent() + w.config.SliceEffort/busyShare}
	}
	return w.NewSlice()
}

// proceed ends a command: it does what the command has set off, as far as one slice goes.
func (w *worker) proceed() { w.proceedWithin(w.commandSlice()) }

func (w *worker) proceedWithin(slice Slice) {
	w.todo.unreviewed = true
	w.work(slice)
}

func (w *worker) work(slice Slice) {
	w.todo.backlog = false
	for w.step(slice) {
		if slice.Over() {
			w.todo.backlog = true
			break
		}
	}
	// This cannot wait: a job whose last instance has ended must not be stored as live.
	w.afterEndings()
	if w.todo.unreviewed && w.todo.reviewAt == 0 && len(w.rollouts) > 0 {
		w.todo.reviewAt = w.now.add(time.Second)
	}
}

// step does the most urgent piece of work, and reports whether there was any.
func (w *worker) step(slice Slice) bool {
	w.afterEndings()
	// Adjusting comes first, or nodes would go to half a gang, or to instances that are to stop.
	if w.adjustNext(slice) || w.releaseNext() || w.followNextParent() || w.recheckAvoidance() {
		return true
	}
	return w.startNextClaim() || w.sched.Prepare() || w.placeNext() || w.admitNext() || w.moveNext()
}

// finish works off the backlog, however long that takes.
func (w *worker) finish() {
	for w.todo.backlog {
		w.work(w.NewSlice())
	}
}

// review tries the blocked rollouts again.
func (w *worker) review() {
	w.retryRollouts()
	w.todo.reviewAt, w.todo.unreviewed = 0, false
	w.work(w.NewSlice())
}
