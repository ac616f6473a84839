package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Rollout is the record of a job's latest rollover, rollback, drain or rebalance, which are
// one thing: the job replaces a few instances at a time, secures each successor's place
// before anything stops, and goes on only once the successor has stayed ready.
// Only instances with restart: always are ever moved.
//
//	from     to       when
//	any      running  the job is changed or rolled back, a node of it is drained, or it is rebalanced
//	running  running  an instance of a rollover's new version fails, and that version is rolled back
//	running  done     no instance is left to move, or the job is stopped or replaced
//	running  halted   a successor fails, and there is no version to go back to
//	halted   running  the job is submitted again; or as from any, if no old version is left
//
// A running rollout whose next successor has no place shows as blocked, and is tried again.
type Rollout struct {
	// State is empty for a job that has had none, or else running, halted or done.
	State report.RolloutState
	// Kind is what set it going. It also makes any other moves that fall due meanwhile.
	Kind report.RolloutKind
	// Moved counts the instances that it has replaced.
	Moved          int
	Started, Ended Instant
	// Reason says why it has halted, and Failed is the instance at fault.
	Reason string
	Failed uint64
	// FromVersion is the version that it has rolled back, or 0.
	FromVersion int
	// RebalanceTo is the last instance id that a rebalance may move, or 0. Later
	// ones stay put, so that jobs whose preferences chase each other come to rest.
	RebalanceTo uint64
}

func (r *Rollout) isRunning() bool { return r.State == report.RolloutRunning }
func (r *Rollout) isHalted() bool  { return r.State == report.RolloutHalted }

func changesVersion(kind report.RolloutKind) bool {
	return kind == report.Rollover || kind == report.ManualRollback
}

// isRollingOver reports whether the job's present version has yet to prove itself in every index.
func (r *Rollout) isRollingOver() bool { return r.isRunning() && changesVersion(r.Kind) }

// isTryingVersion is isRollingOver for a new version. One that a rollback returns to has served before.
func (r *Rollout) isTryingVersion() bool { return r.isRunning() && r.Kind == report.Rollover }

// hasRejected reports whether it is a rollover that has turned back.
func (r *Rollout) hasRejected() bool   { return r.Kind == report.Rollover && r.FromVersion != 0 }
func (r *Rollout) isRollingBack() bool { return r.isRunning() && r.hasRejected() }

// outdated counts the instances of other versions than the present that have not been told to stop.
func (j *jobState) outdated() (count int) {
	for _, v := range j.versions[:len(j.versions)-1] {
		count += int(v.serving)
	}
	return count
}

// movesUnderWay counts the indexes that are being replaced. A successor that waits for its predecessor counts once with it.
func (j *jobState) movesUnderWay() int {
	gated := min(j.gate.waiting, j.successors)
	return int(max(j.stopping, gated) + j.successors - gated + j.current().newcomers)
}

func (j *jobState) isMoving() bool { return j.movesUnderWay() > 0 }

// hasTurnFree reports whether fewer indexes are being replaced than the job allows.
func (j *jobState) hasTurnFree() bool { return j.movesUnderWay() < max(j.Parallel, 1) }

// mayMove reports whether the job's rollout may try its next move. A bad version may fail anywhere
// at any moment, so its rollback starts at once every successor that can run beside its predecessor.
func (j *jobState) mayMove() bool {
	return j.Rollout.isRunning() && j.isLive() && !j.isPaused() && (j.hasTurnFree() || j.Rollout.isRollingBack())
}

// mayStopFirst reports whether the next move may leave its index with nothing running for a while.
func (j *jobState) mayStopFirst() bool { return j.hasTurnFree() && !j.isStuck() }

// movesWhole reports whether the job's next move is of all its instances at once, as it is or is to be a gang.
func (j *jobState) movesWhole() bool {
	isLiveGang := func(v *version) bool { return v.serving > 0 && v.spec.IsGang() }
	return j.current().spec.IsGang() || slices.ContainsFunc(j.versions, isLiveGang)
}

// startRollout has a job look for instances to move.
func (l *lifecycle) startRollout(j *jobState, kind report.RolloutKind) {
	l.noteRollout(j, kind)
	l.dryRun.includeMovesOf(j)
	l.editJob(j, func() {
		if !j.Rollout.isRunning() {
			j.Rollout = Rollout{State: report.RolloutRunning, Kind: kind, Started: l.now, RebalanceTo: j.Rollout.RebalanceTo}
		} else if changesVersion(kind) {
			// It takes over the moves under way, and keeps the start by which a drain knows them for its own.
			j.Rollout = Rollout{State: report.RolloutRunning, Kind: kind, Started: j.Rollout.Started, RebalanceTo: j.Rollout.RebalanceTo}
		}
		if kind == report.Rebalance {
			j.Rollout.RebalanceTo = l.counters.Instance
		}
	})
	l.todo.moves.restart(j)
}

