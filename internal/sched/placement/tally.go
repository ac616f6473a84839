package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// tally counts, in each domain of a scope, the instances whose own labels match
// a selector. Instance rules, limits, spreads and guards all read tallies. One
// is built when first asked for and then kept up to date, so a placement never
// looks at the instances that run.
type tally struct {
	key    string
	match  affinity.Selector
	scope  *column
	counts map[*value]int
	// occupied has the nodes of the domains that count any.
	occupied nodeset.Dense
	// levels splits occupied by count, lowest first. Only a graded tally has them.
	levels []level
	graded bool
	// undrawn has domains whose counts have changed since the sets were last read. A single node is never among them.
	undrawn []drawnDomain
	watch   *Watch[*tally]
}

// drawnDomain is a domain, and the count that a tally's sets show for it.
type drawnDomain struct {
	domain *value
	count  int
}

type level struct {
	count, domains int
	nodes          nodeset.Dense
}

// counter names a tally.
type counter struct {
	match  affinity.Selector
	scope  string
	graded bool
	ref    ref[tally]
}

func newCounter(match affinity.Selector, scope string, graded bool) *counter {
	c := &counter{match: match, scope: scopeKey(scope), graded: graded}
	c.ref.key = string(appendFlag(appendText(appendSelector(nil, match), c.scope), graded))
	return c
}

// tally returns the tally that c names, and builds it if need be.
func (ix *index) tally(c *counter) *tally {
	if t, ok := ix.tallies.find(&c.ref); ok {
		ix.catchUp(t)
		return t
	}
	// Counting comes first, as a question may be abandoned during it.
	counts := ix.countAllocations(c.match, ix.column(c.scope))
	t, _ := ix.tallies.get(&c.ref)
	*t = tally{key: c.ref.key, match: c.match, scope: ix.ensureColumn(c.scope), counts: counts, graded: c.graded}
	if t.scope.tallies == nil {
		t.scope.tallies = map[*tally]struct{}{}
	}
	t.scope.tallies[t] = struct{}{}
	t.watch = ix.counting.Add(c.match, t)
	ix.redraw(t)
	return t
}

func (ix *index) countAllocations(match affinity.Selector, scope *column) map[*value]int {
	counts := map[*value]int{}
	for req := range ix.matching(match) {
		for _, alloc := range req.allocations {
			ix.step(60)
			domain := alloc.node.value(scope)
			if domain != nil {
				counts[domain]++
			}
		}
	}
	return counts
}

func (ix *index) dropTally(t *tally) {
	ix.counting.Remove(t.watch)
	delete(t.scope.tallies, t)
	ix.dropIfUnused(t.scope)
	for _, l := range append(t.levels, level{nodes: t.occupied}) {
		clear(l.nodes)
		ix.recycle(l.nodes)
	}
	*t = tally{}
}

// redraw makes t's sets from its counts.
func (ix *index) redraw(t *tally) {
	ix.meter.Spend(500 + 60*len(t.counts))
	t.occupied, t.levels, t.undrawn = ix.blankSet(), nil, nil
	for domain, count := range t.counts {
		ix.draw(t, domain, 0, count)
	}
}

// count changes a domain's count. To redraw a zone takes as long as the fleet is large, so
// that waits until the sets are read: stopping a whole service then does it once for each zone.
func (ix *index) count(t *tally, domain *value, delta int) {
	const mostUndrawn = 16
	if delta == 0 || domain == nil {
		return
	}
	ix.meter.Spend(60 + 2*domain.nodes.Words())
	before := t.counts[domain]
	if before+delta == 0 {
		delete(t.counts, domain)
	} else {
		t.counts[domain] = before + delta
	}
	switch {
	case slices.ContainsFunc(t.undrawn, func(d drawnDomain) bool { return d.domain == domain }):
	case t.scope.key != fleet.NodeID && len(t.undrawn) < mostUndrawn:
		t.undrawn = append(t.undrawn, drawnDomain{domain, before})
	default:
		ix.draw(t, domain, before, before+delta)
	}
}

