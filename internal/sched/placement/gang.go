package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// PlaceGang places all of members, in order and without backtracking, or none.
func (e *Engine) PlaceGang(members []*Allocation, t *Request, o Options) bool {
	defer e.end(e.begin())
	placed, _ := e.placeGang(members, t, o, len(members))
	return placed == len(members)
}

// placeGang also says, on failure, how far the best try got and in which domain.
// It may pass over a domain that cannot take as many as least.
func (e *Engine) placeGang(members []*Allocation, t *Request, o Options, least int) (most int, where *value) {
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
	untried := e.feasible(t, o.Ahead)
	scope := e.column(scopeKey(t.job.Together))
	var bounds []domainBound
	for mark := e.lent; ; e.end(mark) {
		first := e.choose(t, e.borrow(untried), o).node
		if first == nil || try(first.value(scope)) {
			return most, where
		}
		first.value(scope).nodes.DropFrom(untried)
		// A try costs as much as the fleet is large, so trying every domain would be
		// quadratic. One pass rules out those that could do no better.
		if bounds == nil {
			bounds = e.boundsNow(t, o)
		}
		for len(bounds) > 0 && bounds[0].most < int64(max(least, most+1)) {
			bounds[0].domain.nodes.DropFrom(untried)
			bounds = bounds[1:]
		}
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

// domainBound is the most members that one domain of a gang's scope could take.
type domainBound struct {
	domain *value
	most   int64
}

// boundsNow bounds each domain by the room that is free, lowest first.
func (e *Engine) boundsNow(t *Request, o Options) []domainBound {
	defer e.end(e.lent)
	nodes := e.borrow(e.filter(t))
	e.keepInScope(nodes, e.column(scopeKey(t.job.Together)))
	e.keepRoomy(nodes, t.request, o.Ahead)
	for i := range t.request.dynamic {
		if c := &t.request.dynamic[i]; !c.mayRelent() {
			e.apply(nodes, t, c)
		}
	}
	amounts := t.request.amounts()
	room := func(n *node) int64 {
		most := n.copies(t.request)
		for _, a := range amounts {
			most = min(most, n.roomFor(a))
		}
		return most
	}
	bounds := []domainBound{}
	for domain, most := range e.memberBounds(t, nodes, room) {
		bounds = append(bounds, domainBound{domain, most})
	}
	slices.SortFunc(bounds, func(a, b domainBound) int { return cmp.Compare(a.most, b.most) })
	return bounds
}

// mostMembers bounds how many of the gang some nodes could hold if they were empty,
// in any order, so that a gang above it is truly impossible.
func (e *Engine) mostMembers(t *Request, nodes nodeset.Dense) int64 {
	bounds := e.memberBounds(t, nodes, func(n *node) int64 { return n.uncordoned().copies(t.request) })
	return slices.Max(slices.AppendSeq([]int64{0}, maps.Values(bounds)))
}

// memberBounds bounds how many of the gang the nodes of each domain could hold, by
// the room on each and the gang's limits on itself. Without together, the one domain is nil.
func (e *Engine) memberBounds(t *Request, nodes nodeset.Dense, room func(*node) int64) map[*value]int64 {
	type part struct{ gang, domain *value }
	var together *column
	if t.job.Together != "" {
		together = e.column(scopeKey(t.job.Together))
	}
	// sum adds up the room of each of the gang's possible homes, with each domain of scope capped.
	sum := func(scope *column, ceiling int64) map[*value]int64 {
		parts := map[part]int64{}
		for i := range nodes.All() {
			e.step(120)
			n := e.nodes[i]
			parts[part{n.value(together), n.value(scope)}] += room(n)
		}
		totals := map[*value]int64{}
		for p, members := range parts {
			totals[p.gang] += min(members, ceiling)
		}
		return totals
	}
	bounds := sum(nil, 1<<62)
	for i := range t.request.dynamic {
		scope, ceiling, ok := t.request.dynamic[i].ceiling(t)
		if !ok {
			continue
		}
		for home, total := range sum(e.column(scopeKey(scope)), int64(ceiling)) {
			bounds[home] = min(bounds[home], total)
		}
	}
	return bounds
}
