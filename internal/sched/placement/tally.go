package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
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
	watch  *Watch[*tally]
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

func (e *Engine) tally(c *counter) *tally {
	t, fresh := e.tallies.get(&c.ref)
	if !fresh {
		return t
	}
	e.column(c.scope)
	*t = tally{key: c.ref.key, match: c.match, scope: e.ensureColumn(c.scope), counts: map[*value]int{}, graded: c.graded}
	if t.scope.tallies == nil {
		t.scope.tallies = map[*tally]struct{}{}
	}
	t.scope.tallies[t] = struct{}{}
	t.watch = e.counting.Add(c.match, t)
	for request := range e.matching(c.match) {
		for _, alloc := range request.allocations {
			if domain := alloc.node.value(t.scope); domain != nil {
				t.counts[domain]++
			}
		}
	}
	e.redraw(t)
	return t
}

func (e *Engine) dropTally(t *tally) {
	e.counting.Remove(t.watch)
	delete(t.scope.tallies, t)
	e.dropIfUnused(t.scope)
	for _, l := range append(t.levels, level{nodes: t.occupied}) {
		clear(l.nodes)
		e.recycle(l.nodes)
	}
	*t = tally{}
}

// redraw makes t's sets from its counts.
func (e *Engine) redraw(t *tally) {
	t.occupied, t.levels = e.blankSet(), nil
	for domain, count := range t.counts {
		domain.nodes.AddTo(t.occupied)
		e.joinLevel(t, domain, count)
	}
}

func (e *Engine) count(t *tally, domain *value, delta int) {
	if delta == 0 || domain == nil {
		return
	}
	before := t.counts[domain]
	after := before + delta
	if after == 0 {
		delete(t.counts, domain)
		domain.nodes.DropFrom(t.occupied)
	} else {
		t.counts[domain] = after
	}
	if before == 0 {
		domain.nodes.AddTo(t.occupied)
	} else if t.graded {
		at, _ := t.level(before)
		l := &t.levels[at]
		domain.nodes.DropFrom(l.nodes)
		if l.domains--; l.domains == 0 {
			e.recycle(l.nodes)
			t.levels = slices.Delete(t.levels, at, at+1)
		}
	}
	e.joinLevel(t, domain, after)
}

func (e *Engine) joinLevel(t *tally, domain *value, count int) {
	if !t.graded || count == 0 {
		return
	}
	at, found := t.level(count)
	if !found {
		t.levels = slices.Insert(t.levels, at, level{count: count, nodes: e.blankSet()})
	}
	t.levels[at].domains++
	domain.nodes.AddTo(t.levels[at].nodes)
}

func (t *tally) level(count int) (int, bool) {
	return slices.BinarySearchFunc(t.levels, count, func(l level, count int) int { return l.count - count })
}

// mark puts a node that joins or leaves a domain into or out of that domain's sets.
func (t *tally) mark(domain *value, number int, member bool) {
	count := t.counts[domain]
	if count == 0 {
		return
	}
	t.occupied.Put(number, member)
	if at, found := t.level(count); found {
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

func (e *Engine) blankSet() nodeset.Dense {
	if len(e.blank) == 0 {
		return e.newSet()
	}
	set := e.blank[len(e.blank)-1]
	e.blank = e.blank[:len(e.blank)-1]
	return set
}

func (e *Engine) recycle(empty nodeset.Dense) {
	if len(e.blank) < 256 {
		e.blank = append(e.blank, empty)
	}
}
