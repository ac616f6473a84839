package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/job"
)

// trustAfter is how long a successor must run before its predecessor is
// stopped, so that a version that dies as it starts halts the rollover.
const trustAfter = 2 * time.Second

type timer int

const (
	backoffOver timer = iota + 1
	waitedTooLong
	unmatchedTooLong
	heldTooLong
	graceOver
	trusted
	silentTooLong
)

var byDueTime = &heap.Order[*instance]{
	Less:  func(a, b *instance) bool { return a.due < b.due || a.due == b.due && a.ID < b.ID },
	Place: func(in *instance) *int32 { return &in.inTimers },
}

// nextTimer is the next thing that time alone will do to a live instance.
func (in *instance) nextTimer() (due Instant, what timer) {
	consider := func(applies bool, at Instant, t timer) {
		if applies && (due == 0 || at < due) {
			due, what = at, t
		}
	}
	spec := in.version.spec
	if in.Phase == Waiting {
		consider(in.Wait == ForBackoff, in.Queued, backoffOver)
		consider(spec.ScheduleTimeout > 0 && in.waitsFor(ForNode), in.Queued.add(spec.ScheduleTimeout), waitedTooLong)
		consider(spec.MatchTimeout > 0 && in.waitsFor(ForNode), max(in.Queued, in.version.matchFrom).add(spec.MatchTimeout), unmatchedTooLong)
		return due, what
	}
	// A process's time limit is its supervisor's to keep, so that it holds through a partition.
	consider(spec.Hold && spec.TimeLimit > 0, in.Started.add(spec.TimeLimit), heldTooLong)
	consider(in.KillAt != 0, in.KillAt, graceOver)
	consider(in.Role == Successor && in.Phase == Running, in.Started.add(trustAfter), trusted)
	if in.Phase == Silent && isRestartable(spec) && spec.ReplaceAfter != job.Never {
		consider(true, in.SilentSince.add(cmp.Or(spec.ReplaceAfter, job.DefaultReplaceAfter)), silentTooLong)
	}
	return due, what
}

func isRestartable(spec *job.Job) bool {
	return spec.Restart == job.RestartAlways || spec.Restart == job.RestartOnFailure
}

// Advance moves the clock on to now, and does a slice of what has come due or was left over.
func (c *Cluster) Advance(now time.Time) {
	c.now = max(c.now, Instant(now.UnixNano()))
	c.forgetOld()
	fired := c.fireTimers(c.NewSlice())
	if fired {
		c.proceedWithin(c.NewSlice())
	} else if c.todo.backlog {
		c.work(c.NewSlice())
	}
	isDue := func(at Instant) bool { return at != 0 && at <= c.now }
	// Until the backlog is gone, it is not known who waits for room.
	if !c.todo.backlog && (isDue(c.todo.reviewAt) || isDue(c.todo.overdueAt)) {
		c.review()
	}
}

func (c *Cluster) fireTimers(slice Slice) (fired bool) {
	outages := map[Instant]bool{}
	for in := c.timers.First(); in != nil && in.due <= c.now && !slice.Over(); in = c.timers.First() {
		c.meter.Spend(editEffort)
		fired = true
		due, what := in.nextTimer()
		if what == unmatchedTooLong && due <= c.now {
			c.lookForMatch(in.version, c.sched.SleepingRequests())
			due, what = in.nextTimer()
		}
		if due > c.now {
			c.reindex(in, func() {}) // its matchTimeout was held back
			continue
		}
		switch what {
		case backoffOver:
			c.edit(in, func() { c.endWait(in) })
		case waitedTooLong:
			c.timeOut(in.version, what, in.version.spec.ScheduleTimeout)
		case unmatchedTooLong:
			c.timeOut(in.version, what, in.version.spec.MatchTimeout)
		case graceOver:
			c.endForcedGrace(in)
		case heldTooLong:
			c.stop(in, ByTimeLimit, "its time limit of "+scalar.FormatDuration(in.version.spec.TimeLimit)+" is over")
		case trusted:
			c.trust(in)
		case silentTooLong:
			c.replaceSilent(in, outages)
		}
	}
	return fired
}

// timeOut fails the waiting instances of v for which a time-out has run out.
func (c *Cluster) timeOut(v *version, which timer, after time.Duration) {
	var late []*instance
	for _, in := range v.waitingInstances() {
		due, what := in.nextTimer()
		if what == which && due <= c.now || v.spec.IsGang() {
			late = append(late, in)
		}
	}
	c.giveUp(v, fmt.Sprintf("after %s, ", scalar.FormatDuration(after)), late)
}

// NextDue says when Advance next has something to do.
func (c *Cluster) NextDue() (time.Time, bool) {
	if c.todo.backlog {
		return c.now.time(), true
	}
	due := Instant(0)
	for _, at := range [...]Instant{c.todo.reviewAt, c.todo.overdueAt, c.history.oldest(c.config.KeepFor)} {
		if at != 0 && (due == 0 || at < due) {
			due = at
		}
	}
	if in := c.timers.First(); in != nil && (due == 0 || in.due < due) {
		due = in.due
	}
	return due.time(), due != 0
}
