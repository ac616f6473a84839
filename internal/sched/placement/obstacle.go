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
// change to a node might be enough too: for a Shared obstacle, only to one that req can then reach.
type Obstacle struct {
	// Shared is set if every request of the same Shape must fail too, as long as
	// it is no further ahead.
	Shared bool
	// Room is set if freed room might help; see [Engine.HasRoom].
	Room bool
	// Watch lists selectors; an instance that matches one might help by coming or going.
	Watch []affinity.Selector
	// Preference is set if only preferredAntiOtherLabels stands in the way.
	Preference bool
}

// Shape is equal for requests that ask for the same, whatever their labels.
func (req *Request) Shape() string { return req.shape.key }

// Reach is equal for requests that pass the same nodes by attributes alone.
func (req *Request) Reach() string { return req.shape.filter.key }

// Reaches reports whether req could use the node by its state and attributes.
func (e *Engine) Reaches(req *Request, id string) bool {
	n := e.byID[id]
	if n == nil {
		return false
	}
	// Making the filter would cost as much as the fleet is large, for each class that sleeps.
	known := req.shape.filter.entry
	if known != nil && known.value.epoch == e.changes.epoch {
		return known.value.nodes.Has(n.number)
	}
	return e.admitsAll(req, req.shape.static, n)
}

// HasRoom reports whether a node has room for one instance of req, reserved or not.
func (e *Engine) HasRoom(req *Request, id string) bool {
	n := e.byID[id]
	return n != nil && e.fits(n, req.shape, true)
}

// CouldHold reports whether a node would have room for one instance of req if it were empty.
func (e *Engine) CouldHold(req *Request, id string) bool {
	n := e.byID[id]
	return n != nil && n.copies(req.shape) > 0
}

// Attributes yields the names of the attributes that req's own conditions read, some more than once.
func (req *Request) Attributes() iter.Seq[string] {
	names := []string{fleet.Dedicated, req.job.Together}
	for _, r := range req.job.Affinities {
		names = append(names, r.Scope)
		for _, o := range r.Selector {
			if r.Kind == affinity.Resource {
				names = append(names, o.Key)
			}
		}
	}
	for _, c := range req.shape.counters {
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

// Obstacle examines the failure to place one instance of req, or a gang of count.
func (e *Engine) Obstacle(req *Request, count int, o Options) Obstacle {
	defer e.end(e.begin())
	q, set := req.shape, e.borrow(e.filter(req))
	if !e.anyCouldHold(set, q) {
		return Obstacle{Shared: true}
	}
	if slices.ContainsFunc(q.dynamic, func(c condition) bool { return c.hardened }) {
		return Obstacle{Room: true, Watch: e.watches(req, true), Preference: e.blamesPreference(req, count, o)}
	}
	roomy := e.borrow(set)
	e.keepRoomy(roomy, q, o.Ahead)
	for i := range q.dynamic {
		if len(q.dynamic[i].rules) > 0 {
			e.apply(set, req, &q.dynamic[i])
		}
	}
	switch {
	case set.Empty():
		return Obstacle{Shared: true, Watch: e.watches(req, false)}
	case roomy.Empty():
		return Obstacle{Shared: true, Room: true}
	case !set.Meets(roomy):
		return Obstacle{Shared: true, Room: true, Watch: e.watches(req, false)}
	}
	return Obstacle{Room: req.job.IsGang() || !e.allowed(req).Empty(), Watch: e.watches(req, true)}
}

// anyCouldHold reports whether any node of set would have room for q if it were empty.
func (e *Engine) anyCouldHold(set nodeset.Dense, q *shape) bool {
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

// watches lists what req's instance rules count, and with own, its limits, hard
// spreads and the guards on it too.
func (e *Engine) watches(req *Request, own bool) []affinity.Selector {
	var counters []*counter
	for _, c := range req.shape.dynamic {
		for _, r := range c.rules {
			counters = append(append(counters, r.present...), r.absent...)
		}
		if own && (c.kind == atLeast || c.kind == atMost || c.kind == withinSkew) {
			counters = append(counters, req.counters[c.counter])
		}
	}
	if own {
		for _, g := range e.guardsOn(req) {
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

func (e *Engine) blamesPreference(req *Request, count int, o Options) bool {
	relaxed := *req.job
	relaxed.PreferredAntiOtherLabels = false
	soft := e.NewRequestFor(&relaxed, req.submitter)
	return e.allowed(req).Empty() && !e.allowed(soft).Empty() || e.wouldPlace(soft, count, o) != nil
}

// wouldPlace returns the node of req's next instance, the first of count in a
// gang, or nil if there is none.
func (e *Engine) wouldPlace(req *Request, count int, o Options) (first *node) {
	defer e.end(e.lent)
	if !req.job.IsGang() {
		return e.choose(req, e.allowed(req), o).node
	}
	e.Suppose(func() {
		members := newAllocations(count)
		if placed, _ := e.placeGang(members, req, o, count); placed == count {
			first = members[0].node
		}
	})
	return first
}

// Matches reports whether some node would take an instance of req, or a gang of
// count, once there is room and it is req's turn. Limits and spreads count as room:
// they hold back one instance only until another ends.
func (e *Engine) Matches(req *Request, count int) bool {
	defer e.end(e.begin())
	q, set := req.shape, e.borrow(e.filter(req))
	for i := range q.dynamic {
		switch c := &q.dynamic[i]; {
		case c.kind != atMost && c.kind != withinSkew:
			e.apply(set, req, c)
		case c.kind == atMost && e.mostBefore(req, c) < 0:
			return false
		default:
			e.keepInScope(set, e.tally(req.counters[c.counter]).scope)
		}
	}
	if !e.anyCouldHold(set, q) {
		return false
	}
	return !req.job.IsGang() || e.mostMembers(req, set) >= int64(count)
}
