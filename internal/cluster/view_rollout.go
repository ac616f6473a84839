package cluster

import (
	"fmt"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

func (l *ledger) viewRollout(by *Caller, j *jobState) *report.Rollout {
	r := &j.Rollout
	if r.State == "" {
		return nil
	}
	view := &report.Rollout{
		Kind: r.Kind, State: r.State, Moved: r.Moved, Outdated: j.outdated(), FromVersion: r.FromVersion,
		Started: r.Started.time(), Ended: r.Ended.time(),
	}
	view.Reason, view.FailedInstance = l.rolloutFailure(by, j)
	if j.Rejection != nil {
		view.FromVersion = j.Rejection.Version // a drain may have followed
	}
	switch {
	case j.blockedInstance() != nil:
		view.State = report.RolloutBlocked
	case r.isRollingBack():
		view.State = report.RolloutRollingBack
	case r.State == report.RolloutDone && r.hasRejected():
		view.State = report.RolloutRolledBack
	}
	return view
}

// rolloutFailure says why a job's rollout has halted, or its newest version was rolled back, and names the instance that failed.
func (l *ledger) rolloutFailure(by *Caller, j *jobState) (reason, instance string) {
	reason, id := j.Rollout.Reason, j.Rollout.Failed
	if !j.Rollout.isHalted() && j.Rejection != nil {
		reason, id = j.Rejection.Reason, j.Rejection.Instance
	}
	if id == 0 {
		return reason, ""
	}
	switch in := l.instances.get(id); {
	case in == nil || !by.owns(j):
	case in.Outcome.cause() == report.CauseCouldNotStart:
		reason += "; " + in.Reason
	default:
		reason += probeWords(probeDetail(in.Reason))
	}
	return reason, formatID(id)
}

// Verdict is the answer to whoever waits for a job to be ready. The zero Verdict means that it may yet be.
type Verdict struct {
	Ready bool
	// Failure says why it will not be, and FailedInstance is the id of the instance at fault, if one is.
	Failure, FailedInstance string
}

// ReadyVerdict says whether every instance of a job is ready in its newest version, with no
// rollover left that could yet be rolled back. awaited is the version that the caller first saw, or 0.
func (c *Cluster) ReadyVerdict(by Caller, ref string, awaited int) (verdict Verdict, err error) {
	j, err := c.findJob(&by, ref)
	switch {
	case err != nil:
	case !j.isLive():
		verdict.Failure = "it has ended, as " + string(j.Result.State)
		if how := j.Result.text(&by, j); how != "" && how != "stopped" {
			verdict.Failure += ": " + how
		}
	case j.Stopped:
		verdict.Failure = "it is stopping"
	case j.Rejection != nil || j.Rollout.isHalted() && j.outdated() > 0:
		verdict.Failure, verdict.FailedInstance = c.rolloutFailure(&by, j)
	case j.Rollout.Kind == report.ManualRollback && j.Rollout.FromVersion == awaited && awaited != 0:
		verdict.Failure = fmt.Sprintf("version %d was rolled back to version %d by hand", awaited, j.Version)
	default:
		verdict.Ready = !j.Rollout.isRollingOver() && c.allReady(j)
	}
	return verdict, err
}

func (l *ledger) allReady(j *jobState) bool {
	v := j.current()
	if j.isAdjusting() || j.waiting > 0 || j.outdated() > 0 || v.serving == 0 && j.Count > 0 {
		return false
	}
	if isKeptAtCount(v.spec) && int(v.serving) < j.Count && j.stopping > 0 {
		return false // one is about to be restarted
	}
	if tracksReadiness(v.spec) {
		return v.ready == v.serving
	}
	for in := range j.live() {
		l.meter.Spend(scanEffort)
		if in.Stop == NotStopped && !l.isReady(in) {
			return false
		}
	}
	return true
}

func (j *jobState) readyCount() (count int) {
	for _, v := range j.versions {
		count += int(v.ready)
	}
	return count
}

// blockedInstance is one that must move and has nowhere to go, or nil.
func (j *jobState) blockedInstance() *instance {
	if j.blocked != nil && j.mayMove() && !j.isMoving() && j.blocked.isMovable() && j.blocked.allocation().Placed() {
		return j.blocked
	}
	return nil
}

// whyBlocked says why an instance that must move has not.
func (l *lifecycle) whyBlocked(in *instance) (reason string) {
	j := in.job()
	if !l.capsAllowMove(in) {
		return in.String() + " keeps running, as its successor would take " + j.Owner + " past a cap"
	}
	q := l.question(j.current())
	l.engine.Suppose(func() {
		switch {
		case j.current().spec.IsGang():
			l.supposeGone(j)
		case in.version.spec.IsGang():
			// A gang stops whole, so every successor needs a place. The reason is the first's that has none.
			l.supposeGone(j)
			for placed := 0; placed < j.Count-1 && l.engine.Place(&placement.Allocation{}, q.Request, q.Options); {
				placed++
			}
		default:
			l.engine.Remove(in.allocation())
		}
		reason = l.engine.Reason(q)
	})
	if reason == "" {
		return ""
	}
	return in.String() + " keeps running until its successor has a place; " + reason
}
