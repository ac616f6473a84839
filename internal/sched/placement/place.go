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
	// AvoidDevices, on one of those nodes, are used only if it has no others with room.
	AvoidDevices NodeDevices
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
	n, set := e.byID[id], e.borrow(nil)
	set.Put(n.number, e.reaches(req, n) && e.admitsAll(req, req.shape.dynamic, n))
	e.dropAllGuarded(set, req)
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
		c = e.choose(req, others, Options{Pass: o.Pass})
		if c.node == nil {
			c = e.choose(req, candidates, Options{Pass: o.Pass})
			c.swapDevices(req.shape, o)
		}
		return c
	}
	q := req.shape
	e.keepSpare(candidates, q)
	e.dropKeptClear(candidates, req, o.Pass)
	m := e.match(q)
	if !q.ranked {
		c.node, c.devices = e.pick(q, candidates, o.Pass)
	} else {
		// The best tier usually has room. Only if it has none is room worked out
		// for every candidate, and then the second try cannot fail the same way.
		best := e.borrow(candidates)
		e.keepBest(best, req, m, o.Pass)
		c.node, c.devices = e.pick(q, best, o.Pass)
		if c.node == nil {
			e.keepRoomy(candidates, q, o.Pass)
			e.keepBest(candidates, req, m, o.Pass)
			c.node, c.devices = e.pick(q, candidates, o.Pass)
		} else {
			candidates = best
		}
	}
	if c.node == nil {
		return c
	}
	foundGPUs := e.withGPUs.Has(c.node.number)
	if foundGPUs && q.byDefault {
		e.reconsider(&c, q, candidates, o.Pass)
	}
	if req.job.Image != nil {
		e.preferHolder(&c, req, candidates, o.Pass)
	}
	if foundGPUs {
		c.share = e.shareOn(c.node, q)
	}
	c.standing.Rules = m.standing(c.node).Rules
	return c
}

// reconsider changes the strategy's choice for a job that names no strategy. Such a job keeps
// off GPU nodes if it needs no GPU, and off crowded ones if it lives on its share. Those rank
// before the strategy, but are tested after it, as they seldom change the winner.
func (e *Engine) reconsider(c *choice, q shape, candidates nodeset.Dense, pass Pass) {
	defer e.end(e.lent)
	others, needsNone := e.borrow(candidates), q.extra(gpu).units == 0
	switch {
	case needsNone:
		others.AndNot(e.withGPUs)
	case e.getsShare(q) && c.node.isCrowded(q):
		e.dropCrowded(others, q)
	default:
		return
	}
	if others.Empty() {
		return
	}
	better, devices := e.pick(q, others, pass)
	if better != nil {
		c.node, c.devices = better, devices
		c.standing.SparedGPUs, c.standing.AvoidedCrowding = needsNone, !needsNone
	}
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
