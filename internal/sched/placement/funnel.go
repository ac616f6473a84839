package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/report"
)

// funnel is every hard condition of one instance, each applied to the whole
// fleet. Its sets are scratch.
type funnel struct {
	index   *index
	request *Request
	checks  []check
	// reach has the nodes that pass the static conditions, and feasible those that pass all.
	reach, feasible nodeset.Dense
	// remaining counts feasible.
	remaining int

	ways   map[string]int
	wayKey []byte // the memory that way reuses
}

type check struct {
	condition
	failing nodeset.Dense
	removed int // of failing, those that passed every earlier check
}

// conditions lists all that the question's instance must pass. domain is where a
// gang's first member went, if that binds the rest.
func (ex *explainer) conditions(domain *value) []condition {
	req := ex.Request
	list := slices.Concat(req.shape.static, req.shape.dynamic)
	if domain != nil {
		list = append(list, inDomain{domain: domain})
	}
	for _, g := range ex.guardsOn(req) {
		list = append(list, &unguarded{guard: g})
	}
	for _, a := range req.shape.amounts() {
		list = append(list, hasRoom{amount: a})
	}
	for _, r := range ex.bindingByName(ex.Options.Pass) {
		list = append(list, unreserved{reservation: r})
	}
	return list
}

// funnel applies the conditions that Place does, through the same code.
// Unless whole, it stops at the condition that removes the last node.
func (ex *explainer) funnel(domain *value, whole bool) *funnel {
	f := &funnel{index: &ex.index, request: ex.Request, feasible: ex.borrow(ex.all)}
	f.remaining = len(ex.byID)
	passing := ex.borrow(nil)
	for i, c := range ex.conditions(domain) {
		if i == len(ex.Request.shape.static) {
			f.reach = ex.borrow(f.feasible)
		}
		if f.remaining == 0 && !whole {
			break
		}
		if c.traits().implicit && c.admitsEveryNode(&ex.index) {
			continue
		}
		copy(passing, ex.all)
		ex.apply(passing, ex.Request, c)
		if c.traits().implicit && ex.all.Within(passing) {
			continue
		}
		failing := ex.borrow(ex.all)
		failing.AndNot(passing)
		f.feasible.And(passing)
		left := f.feasible.Count()
		f.checks = append(f.checks, check{c, failing, f.remaining - left})
		f.remaining = left
	}
	return f
}

func (f *funnel) steps() []report.FunnelStep {
	steps, remaining := []report.FunnelStep{}, len(f.index.byID)
	for _, c := range f.checks {
		f.index.step(1000 + len(c.failing))
		remaining -= c.removed
		steps = append(steps, report.FunnelStep{
			Condition: conditionText(c.condition, f.request), Removed: c.removed, Remaining: remaining, Failing: c.failing.Count(),
		})
	}
	return steps
}

// cause says in one line why no node is left. It starts with what stopped the
// nodes that got furthest, as those are the ones to act on.
func (f *funnel) cause() string {
	const shown = 4
	total := len(f.index.byID)
	if total == 0 {
		return "the cluster has no nodes"
	}
	var parts []string
	for i, c := range slices.Backward(f.checks) {
		if c.removed == 0 {
			continue
		}
		if len(parts) == shown {
			parts = append(parts, "the rest fail other conditions")
			break
		}
		f.index.step(1000)
		blame := c.blame(f, i)
		if blame == "" {
			blame = "ruled out by '" + conditionText(c.condition, f.request) + "'"
		}
		switch c.removed {
		case 1:
			parts = append(parts, "1 is "+blame)
		case total:
			parts = append(parts, fmt.Sprintf("all %d are %s", total, blame))
		default:
			parts = append(parts, fmt.Sprintf("%d are %s", c.removed, blame))
		}
	}
	return "no node fits: " + strings.Join(parts, ", ")
}

// outgrowsAll reports whether every node that the job's rules allow is too small in a resource.
func (f *funnel) outgrowsAll(resource string) bool {
	return !f.index.anyCouldHold(f.reach, f.request.shape.only(resource))
}

// failedBy lists the conditions that n fails.
func (f *funnel) failedBy(n *node) (failed []condition) {
	f.index.step(3 * len(f.checks))
	for k := range f.checks {
		if f.checks[k].failing.Has(n.number) {
			failed = append(failed, f.checks[k].condition)
		}
	}
	return failed
}

// way numbers the ways in which nodes fail, from 0, as they are first met. It is the same for
// nodes that fail the same checks, and that are alike in whether freeing room could be enough.
func (f *funnel) way(n *node) int {
	f.index.step(30 + 5*len(f.checks))
	key := f.wayKey[:0]
	for k := range f.checks {
		c := &f.checks[k]
		if c.failing.Has(n.number) {
			_, isRoom := c.condition.(hasRoom)
			key = appendInt(key, int64(k))
			key = appendFlag(key, isRoom && n.copies(f.request.shape) == 0)
		}
	}
	f.wayKey = key
	way, known := f.ways[string(key)]
	if !known {
		if f.ways == nil {
			f.ways = map[string]int{}
		}
		way = len(f.ways)
		f.ways[string(key)] = way
	}
	return way
}
