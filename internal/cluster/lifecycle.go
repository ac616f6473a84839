package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const (
	firstBackoff = 500 * time.Millisecond
	mostBackoff  = time.Minute
	// An instance that ran this long starts its index's count of failures again.
	steadyAfter = time.Minute
)

// lifecycle is what follows at once from one event in an instance's life: a stop, an
// end, a restart, a successor. Whatever may take long, it leaves in todo for the worker.
type lifecycle struct {
	ledger
	todo todo
}

// stop asks for an instance's end. One with no process ends at once.
func (l *lifecycle) stop(in *instance, cause StopCause, reason string) {
	if in.hasEnded() {
		return
	}
	l.finishPlacingOf(in.job())
	l.setStop(in, cause, reason)
	if in.Phase == Waiting || in.version.spec.Hold {
		l.end(in, Outcome{State: report.Stopped, Reason: in.Reason}, byOrder)
	}
	l.boundGrace(in)
}

func (l *lifecycle) setStop(in *instance, cause StopCause, reason string) {
	// A cause after which nothing restarts outranks one after which something might.
	if in.Stop == NotStopped || cause < in.Stop {
		l.edit(in, func() {
			if in.leavesFirst(cause) {
				in.Readiness, in.ReadinessSince = Leaving, l.now
			}
			in.Stop, in.Reason = cause, reason
		})
	}
}

// end makes an instance final, and starts whatever follows from that.
func (l *lifecycle) end(in *instance, outcome Outcome, by actor) { l.endAs(in, Ended, outcome, by) }

// endAs is end, where phase may also be Abandoned.
func (l *lifecycle) endAs(in *instance, phase Phase, outcome Outcome, by actor) {
	if in.hasEnded() {
		return
	}
	j, role := in.job(), in.Role
	if j.isDismissing() {
		l.setStop(in, j.Dismissal.Cause, j.Dismissal.Reason) // or it might be started again
	}
	l.sched.Release(in.allocation())
	l.edit(in, func() {
		if in.Phase == Waiting {
			in.dropPlace()
		}
		in.enter(phase, by)
		in.Outcome, in.Ended, in.SilentSince, in.Role = outcome, l.now, 0, Sole
		if in.Stop != ByNotReady {
			in.ProbeSays = ""
		}
		if in.Readiness != Starting {
			in.Readiness = Unready // so that it still shows whether it has ever served
		}
	})
	l.restoreAllocation(in)
	l.learnRunTime(in)
	l.judgeSpot(in)
	l.noteAwaitedEnd(in)
	l.followEnd(in, role)
	l.todo.moves.resume(j)
	l.noteEnding(j)
}

// followEnd decides what becomes of the index of an instance that has just ended in a role.
func (l *lifecycle) followEnd(in *instance, role Role) {
	j := in.job()
	if j.Rollout.isRunning() && in.endsInFailure(role) && l.failRollout(in, role, in.howEnded()) {
		return
	}
	switch {
	case in.Stop == ByGang:
		l.forbidRepeat(in)
	case in.Stop == ByParent:
		l.recordResult(in)
	case in.Stop == ByScaling || in.Stop == ByReplacement || role == Predecessor && !j.Stopped:
	case in.Stop == ByUser && in.version != j.current() && !j.Stopped: // the job has been replaced since
	case in.Stop == ByUser || j.Stopped:
		l.recordResult(in)
	case j.Rollout.isRollingBack() && in.version != j.current() && !in.version.spec.IsGang() && !j.movesWhole():
		l.replaceRejected(in, role)
	case in.Stop == ByPreemption:
		l.requeue(in, role)
	case in.Stop == ByNodeFault:
		l.placeAgain(in, role)
	case role == Successor && (in.Stop != ByDrain || l.instances.get(in.Replaces).staysOn()):
		l.abandonMove(in)
	case in.Unschedulable:
		l.recordResult(in)
	case in.version.spec.IsGang():
		l.followGangMember(in, role)
	case in.restarts():
		l.restart(in, role, l.nextVersion(in), []int{in.Index})
	default:
		l.recordResult(in)
	}
}

func (l *lifecycle) noteEnding(j *jobState) {
	if last := len(l.todo.endings) - 1; last < 0 || l.todo.endings[last] != j {
		l.todo.endings = append(l.todo.endings, j)
	}
}

// afterEndings opens the gates and closes the jobs that the latest endings call
// for. It runs once a command has made all its changes, as a job may have no
// live instance in the middle of one.
func (l *lifecycle) afterEndings() {
	// Opening a gate can end another instance, and so lengthen the list.
	for len(l.todo.endings) > 0 {
		j := l.todo.endings[0]
		l.todo.endings = withoutFirst(l.todo.endings)
		if j.gateIsDue() && !j.isAdjusting() {
			l.adjust(j, l.NewSlice())
		}
		if j.isLive() && j.liveCount() == 0 && (j.Count > 0 || j.Stopped || j.ParentFailed) {
			l.closeJob(j)
		}
	}
}

// withoutFirst keeps the memory of a list that it empties, as that mostly has one item at a time.
func withoutFirst[T any](list []*T) []*T {
	list[0] = nil
	if len(list) == 1 {
		return list[:0]
	}
	return list[1:]
}

