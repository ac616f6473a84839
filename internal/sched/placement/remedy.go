package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// remedies proposes, for each way in which nodes fail, the edits that would let
// the nearest such node pass. The shortest come first.
func (f *funnel) remedies(q *Question) (list []remedy) {
	const mostWays = 24
	type way struct {
		nearest   *node
		shortfall int64
		// stuck is set if no work could end to make room on nearest.
		stuck  bool
		failed []*check
	}
	e, ways := f.engine, map[string]*way{}
	for i := range e.all.All() {
		n := e.nodes[i]
		key, shortfall := f.way(n), n.shortfall(f.request.shape)
		w := ways[key]
		nearer := w == nil || shortfall < w.shortfall || shortfall == w.shortfall && n.spec.ID < w.nearest.spec.ID
		if !nearer && !w.stuck {
			continue
		}
		stuck := false
		if shortfall > 0 && n.copies(f.request.shape) > 0 {
			_, ok := clearRoom(q, n, f.request.shape.amounts(), 1)
			stuck = !ok
		}
		if w == nil || w.stuck && !stuck || w.stuck == stuck && nearer {
			ways[key] = &way{nearest: n, shortfall: shortfall, stuck: stuck}
		}
	}
	sorted := slices.Collect(maps.Values(ways))
	for _, w := range sorted {
		for k := range f.checks {
			if f.checks[k].failing.Has(w.nearest.number) {
				w.failed = append(w.failed, &f.checks[k])
			}
		}
	}
	// Of equal length, a remedy that leaves the job alone comes first: its checks are the later ones.
	slices.SortFunc(sorted, func(a, b *way) int {
		return cmp.Or(len(a.failed)-len(b.failed), int(b.failed[0].kind-a.failed[0].kind),
			cmp.Compare(a.shortfall, b.shortfall), strings.Compare(a.nearest.spec.ID, b.nearest.spec.ID))
	})
	for _, w := range sorted[:min(len(sorted), mostWays)] {
		var r remedy
		for _, c := range w.failed {
			r = append(r, f.edit(q, &c.condition, w.nearest).reworded(f.request.phrase(&c.condition)))
		}
		if !slices.ContainsFunc(r, func(step edit) bool { return step.apply == nil }) {
			list = append(list, r)
		}
		if c := w.failed[0]; len(w.failed) == 1 && c.kind == missesRule && len(c.rules[0].present) > 0 {
			if step := f.endBlockers(c.rules[0].present[0], w.nearest); step.text != "" {
				list = append(list, remedy{step})
			}
		}
	}
	return list
}

// edit is the change that lets n pass c. Its apply is nil if there is none to offer.
func (f *funnel) edit(q *Question, c *condition, n *node) edit {
	e, req, id := f.engine, f.request, n.spec.ID
	switch c.kind {
	case isUp:
		return reviveEdit(id)
	case isUncordoned:
		return uncordonEdit(id)
	case isTolerated:
		team := n.value(e.columns[fleet.Dedicated]).text
		return edit{fmt.Sprintf("tolerate %q", team), func(m *Mend) { m.Job.Tolerate = append(m.Job.Tolerate, team) }}
	case meetsRule, missesRule:
		return dropRules(c)
	case atLeast:
		return edit{"drop the " + e.text(req, c), func(m *Mend) { m.Job.Limits[c.counter].Min = 0 }}
	case atMost:
		tally := e.tally(req.counters[c.counter])
		if domain := n.value(tally.scope); domain != nil && !req.job.IsGang() && req.phrase(c).Text == "" {
			most := tally.counts[domain] + c.bound - e.mostBefore(req, c)
			return edit{fmt.Sprintf("raise the %s to %d", e.text(req, c), most), func(m *Mend) { m.Job.Limits[c.counter].Max = &most }}
		}
		return edit{"drop the " + e.text(req, c), func(m *Mend) { m.Job.Limits[c.counter].Max, m.Job.Limits[c.counter].Mutual = nil, false }}
	case withinSkew:
		at := c.counter - req.shape.spreads
		spread := "the spread over " + req.job.Spread[at].Over
		if match := req.job.Spread[at].Match; len(match) > 0 {
			spread = fmt.Sprintf("the spread of %s over %s", brief(match.String()), req.job.Spread[at].Over)
		}
		return edit{"drop maxSkew from " + spread, func(m *Mend) { m.Job.Spread[at].MaxSkew = 0 }}
	case inScope, inDomain:
		return edit{"use gang in place of together " + req.job.Together, func(m *Mend) { m.Job.Together, m.Job.Gang = "", true }}
	case unguarded:
		return f.endBlockers(c.guard.owners, n)
	case hasRoom:
		return e.roomEdit(q, n, req.shape.amount(c.resource))
	case unreserved:
		return edit{"", func(m *Mend) { m.above = e.reservation.job }}
	}
	return edit{}
}

func reviveEdit(id string) edit {
	return edit{"bring " + id + " back", func(m *Mend) { m.Revive = append(m.Revive, id) }}
}

