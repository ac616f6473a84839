package cluster

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// whyClaiming says what a claimant waits for.
func (r *reasons) whyClaiming(in *instance) string {
	var key any = in
	if in.version.spec.IsGang() {
		key = in.job()
	}
	reason, known := r.known[key]
	if !known {
		lead := r.cluster.claimants(in)[0]
		what := "it starts on " + lead.Node
		if lead.job() != in.job() {
			what = "its group starts, with " + lead.job().Name + " on " + lead.Node + ","
		}
		reason = what + " once " + namesOf(r.cluster.awaited(lead)) + " stopped to make room"
		if r.known == nil {
			r.known = map[any]string{}
		}
		r.known[key] = reason
	}
	return reason
}

// namesOf gives the subject and the verb of a sentence about some instances.
func namesOf(list []*instance) string {
	const mostNamed = 3
	switch {
	case len(list) == 1:
		return list[0].String() + " has"
	case len(list) == 0 || len(list) > mostNamed:
		return count(len(list), "instance") + " have"
	}
	var names []string
	for _, in := range list[:len(list)-1] {
		names = append(names, in.String())
	}
	return strings.Join(names, ", ") + " and " + list[len(list)-1].String() + " have"
}

// explainClaim is for an instance that waits for its victims.
func (l *ledger) explainClaim(x *report.Explanation, in *instance) {
	x.Verdict, x.Node, x.Why, x.Mends = report.VerdictWaiting, in.Node, placement.Why(in.version.spec, in.Standing, in.NodeShare), []report.Mend{}
	for _, victim := range l.awaited(l.claimants(in)[0]) {
		x.Stops = append(x.Stops, report.Affected{Job: victim.job().Name, Index: victim.Index, Node: victim.Node, Reason: victim.Reason})
	}
}

// supposeEviction places count of g's instances by evicting, and adds those that would be stopped to x.
// It returns the first place. It is for trials only.
func (l *ledger) supposeEviction(x *report.Explanation, g *sched.Group[*instance], count int) (first placement.Place, ok bool) {
	eviction, found := l.sched.FindEviction(g, count)
	if !found {
		return first, false
	}
	for _, a := range eviction.Victims {
		victim := l.instances.get(a.ID)
		if victim.isActive() && victim.Stop == NotStopped {
			x.Stops = append(x.Stops, report.Affected{Job: victim.job().Name, Index: victim.Index, Node: victim.Node, Reason: "preemptible"})
		}
		l.engine.Remove(a)
	}
	for _, place := range eviction.Places {
		a := &placement.Allocation{}
		l.sched.Occupy(a, g, place)
		l.sched.Added(a, int64(l.now))
	}
	return eviction.Places[0], true
}

// explainEviction corrects the explanation of a job that has no room, if it would get some by evicting. It reports whether it would.
func (l *ledger) explainEviction(x *report.Explanation, g *sched.Group[*instance], together int) bool {
	if x.Verdict != report.VerdictWaiting || l.whyCapped(g) != "" {
		return false
	}
	place, ok := l.supposeEviction(x, g, together)
	if !ok {
		return false
	}
	x.Notes = append(x.Notes, "until then, "+x.Summary)
	x.Verdict, x.Node, x.Mends = report.VerdictPlaceable, place.Node, []report.Mend{}
	x.Summary = fmt.Sprintf("%s would start on %s, once preemptible work has given way", g.Request.Name(), place.Node)
	return true
}
