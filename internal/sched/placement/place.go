package placement

import (
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// Options are the parts of a placement that belong to the moment, not the job.
type Options struct {
	// Pass says which reserved room the instance may use.
	Pass Pass
	// Avoid lists nodes to use only if no other is feasible.
	Avoid []string
}

type choice struct {
	node     *node
	devices  []Device
	share    NodeShare
	standing Standing
}

// Place puts alloc on the best feasible node, and reports whether there was one.
func (e *Engine) Place(alloc *Allocation, req *Request, o Options) bool {
	defer e.end(e.begin())
	return e.allocate(alloc, req, e.choose(req, e.allowed(req), o))
}

// PlaceOn puts alloc on one node, if that is feasible.
func (e *Engine) PlaceOn(alloc *Allocation, req *Request, id string, o Options) bool {
	defer e.end(e.begin())
	set := e.allowed(req)
	e.byID[id].self.nodes.Narrow(set)
	return e.allocate(alloc, req, e.choose(req, set, o))
}

func (e *Engine) allocate(alloc *Allocation, req *Request, c choice) bool {
	if c.node != nil {
		e.add(alloc, req, c.node, c.devices, c.share)
		alloc.Standing = c.standing
	}
	return c.node != nil
}

// choose finds the best node with room among candidates, which it overwrites.
func (e *Engine) choose(req *Request, candidates nodeset.Dense, o Options) (c choice) {
	defer e.end(e.lent)
	e.step(200 + 20*len(o.Avoid))
	if len(o.Avoid) > 0 {
		others := e.borrow(candidates)
		for _, id := range o.Avoid {
			n := e.byID[id]
			if n != nil {
				others.Put(n.number, false)
			}
		}
		if c = e.choose(req, others, Options{Pass: o.Pass}); c.node != nil {
			return c
		}
	}
	q := req.shape
	e.keepSpare(candidates, q)
	e.dropKeptClear(candidates, req, o.Pass)
	m := e.match(q)
	if !q.ranked {
		c = e.pick(q, candidates, o.Pass)
	} else {
		// The best tier usually has room. Only if it has none is room worked out
		// for every candidate, and then the second try cannot fail the same way.
		best := e.borrow(candidates)
		e.keepBest(best, req, m, o.Pass)
		c = e.pick(q, best, o.Pass)
		if c.node == nil {
			e.keepRoomy(candidates, q, o.Pass)
			e.keepBest(candidates, req, m, o.Pass)
			c = e.pick(q, candidates, o.Pass)
		}
	}
	if c.node != nil {
		c.standing.Rules = m.standing(c.node).Rules
		c.share = e.shareOn(c.node, q)
	}
	return c
}

// pick applies the strategy to the candidates that have room. A job that names no strategy
// also keeps off GPU nodes if it needs no GPU, and off crowded ones if it lives on its share.
// Those come before the strategy, but are tested after it, as they seldom change the winner.
func (e *Engine) pick(q *shape, candidates nodeset.Dense, pass Pass) (c choice) {
	c.node, c.devices = e.applyStrategy(q, candidates, pass)
	if c.node == nil || !q.byDefault {
		return c
	}
	defer e.end(e.lent)
	var better choice
	var others nodeset.Dense
	switch {
	case e.withGPUs.Has(c.node.number) && q.extra(gpu).units == 0:
		others, better.standing.SparedGPUs = e.borrow(candidates), true
		others.AndNot(e.withGPUs)
	case e.getsShare(q) && c.node.isCrowded(q):
		others, better.standing.AvoidedCrowding = e.borrow(candidates), true
		e.dropCrowded(others, q)
	}
	if others.Empty() {
		return c
	}
	better.node, better.devices = e.applyStrategy(q, others, pass)
	if better.node == nil {
		return c
	}
	return better
}

func newAllocations(count int) []*Allocation {
	block, list := make([]Allocation, count), make([]*Allocation, count)
	for i := range list {
		list[i] = &block[i]
	}
	return list
}

// ids lists the nodes of set in order.
func (ix *index) ids(set nodeset.Dense) []string {
	ids := make([]string, 0, set.Count())
	ix.meter.Spend(60 * cap(ids))
	for i := range set.All() {
		ids = append(ids, ix.nodes[i].spec.ID)
	}
	slices.Sort(ids)
	return ids
}
