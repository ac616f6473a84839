package cluster

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// move gives old a successor, if there is a place for one.
func (l *lifecycle) move(old *instance) bool {
	v := old.job().current()
	if v.spec.IsGang() || old.version.spec.IsGang() {
		return l.capsAllowMove(old) && l.moveGang(old.job())
	}
	if !l.capsAllowMove(old) {
		return false
	}
	var place placement.Allocation
	l.updateAvoidance(v)
	placed, beside := l.engine.PlaceSuccessor(&place, v.request(), old.allocation(), l.sched.Options(&v.group))
	if !placed {
		return false
	}
	// Work that must not run twice must not do so for a moment either.
	beside = beside && old.version.spec.ReplaceAfter != job.Never && v.spec.ReplaceAfter != job.Never
	l.launchAt(v, InstanceRecord{Index: old.Index, Replaces: old.ID, Wait: waitIf(!beside, ForPredecessors), Role: Successor}, &place, old)
	if !beside {
		l.retire(old)
	}
	return true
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
		record := InstanceRecord{Index: i, Wait: ForPredecessors, Role: Successor}
		// An added member has no predecessor, but must know which version to fall back to.
		record.Replaces = cmp.Or(olds[i], leaving[0]).ID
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

// trust follows a successor that has run for long enough, and stops its predecessor.
func (l *lifecycle) trust(in *instance) {
	j := in.job()
	l.edit(in, func() { in.Role = Sole })
	l.editJob(j, func() { j.Rollout.Moved++ })
	if old := l.instances.get(in.Replaces); old != nil {
		l.retire(old)
	}
	l.todo.moves.resume(j)
}

// staysOn is false for nil, which is a predecessor that has been forgotten.
func (in *instance) staysOn() bool { return in != nil && !in.hasEnded() && in.Stop == NotStopped }

// abandonMove follows a successor that ended before it was trusted. Its predecessor stays,
// or if that has gone, the index starts again as it was.
func (l *lifecycle) abandonMove(in *instance) {
	// A drain, or a version that has been superseded, says nothing of the latest.
	if in.version == in.job().current() && in.Stop != ByDrain {
		l.haltRollout(in)
	}
	old, v := l.instances.get(in.Replaces), in.version
	if old != nil {
		v = old.version.orLatest()
	}
	switch {
	case in.version.spec.IsGang() || v.spec.IsGang():
		l.stopGang(in)
		l.restart(in, v, indexesBelow(v.spec.Count))
	case old.staysOn():
		l.edit(old, func() { old.Role = Sole })
		l.evictIfForced(old)
	default:
		l.restart(in, v, []int{in.Index})
	}
}
