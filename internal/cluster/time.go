package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/job"
)

type timer int

const (
	backoffOver timer = iota + 1
	waitedTooLong
	unmatchedTooLong
	heldTooLong
	graceOver
	stayedUp
	trusted
	unreadyTooLong
	hasLeft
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
		mayTimeOut := in.waitsFor(ForNode) && !in.Requeued
		consider(spec.ScheduleTimeout > 0 && mayTimeOut, max(in.Queued, in.job().TimeoutFrom).add(spec.ScheduleTimeout), waitedTooLong)
		consider(spec.MatchTimeout > 0 && mayTimeOut, max(in.Queued, in.version.matchFrom).add(spec.MatchTimeout), unmatchedTooLong)
		return due, what
	}
	// A process's time limit is its supervisor's to keep, so that it holds through a partition.
	consider(spec.Hold && spec.TimeLimit > 0, in.Started.add(spec.TimeLimit), heldTooLong)
	consider(in.KillAt != 0, in.KillAt, graceOver)
	at, change := in.readinessTimer()
	consider(at != 0, at, change)
	if in.Phase == Silent && (isRestartable(spec) && spec.ReplaceAfter != job.Never || letsPeersGo(spec)) {
		consider(true, in.SilentSince.add(cmp.Or(spec.ReplaceAfter, job.DefaultReplaceAfter)), silentTooLong)
	}
	return due, what
}

func isRestartable(spec *compact.Job) bool {
	return spec.Restart == job.RestartAlways || spec.Restart == job.RestartOnFailure || spec.Retries > 0
}

// letsPeersGo reports whether a silent member is given up so that the others may go, even if none can be started again.
func letsPeersGo(spec *compact.Job) bool {
	return spec.ReplaceAfter != job.Never && (spec.IsGang() && spec.Count > 1 || spec.Group != "")
}

// Advance moves the clock on to now, and does a slice of what has come due or was left over.
func (w *worker) Advance(now time.Time) {
	w.now = max(w.now, Instant(now.UnixNano()))
	w.sched.SetTime(int64(w.now))
	w.forgetOld()
	isDue := func(at Instant) bool { return at != 0 && at <= w.now }
	fired := w.todo.adjustments.isEmpty() && len(w.releases) == 0 && w.fireTimers(w.NewSlice())
	if w.reviewSuspects(w.NewSlice()) || fired {
		w.proceedWithin(w.NewSlice())
	} else if w.todo.backlog || isDue(Instant(w.sched.NextReview())) {
		w.work(w.NewSlice())
	}
	if !w.todo.backlog && isDue(w.todo.reviewAt) {
		w.review()
	}
}

func (w *worker) fireTimers(slice Slice) (fired bool) {
	outages := map[Instant]bool{}
	for in := w.timers.First(); in != nil && in.due <= w.now && !slice.Over(); in = w.timers.First() {
		w.meter.Spend(editEffort)
		fired = true
		due, what := in.nextTimer()
		if what == unmatchedTooLong && due <= w.now {
			w.lookForMatch(in.version, w.sched.WaitingRequests())
			due, what = in.nextTimer()
		}
		if due > w.now {
			w.reindex(in, func() {}) // its time-out was held back or renewed
			continue
		}
		if w.ranUnwatched(in, what) {
			w.reindex(in, func() { in.ReadinessSince = w.unwatchedUntil })
			continue
		}
		switch what {
		case backoffOver:
			w.endBackoff(in)
			w.callOffIfPlaceless(in)
		case waitedTooLong:
			w.timeOut(in.version, what, in.version.spec.ScheduleTimeout)
		case unmatchedTooLong:
			w.timeOut(in.version, what, in.version.spec.MatchTimeout)
		case graceOver:
			w.endGrace(in)
		case heldTooLong:
			w.stop(in, ByTimeLimit, "its time limit of "+scalar.FormatDuration(in.version.spec.TimeLimit)+" is over")
		case stayedUp:
			w.noteStayedUp(in)
		case trusted:
			w.trust(in)
		case unreadyTooLong:
			w.giveUpOnProbe(in)
		case hasLeft:
			w.setReadiness(in, Unready, in.Reason)
		case silentTooLong:
			w.replaceSilent(in, outages)
		}
	}
	return fired
}

// endBackoff lets a gang go whole, as timers fire in slices and the scheduler would place the part that it had.
func (w *worker) endBackoff(in *instance) {
	w.edit(in, func() { w.endWait(in) })
	if !in.version.spec.IsGang() {
		return
	}
	for other := range in.job().live() {
		if other.version == in.version && other.waitsFor(ForBackoff) {
			w.edit(other, func() { w.endWait(other) })
		}
	}
}

// timeOut fails the waiting instances of v for which a time-out has run out.
func (w *worker) timeOut(v *version, which timer, after time.Duration) {
	var late []*instance
	for _, in := range v.waitingInstances() {
		due, what := in.nextTimer()
		if what == which && due <= w.now || v.spec.IsGang() {
			late = append(late, in)
		}
	}
	w.giveUp(v, fmt.Sprintf("after %s, ", scalar.FormatDuration(after)), late)
}

// Renew starts a job's scheduleTimeout again. The timers stay as they are, and are put off when they fire.
// It does nothing to a job that no longer waits, as the caller cannot know that it still does.
func (c *Cluster) Renew(by Caller, ref string) error {
	j, err := c.ownJob(&by, ref)
	if err == nil && j.waiting > 0 {
		c.editJob(j, func() { j.TimeoutFrom = c.now })
	}
	return err
}

// NextDue says when Advance next has something to do.
func (w *worker) NextDue() (time.Time, bool) {
	if w.todo.backlog {
		return w.now.time(), true
	}
	due := Instant(0)
	for _, at := range [...]Instant{w.todo.reviewAt, Instant(w.sched.NextReview()), w.history.oldest(w.config.KeepFor), w.nextSuspectReview()} {
		if at != 0 && (due == 0 || at < due) {
			due = at
		}
	}
	if in := w.timers.First(); in != nil && (due == 0 || in.due < due) {
		due = in.due
	}
	return due.time(), due != 0
}
