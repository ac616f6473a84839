package placement

import (
	"fmt"
	"iter"
	"slices"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Question asks about a request's next instance.
type Question struct {
	Request *Request
	// Count is the number of instances that wait; of a gang, its members.
	Count   int
	Options Options
	// WithGroup asks about all the parts of Request's group, which wait together.
	WithGroup bool
	// Waiting yields the other requests that wait, whose labels may yet appear.
	Waiting iter.Seq[*Request]
	// Before, if set, lists the waiting jobs whose turn comes before this one's, in order.
	Before func() []Waiter
	// Allows, if set, says whether the job's owner may submit it as a mend has changed it.
	Allows func(*job.Job) bool
	// All lists every node, and Nodes only those; by default a sample is listed.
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

// explainer answers one question. It changes the engine only inside trials.
type explainer struct {
	*Engine
	*Question
}

// examine shows look the funnel of the instance that decides the question: the
// next one, or the first member of a gang to find no node. first is where the
// next instance would go; it has no node if there is none.
func (ex *explainer) examine(whole bool, look func(f *funnel, member int)) (first choice) {
	defer ex.end(ex.lent)
	req := ex.Request
	if !req.job.IsGang() {
		f := ex.funnel(nil, whole)
		if f.remaining > 0 {
			first = ex.wouldChoose(req, ex.Count, ex.Options)
		}
		look(f, 0)
		return first
	}
	members := newAllocations(ex.Count)
	var best partialGang
	ex.Suppose(func() {
		var placed int
		placed, best = ex.placeGang(members, req, ex.Options, 1)
		if placed == ex.Count {
			first, best = members[0].choice(), partialGang{}
		}
	})
	ex.Suppose(func() {
		for i, c := range best.choices {
			ex.allocate(members[i], req, c)
		}
		look(ex.funnel(best.domain, whole), len(best.choices))
	})
	return first
}

func (ex *explainer) cause(f *funnel, member int) string {
	if member == 0 {
		return f.cause()
	}
	return fmt.Sprintf("only %d of the gang's %d fit; for the next, %s", member, ex.Count, f.cause())
}

// Reason says in one line why the question's instance has no node, or "" if it could have one.
func (e *Engine) Reason(q Question) string {
	if q.WithGroup {
		return e.groupReason(q)
	}
	defer e.end(e.begin())
	ex := &explainer{e, &q}
	var reason string
	var members int
	first := ex.examine(false, func(f *funnel, member int) { reason, members = ex.cause(f, member), member })
	if first.node != nil {
		return ""
	}
	cycles := ex.cycles()
	var tooLarge []string
	if members > 0 {
		_, tooLarge = ex.verdict(cycles)
	}
	return withFirst(reason, slices.Concat(tooLarge, cycles.notes, texts(ex.warnings(true))))
}

func (ex *explainer) warnings(hardOnly bool) []warning {
	return reviewer{&ex.index}.warnings(ex.Request.job.Whole(), ex.Request.phrases, hardOnly)
}

// verdict is on what has no place now, with a note if it is a gang too large for the fleet.
func (ex *explainer) verdict(cycles *cycleSearch) (report.Verdict, []string) {
	attainable := ex.attainable(cycles.awaited, len(ex.nodes))
	if attainable.Empty() {
		return report.VerdictImpossible, nil
	}
	if ex.Request.job.IsGang() {
		most := ex.mostMembers(ex.Request, attainable)
		if most < int64(ex.Count) {
			return report.VerdictImpossible, []string{fmt.Sprintf("even with nothing else running, at most %d of the gang's %d would fit", most, ex.Count)}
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
	if q.WithGroup {
		return e.explainGroup(q)
	}
	defer e.end(e.begin())
	ex, req := &explainer{e, &q}, q.Request
	x := report.Explanation{Job: req.job.Name, Total: len(e.byID), Why: []string{}, Mends: []report.Mend{}}
	var remedies []remedy
	first := ex.examine(true, func(f *funnel, member int) {
		x.Index, x.Funnel = member, f.steps()
		x.Nodes, x.Omitted = ex.nodeVerdicts(f)
		x.Summary = fmt.Sprintf("%d of %s can take it", f.remaining, plural(x.Total, "node"))
		if f.remaining == 0 {
			x.Summary = ex.cause(f, member)
			remedies = ex.remedies(f)
		}
	})
	warnings := ex.warnings(false)
	if first.node != nil {
		x.Verdict, x.Node, x.Why = report.VerdictPlaceable, first.node.spec.ID, Why(req.job, first.standing, first.share)
		x.Summary = "it would go to " + x.Node + "; " + x.Summary
		x.Notes = texts(warnings)
		return x, nil
	}
	cycles := ex.cycles()
	verdict, tooLarge := ex.verdict(cycles)
	x.Verdict = verdict
	x.Notes = append(slices.Insert(texts(warnings), 0, cycles.notes...), tooLarge...)
	x.Summary = withFirst(x.Summary, slices.Concat(tooLarge, cycles.notes, texts(ex.warnings(true))))
	remedies = slices.Concat(respellings(warnings), ex.wholeJobRemedies(x.Index, verdict), ex.cordonRemedies(), remedies)
	mends := ex.mends(remedies)
	for _, m := range mends {
		x.Mends = append(x.Mends, m.Mend)
	}
	return x, mends
}
