package cluster

import (
	"iter"
	"slices"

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
	if slices.ContainsFunc(v.withGroup(), w.updateAvoidance) {
		return true // it asks for something else now, and may no longer be next
	}
	if w.todo.admissions.comeBefore(v.job) && !w.sched.WouldSleep(group) {
		return false
	}
	decision := w.sched.Try(group)
	switch decision.Verdict {
	case sched.Placed:
		if len(decision.Victims) > 0 {
			w.recordClaim(decision)
		} else {
			w.recordPlacements(decision.Placed)
		}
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

// giveUp fails instances of v as unschedulable.
func (w *worker) giveUp(v *version, why string, list []*instance) {
	q := w.question(v)
	q.Waiting = nil
	reason := w.whyCapped(&v.group)
	if reason == "" {
		reason = w.engine.Reason(q)
	}
	outcome := Outcome{State: report.Failed, Reason: "unschedulable: " + why + reason, Unschedulable: true}
	for _, in := range list {
		if !in.Requeued {
			w.end(in, outcome, byScheduler)
		}
	}
}
