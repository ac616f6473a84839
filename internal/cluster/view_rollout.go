package cluster

import (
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
// If the rollback has itself halted, the newest version's failure still comes first.
func (l *ledger) rolloutFailure(by *Caller, j *jobState) (reason, instance string) {
	r := &j.Rollout
	if !r.isHalted() && j.Rejection == nil {
		return "", ""
	}
	halt := l.withOwnWords(by, r.Reason, r.Failed)
	if j.Rejection == nil || r.isHalted() && !r.hasRejected() {
		if r.Failed == 0 { // it was stored in format 1
			return halt, ""
		}
		return halt, formatID(r.Failed)
	}
	reason = l.withOwnWords(by, j.Rejection.Reason, j.Rejection.Instance)
	if r.isHalted() {
		reason += "; since then, " + halt
	}
	return reason, formatID(j.Rejection.Instance)
}

// withOwnWords adds to a reason what only the owner of the failed instance may read.
func (l *ledger) withOwnWords(by *Caller, reason string, failed uint64) string {
	in := l.instances.get(failed)
	switch {
	case in == nil || !by.owns(in.job()):
		return reason
	case in.Outcome.cause() == report.CauseCouldNotStart:
		return reason + "; " + in.Reason
	}
	return reason + in.probeWords(by)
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
