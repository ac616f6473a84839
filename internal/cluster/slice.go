package cluster

import (
	"time"

	"github.com/berth/berth/internal/sched/effort"
)

// While there is a backlog, Advance works it off. A command then gets only this
// part of a slice, enough to place its own job, or a thousand commands would take a thousand slices.
const busyShare = 100

// todo is the work that commands have set off. None of it is stored, as loading finds it all again.
type todo struct {
	// backlog is set if the last slice ended before the work did.
	backlog bool
	// endings has the jobs of which an instance has ended.
	endings []*jobState
	shrinks []*shrink
	// admissions are the jobs of a large submission that have yet to have their turn, in order.
	admissions []*jobState
	// admitted is the last to have had it, until the thrifty strategy has learned from it.
	admitted *jobState
	moves    moveQueue

	// unreviewed is set by a command, a timer or a placement. Without one, a review would only repeat the last.
	unreviewed bool
	// reviewAt is when to reconsider the reservation and the blocked rollouts, or 0.
	reviewAt Instant
	// overdueAt is when the next waiting job will have waited long enough to reserve, or 0.
	overdueAt Instant
}

// Slice is an allowance of work.
type Slice struct {
	meter *effort.Meter
	end   int64
}

// NewSlice starts an allowance, by default of about 10 ms. A caller that
// asks many things in a row should stop when it is over, and go on in a later turn.
func (c *Cluster) NewSlice() Slice { return Slice{c.meter, c.meter.Spent() + c.config.SliceEffort} }

// Over reports whether the allowance has been used up.
func (s Slice) Over() bool { return s.meter.Spent() >= s.end }

// Effort counts all the work that the cluster has done, in about nanoseconds.
func (c *Cluster) Effort() int64 { return c.meter.Spent() }

// Busy reports whether work is left for the next [Cluster.Advance].
func (c *Cluster) Busy() bool { return c.todo.backlog }

// Placing reports whether some of that work is to find out if waiting instances have a node.
func (c *Cluster) Placing() bool { return len(c.todo.admissions) > 0 || c.sched.HasWork() }

// commandSlice is the allowance of one command.
func (c *Cluster) commandSlice() Slice {
	if c.todo.backlog {
		return Slice{c.meter, c.meter.Spent() + c.config.SliceEffort/busyShare}
	}
	return c.NewSlice()
}

// proceed ends a command: it does what the command has set off, as far as one slice goes.
func (c *Cluster) proceed() { c.proceedWithin(c.commandSlice()) }

func (c *Cluster) proceedWithin(slice Slice) {
	c.todo.unreviewed = true
	c.work(slice)
}

func (c *Cluster) work(slice Slice) {
	c.todo.backlog = false
	for c.step() {
		if slice.Over() {
			c.todo.backlog = true
			break
		}
	}
	// This cannot wait: a job whose last instance has ended must not be stored as live.
	c.afterEndings()
	if c.todo.unreviewed && c.todo.reviewAt == 0 && (c.sched.NeedsReview() || len(c.rollouts) > 0) {
		interval := min(max(c.config.ReserveAfter/4, 10*time.Millisecond), time.Second)
		c.todo.reviewAt = c.now.add(interval)
	}
}

// step does the most urgent piece of work, and reports whether there was any.
func (c *Cluster) step() bool {
	c.afterEndings()
	// Shrinking comes first, or a job's surplus would be given nodes.
	return c.shrinkNext() || c.sched.Prepare() || c.placeNext() || c.admitNext() || c.moveNext()
}

// finish works off the backlog, however long that takes.
func (c *Cluster) finish() {
	for c.todo.backlog {
		c.work(c.NewSlice())
	}
}

// review moves the reservation to where it now belongs, and tries the blocked rollouts again.
func (c *Cluster) review() {
	c.todo.overdueAt = Instant(c.sched.Review(int64(c.now), c.config.ReserveAfter))
	c.retryRollouts()
	c.todo.reviewAt, c.todo.unreviewed = 0, false
	c.work(c.NewSlice())
}
