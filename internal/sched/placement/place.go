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
	e.step(200 + 20*len(o.Avoid))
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
	e.meter.Spend(60 * cap(ids))
	for i := range set.All() {
		ids = append(ids, e.nodes[i].spec.ID)
	}
	slices.Sort(ids)
	return ids
}