// catchUp makes t's sets show its counts.
func (ix *index) catchUp(t *tally) {
	for _, d := range t.undrawn {
		ix.draw(t, d.domain, d.count, t.counts[d.domain])
	}
	t.undrawn = t.undrawn[:0]
}

// draw moves a domain's nodes from the sets of one count to those of another.
func (ix *index) draw(t *tally, domain *value, before, after int) {
	switch {
	case before == after:
		return
	case before == 0:
		domain.nodes.AddTo(t.occupied)
	case after == 0:
		domain.nodes.DropFrom(t.occupied)
	}
	switch {
	case !t.graded:
	case before == 0:
		domain.nodes.AddTo(ix.joinLevel(t, after))
	case after == 0:
		domain.nodes.DropFrom(ix.leaveLevel(t, before))
	default:
		from := ix.leaveLevel(t, before)
		domain.nodes.Move(from, ix.joinLevel(t, after))
	}
}

// joinLevel counts a domain into a level, and returns the level's nodes.
func (ix *index) joinLevel(t *tally, count int) nodeset.Dense {
	at, found := t.level(count)
	if !found {
		t.levels = slices.Insert(t.levels, at, level{count: count, nodes: ix.blankSet()})
	}
	t.levels[at].domains++
	return t.levels[at].nodes
}

// leaveLevel counts a domain out of a level, and returns the level's nodes. If it was the last, the
// set is recycled already, and the caller must drop the domain from it before any set is read.
func (ix *index) leaveLevel(t *tally, count int) nodeset.Dense {
	at, _ := t.level(count)
	nodes := t.levels[at].nodes
	t.levels[at].domains--
	if t.levels[at].domains == 0 {
		ix.recycle(nodes)
		t.levels = slices.Delete(t.levels, at, at+1)
	}
	return nodes
}

func (t *tally) level(count int) (int, bool) {
	return slices.BinarySearchFunc(t.levels, count, func(l level, count int) int { return l.count - count })
}

// mark puts a node that joins or leaves a domain into or out of that domain's sets.
func (ix *index) mark(t *tally, domain *value, number int, member bool) {
	ix.catchUp(t)
	count := t.counts[domain]
	if count == 0 {
		return
	}
	t.occupied.Put(number, member)
	at, found := t.level(count)
	if found {
		t.levels[at].nodes.Put(number, member)
	}
}

func (t *tally) matching(n *node) int {
	count := 0
	for _, alloc := range n.allocations {
		if alloc.request.matches(t.match) {
			count++
		}
	}
	return count
}

// dropAbove drops the nodes whose domain counts more than most, which is at least 0.
func (t *tally) dropAbove(set nodeset.Dense, most int) {
	for i := len(t.levels) - 1; i >= 0 && t.levels[i].count > most; i-- {
		set.AndNot(t.levels[i].nodes)
	}
}

// keepAtLeast keeps the nodes whose domain counts least or more, which is above 0.
func (t *tally) keepAtLeast(set nodeset.Dense, least int) {
	set.And(t.occupied)
	for i := 0; i < len(t.levels) && t.levels[i].count < least; i++ {
		set.AndNot(t.levels[i].nodes)
	}
}

// lowest is the least count among the domains of set, whose nodes all have one,
// and the level with that count (nil for 0).
func (t *tally) lowest(set nodeset.Dense) (int, nodeset.Dense) {
	if set.Within(t.occupied) {
		for _, l := range t.levels {
			if set.Meets(l.nodes) {
				return l.count, l.nodes
			}
		}
	}
	return 0, nil
}

// passEffort bounds the cost of dropAbove, keepAtLeast and lowest.
func (t *tally) passEffort() int { return (1 + len(t.levels)) * len(t.occupied) / 2 }
