package cluster

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// move gives old a successor, if there is a place for one.
func (l *lifecycle) move(old *instance) bool {
	j := old.job()
	v := j.current()
	if !l.capsAllowMove(old) {
		return false
	}
	if v.spec.IsGang() || old.version.spec.IsGang() {
		return !j.isMoving() && l.moveGang(j)
	}
	var place placement.Allocation
	l.updateAvoidance(v)
	mayOverlap := l.mayOverlap(old)
	// What takes requests would rather have a worse node than a gap. A move that is only for a better node would not.
	besideFirst := mayOverlap && len(old.version.spec.Ports) > 0 && !old.version.spec.Hold && l.mustMove(old)
	placed, beside := l.engine.PlaceSuccessor(&place, v.request(), old.allocation(), besideFirst, l.sched.Options(&v.group))
	if !placed {
		return false
	}
	beside = beside && mayOverlap
	if !beside && !j.mayStopFirst() {
		l.engine.Remove(&place)
		return false
	}
	l.launchAt(v, successorOf(old, waitIf(!beside, ForPredecessors)), &place, old)
	if !beside {
		l.retire(old)
	}
	return true
}

// mayOverlap reports whether an instance and its successor may run at once. Work
// that must not run twice must not do so for a moment either, and both count toward the owner's caps.
func (l *lifecycle) mayOverlap(old *instance) bool {
	v := old.job().current()
	mayRunTwice := old.version.spec.ReplaceAfter != job.Never && v.spec.ReplaceAfter != job.Never
	return mayRunTwice && l.sched.MayReplace(&v.group, 1, &old.version.group, 0)
}

// capsAllowMove reports whether the job's present version may take the place of an instance, or of its gang.
func (l *lifecycle) capsAllowMove(old *instance) bool {
	j, count, oldCount := old.job(), 1, 1
	if j.current().spec.IsGang() || old.version.spec.IsGang() {
		count, oldCount = j.Count, int(j.active)
	}
	return l.sched.MayReplace(&j.current().group, count, &old.version.group, oldCount)
}

// launchAt makes a successor that takes over a place found for it.
func (l *lifecycle) launchAt(v *version, record InstanceRecord, place *placement.Allocation, old *instance) {
	if old != nil {
		l.edit(old, func() { old.Role = Predecessor })
	}
	in, node := l.launch(v, record), place.Node()
	l.engine.Remove(place)
	l.engine.RestoreWithShare(in.allocation(), v.request(), node, place.Devices(), place.Share())
	in.allocation().Standing = place.Standing
	l.sched.Added(in.allocation(), int64(l.now))
	l.recordPlacement(in)
}

// moveGang stops all of a job and starts it again, if it will then fit.
func (l *lifecycle) moveGang(j *jobState) bool {
	v, olds := j.current(), map[int]*instance{}
	places := make([]placement.Allocation, j.Count)
	found := make([]placement.Allocation, j.Count)
	members := make([]*placement.Allocation, j.Count)
	for i := range members {
		members[i] = &places[i]
	}
	nodes := make([]string, j.Count)
	fits := false
	l.engine.Suppose(func() {
		l.supposeGone(j)
		if fits = l.engine.PlaceGang(members, v.request(), l.sched.Options(&v.group)); fits {
			for i := range places {
				nodes[i], found[i].Standing = places[i].Node(), places[i].Standing
			}
		}
	})
	if !fits {
		return false
	}
	leaving := slices.Collect(j.live())
	for _, old := range leaving {
		olds[old.Index] = old
	}
	for i := range found {
		l.engine.RestoreWithShare(&found[i], v.request(), nodes[i], places[i].Devices(), places[i].Share())
		// An added member has no predecessor, but must know which version to fall back to.
		record := successorOf(cmp.Or(olds[i], leaving[0]), ForPredecessors)
		record.Index = i
		l.launchAt(v, record, &found[i], olds[i])
	}
	for _, old := range leaving {
		l.retire(old)
	}
	return true
}

// supposeGone takes a job's instances off their nodes. It is for the engine's trials only.
func (l *lifecycle) supposeGone(j *jobState) {
	for in := range j.live() {
		if in.allocation().Placed() {
			l.engine.Remove(in.allocation())
		}
	}
}