func (step edit) reworded(p Phrase) edit {
	switch {
	case p.Text == "":
		return step
	case p.Mend == "":
		return edit{}
	}
	return edit{p.Mend, step.apply}
}

func dropRules(c *condition) edit {
	if c.hardened {
		return edit{"turn preferredAntiOtherLabels off", func(m *Mend) { m.Job.PreferredAntiOtherLabels = false }}
	}
	return edit{"drop '" + rulesText(c.rules) + "'", func(m *Mend) {
		for _, r := range c.rules {
			own := &m.Job.Affinities[r.index]
			own.Selector = slices.DeleteFunc(slices.Clone(own.Selector), func(o affinity.Operator) bool {
				return slices.ContainsFunc(r.Selector, func(p affinity.Operator) bool {
					return o.Op == p.Op && o.Key == p.Key && slices.Equal(o.Values, p.Values)
				})
			})
		}
	}}
}

// isBytes reports whether a is an amount that people give in whole MiB.
func (a amount) isBytes() bool {
	return a.name == "memory" || a.name != "cpu" && a.name != gpu && a.units >= 1<<26
}

func (e *Engine) roomEdit(q *Question, n *node, a amount) edit {
	capacity, free := n.supply(a)
	if capacity >= a.units {
		return e.freeEdit(q, n, a)
	}
	less := amount{a.name, max(free, 0)}
	if a.isBytes() {
		less.units = less.units >> 20 << 20
	}
	if unit := unitOf(a.name); less.units > unit {
		less.units -= less.units % unit // nobody can ask for a card and a half
	}
	if less.units == 0 && capacity > 0 {
		return edit{}
	}
	return askEdit(q, a, less)
}

func askEdit(q *Question, a, less amount) edit {
	var text string
	switch {
	case less.units == 0:
		text = "do without " + a.String()
	case q.Count+len(q.Request.allocations) > 1:
		// Less still would send the first instances elsewhere, and the last might then find no node.
		text = fmt.Sprintf("ask for %s each", less)
	default:
		text = fmt.Sprintf("ask for %s or less", less)
	}
	return edit{text, func(m *Mend) {
		setAmount(&m.Job.Resources, less.name, less.units)
		maps.DeleteFunc(m.Job.Resources.Named, func(_ string, units int64) bool { return units == 0 })
	}}
}

// endBlockers offers to end what c counts in n's domain, if that is little. The job's
// own instances stay: if they alone are in the way, another step must change the job.
func (f *funnel) endBlockers(c *counter, n *node) edit {
	const mostEnded = 3
	tally := f.engine.tally(c)
	domain := n.value(tally.scope)
	if domain == nil || tally.counts[domain] > mostEnded+len(f.request.allocations) {
		return edit{}
	}
	var blockers []*Allocation
	for i := range domain.nodes.Among(f.engine.all) {
		for _, r := range f.engine.nodes[i].allocations {
			if r.request.matches(c.match) && !f.request.isSameJob(r) {
				blockers = append(blockers, r)
			}
		}
	}
	switch {
	case len(blockers) == 0:
		return edit{"", func(*Mend) {}}
	case len(blockers) > mostEnded:
		return edit{}
	}
	return endEdit(blockers)
}

// wholeJobRemedies proposes room for all the instances that wait, and for a gang,
// fewer or smaller members. members is how many of them fit now.
func (e *Engine) wholeJobRemedies(q *Question, members int, verdict report.Verdict) (list []remedy) {
	req := q.Request
	if q.Count > 1 {
		if r := e.roomForAll(q); r != nil {
			list = append(list, r)
		}
	}
	if members == 0 {
		return list
	}
	list = append(list, remedy{{fmt.Sprintf("lower count to %d", members), func(m *Mend) { m.Count, m.Job.Count = members, members }}})
	if verdict == report.VerdictImpossible {
		for _, a := range req.shape.amounts() {
			if less := e.largestFitting(q, a); less.units > 0 {
				list = append(list, remedy{askEdit(q, a, less)})
			}
		}
	}
	return list
}

// largestFitting finds by bisection a round amount below a with which the whole gang fits, or 0.
func (e *Engine) largestFitting(q *Question, a amount) amount {
	const mostMembers = 256
	if q.Count > mostMembers {
		return amount{}
	}
	step := unitOf(a.name)
	switch {
	case a.name == "cpu":
		step = 100
	case a.isBytes():
		step = 1 << 20
	}
	fits := func(steps int64) bool {
		j := editable(q.Request.job)
		setAmount(&j.Resources, a.name, steps*step)
		return e.wouldPlace(e.NewRequestFor(j, q.Request.submitter), q.Count, q.Options) != nil
	}
	enough, tooMuch := int64(1), (a.units+step-1)/step
	if enough >= tooMuch || !fits(enough) {
		return amount{}
	}
	for tooMuch-enough > 1 {
		if middle := (enough + tooMuch) / 2; fits(middle) {
			enough = middle
		} else {
			tooMuch = middle
		}
	}
	return amount{a.name, enough * step}
}
