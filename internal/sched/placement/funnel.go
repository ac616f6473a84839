package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/report"
)

// funnel is every hard condition of one instance, each applied to the whole
// fleet. Its sets are scratch.
type funnel struct {
	engine   *Engine
	request  *Request
	checks   []check
	feasible nodeset.Dense
}

type check struct {
	condition
	failing nodeset.Dense
	removed int // of failing, those that passed every earlier check
}

// funnel applies the conditions that Place does, through the same code. domain
// is where a gang's first member went, if that binds the rest.
// Unless whole, it stops at the condition that removes the last node.
func (e *Engine) funnel(req *Request, domain *value, ahead, whole bool) *funnel {
	conditions := slices.Concat(req.shape.static, req.shape.dynamic)
	if domain != nil {
		conditions = append(conditions, condition{kind: inDomain, domain: domain})
	}
	for _, g := range e.guardsOn(req) {
		conditions = append(conditions, condition{kind: unguarded, guard: g})
	}
	for _, a := range req.shape.amounts() {
		conditions = append(conditions, condition{kind: hasRoom, resource: a.name})
	}
	if !ahead {
		conditions = append(conditions, condition{kind: unreserved})
	}
	f := &funnel{engine: e, request: req, feasible: e.borrow(e.all)}
	remaining := len(e.byID)
	for _, c := range conditions {
		if remaining == 0 && !whole {
			break
		}
		failing := e.borrow(e.all)
		mark, passing := e.lent, e.borrow(e.all)
		e.apply(passing, req, &c)
		failing.AndNot(passing)
		f.feasible.And(passing)
		e.end(mark)
		// What the user never asked for is worth a line only if it matters.
		if failing.Empty() && (c.kind <= hasAgent || c.kind == unguarded || c.kind == unreserved) {
			continue
		}
		left := f.feasible.Count()
		f.checks = append(f.checks, check{c, failing, remaining - left})
		remaining = left
	}
	return f
}

func (f *funnel) steps() []report.FunnelStep {
	steps, remaining := []report.FunnelStep{}, len(f.engine.byID)
	for _, c := range f.checks {
		remaining -= c.removed
		steps = append(steps, report.FunnelStep{
			Condition: f.engine.text(f.request, &c.condition), Removed: c.removed, Remaining: remaining, Failing: c.failing.Count(),
		})
	}
	return steps
}

// cause says in one line why no node is left. It starts with what stopped the
// nodes that got furthest, as those are the ones to act on.
func (f *funnel) cause() string {
	total := len(f.engine.byID)
	if total == 0 {
		return "the cluster has no nodes"
	}
	var parts []string
	for i, c := range slices.Backward(f.checks) {
		if c.removed == 0 {
			continue
		}
		blame := f.engine.blame(f.request, &c.condition)
		if c.kind == hasRoom {
			if cordons := f.cordonsBehind(i); len(cordons) > 0 {
				blame += " (cordoned: " + few(cordons) + ")"
			} else if f.outgrowsAll(c.resource) {
				blame = "too small for " + f.request.shape.amount(c.resource).String()
			}
		}
		switch {
		case c.removed == total && total > 1:
			parts = append(parts, fmt.Sprintf("all %d are %s", total, blame))
		case c.removed == 1:
			parts = append(parts, "1 is "+blame)
		case c.removed > 1:
			parts = append(parts, fmt.Sprintf("%d are %s", c.removed, blame))
		}
	}
	const shown = 4
	if len(parts) > shown {
		parts = append(parts[:shown], "the rest fail other conditions")
	}
	return "no node fits: " + strings.Join(parts, ", ")
}

func (f *funnel) outgrowsAll(resource string) bool {
	return !f.engine.anyCouldHold(f.engine.filter(f.request), f.request.shape.only(resource))
}

// attainable lends the nodes that could pass every check if running work ended, nodes
// came back or cordons were lifted. awaited says whether waiting work would bring a label.
func (f *funnel) attainable(awaited func(affinity.Selector) bool) nodeset.Dense {
	e, req := f.engine, f.request
	set := e.borrow(e.all)
	for _, c := range f.checks {
		switch {
		case c.kind == isTolerated || c.kind == runsForUser || c.kind == hasAgent || c.kind == inScope || len(c.rules) > 0 && c.rules[0].Kind == affinity.Resource:
			set.AndNot(c.failing)
		case c.kind == meetsRule:
			f.keepAttainable(set, c.rules, awaited)
		case c.kind == missesRule:
			if e.keepInScope(set, e.column(scopeKey(c.rules[0].Scope))); len(c.rules[0].present) == 0 {
				set.AndNot(c.failing)
			}
		case c.kind == atLeast || c.kind == atMost || c.kind == withinSkew:
			counter := req.counters[c.counter]
			e.keepInScope(set, e.tally(counter).scope)
			if c.kind == atLeast && !awaited(counter.match) || c.kind == atMost && e.mostBefore(req, &c.condition) < 0 {
				set.AndNot(c.failing)
			}
		}
	}
	for i := range set.All() {
		e.step(30)
		set.Put(i, e.nodes[i].uncordoned().copies(req.shape) > 0)
	}
	return set
}

// keepAttainable keeps the nodes where some rule has the labels that it needs:
// those that it must not have could all end.
func (f *funnel) keepAttainable(set nodeset.Dense, rules []*rule, awaited func(affinity.Selector) bool) {
	e := f.engine
	defer e.end(e.lent)
	some := e.borrow(nil)
	for _, r := range rules {
		part := e.borrow(e.all)
		e.keepInScope(part, e.column(scopeKey(r.Scope)))
		for _, c := range r.present {
			if !awaited(c.match) {
				part.And(e.tally(c).occupied)
			}
		}
		some.Or(part)
	}
	set.And(some)
}
