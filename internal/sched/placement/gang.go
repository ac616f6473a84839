package placement

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// PlaceGang places all of members, in order and without backtracking, or none.
func (e *Engine) PlaceGang(members []*Allocation, req *Request, o Options) bool {
	defer e.end(e.begin())
	if !e.MightFit(req, len(members), o.Pass) {
		return false
	}
	placed, _ := e.placeGang(members, req, o, len(members))
	return placed == len(members)
}

// partialGang is a try that found no node for one member: its domain, and where the members before that one went.
type partialGang struct {
	domain  *value
	choices []choice
}

// placeGang says how many members it placed or, on failure, how many the best try did.
// It may pass over a domain that cannot take as many as least.
func (e *Engine) placeGang(members []*Allocation, req *Request, o Options, least int) (most int, best partialGang) {
	defer e.end(e.lent)
	try := func(domain *value) bool {
		return e.journal.Try(func() bool {
			placed := e.placeEach(members, req, domain, o)
			if most < placed && placed < len(members) {
				best = partialGang{domain, choicesOf(members[:placed])}
			}
			most = max(most, placed)
			return placed == len(members)
		})
	}
	if req.job.Together == "" {
		try(nil)
		return most, best
	}
	untried := e.feasible(req, o.Pass)
	scope := e.gangScope(req)
	var bounds []domainBound
	for mark := e.lent; ; e.end(mark) {
		first := e.choose(req, e.borrow(untried), o).node
		if first == nil || try(first.value(scope)) {
			return most, best
		}
		first.value(scope).nodes.DropFrom(untried)
		// A try costs as much as the fleet is large, so trying every domain would be
		// quadratic. One pass rules out those that could do no better.
		if bounds == nil {
			bounds = e.boundsNow(req, o)
		}
		for len(bounds) > 0 && bounds[0].most < int64(max(least, most+1)) {
			bounds[0].domain.nodes.DropFrom(untried)
			bounds = bounds[1:]
		}
	}
}

func (alloc *Allocation) choice() choice {
	return choice{alloc.node, alloc.Devices(), alloc.Share(), alloc.Standing}
}

func choicesOf(placed []*Allocation) []choice {
	choices := make([]choice, len(placed))
	for i, alloc := range placed {
		choices[i] = alloc.choice()
	}
	return choices
}

// placeEach places members until one fails, and says how many it placed.
func (e *Engine) placeEach(members []*Allocation, req *Request, domain *value, o Options) int {
	mark := e.lent
	defer e.end(mark)
	for i, alloc := range members {
		e.end(mark)
		set := e.allowed(req)
		if domain != nil {
			domain.nodes.Narrow(set)
		}
		if !e.allocate(alloc, req, e.choose(req, set, o)) {
			return i
		}
	}
	return len(members)
}

// domainBound is the most members that one domain of a gang's scope could take.
type domainBound struct {
	domain *value
	most   int64
}

// boundsNow bounds each domain by the room that is free, lowest first.
func (e *Engine) boundsNow(req *Request, o Options) []domainBound {
	defer e.end(e.lent)
	nodes := e.borrow(e.filter(req))
	e.keepInScope(nodes, e.gangScope(req))
	e.keepRoomy(nodes, req.shape, o.Pass)
	for _, c := range req.shape.dynamic {
		if !c.traits().mayRelent {
			e.apply(nodes, req, c)
		}
	}
	amounts, capacity := req.shape.amounts(), e.capacityFor(req)
	room := func(n *node) int64 {
		most := capacity(n)
		for _, a := range amounts {
			most = min(most, n.roomFor(a))
		}
		return most
	}
	bounds := []domainBound{}
	for domain, most := range e.memberBounds(req, nodes, room) {
		bounds = append(bounds, domainBound{domain, most})
	}
	slices.SortFunc(bounds, func(a, b domainBound) int { return cmp.Compare(a.most, b.most) })
	return bounds
}

// capacityFor bounds how many more of req's instances a node could take if all its
// room were free, but what runs now still counted for the rules.
func (ix *index) capacityFor(req *Request) func(*node) int64 {
	var ceilings []func(*node) int
	for _, c := range req.shape.dynamic {
		ceiling := c.nodeCeiling(ix, req)
		if ceiling != nil {
			ceilings = append(ceilings, ceiling)
		}
	}
	return func(n *node) int64 {
		ix.meter.Spend(40 * len(ceilings))
		most := n.copies(req.shape)
		for _, ceiling := range ceilings {
			most = min(most, int64(ceiling(n)))
		}
		return most
	}
}

// mostMembers bounds how many of the gang some nodes could hold if they were empty,
// in any order, so that a gang above it is truly impossible.
func (e *Engine) mostMembers(req *Request, nodes nodeset.Dense) int64 {
	bounds := e.memberBounds(req, nodes, func(n *node) int64 { return n.uncordoned().copies(req.shape) })
	return slices.Max(slices.AppendSeq([]int64{0}, maps.Values(bounds)))
}

// memberBounds bounds how many of the gang the nodes of each domain could hold, by
// the room on each and the gang's limits on itself. Without together, the one domain is nil.
func (e *Engine) memberBounds(req *Request, nodes nodeset.Dense, room func(*node) int64) map[*value]int64 {
	type limit struct {
		scope   *column
		ceiling int64
	}
	var limits []limit
	for _, c := range req.shape.dynamic {
		scope, ceiling, ok := c.ceiling(req)
		if ok {
			limits = append(limits, limit{e.column(scopeKey(scope)), int64(ceiling)})
		}
	}
	bounds := map[*value]int64{}
	for home, numbers := range e.gangHomes(req, nodes) {
		e.step(60)
		most := int64(0)
		for number := range numbers {
			e.step(40)
			most += room(e.nodes[number])
		}
		for _, l := range limits {
			roomByDomain := map[*value]int64{}
			for number := range numbers {
				e.step(120)
				n := e.nodes[number]
				roomByDomain[n.value(l.scope)] += room(n)
			}
			total := int64(0)
			for _, members := range roomByDomain {
				total += min(members, l.ceiling)
			}
			most = min(most, total)
		}
		bounds[home] = most
	}
	return bounds
}

// gangHomes yields each domain that the gang could be together in, with those of nodes that are in it, in no order.
func (e *Engine) gangHomes(req *Request, nodes nodeset.Dense) iter.Seq2[*value, iter.Seq[int]] {
	return func(yield func(*value, iter.Seq[int]) bool) {
		if req.job.Together == "" {
			yield(nil, nodes.All())
			return
		}
		scope := e.gangScope(req)
		if scope == nil {
			return
		}
		for _, domain := range scope.values {
			if !yield(domain, domain.nodes.Among(nodes)) {
				return
			}
		}
	}
}