func (l *lifecycle) retire(old *instance) {
	reason := "moved to another node"
	if j := old.job(); old.version != j.current() {
		reason = j.replacedReason()
	}
	l.stop(old, ByReplacement, reason)
}

// trust ends the probation of an instance that has stayed ready for long enough, and stops its predecessor.
func (l *lifecycle) trust(in *instance) {
	j, isSuccessor := in.job(), in.Role == Successor
	l.todo.moves.resume(j)
	if isSuccessor && in.version != j.current() && !l.servesAlone(in) {
		l.callOffMove(in)
		return
	}
	l.edit(in, func() { in.Role = Sole })
	if !isSuccessor {
		return
	}
	l.editJob(j, func() { j.Rollout.Moved++ })
	if old := l.instances.get(in.Replaces); old != nil {
		l.retire(old)
	}
}

// servesAlone reports whether a successor is all that its index has in the endpoints. Its move
// then goes on though its version is outdated, unless that version has been rejected.
func (l *lifecycle) servesAlone(in *instance) bool {
	old := l.instances.get(in.Replaces)
	return in.isRecordedReady() && old.staysOn() && !old.isRecordedReady() && !in.job().Rollout.isRollingBack()
}

// callOffMove follows a successor whose version is no longer the present one. Its predecessor
// stays or, if that has gone, it carries the index on until its own turn to move.
func (l *lifecycle) callOffMove(in *instance) {
	l.edit(in, func() { in.Role = Sole })
	if old := l.instances.get(in.Replaces); old.staysOn() {
		l.edit(old, func() { old.Role = Sole })
		l.retire(in)
	}
	l.todo.moves.resume(in.job())
}

// callOffIfPlaceless follows the back-off of a successor that a node has declined. The queue knows only of
// places beside its predecessor, so it could wait there for ever. The rollout can also use the predecessor's own.
func (l *lifecycle) callOffIfPlaceless(in *instance) {
	if in.Role != Successor || !in.waitsFor(ForNode) {
		return
	}
	old := l.instances.get(in.Replaces)
	if !old.staysOn() || l.mayOverlap(old) && l.couldRestart(in.version) {
		return
	}
	l.stop(in, ByReplacement, "it had no place beside the instance that it was to replace")
	l.keepPredecessor(old)
}

// keepPredecessor follows a move that has come to nothing.
func (l *lifecycle) keepPredecessor(old *instance) {
	l.edit(old, func() { old.Role = Sole })
	if !old.job().Rollout.isRunning() {
		l.evictIfForced(old)
	}
}

// roleOfNew is that of an instance of the present version in an index that has none.
func (j *jobState) roleOfNew() Role {
	if j.Rollout.isRollingOver() {
		return Newcomer
	}
	return Sole
}

// roleOfNext is that of the instance of v that follows one which has ended in a role. A probation that was
// cut short goes on. An index that has passed one in v needs no other, or a service whose instances
// end by design would never finish a rollover.
func (in *instance) roleOfNext(role Role, v *version) Role {
	j := in.job()
	switch {
	case v != j.current() || !j.Rollout.isRunning():
		return Sole
	case role.isOnProbation():
		return Newcomer
	case v != in.version:
		return j.roleOfNew()
	}
	return Sole
}

// staysOn is false for nil, which is a predecessor that has been forgotten.
func (in *instance) staysOn() bool { return in != nil && !in.hasEnded() && in.Stop == NotStopped }

// abandonMove follows a successor that ended before it was trusted. Its predecessor stays,
// or if that has gone, the index starts again: as it was, if the rollout has halted.
func (l *lifecycle) abandonMove(in *instance) {
	old, v := l.instances.get(in.Replaces), l.nextVersion(in)
	if old != nil && in.job().Rollout.isHalted() && !in.job().Rollout.hasRejected() {
		v = old.version.orLatest()
	}
	switch {
	case in.version.spec.IsGang() || v.spec.IsGang():
		l.stopGang(in)
		l.restart(in, Successor, v, indexesBelow(v.spec.Count))
	case old.staysOn():
		l.keepPredecessor(old)
	default:
		l.restart(in, Successor, v, []int{in.Index})
	}
}

func successorOf(old *instance, wait Wait) InstanceRecord {
	return InstanceRecord{Index: old.Index, Wait: wait, Role: Successor, InstanceExtras: &InstanceExtras{Replaces: old.ID}}
}
