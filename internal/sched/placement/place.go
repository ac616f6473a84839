package placement

import (
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// Options are the parts of a placement that belong to the moment, not the job.
type Options struct {
	// Ahead lets the instance use reserved room: it is the reserving job's, or
	// comes before it in the queue.
	Ahead bool
	// Avoid lists nodes to use only if no other is feasible.
	Avoid []string
}

type choice struct {
	node     *node
	devices  []Device
	standing Standing
}

// Place puts r on the best feasible node, and reports whether there was one.
func (e *Engine) Place(r *Allocation, t *Request, o Options) bool {
	defer e.end(e.begin())
	return e.settle(r, t, e.choose(t, e.allowed(t), o))
}

// PlaceOn puts r on one node, if that is feasible.
func (e *Engine) PlaceOn(r *Allocation, t *Request, id string, o Options) bool {
	defer e.end(e.begin())
	set := e.allowed(t)
	e.byID[id].self.nodes.Narrow(set)
	return e.settle(r, t, e.choose(t, set, o))
}

func (e *Engine) settle(r *Allocation, t *Request, c choice) bool {
	if c.node != nil {
		e.add(r, t, c.node, c.devices)
		r.Standing = c.standing
	}
	return c.node != nil
}

// choose finds the best node with room among candidates, which it overwrites.
func (e *Engine) choose(t *Request, candidates nodeset.Dense, o Options) (c choice) {
	defer e.end(e.lent)
	if len(o.Avoid) > 0 {
		others := e.borrow(candidates)
		for _, id := range o.Avoid {
			if n := e.byID[id]; n != nil {
				others.Put(n.number, false)
			}
		}
		if c = e.choose(t, others, Options{Ahead: o.Ahead}); c.node != nil {
			return c
		}
	}
	q := t.request
	e.keepSpare(candidates, q)
	m := e.match(q)
	if !q.ranked {
		c.node, c.devices = e.pick(q, candidates, o.Ahead)
	} else {
		// The best tier usually has room. Only if it has none is room worked out
		// for every candidate, and then the second try cannot fail the same way.
		best := e.borrow(candidates)
		e.keepBest(best, t, m)
		if c.node, c.devices = e.pick(q, best, o.Ahead); c.node == nil {
			e.keepRoomy(candidates, q, o.Ahead)
			e.keepBest(candidates, t, m)
			c.node, c.devices = e.pick(q, candidates, o.Ahead)
		}
	}
	if c.node != nil {
		c.standing = m.standing(c.node)
	}
	return c
}

// PlaceGang places all of members, in order and without backtracking, or none.
func (e *Engine) PlaceGang(members []*Allocation, t *Request, o Options) bool {
	defer e.end(e.begin())
	placed, _ := e.placeGang(members, t, o)
	return placed == len(members)
}

// placeGang also says, on failure, how far the best try got and in which domain.
func (e *Engine) placeGang(members []*Allocation, t *Request, o Options) (most int, where *value) {
	defer e.end(e.lent)
	try := func(domain *value) bool {
		return e.journal.Try(func() bool {
			placed := e.placeEach(members, t, domain, o)
			if placed > most {
				most, where = placed, domain
			}
			return placed == len(members)
		})
	}
	if t.job.Together == "" {
		try(nil)
		return most, nil
	}
	untried, scope := e.feasible(t, o.Ahead), e.column(scopeKey(t.job.Together))
	for mark := e.lent; ; e.end(mark) {
		first := e.choose(t, e.borrow(untried), o).node
		if first == nil || try(first.value(scope)) {
			return most, where
		}
		first.value(scope).nodes.DropFrom(untried)
	}
}

// placeEach places members until one fails, and says how many it placed.
func (e *Engine) placeEach(members []*Allocation, t *Request, domain *value, o Options) int {
	mark := e.lent
	defer e.end(mark)
	for i, r := range members {
		e.end(mark)
		set := e.allowed(t)
		if domain != nil {
			domain.nodes.Narrow(set)
		}
		if !e.settle(r, t, e.choose(t, set, o)) {
			return i
		}
	}
	return len(members)
}

func newResidents(count int) []*Allocation {
	block, list := make([]Allocation, count), make([]*Allocation, count)
	for i := range list {
		list[i] = &block[i]
	}
	return list
}

// ids lists the nodes of set in order.
func (e *Engine) ids(set nodeset.Dense) []string {
	ids := make([]string, 0, set.Count())
	for i := range set.All() {
		ids = append(ids, e.nodes[i].spec.ID)
	}
	slices.Sort(ids)
	return ids
}
