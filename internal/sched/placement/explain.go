package placement

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Question asks about a request's next instance.
type Question struct {
	Request *Request
	// Count is the number of instances that wait; of a gang, its members.
	Count   int
	Options Options
	// Waiting yields the other requests that wait, whose labels may yet appear.
	Waiting iter.Seq[*Request]
	// Before, if set, lists the waiting jobs whose turn comes before this one's, in order.
	Before func() []Waiter
	// Allows, if set, says whether the job's owner may submit it as a mend has changed it.
	Allows func(*job.Job) bool
	// All lists every node, and Nodes only those; by default the most telling are listed.
	All   bool
	Nodes []string

	before []Waiter // what Before gave
}

// queue is q.Before, which it calls only once.
func (q *Question) queue() []Waiter {
	if q.Before != nil {
		q.before, q.Before = q.Before(), nil
	}
	return q.before
}

const nodesListed = 50

// examine shows look the funnel of the instance that decides the question: the
// next one, or the first member of a gang to find no node. first is where the
// next instance would go, or nil.
func (e *Engine) examine(q *Question, whole bool, look func(f *funnel, member int)) (first *node) {
	defer e.end(e.lent)
	req := q.Request
	if first = e.wouldPlace(req, q.Count, q.Options); first != nil || !req.job.IsGang() {
		look(e.funnel(req, nil, q.Options.Ahead, whole), 0)
		return first
	}
	members := newAllocations(q.Count)
	placed, domain := e.placeGang(members, req, q.Options, 1)
	e.Suppose(func() {
		e.placeEach(members[:placed], req, domain, q.Options)
		look(e.funnel(req, domain, q.Options.Ahead, whole), placed)
	})
	return nil
}

func causeOf(q *Question, f *funnel, member int) string {
	if member == 0 {
		return f.cause()
	}
	return fmt.Sprintf("only %d of the gang's %d fit; for the next, %s", member, q.Count, f.cause())
}

// Reason says in one line why the question's instance has no node, or "" if it could have one.
func (e *Engine) Reason(q Question) (reason string) {
	defer e.end(e.begin())
	var members int
	if e.examine(&q, false, func(f *funnel, member int) { reason, members = causeOf(&q, f, member), member }) != nil {
		return ""
	}
	cycles := e.cycles(&q)
	var tooLarge []string
	if members > 0 {
		_, tooLarge = e.verdict(&q, cycles)
	}
	return withFirst(reason, slices.Concat(tooLarge, cycles.notes, texts(e.warnings(q.Request.job, q.Request.phrases, true))))
}

// verdict is the verdict on what has no place now, with a note if it is a gang too large for the fleet.
func (e *Engine) verdict(q *Question, cycles *cycleSearch) (report.Verdict, []string) {
	f := e.funnel(q.Request, nil, q.Options.Ahead, true)
	attainable := f.attainable(cycles.awaited)
	if attainable.Empty() {
		return report.VerdictImpossible, nil
	}
	if q.Request.job.IsGang() {
		if most := e.mostMembers(q.Request, attainable); most < int64(q.Count) {
			return report.VerdictImpossible, []string{fmt.Sprintf("even with nothing else running, at most %d of the gang's %d would fit", most, q.Count)}
		}
	}
	return report.VerdictWaiting, nil
}

func withFirst(reason string, notes []string) string {
	if len(notes) == 0 {
		return reason
	}
	return reason + "; " + notes[0]
}

