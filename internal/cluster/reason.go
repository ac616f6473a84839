package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/report"
)

var waitCauses = [...]report.Cause{
	ForNode: report.CauseNoNode, ForResume: report.CausePaused, ForBackoff: report.CauseBackoff,
	ForPredecessors: report.CausePredecessors, ForAdmission: report.CauseQueued, ForVictims: report.CausePreempting,
	ForRelease: report.CauseThrottled,
}

var stopCauses = [...]report.Cause{
	ByUser: report.CauseStopped, ByScaling: report.CauseScaledDown, ByReplacement: report.CauseReplaced, ByGang: report.CauseGang,
	ByTimeLimit: report.CauseTimeLimit, ByDrain: report.CauseDrained, ByNodeFault: report.CauseNodeFault,
	ByPreemption: report.CausePreempted, ByParent: report.CauseParentFailed, ByNotReady: report.CauseNotReady,
}

// cause says why an instance waits, is stopping or ended. It is empty where the state says it all.
func (in *instance) cause() report.Cause {
	j := in.job()
	switch {
	case in.Stop != NotStopped:
		return stopCauses[in.Stop]
	case in.hasEnded():
		return in.Outcome.cause()
	case in.Started == 0 && j.Revoked:
		return report.CauseRevoked
	case in.Started == 0 && j.Paused:
		return report.CausePaused
	case in.Phase == Silent:
		return report.CauseNodeSilent
	case in.Phase == Running && in.Reason != "":
		return report.CauseNotReady
	case in.Phase != Waiting:
		return ""
	case in.Wait == ForRelease && j.AwaitsParents:
		return report.CauseParents
	case in.Wait == ForRelease && j.mayRelease():
		return report.CauseQueued
	case in.Wait == ForNode && (in.version.lead().IsAwake() || j.isPlacing(&in.InstanceRecord)):
		return report.CauseQueued
	case in.Wait == ForNode && in.version.lead().IsCapped():
		return report.CauseCapped
	}
	return waitCauses[in.Wait]
}

func (o *Outcome) cause() report.Cause {
	switch {
	case o.Unschedulable:
		return report.CauseUnschedulable
	case o.Exited && (o.ExitCode == 126 || o.ExitCode == 127) && o.Reason != "" && o.State == report.Failed:
		return report.CauseCouldNotStart // a command that exits so by itself has no reason
	}
	return ""
}

// cause is the instance's, for a job that has only its instances to speak for it.
func (j *jobState) cause() report.Cause {
	switch {
	case j.ParentFailed:
		return report.CauseParentFailed
	case !j.isLive():
		return j.Result.cause()
	case j.Stopped:
		return report.CauseStopping
	case j.Revoked:
		return report.CauseRevoked
	case j.current().recovered:
		return report.CauseRecovered
	case j.Rollout.isHalted():
		return report.CauseRolloutHalted
	case j.firstWaiting() == nil && j.blockedInstance() != nil:
		return report.CauseRolloutBlocked
	case j.Count == 0:
		return report.CauseScaledDown
	case j.Missing > 0:
		return report.CauseQueued
	case j.waiting > 0:
		return j.waitingInstance().cause()
	case j.Rejection != nil:
		return report.CauseRolledBack
	}
	return ""
}

// waitingInstance is the next to be tried, or else the oldest that waits. There must be one.
func (j *jobState) waitingInstance() *instance {
	if v := j.firstWaiting(); v != nil {
		return v.group.First().Value
	}
	if in := j.heldBack.First(); in != nil {
		return in
	}
	for in := range j.live() {
		if in.Phase == Waiting {
			return in
		}
	}
	return nil
}

const (
	// explainedPerCall bounds the different reasons that one listing works out in full.
	explainedPerCall = 500
	// cycleBudget bounds the search for cycles, which reads the whole queue for
	// each reason. Past it, only Explain names them.
	cycleBudget = 5000
)

// reasons puts causes into words, for one answer. It asks the engine about each waiting version once.
type reasons struct {
	cluster  *Cluster
	known    map[any]string
	awaiting map[*version]string
	leaders  sched.Leaders[*instance]
}

func (c *Cluster) newReasons() *reasons { return &reasons{cluster: c} }

const queuedReason = "its turn has yet to come"

const groupReason = "it waits for the rest of its group to be ready"

// allSeeing is the caller for a reason that cannot quote anything hidden.
var allSeeing = Caller{Admin: true}