func (l *lifecycle) closeJob(j *jobState) {
	l.endRollout(j)
	l.editJob(j, func() {
		j.Ended, j.Peers, j.Rendezvous = l.now, nil, nil
		j.Suspects = confirmedSuspects(j.Suspects)
		if j.Result.State == "" || j.Stopped && j.Result.State == report.Succeeded {
			j.Result = Outcome{State: report.Stopped, Reason: "stopped"}
		}
		if j.Result.State == report.Succeeded && j.Unseen > 0 {
			j.Result = Outcome{State: report.Failed, Reason: "the cluster was restored without it, and nobody knows what became of " + count(j.Unseen, "other instance")}
		}
	})
	l.recordEnd(j)
	l.todo.parents.add(j)
	l.endGroupAfter(j, j.Result)
	l.leaveGroup(j.current())
	if j.instances.len() == 0 {
		l.leaveParents(j.current())
		undo.Set(l.journal, &l.history.bare, append(l.history.bare, j))
	}
}

func (in *instance) failed() bool { return in.State() == report.Failed || in.State() == report.Lost }

func (in *instance) restarts() bool {
	return in.version.spec.Restart == job.RestartAlways || in.mayRepeat() && (in.failed() || in.Stop == ByDrain)
}

// nextVersion is the version to restart in: the latest, unless its rollover has
// halted or only the instance's own has a place. A job becomes a gang, or ceases
// to be one, only by a move, which takes all of it at once.
func (l *lifecycle) nextVersion(in *instance) *version {
	own, latest := in.version.orLatest(), in.job().current()
	if own == latest || in.job().Rollout.isHalted() || own.spec.IsGang() != latest.spec.IsGang() || !l.couldRestart(latest) && l.couldRestart(own) {
		return own
	}
	return latest
}

// couldRestart reports whether an instance of v, or its gang, would have a place now.
func (l *lifecycle) couldRestart(v *version) (fits bool) {
	count := 1
	l.engine.Suppose(func() {
		if v.spec.IsGang() {
			count = v.spec.Count
			l.supposeGone(v.job)
		}
		members := make([]*placement.Allocation, count)
		for i := range members {
			members[i] = &placement.Allocation{}
		}
		fits = l.engine.PlaceGang(members, v.request(), l.sched.Options(&v.group))
	})
	return fits
}

func severity(state report.State) int {
	switch state {
	case report.Succeeded:
		return 1
	case report.Stopped:
		return 2
	case report.Failed, report.Lost:
		return 3
	}
	return 0
}

// recordResult notes that an index has ended for good. The first failure decides the job's result.
func (l *lifecycle) recordResult(in *instance) {
	j := in.job()
	l.recordIndex(in)
	if severity(in.State()) > severity(j.Result.State) {
		l.editJob(j, func() {
			j.Result = in.Outcome
			if in.State() == report.Lost {
				j.Result.State = report.Failed
			}
		})
	}
	l.endGroupAfter(j, in.Outcome)
}

// restart launches the indexes that follow an ended instance, after a back-off
// if it ended by itself.
func (l *lifecycle) restart(after *instance, role Role, v *version, indexes []int) {
	record := InstanceRecord{Wait: waitIf(v.spec.IsGang(), ForPredecessors), Role: after.roleOfNext(role, v)}.writable()
	if (after.Stop == NotStopped || after.Stop == ByNotReady) && after.State() != report.Lost {
		if after.Started == 0 || l.now < after.Started.add(steadyAfter) {
			record.Failures, record.Avoid = after.Failures, after.Avoid
		}
		l.backOff(&record, after, record.Failures)
		record.Failures++
		record.Follows = after.ID
		l.noteLoop(after, record.Failures)
	}
	record.countRetry(after)
	for _, record.Index = range indexes {
		l.launch(v, record)
	}
}

// backOff delays the successor of an instance that ended by itself or was declined, the longer the more did so just before it.
func (l *lifecycle) backOff(record *InstanceRecord, after *instance, earlier int) {
	delay := min(firstBackoff<<min(earlier, 10), mostBackoff)
	record.Queued = l.now.add(delay)
	if after.failed() {
		record.Avoid = withRecent(record.Avoid, after.Node)
	}
}

// withRecent returns a new list of the last few nodes, ending in node.
func withRecent(nodes []string, node string) []string {
	const remembered = 8
	recent := nodes[max(0, len(nodes)-remembered+1):]
	return append(slices.Clone(recent), node)
}

// nodesToAvoid lists the nodes on which this index has lately failed twice or more. With retries, which are few, once is enough.
func (in *instance) nodesToAvoid() (nodes []string) {
	if in.version.spec.Retries > 0 {
		return distinct(in.Avoid)
	}
	for i, node := range in.Avoid {
		if slices.Contains(in.Avoid[:i], node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// followGangMember stops the whole gang if a member did not succeed, and
// restarts it together if its policy says so.
func (l *lifecycle) followGangMember(in *instance, role Role) {
	j := in.job()
	if in.State() != report.Succeeded || in.restarts() && j.current().parts != nil {
		l.stopGang(in)
	}
	switch {
	case !in.restarts():
		l.recordResult(in)
	case in.State() != report.Succeeded || j.waiting+j.active == 0 || j.current().parts != nil:
		for _, v := range append([]*version{l.nextVersion(in)}, j.otherParts()...) {
			l.restart(in, role, v, indexesBelow(v.spec.Count))
		}
	}
}

func (l *lifecycle) stopGang(after *instance) {
	for other := range after.job().live() {
		l.stop(other, ByGang, fmt.Sprintf("its gang stops, as %s is %s", after, after.State()))
	}
	for _, v := range after.job().otherParts() {
		l.noteEnding(v.job)
		for other := range v.job.live() {
			l.stop(other, ByGang, fmt.Sprintf("its group stops, as %s is %s", after, after.State()))
		}
	}
}

func indexesBelow(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
