package placement

import (
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// Obstacle says what must happen before a failed placement could succeed. A
// change to a node might be enough too: for a Shared obstacle, only to one that t can then reach.
type Obstacle struct {
	// Shared is set if every tenant of the same Shape must fail too, as long as
	// it is no further ahead.
	Shared bool
	// Room is set if freed room might help; see [Engine.HasRoom].
	Room bool
	// Watch lists selectors; an instance that matches one might help by coming or going.
	Watch []affinity.Selector
	// Preference is set if only preferredAntiOtherLabels stands in the way.
	Preference bool
}

// Shape is equal for tenants that ask for the same, whatever their labels.
func (t *Request) Shape() string { return t.request.key }

// Reach is equal for tenants that pass the same nodes by attributes alone.
func (t *Request) Reach() string { return t.request.filter.key }

// Reaches reports whether t could use the node by its state and attributes.
func (e *Engine) Reaches(t *Request, id string) bool {
	n := e.byID[id]
	if n == nil {
		return false
	}
	// Making the filter would cost as much as the fleet is large, for each class that sleeps.
	known := t.request.filter.entry
	if known != nil && known.value.epoch == e.changes.epoch {
		return known.value.nodes.Has(n.number)
	}
	return e.admitsAll(t, t.request.static, n)
}

// HasRoom reports whether a node has room for one instance of t, reserved or not.
func (e *Engine) HasRoom(t *Request, id string) bool {
	n := e.byID[id]
	return n != nil && e.fits(n, t.request, true)
}

// CouldHold reports whether a node would have room for one instance of t if it were empty.
func (e *Engine) CouldHold(t *Request, id string) bool {
	n := e.byID[id]
	return n != nil && n.copies(t.request) > 0
}

// Attributes yields the names of the attributes that t's own conditions read, some more than once.
func (t *Request) Attributes() iter.Seq[string] {
	names := []string{fleet.Dedicated, t.job.Together}
	for _, r := range t.job.Affinities {
		names = append(names, r.Scope)
		for _, o := range r.Selector {
			if r.Kind == affinity.Resource {
				names = append(names, o.Key)
			}
		}
	}
	for _, c := range t.request.counters {
		names = append(names, c.scope)
	}
	return func(yield func(string) bool) {
		for _, name := range names {
			bare := strings.TrimPrefix(strings.TrimPrefix(name, fleet.OwnerNode.Prefix()), fleet.OwnerAdmin.Prefix())
			if !yield(bare) {
				return
			}
		}
	}
}

// Obstacle examines the failure to place one instance of t, or a gang of count.
func (e *Engine) Obstacle(t *Request, count int, o Options) Obstacle {
	defer e.end(e.begin())
	q, set := t.request, e.borrow(e.filter(t))
	if !e.anyCouldHold(set, q) {
		return Obstacle{Shared: true}
	}
	if slices.ContainsFunc(q.dynamic, func(c condition) bool { return c.hardened }) {
		return Obstacle{Room: true, Watch: e.watches(t, true), Preference: e.blamesPreference(t, count, o)}
	}
	roomy := e.borrow(set)
	e.keepRoomy(roomy, q, o.Ahead)
	for i := range q.dynamic {
		if len(q.dynamic[i].rules) > 0 {
			e.apply(set, t, &q.dynamic[i])
		}
	}
	switch {
	case set.Empty():
		return Obstacle{Shared: true, Watch: e.watches(t, false)}
	case roomy.Empty():
		return Obstacle{Shared: true, Room: true}
	case !set.Meets(roomy):
		return Obstacle{Shared: true, Room: true, Watch: e.watches(t, false)}
	}
	return Obstacle{Room: t.job.IsGang() || !e.allowed(t).Empty(), Watch: e.watches(t, true)}
}

// anyCouldHold reports whether any node of set would have room for q if it were empty.
func (e *Engine) anyCouldHold(set nodeset.Dense, q *request) bool {
	defer e.end(e.lent)
	if len(q.extras) > 0 {
		set = e.borrow(set)
		keepHaving(set, e.offering, q.extras)
	}
	for _, f := range e.classes.families {
		if !f.most.holds(q.need) {
			continue
		}
		e.step(f.nodes.Words())
		for i := range f.nodes.Among(set) {
			e.step(30)
			if e.nodes[i].copies(q) > 0 {
				return true
			}
		}
	}
	return false
}

// keepHaving drops the nodes that are not in the set of each of amounts.
func keepHaving(set nodeset.Dense, byResource map[string]*nodeset.Sparse, amounts []amount) {
	for _, a := range amounts {
		having := byResource[a.name]
		if having == nil {
			clear(set)
			return
		}
		having.Narrow(set)
	}
}

// watches lists what t's instance rules count, and with own, its limits, hard
// spreads and the guards on it too.
func (e *Engine) watches(t *Request, own bool) []affinity.Selector {
	var counters []*counter
	for _, c := range t.request.dynamic {
		for _, r := range c.rules {
			counters = append(append(counters, r.present...), r.absent...)
		}
		if own && (c.kind == atLeast || c.kind == atMost || c.kind == withinSkew) {
			counters = append(counters, t.counters[c.counter])
		}
	}
	if own {
		for _, g := range e.guardsOn(t) {
			counters = append(counters, g.owners, g.matches)
		}
	}
	e.meter.Spend(30 * len(counters))
	list := make([]affinity.Selector, len(counters))
	for i, c := range counters {
		list[i] = c.match
	}
	return list
}

func (e *Engine) blamesPreference(t *Request, count int, o Options) bool {
	relaxed := *t.job
	relaxed.PreferredAntiOtherLabels = false
	soft := e.NewRequestFor(&relaxed, t.submitter)
	return e.allowed(t).Empty() && !e.allowed(soft).Empty() || e.wouldPlace(soft, count, o) != nil
}

// wouldPlace returns the node of t's next instance, the first of count in a
// gang, or nil if there is none.
func (e *Engine) wouldPlace(t *Request, count int, o Options) (first *node) {
	defer e.end(e.lent)
	if !t.job.IsGang() {
		return e.choose(t, e.allowed(t), o).node
	}
	e.Suppose(func() {
		members := newResidents(count)
		if placed, _ := e.placeGang(members, t, o, count); placed == count {
			first = members[0].node
		}
	})
	return first
}

// Matches reports whether some node would take an instance of t, or a gang of
// count, once there is room and it is t's turn. Limits and spreads count as room:
// they hold back one instance only until another ends.
func (e *Engine) Matches(t *Request, count int) bool {
	defer e.end(e.begin())
	q, set := t.request, e.borrow(e.filter(t))
	for i := range q.dynamic {
		switch c := &q.dynamic[i]; {
		case c.kind != atMost && c.kind != withinSkew:
			e.apply(set, t, c)
		case c.kind == atMost && e.mostBefore(t, c) < 0:
			return false
		default:
			e.keepInScope(set, e.tally(t.counters[c.counter]).scope)
		}
	}
	if !e.anyCouldHold(set, q) {
		return false
	}
	return !t.job.IsGang() || e.mostMembers(t, set) >= int64(count)
}
