package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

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
	case awaited > j.Version: // the job has been changed since, and no longer says how
		verdict.Failure = fmt.Sprintf("version %d was rolled back to version %d", awaited, j.Version)
	case c.allReady(j):
		verdict.Ready = !j.Rollout.isRollingOver()
	default:
		verdict.Failure, verdict.FailedInstance = c.overdueIndex(&by, j)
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

// overdueIndex finds an index that has had its time to become ready, and names its last instance to fail. With no
// rollover to turn back, as in a job's first version, it goes on being restarted, but nobody should go on waiting.
func (l *ledger) overdueIndex(by *Caller, j *jobState) (reason, instance string) {
	limit := cmp.Or(j.current().spec.ReadyTimeout, job.DefaultUnreadyTimeout)
	for in := range l.newestInstances(j) {
		last := l.instances.get(in.Follows)
		switch {
		case last == nil || last.version != j.current() || !in.staysOn() || l.isReady(in):
		case last.Stop == ByNotReady && last.Readiness == Starting:
			return last.withNode() + " was stopped, as " + last.reasonFor(by), formatID(last.ID)
		case l.crashes(in) > 0 && l.hasCrashedFor(in, limit):
			return in.String() + " is in a " + loopText(by, in.Failures, last), formatID(last.ID)
		}
	}
	return "", ""
}

// hasCrashedFor reports whether the first of the quick ends before an instance is at least so long ago, or has been forgotten.
func (l *ledger) hasCrashedFor(in *instance, d time.Duration) bool {
	for in != nil && l.now < in.Created.add(d) {
		if in.Failures <= 1 {
			return false
		}
		l.meter.Spend(scanEffort)
		in = l.instances.get(in.Follows)
	}
	return true
}
