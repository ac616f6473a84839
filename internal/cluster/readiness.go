package cluster

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Readiness says whether a running instance serves.
//
//	from      to       when
//	Starting  Ready    its probe passes or, if it has none, it has stayed up for 10 seconds
//	Ready     Unready  its probe fails
//	Unready   Ready    its probe passes again
//	Ready     Leaving  it is to stop, and its job goes on
//	Leaving   Unready  proxies have had time to drop it; only now is its agent told to stop it
//
// The agent gives the probe's verdicts, and every clock is the server's. Each clock starts
// again after a load, a slow commit or a node's silence, as the news that would have stopped it
// may be on its way. So no instance is trusted, or given up, for time in which nobody watched it.
//
// It is recorded only where something depends on it; see [tracksReadiness].
type Readiness uint8

// The states of readiness. The numbers are stored.
const (
	Starting Readiness = iota
	Ready
	Unready
	Leaving
)

const (
	// trustAfter is how long a new instance must stay ready before its rollout goes on. A version
	// that passes its probe and then crashes has by then taken no more than its own index.
	trustAfter = job.ReadyWithoutProbe
	// leaveDelay is how long an instance is out of the endpoints before it is signalled.
	leaveDelay = 3 * time.Second
)

// tracksReadiness is false for plain batch work, which would pay a write for each instance and has no use for it.
func tracksReadiness(spec *compact.Job) bool { return isKeptAtCount(spec) || takesRequests(spec) }

func takesRequests(spec *compact.Job) bool { return len(spec.Ports) > 0 || spec.Ready != "" }

func (in *instance) isUp() bool { return in.Phase == Running && in.Stop == NotStopped }

// isRecordedReady is isReady for an instance whose readiness is tracked, and false for any other.
func (in *instance) isRecordedReady() bool {
	return in.isUp() && (in.Readiness == Ready || in.version.spec.Hold)
}

// isReady reports whether an instance is among its job's endpoints.
func (l *ledger) isReady(in *instance) bool {
	if tracksReadiness(in.version.spec) {
		return in.isRecordedReady()
	}
	return in.isUp() && in.Started.add(job.ReadyWithoutProbe) <= l.now
}

// readinessTimer is the next thing that time will do to a live instance's readiness. due is 0 if there is none.
func (in *instance) readinessTimer() (due Instant, what timer) {
	spec, since := in.version.spec, max(in.ReadinessSince, in.Started)
	switch {
	case in.Readiness == Leaving:
		return since.add(leaveDelay), hasLeft
	case !in.isUp() || spec.Hold || !tracksReadiness(spec):
	case in.Readiness == Ready:
		if in.Role.isOnProbation() {
			return since.add(trustAfter), trusted
		}
	case spec.Ready == "":
		return since.add(job.ReadyWithoutProbe), stayedUp
	case in.mayRepeat():
		return since.add(in.readyTimeout()), unreadyTooLong
	}
	return 0, 0
}

// RestartReadinessClocks says that agents' news has been held up until now. Each clock is put back when it runs out.
func (l *ledger) RestartReadinessClocks(now time.Time) { l.unwatchedUntil = Instant(now.UnixNano()) }

// ranUnwatched reports whether a timer is one of readiness, and began before news was last held up.
func (l *ledger) ranUnwatched(in *instance, what timer) bool {
	_, ofReadiness := in.readinessTimer()
	return what == ofReadiness && max(in.ReadinessSince, in.Started) < l.unwatchedUntil
}

func (in *instance) readyTimeout() time.Duration {
	if in.Readiness == Starting {
		return cmp.Or(in.version.spec.ReadyTimeout, job.DefaultReadyTimeout)
	}
	return cmp.Or(in.version.spec.ReadyTimeout, job.DefaultUnreadyTimeout)
}

func (l *ledger) setReadiness(in *instance, to Readiness, reason string) {
	l.edit(in, func() { in.Readiness, in.ReadinessSince, in.Reason = to, l.now, reason })
}

// migrateReadiness keeps a service of format 1, which recorded no readiness, from being unready
// for a while after the upgrade. An instance that a rollout has yet to trust must still prove itself.
func (l *ledger) migrateReadiness(j *jobState) {
	for in := range j.instances.after(0) {
		_, next := in.readinessTimer()
		if next == stayedUp && !in.Role.isOnProbation() && in.Started.add(job.ReadyWithoutProbe) <= l.now {
			l.setReadiness(in, Ready, in.Reason)
		}
	}
}

// noteStayedUp follows an instance with no probe. Its time up is all the proof that it can give.
func (l *lifecycle) noteStayedUp(in *instance) {
	l.setReadiness(in, Ready, "")
	if in.Role.isOnProbation() {
		l.trust(in)
	}
}

// observeProbe records a probe's verdict, and how it fails if it does.
func (l *lifecycle) observeProbe(in *instance, passes bool, how string) {
	if !in.isUp() || in.version.spec.Ready == "" {
		return
	}
	const reason = "it is not ready"
	if passes {
		how = ""
	}
	if how != in.ProbeSays {
		l.edit(in, func() { in.ProbeSays = how })
	}
	switch wasReady := in.Readiness == Ready; {
	case passes && !wasReady:
		l.setReadiness(in, Ready, "")
	case passes:
	case wasReady:
		l.setReadiness(in, Unready, reason)
		if in.Role.isOnProbation() && in.job().Rollout.isRunning() || in.Role == Successor || in.mayBeRolledBack() {
			l.stopUnready(in, "stopped being ready")
		}
	case reason != in.Reason:
		l.edit(in, func() { in.Reason = reason })
	}
}

// giveUpOnProbe follows an instance that has failed its probe for as long as it may.
func (l *lifecycle) giveUpOnProbe(in *instance) {
	limit := scalar.FormatDuration(in.readyTimeout())
	switch {
	case in.job().isPaused():
		l.setReadiness(in, in.Readiness, in.Reason) // nothing would start in its place
	case in.Readiness == Starting:
		l.stopUnready(in, "was not ready within "+limit)
	default:
		l.stopUnready(in, "was not ready for "+limit)
	}
}

// stopUnready tells the rollout at once, and not when the process has ended, so that it trusts no other meanwhile.
func (l *lifecycle) stopUnready(in *instance, what string) {
	l.stop(in, ByNotReady, "it "+what)
	l.failRollout(in, in.Role, what)
}

// leavesFirst reports whether an instance that is about to be stopped must first be out of the endpoints for a while.
func (in *instance) leavesFirst(cause StopCause) bool {
	isPlanned := cause == ByReplacement || cause == ByScaling || cause == ByDrain || cause == ByUser
	return isPlanned && in.isUp() && in.Readiness == Ready && takesRequests(in.version.spec) && !in.job().isDismissing()
}

// probeWords is what its probe says, to follow a reason. Only the job's owner and admins may read it.
func (in *instance) probeWords(by *Caller) string {
	if in.ProbeSays == "" || in.Reason == "" || in.cause() != report.CauseNotReady || !by.owns(in.job()) {
		return ""
	}
	return "; its probe says: " + in.ProbeSays
}

func (in *instance) reasonFor(by *Caller) string { return in.Reason + in.probeWords(by) }
