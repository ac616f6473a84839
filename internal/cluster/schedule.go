package cluster

import (
	"iter"
	"math"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// placeNext takes the scheduler's next decision, and reports whether there was one.
func (w *worker) placeNext() bool {
	group := w.sched.Peek()
	if group == nil {
		return false
	}
	v := group.First().Value.version
	if w.todo.admissions.comeBefore(v.job) {
		return false
	}
	decision, _ := w.sched.Next()
	switch decision.Verdict {
	case sched.Placed:
		w.recordPlacements(decision.Placed)
	case sched.Blocked:
		w.lookForMatch(v, nil) // searching the queue for a partner can wait until the time is up
	case sched.MayNotWait:
		w.giveUp(v, "it may not wait, and ", v.waitingInstances())
	case sched.MissesPreference:
		w.giveUp(v, "preferredAntiOtherLabels is set, and ", v.waitingInstances())
	}
	return true
}

func (v *version) waitingInstances() []*instance {
	var list []*instance
	for _, m := range v.group.Members() {
		list = append(list, m.Value)
	}
	return list
}

// lookForMatch finds out whether some node qualifies for v, if its matchTimeout
// depends on that. The labels that it needs may come from partners.
func (w *worker) lookForMatch(v *version, partners iter.Seq[*placement.Request]) {
	if v.spec.MatchTimeout > 0 {
		q := w.question(v)
		q.Waiting = partners
		w.noteMatch(v, w.engine.IsPossible(q))
	}
}

// newcomersTurn is that of a job that has yet to be submitted.
func newcomersTurn(priority int) sched.Turn {
	return sched.Turn{Priority: priority, Job: math.MaxUint64}
}

// giveUp fails instances of v as unschedulable.
func (w *worker) giveUp(v *version, why string, list []*instance) {
	q := w.question(v)
	q.Waiting = nil
	outcome := Outcome{State: report.Failed, Reason: "unschedulable: " + why + w.engine.Reason(q), Unschedulable: true}
	for _, in := range list {
		w.end(in, outcome, byScheduler)
	}
}
