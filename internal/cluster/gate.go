package cluster

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
)

// gate holds a job's instances that wait for their predecessors, so that letting
// them go does not cost a pass over the whole job.
type gate struct {
	waiting int32
	// list has them all, and perhaps some that have since stopped waiting.
	list []*instance
}

func (g *gate) count(in *instance, sign int32) {
	g.waiting += sign
	if sign > 0 && !in.inGate {
		in.inGate, g.list = true, append(g.list, in)
	}
}

// instances lists those that wait, oldest first.
func (g *gate) instances() []*instance {
	g.list = slices.DeleteFunc(g.list, func(in *instance) bool {
		in.inGate = in.waitsFor(ForPredecessors)
		return !in.inGate
	})
	return slices.SortedFunc(slices.Values(g.list), func(a, b *instance) int { return cmp.Compare(a.ID, b.ID) })
}

func (j *jobState) gateIsDue() bool { return j.gate.waiting > 0 && j.stopping == 0 }

// openGate lets instances start whose predecessors have all ended, and reports whether it has finished.
// One that kept a place takes it, if that is still feasible. A gang does so in one step.
func (l *lifecycle) openGate(j *jobState, slice Slice) bool {
	if !j.gateIsDue() {
		return true
	}
	if l.todo.adjustments.holdsPlacing() {
		return false
	}
	var gang *version
	for i, in := range j.gate.instances() {
		if i > 0 && gang == nil && slice.Over() {
			return false
		}
		if !in.waitsFor(ForPredecessors) {
			continue
		}
		v, kept, standing := in.version, in.Node, in.Standing
		l.sched.Release(in.allocation())
		l.edit(in, func() {
			in.dropPlace()
			l.endWait(in)
		})
		switch {
		case kept == "" || !in.waitsFor(ForNode):
		case v.spec.IsGang():
			gang = v
		case l.engine.PlaceOn(in.allocation(), v.request(), kept, placement.Options{Pass: placement.PassAll}):
			in.allocation().Standing = standing
			l.sched.Added(in.allocation(), int64(l.now))
			l.recordPlacement(in)
		}
	}
	// Out of turn, so that no other job takes the room that was kept for it.
	if gang != nil {
		l.recordPlacements(l.sched.Place(&gang.group))
	}
	return true
}
