package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth/berth/internal/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// provingTime is how long a successor must run before its predecessor is
// stopped, so that a version that dies as it starts halts the rollover.
const provingTime = 2 * time.Second

type timer int

const (
	backoffOver timer = iota + 1
	waitedTooLong
	unmatchedTooLong
	heldTooLong
	graceOver
	proven
	silentTooLong
)

func newTimers() heap[*instance] {
	return heap[*instance]{order: &heapOrder[*instance]{
		less:  func(a, b *instance) bool { return a.due < b.due || a.due == b.due && a.ID < b.ID },
		place: func(in *instance) *int32 { return &in.inTimers },
	}}
}

// nextTimer is the next thing that time alone will do to a live instance.
func (in *instance) nextTimer() (due Instant, what timer) {
	consider := func(applies bool, at Instant, t timer) {
		if applies && (due == 0 || at < due) {
			due, what = at, t
		}
	}
	spec := in.version.spec
	if in.State == report.Pending {
		consider(in.BackingOff, in.Queued, backoffOver)
		consider(spec.ScheduleTimeout > 0 && in.isReady(), in.Queued.add(spec.ScheduleTimeout), waitedTooLong)
		consider(spec.MatchTimeout > 0 && in.isReady(), max(in.Queued, in.version.matchFrom).add(spec.MatchTimeout), unmatchedTooLong)
		return due, what
	}
	// A process's time limit is its supervisor's to keep, so that it holds through a partition.
	consider(spec.Hold && spec.TimeLimit > 0, in.Started.add(spec.TimeLimit), heldTooLong)
	consider(in.KillAt != 0, in.KillAt, graceOver)
	consider(in.Unproven && in.State == report.Running, in.Started.add(provingTime), proven)
	if in.State == report.Unknown && isRestartable(spec) && spec.ReplaceAfter != job.Never {
		consider(true, in.Silent.add(cmp.Or(spec.ReplaceAfter, job.DefaultReplaceAfter)), silentTooLong)
	}
	return due, what
}

func isRestartable(spec *job.Job) bool {
	return spec.Restart == job.RestartAlways || spec.Restart == job.RestartOnFailure
}

// Advance moves the clock on to now, and does what has come due.
func (c *Cluster) Advance(now time.Time) {
	c.now = max(c.now, Instant(now.UnixNano()))
	c.forgetOld()
	if c.fireTimers() {
		c.settle()
	}
	if c.reviewAt == 0 || c.reviewAt > c.now {
		return
	}
	c.queue.nextOverdue = c.reviewReservation()
	placed := c.counts.Placed
	c.reviewAt, c.moves.effort = 0, 0
	c.moves.retry()
	// If the review led to nothing, only a change or more waiting can make another one differ.
	if c.settle(); c.counts.Placed == placed && !c.moves.unfinished() {
		c.reviewAt = 0
	}
}

func (c *Cluster) fireTimers() (fired bool) {
	if c.queue.nextOverdue != 0 && c.queue.nextOverdue <= c.now {
		c.reviewAt, c.queue.nextOverdue = c.now, 0
	}
	outages := map[Instant]bool{}
	for in := c.timers.first(); in != nil && in.due <= c.now; in = c.timers.first() {
		fired = true
		due, what := in.nextTimer()
		if what == unmatchedTooLong && due <= c.now {
			c.noteMatch(in.version)
			due, what = in.nextTimer()
		}
		if due > c.now {
			c.relist(in, func() {}) // its matchTimeout was held back
			continue
		}
		switch what {
		case backoffOver:
			c.edit(in, func() { in.BackingOff = false })
		case waitedTooLong:
			c.timeOut(in.version, what, in.version.spec.ScheduleTimeout)
		case unmatchedTooLong:
			c.timeOut(in.version, what, in.version.spec.MatchTimeout)
		case graceOver:
			c.endForcedGrace(in)
		case heldTooLong:
			c.stop(in, ByTimeLimit, "its time limit of "+scalar.FormatDuration(in.version.spec.TimeLimit)+" is over")
		case proven:
			c.prove(in)
		case silentTooLong:
			c.replaceSilent(in, outages)
		}
	}
	return fired
}

// timeOut fails the waiting instances of v for which a time-out has run out.
func (c *Cluster) timeOut(v *version, which timer, after time.Duration) {
	var late []*instance
	for _, in := range v.readyInOrder() {
		due, what := in.nextTimer()
		if what == which && due <= c.now || v.spec.IsGang() {
			late = append(late, in)
		}
	}
	c.giveUp(v, fmt.Sprintf("after %s, ", scalar.FormatDuration(after)), late)
}

// NextDue says when Advance next has something to do.
func (c *Cluster) NextDue() (time.Time, bool) {
	due := Instant(0)
	for _, at := range [...]Instant{c.reviewAt, c.queue.nextOverdue, c.history.oldest(c.config.KeepFor)} {
		if at != 0 && (due == 0 || at < due) {
			due = at
		}
	}
	if in := c.timers.first(); in != nil && (due == 0 || in.due < due) {
		due = in.due
	}
	return due.time(), due != 0
}