// mayStartRollout is false for a halted rollover: only a submission says that its version is worth another try.
func (j *jobState) mayStartRollout() bool {
	return j.isLive() && !j.Stopped && (!j.Rollout.isHalted() || j.outdated() == 0)
}

func (l *lifecycle) endRollout(j *jobState) {
	if j.Rollout.isRunning() || j.Rollout.isHalted() {
		l.editJob(j, func() {
			j.Rollout.State, j.Rollout.Ended = report.RolloutDone, l.now
			j.Rollout.Reason, j.Rollout.Failed, j.Rollout.RebalanceTo = "", 0, 0
		})
	}
	delete(l.todo.moves.passes, j)
}

// endsInFailure reports whether the end of an instance in a role speaks against its version. The
// loss of its node does not, and nor does a clean exit once it has proved itself.
func (in *instance) endsInFailure(role Role) bool {
	if role.isOnProbation() {
		return in.State() != report.Lost && (in.Stop == NotStopped || in.Stop == ByTimeLimit)
	}
	return in.State() == report.Failed && in.Stop == NotStopped
}

// howEnded is for the reason of a rollout, which anyone may read.
func (in *instance) howEnded() string {
	how := cmp.Or(in.Reason, string(in.State()))
	if in.Exited {
		how = fmt.Sprintf("exit status %d", in.ExitCode)
	}
	if in.Exited && in.Reason != "" && in.Outcome.cause() != report.CauseCouldNotStart {
		how += ", " + in.Reason
	}
	return "ended (" + how + ")"
}

// failRollout follows the failure of an instance in a role, and reports whether that has rolled its version back.
func (l *lifecycle) failRollout(in *instance, role Role, what string) (isRolledBack bool) {
	j := in.job()
	switch {
	case in.version != j.current() || !j.Rollout.isRunning():
	case in.mayBeRolledBack():
		l.reject(in, role, what)
		return true
	case role.isOnProbation() || j.outdated() > 0 && !j.Rollout.isRollingBack():
		l.haltRollout(in, what)
	}
	return false
}

func (l *lifecycle) haltRollout(failed *instance, what string) {
	j, remedy := failed.job(), "submit the job again"
	if j.Rollout.Kind == report.Drain && j.outdated() == 0 {
		remedy += ", or drain again,"
	}
	l.editJob(j, func() {
		j.Rollout.State, j.Rollout.Failed, j.Rollout.RebalanceTo = report.RolloutHalted, failed.ID, 0
		j.Rollout.Reason = fmt.Sprintf("replacing instances has halted, as the new %s %s; %s to go on", failed, what, remedy)
	})
	delete(l.todo.moves.passes, j)
	l.record(report.Event{Actor: "berth", Action: "job.halt", Job: j.Name, Detail: j.Rollout.Reason})
	for _, in := range l.dueToMove(j) {
		l.evictIfForced(in)
	}
}

func (in *instance) isMovable() bool {
	return in.version.spec.Restart == job.RestartAlways && in.isActive() && in.Stop == NotStopped && in.Role != Predecessor && in.Role != Successor
}

// mustMove reports whether an instance is outdated, or on a draining node.
func (l *lifecycle) mustMove(in *instance) bool {
	return in.isMovable() && (in.version != in.job().current() || in.node.Draining)
}

// dueToMove lists the instances that must move, by index.
func (l *lifecycle) dueToMove(j *jobState) []*instance {
	list := l.liveWhere(j, l.mustMove)
	slices.SortFunc(list, func(a, b *instance) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.ID, b.ID)) })
	return list
}

func (l *lifecycle) liveWhere(j *jobState, test func(*instance) bool) (list []*instance) {
	l.meter.Spend(scanEffort * j.instances.len())
	for in := range j.live() {
		if test(in) {
			list = append(list, in)
		}
	}
	return list
}

// evictIfForced stops an instance that cannot be moved, if its node's drain is forced.
func (l *lifecycle) evictIfForced(in *instance) bool {
	if !l.nodes[in.Node].Forced {
		return false
	}
	l.stop(in, ByDrain, "its node is drained by force")
	return true
}
