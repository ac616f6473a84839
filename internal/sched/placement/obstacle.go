package placement

import (
	"cmp"
	"iter"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
)

// Obstacle says what must happen before a failed placement could succeed. A
// change to a node might be enough too: for a Shared obstacle, only to one that req can then reach.
type Obstacle struct {
	// Shared is set if every request of the same Shape must fail too, given the
	// same pass and, for a gang, the same size.
	Shared bool
	// Room is set if freed room might help; see [Engine.HasRoom].
	Room bool
	// Watch lists selectors; an instance that matches one might help by coming or going.
	Watch []affinity.Selector
	// Preference is set if only preferredAntiOtherLabels stands in the way.
	Preference bool
	// Neighbours is set if the end of some instances might help, through its rules or theirs.
	Neighbours bool
}

// Shape is equal for requests that ask for the same, whatever their labels.
type Shape struct{ sizing, terms string }

// Shape is req's.
func (req *Request) Shape() Shape { return Shape{req.shape.sizingKey, req.shape.termsKey} }

func (s Shape) compare(o Shape) int {
	return cmp.Or(strings.Compare(s.sizing, o.sizing), strings.Compare(s.terms, o.terms))
}

// Reach is equal for requests that pass the same nodes by attributes alone.
func (req *Request) Reach() string { return req.shape.filter.key }

// Reaches reports whether req could use the node by its state and attributes.
func (ix *index) Reaches(req *Request, id string) bool {
	n := ix.byID[id]
	return n != nil && ix.reaches(req, n)
}

func (ix *index) reaches(req *Request, n *node) bool {
	// Making the filter would cost as much as the fleet is large, for each class that sleeps.
	known := req.shape.filter.entry
	if known != nil && known.value.epoch == ix.changes.epoch {
		return known.value.nodes.Has(n.number)
	}
	return ix.admitsAll(req, req.shape.static, n)
}

// HasRoom reports whether a node has room for one instance of req, reserved or not.
func (ix *index) HasRoom(req *Request, id string) bool {
	n := ix.byID[id]
	return n != nil && ix.fits(n, req.shape, PassAll)
}

// CouldHold reports whether a node would have room for one instance of req if it were empty.
func (ix *index) CouldHold(req *Request, id string) bool {
	n := ix.byID[id]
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
	if req.parts != nil {
		return e.groupObstacle(req, o)
	}
	q, set := req.shape, e.borrow(e.filter(req))
	if !e.anyCouldHold(set, q) {
		return Obstacle{Shared: true}
	}
	if q.hardened {
		return Obstacle{Room: true, Watch: e.watches(req, true), Preference: e.blamesPreference(req, count, o)}
	}
	if req.job.IsGang() && len(q.dynamic) == 0 && !e.MightFitByEvicting(req, count, o.Pass) {
		return Obstacle{Shared: true, Room: true}
	}
	roomy := e.borrow(set)
	// Where evictions could change what the rules allow, those that fail now prove nothing.
	rulesMayYield := false
	if e.MayEvict(req) {
		e.keepClearable(roomy, q, o.Pass)
		rulesMayYield = len(e.evictableCounters(req)) > 0
	} else {
		e.keepRoomy(roomy, q, o.Pass)
	}
	for _, c := range q.dynamic {
		if c.traits().shared && !rulesMayYield {
			e.apply(set, req, c)
		}
	}
	switch {
	case set.Empty():
		return Obstacle{Shared: true, Watch: e.watches(req, false), Neighbours: e.isRepelled(req)}
	case roomy.Empty():
		return Obstacle{Shared: true, Room: true}
	case !set.Meets(roomy):
		return Obstacle{Shared: true, Room: true, Watch: e.watches(req, false)}
	}
	return Obstacle{Room: req.job.IsGang() || rulesMayYield || !e.allowed(req).Empty(), Watch: e.watches(req, true), Neighbours: e.isRepelled(req)}
}

// watches lists what req's instance rules count, and with own, its limits, hard
// spreads and the guards on it too.
func (ix *index) watches(req *Request, own bool) []affinity.Selector {
	counters := ix.watchedCounters(req, own)
	list := make([]affinity.Selector, len(counters))
	for i, c := range counters {
		list[i] = c.match
	}
	return list
}

func (ix *index) watchedCounters(req *Request, own bool) (counters []*counter) {
	for _, c := range req.shape.dynamic {
		if own || c.traits().shared {
			counters = append(counters, c.watches(req)...)
		}
	}
	if own {
		for _, g := range ix.guardsOn(req) {
			counters = append(counters, g.owners, g.matches)
		}
	}
	ix.meter.Spend(30 * len(counters))
	return counters
}

func (e *Engine) blamesPreference(req *Request, count int, o Options) bool {
	relaxed := *req.job.Whole()
	relaxed.PreferredAntiOtherLabels = false
	soft := e.NewRequestFor(&relaxed, req.shape.submitter)
	return e.allowed(req).Empty() && !e.allowed(soft).Empty() || e.wouldPlace(soft, count, o) != nil
}

// WouldPlace returns the node of req's next instance, the first of count in a gang, or "" if there is none.
func (e *Engine) WouldPlace(req *Request, count int, o Options) string {
	defer e.end(e.begin())
	if req.parts != nil {
		return e.wouldPlaceGroup(req, o)
	}
	n := e.wouldPlace(req, count, o)
	if n == nil {
		return ""
	}
	return n.spec.ID
}

// wouldPlace returns the node of req's next instance, the first of count in a
// gang, or nil if there is none.
func (e *Engine) wouldPlace(req *Request, count int, o Options) *node {
	return e.wouldChoose(req, count, o).node
}

func (e *Engine) wouldChoose(req *Request, count int, o Options) (first choice) {
	defer e.end(e.lent)
	if !req.job.IsGang() {
		return e.choose(req, e.allowed(req), o)
	}
	e.Suppose(func() {
		members := newAllocations(count)
		placed, _ := e.placeGang(members, req, o, count)
		if placed == count {
			first = members[0].choice()
		}
	})
	return first
}