// Explain answers a question in full, and changes nothing. Its Index is the
// position, in a gang, of the member that found no node.
func (e *Engine) Explain(q Question) (report.Explanation, []Mend) {
	defer e.end(e.begin())
	req := q.Request
	x := report.Explanation{Job: req.job.Name, Total: len(e.byID), Why: []string{}, Mends: []report.Mend{}}
	var remedies []remedy
	var members int
	first := e.examine(&q, true, func(f *funnel, member int) {
		x.Index, x.Funnel = member, f.steps()
		x.Nodes, x.Omitted = f.verdicts(&q)
		if x.Summary = fmt.Sprintf("%d of %s can take it", f.feasible.Count(), plural(x.Total, "node")); f.feasible.Empty() {
			x.Summary, remedies, members = causeOf(&q, f, member), f.remedies(&q), member
		}
	})
	warnings := e.warnings(req.job, req.phrases, false)
	if first != nil {
		m := e.match(req.shape)
		x.Verdict, x.Node, x.Why = report.VerdictPlaceable, first.spec.ID, Why(req.job, m.standing(first))
		x.Summary = "it would go to " + x.Node + "; " + x.Summary
		x.Notes = texts(warnings)
		return x, nil
	}
	cycles := e.cycles(&q)
	verdict, tooLarge := e.verdict(&q, cycles)
	x.Verdict, x.Notes = verdict, append(slices.Insert(texts(warnings), 0, cycles.notes...), tooLarge...)
	x.Summary = withFirst(x.Summary, slices.Concat(tooLarge, cycles.notes, texts(e.warnings(req.job, req.phrases, true))))
	mends := e.mends(&q, slices.Concat(respellings(warnings), e.wholeJobRemedies(&q, members, verdict), e.cordonRemedies(&q), remedies))
	for _, m := range mends {
		x.Mends = append(x.Mends, m.Mend)
	}
	return x, mends
}

// verdicts lists the feasible nodes by rank, then the others by how nearly they pass.
func (f *funnel) verdicts(q *Question) (list []report.NodeVerdict, omitted int) {
	e, req := f.engine, f.request
	type row struct {
		node           *node
		failures, rank int
	}
	m := e.match(req.shape)
	rows, ranks := make([]row, 0, len(e.byID)), []int{}
	for i := range e.all.All() {
		r := row{node: e.nodes[i]}
		for k := range f.checks {
			if f.checks[k].failing.Has(i) {
				r.failures++
			}
		}
		if r.failures == 0 {
			r.rank = req.shape.affinityRank(m.standing(r.node))
			ranks = append(ranks, r.rank)
		} else {
			r.rank = int(r.node.shortfall(req.shape))
		}
		if len(q.Nodes) == 0 || slices.Contains(q.Nodes, r.node.spec.ID) {
			rows = append(rows, r)
		}
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	slices.SortFunc(rows, func(a, b row) int {
		if order := cmp.Or(a.failures-b.failures, a.rank-b.rank); order != 0 {
			return order
		}
		return strings.Compare(a.node.spec.ID, b.node.spec.ID)
	})
	if !q.All && len(q.Nodes) == 0 && len(rows) > nodesListed {
		// Many nodes that fail alike tell no more than a few, so each way of failing gets its turn.
		turns, turn := map[string]int{}, map[*node]int{}
		for _, r := range rows {
			way := f.way(r.node)
			turn[r.node] = turns[way]
			turns[way]++
		}
		byTurn := slices.Clone(rows)
		slices.SortStableFunc(byTurn, func(a, b row) int { return turn[a.node] - turn[b.node] })
		for _, r := range byTurn[:nodesListed] {
			turn[r.node] = -1
		}
		rows = slices.DeleteFunc(rows, func(r row) bool { return turn[r.node] >= 0 })
	}
	list = make([]report.NodeVerdict, len(rows))
	for i, r := range rows {
		list[i] = report.NodeVerdict{Node: r.node.spec.ID, Feasible: r.failures == 0, Failures: []string{}}
		if r.failures == 0 {
			at, _ := slices.BinarySearch(ranks, r.rank)
			list[i].AffinityRank = at + 1
		}
		for k := range f.checks {
			if c := &f.checks[k]; c.failing.Has(r.node.number) {
				list[i].Failures = append(list[i].Failures, e.failure(req, &c.condition, r.node))
			}
		}
	}
	return list, len(e.byID) - len(list)
}

// way is the same for nodes that fail the same checks, and that are alike in
// whether freeing room could be enough.
func (f *funnel) way(n *node) string {
	var way []byte
	for k := range f.checks {
		if c := &f.checks[k]; c.failing.Has(n.number) {
			way = appendFlag(appendInt(way, int64(k)), c.kind == hasRoom && n.copies(f.request.shape) == 0)
		}
	}
	return string(way)
}
