package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

type rule struct {
	affinity.Rule
	index int // in the job's affinities
	anti  bool

	// A resource rule has tests, and caches the nodes that pass them.
	tests []attributeTest
	set   ref[cachedSet]
	// An instance rule matches where each of present counts an instance, and
	// none of absent does.
	present, absent []*counter
}

func newRule(source affinity.Rule, index int) *rule {
	r := &rule{Rule: source, index: index, anti: isAnti(groupOf(&source))}
	if source.Kind == affinity.Resource {
		r.tests = newAttributeTests(source.Selector)
		r.set.key = string(appendSelector([]byte{'s'}, source.Selector))
		return r
	}
	for _, o := range source.Selector {
		count := func(op affinity.Op, values []string) *counter {
			return newCounter(affinity.Selector{{Op: op, Key: o.Key, Values: values}}, source.Scope, false)
		}
		switch o.Op {
		case affinity.Exists:
			r.present = append(r.present, count(affinity.Exists, nil))
		case affinity.NotExists:
			r.absent = append(r.absent, count(affinity.Exists, nil))
		case affinity.In:
			r.present = append(r.present, count(affinity.In, o.Values))
		case affinity.NotIn:
			r.present = append(r.present, count(affinity.Exists, nil))
			r.absent = append(r.absent, count(affinity.In, o.Values))
		case affinity.NoneOf:
			r.absent = append(r.absent, count(affinity.In, o.Values))
		}
	}
	return r
}

// isSimple reports whether r tests one attribute against one value at most. To narrow a set by
// it then costs less than to keep the nodes that it matches, in a cache that other rules churn.
func (r *rule) isSimple() bool { return len(r.tests) == 1 && len(r.tests[0].Values) <= 1 }

// matched is the set of nodes that r matches. It may be scratch or part of the
// index: read it, and only until the question ends.
func (ix *index) matched(r *rule) nodeset.Dense {
	ix.step(10 + len(ix.all)*(1+len(r.present)+len(r.absent))/2)
	if r.Kind == affinity.Resource {
		c, _ := ix.sets.get(&r.set)
		if c.epoch != ix.changes.epoch {
			ix.refresh(c, func(set nodeset.Dense) { ix.keepSelected(set, r.tests) }, func(n *node) bool { return ix.isSelected(n, r.tests) })
		}
		return c.nodes
	}
	var first *tally
	if len(r.present) > 0 {
		first = ix.tally(r.present[0])
	} else {
		first = ix.tally(r.absent[0])
	}
	// A node in no domain never gains by it: it matches anti rules, and only those.
	someOutside := !ix.coversFleet(first.scope)
	if len(r.present) == 1 && len(r.absent) == 0 && (!r.anti || !someOutside) {
		return first.occupied
	}
	set := ix.borrow(ix.all)
	for _, c := range r.present {
		set.And(ix.tally(c).occupied)
	}
	for _, c := range r.absent {
		set.AndNot(ix.tally(c).occupied)
	}
	if someOutside && r.anti {
		outside := ix.borrow(ix.all)
		first.scope.nodes.DropFrom(outside)
		set.Or(outside)
	} else if someOutside {
		first.scope.nodes.Narrow(set)
	}
	return set
}

// isMatched is matched for one node.
func (ix *index) isMatched(r *rule, n *node) bool {
	if r.Kind == affinity.Resource {
		return ix.isSelected(n, r.tests)
	}
	if n.value(ix.column(scopeKey(r.Scope))) == nil {
		return r.anti
	}
	ix.meter.Spend(20 * (len(r.present) + len(r.absent)))
	counts := func(c *counter) bool { return ix.tally(c).occupied.Has(n.number) }
	lacks := func(c *counter) bool { return !counts(c) }
	return !slices.ContainsFunc(r.present, lacks) && !slices.ContainsFunc(r.absent, counts)
}

func (ix *index) coversFleet(c *column) bool { return c.holders == len(ix.byID) }

// keepInScope drops the nodes that are in no domain of the scope.
func (ix *index) keepInScope(set nodeset.Dense, scope *column) {
	switch {
	case scope == nil:
		clear(set)
	case !ix.coversFleet(scope):
		scope.nodes.Narrow(set)
	}
}