func (r *reasons) ofInstance(by *Caller, in *instance) string {
	switch cause := in.cause(); cause {
	case report.CauseCouldNotStart:
		return startFailure(by, in.job(), in.Reason)
	case report.CauseRevoked:
		return revokedReason(in.job())
	case report.CausePaused:
		return "paused by a restore, as it may have run since the backup; 'berth resume' lets it start"
	case report.CauseNodeSilent:
		return "its node is silent"
	case report.CausePredecessors:
		return "it starts once the job's stopping instances have ended"
	case report.CausePreempting:
		return r.whyClaiming(in)
	case report.CauseParents:
		return r.whyAwaiting(in.job().current())
	case report.CauseThrottled:
		return throttledReason(in.job().MaxRunning)
	case report.CauseBackoff:
		if in.Reason != "" {
			return "it starts again shortly; so far " + in.Reason
		}
		if in.Retried > 0 {
			return fmt.Sprintf("retry %d of %d in %s", in.Retried, in.version.spec.Retries, r.cluster.timeUntil(int64(in.Queued)))
		}
		if in.Declines > 0 {
			return "it starts again shortly, as its last node could not start it"
		}
		return fmt.Sprintf("restart %d in %s", in.Failures, time.Duration(in.Queued-r.cluster.now).Round(100*time.Millisecond))
	case report.CauseQueued:
		return queuedReason
	case report.CauseCapped:
		return cmp.Or(r.cluster.whyCapped(&in.version.group), "its turn has yet to come")
	case report.CauseNoNode:
		return r.whyNoNode(in.version)
	}
	if in.Phase == Abandoned && !in.mustStop() {
		return in.Reason + "; it has been found running since, and holds its room until it ends or 'berth stop' stops it"
	}
	return in.reasonFor(by)
}

func (r *reasons) ofJob(by *Caller, j *jobState, cause report.Cause) string {
	switch {
	case cause == report.CauseCouldNotStart:
		return startFailure(by, j, j.Result.Reason)
	case !j.isLive() || j.ParentFailed:
		return j.Result.Reason
	}
	switch cause {
	case "":
		return ""
	case report.CauseStopping:
		return "stopping"
	case report.CauseRevoked:
		return revokedReason(j)
	case report.CauseRecovered:
		return "it was found running, and the server had no record of it"
	case report.CauseRolloutHalted, report.CauseRolledBack:
		reason, _ := r.cluster.rolloutFailure(by, j)
		return reason
	case report.CauseRolloutBlocked:
		return r.cluster.whyBlocked(j.blockedInstance())
	case report.CauseScaledDown:
		return "scaled to 0"
	case report.CauseQueued:
		return queuedReason
	}
	next := j.waitingInstance()
	return r.cluster.withLoop(by, next, r.ofInstance(by, next))
}

// startFailure keeps from others the agent's own account, which may quote the command, its directory or its PATH.
func startFailure(by *Caller, j *jobState, account string) string {
	if by.owns(j) {
		return account
	}
	return "could not start; its owner and admins see why"
}

func revokedReason(j *jobState) string {
	return fmt.Sprintf("paused, as the last token of %s was revoked; nothing starts until they submit it again, or an admin runs 'berth resume %s'", j.Owner, ByID(formatID(j.ID)))
}

func (r *reasons) whyNoNode(v *version) string {
	c := r.cluster
	if v.spec.Group != "" && !v.group.IsReady() {
		return groupReason
	}
	// Those in one class mostly wait for one reason, but a job's own rules can add to it.
	var key any = v
	if class := v.group.Class(); class != nil && len(r.known) >= explainedPerCall {
		key = class
	}
	reason, known := r.known[key]
	if !known {
		q := c.question(v)
		if c.counts.Waiting*(len(r.known)+1) > cycleBudget {
			q.Waiting = nil
		}
		if r.known == nil {
			r.known, r.leaders = map[any]string{}, sched.Leaders[*instance]{}
		}
		reason = c.engine.Reason(q)
		r.known[key] = reason
	}
	if !v.lead().WaitsForOthers() {
		return reason
	}
	notes := append([]string{reason}, c.queueNotes(v.lead(), r.leaders)...)
	if mend, ok := c.backfillMend(&v.group); ok {
		notes = append(notes, mend.Text)
	}
	return strings.Join(notes, "; ")
}
