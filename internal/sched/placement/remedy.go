package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/report"
)

// nearMiss is the node that comes nearest to passing, among those that fail in one way.
type nearMiss struct {
	node      *node
	shortfall int64
	// stuck is set if no work could end to make room there.
	stuck  bool
	failed []condition
}

func (a *nearMiss) compareDistance(b *nearMiss) int {
	return cmp.Or(cmp.Compare(a.shortfall, b.shortfall), strings.Compare(a.node.spec.ID, b.node.spec.ID))
}

// nearMisses has one for each way in which nodes fail. Those that fail the fewest conditions come first.
func (ex *explainer) nearMisses(f *funnel) []*nearMiss {
	q := ex.Request.shape
	byWay := map[int]*nearMiss{}
	for i := range ex.all.All() {
		n := ex.nodes[i]
		way, miss := f.way(n), nearMiss{node: n, shortfall: n.shortfall(q)}
		best := byWay[way]
		nearer := best == nil || miss.compareDistance(best) < 0
		if !nearer && !best.stuck {
			continue
		}
		if miss.shortfall > 0 && n.copies(q) > 0 {
			_, ok := ex.clearRoom(n, q.amounts(), 1)
			miss.stuck = !ok
		}
		if best == nil || best.stuck && !miss.stuck || best.stuck == miss.stuck && nearer {
			byWay[way] = new(miss)
		}
	}
	misses := slices.Collect(maps.Values(byWay))
	for _, miss := range misses {
		miss.failed = f.failedBy(miss.node)
	}
	slices.SortFunc(misses, func(a, b *nearMiss) int {
		ex.step(50)
		return cmp.Or(len(a.failed)-len(b.failed), cmp.Compare(b.failed[0].traits().order, a.failed[0].traits().order), a.compareDistance(b))
	})
	return misses
}

// remedies proposes, for each near miss, the edits that would let its node pass.
func (ex *explainer) remedies(f *funnel) (list []remedy) {
	const mostWays = 24
	misses := ex.nearMisses(f)
	for _, miss := range misses[:min(len(misses), mostWays)] {
		var r remedy
		for _, c := range miss.failed {
			ex.step(1000)
			r = append(r, c.mend(ex, miss.node).reworded(c.phrase(ex.Request)))
		}
		if !slices.ContainsFunc(r, func(step edit) bool { return step.apply == nil }) {
			list = append(list, r)
		}
		if c, ok := miss.failed[0].(*missesRule); ok && len(miss.failed) == 1 {
			step := c.secondMend(ex, miss.node)
			if step.text != "" {
				list = append(list, remedy{step})
			}
		}
	}
	return list
}

func (step edit) reworded(p Phrase) edit {
	switch {
	case p.Text == "":
		return step
	case p.Mend == "" || step.apply == nil:
		return edit{}
	}
	return edit{p.Mend, func(m *Mend) {
		step.apply(m)
		m.Waived = append(m.Waived, p.Source)
	}}
}

// isBytes reports whether a is an amount that people give in whole MiB.
func (a amount) isBytes() bool {
	return a.name == "memory" || a.name != "cpu" && a.name != gpu && a.units >= 1<<26
}

func (ex *explainer) askEdit(a, less amount) edit {
	var text string
	switch {
	case less.units == 0:
		text = "do without " + a.String()
	case ex.Count+len(ex.Request.allocations) > 1:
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
func (ex *explainer) endBlockers(c *counter, n *node) edit {
	const mostEnded = 3
	tally := ex.tally(c)
	domain := n.value(tally.scope)
	if domain == nil || tally.counts[domain] > mostEnded+len(ex.Request.allocations) {
		return edit{}
	}
	var blockers []*Allocation
	for i := range domain.nodes.Among(ex.all) {
		ex.step(10 + 40*len(ex.nodes[i].allocations))
		for _, r := range ex.nodes[i].allocations {
			if r.request.matches(c.match) && !ex.Request.isSameJob(r) {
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
func (ex *explainer) wholeJobRemedies(members int, verdict report.Verdict) (list []remedy) {
	req := ex.Request
	// No room is enough for a gang that would not fit an empty fleet.
	hopeless := req.job.IsGang() && verdict == report.VerdictImpossible
	if ex.Count > 1 && !hopeless {
		r := ex.roomForAll()
		if r != nil {
			list = append(list, r)
		}
	}
	if members == 0 {
		return list
	}
	list = append(list, remedy{{fmt.Sprintf("lower count to %d", members), func(m *Mend) { m.Count, m.Job.Count = members, members }}})
	if verdict == report.VerdictImpossible {
		for _, a := range req.shape.amounts() {
			less := ex.largestFitting(a)
			if less.units > 0 {
				list = append(list, remedy{ex.askEdit(a, less)})
			}
		}
	}
	return list
}

// largestFitting finds by bisection a round amount below a with which the whole gang fits, or 0.
func (ex *explainer) largestFitting(a amount) amount {
	const mostMembers = 256
	if ex.Count > mostMembers {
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
		j := editable(ex.Request.job)
		setAmount(&j.Resources, a.name, steps*step)
		return ex.wouldPlace(ex.NewRequestFor(j, ex.Request.shape.submitter), ex.Count, ex.Options) != nil
	}
	enough, tooMuch := int64(1), (a.units+step-1)/step
	if enough >= tooMuch || !fits(enough) {
		return amount{}
	}
	for tooMuch-enough > 1 {
		middle := (enough + tooMuch) / 2
		if fits(middle) {
			enough = middle
		} else {
			tooMuch = middle
		}
	}
	return amount{a.name, enough * step}
}
