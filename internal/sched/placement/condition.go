package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

type conditionKind int

const (
	isUp conditionKind = iota
	isUncordoned
	isSound // its agent can start processes
	isTolerated
	runsForUser
	hasAgent
	meetsRule  // any of rules matches
	missesRule // the one rule does not
	atLeast
	atMost
	withinSkew
	inScope // of together

	// Placing tests the rest by faster means. They are conditions only to be explained.
	unguarded
	hasRoom
	unreserved
	inDomain // that the gang's first member chose
)

// condition is one hard requirement on a node.
type condition struct {
	kind     conditionKind
	rules    []*rule
	hardened bool // a preference made hard by preferredAntiOtherLabels
	counter  int  // in the request's counters
	bound    int
	guard    *guard
	resource string
	domain   *value
	// probes are the tests of rules that differ in what they say of a node; nil until needed.
	probes []*attributeTest
}

// filter is the set of nodes that pass req's static conditions. Only read it.
func (e *Engine) filter(req *Request) nodeset.Dense {
	q := req.shape
	c, _ := e.sets.get(&q.filter)
	if c.epoch != e.changes.epoch {
		narrow := func(set nodeset.Dense) {
			for i := range q.static {
				e.apply(set, req, &q.static[i])
			}
		}
		e.refresh(c, narrow, func(n *node) bool { return e.admitsAll(req, q.static, n) })
	}
	return c.nodes
}

func (e *Engine) admitsAll(req *Request, conditions []condition, n *node) bool {
	for i := range conditions {
		if !e.admits(req, &conditions[i], n) {
			return false
		}
	}
	return true
}

// admits is apply for one node, and for a job's own conditions.
func (e *Engine) admits(req *Request, c *condition, n *node) bool {
	switch c.kind {
	case isUp:
		return !n.spec.Down
	case isUncordoned:
		return !n.spec.Cordoned
	case isSound:
		return n.spec.Fault == ""
	case runsForUser:
		return len(n.spec.Accounts) == 0 || fleet.RunsFor(n.spec.Accounts, req.submitter.Account)
	case hasAgent:
		return !n.spec.External
	case isTolerated:
		team := n.value(e.columns[fleet.Dedicated])
		return team == nil || slices.Contains(req.job.Tolerate, team.text)
	case meetsRule:
		return slices.ContainsFunc(c.rules, func(r *rule) bool { return e.isMatched(r, n) })
	case missesRule:
		return !e.isMatched(c.rules[0], n)
	case inScope:
		return n.value(e.column(scopeKey(req.job.Together))) != nil
	}
	tally := e.tally(req.counters[c.counter])
	domain := n.value(tally.scope)
	if c.kind == atLeast {
		return tally.counts[domain] >= c.bound
	}
	return domain != nil && tally.counts[domain] <= e.mostBefore(req, c)
}

// mayRelent reports whether a node that fails c could pass it once more instances are placed.
func (c *condition) mayRelent() bool {
	return c.kind != atMost && c.kind != inScope && (c.kind != missesRule || len(c.rules[0].absent) > 0)
}

// ceiling is the most of req's instances that c lets one domain of a scope have, if it sets such a bound.
func (c *condition) ceiling(req *Request) (scope string, most int, ok bool) {
	switch {
	case c.kind == atMost && req.matches(req.counters[c.counter].match):
		return req.counters[c.counter].scope, c.bound, true
	case c.kind == missesRule && c.rules[0].Kind == affinity.Instance && len(c.rules[0].absent) == 0 && req.matches(c.rules[0].Selector):
		return c.rules[0].Scope, 1, true
	}
	return "", 0, false
}

// allowed lends the set of nodes that pass all of req's hard conditions but room.
func (e *Engine) allowed(req *Request) nodeset.Dense {
	set := e.borrow(e.filter(req))
	for i := range req.shape.dynamic {
		e.apply(set, req, &req.shape.dynamic[i])
	}
	for _, g := range e.guardsOn(req) {
		e.dropGuarded(set, g)
	}
	return set
}

// feasible lends the set of nodes that could take req now.
func (e *Engine) feasible(req *Request, ahead bool) nodeset.Dense {
	set := e.allowed(req)
	e.keepRoomy(set, req.shape, ahead)
	return set
}

// apply drops the nodes that fail c.
func (e *Engine) apply(set nodeset.Dense, req *Request, c *condition) {
	defer e.end(e.lent)
	e.step(10 + len(set)/2)
	switch c.kind {
	case isUp:
		set.AndNot(e.down)
	case isUncordoned:
		set.AndNot(e.cordoned)
	case isSound:
		set.AndNot(e.faulty)
	case runsForUser:
		e.dropUntrusting(set, req.submitter)
	case hasAgent:
		set.AndNot(e.external)
	case isTolerated:
		if dedicated := e.columns[fleet.Dedicated]; dedicated != nil {
			closed := e.borrow(nil)
			dedicated.nodes.AddTo(closed)
			for _, text := range req.job.Tolerate {
				if v := dedicated.values[text]; v != nil {
					v.nodes.DropFrom(closed)
				}
			}
			set.AndNot(closed)
		}
	case meetsRule:
		set.And(e.matchedByAny(c.rules))
	case missesRule:
		set.AndNot(e.matched(c.rules[0]))
	case atLeast:
		e.tally(req.counters[c.counter]).keepAtLeast(set, c.bound)
	case atMost, withinSkew:
		tally := e.tally(req.counters[c.counter])
		e.keepInScope(set, tally.scope)
		if most := e.mostBefore(req, c); most < 0 {
			clear(set)
		} else {
			tally.dropAbove(set, most)
		}
	case inScope:
		e.keepInScope(set, e.column(scopeKey(req.job.Together)))
	case inDomain:
		c.domain.nodes.Narrow(set)
	case unguarded:
		e.dropGuarded(set, c.guard)
	case hasRoom:
		e.keepRoomy(set, req.shape.only(c.resource), true)
	case unreserved:
		for _, n := range e.reservation.nodes {
			if e.fits(n, req.shape, true) && !e.fits(n, req.shape, false) {
				set.Put(n.number, false)
			}
		}
	}
}

// only is a request for one of q's resources alone.
func (q *shape) only(resource string) *shape {
	switch resource {
	case "cpu":
		return &shape{need: size{cpu: q.need.cpu}}
	case "memory":
		return &shape{need: size{memory: q.need.memory}}
	}
	return &shape{extras: []amount{q.extra(resource)}}
}

func (e *Engine) matchedByAny(rules []*rule) nodeset.Dense {
	set := e.matched(rules[0])
	if len(rules) > 1 {
		set = e.borrow(set)
		for _, r := range rules[1:] {
			set.Or(e.matched(r))
		}
	}
	return set
}

// mostBefore is the most that a domain may count before req's instance joins it,
// under a max or a hard spread.
func (e *Engine) mostBefore(req *Request, c *condition) int {
	counter, most := req.counters[c.counter], c.bound
	if req.matches(counter.match) {
		most--
	}
	if c.kind == withinSkew {
		defer e.end(e.lent)
		tally, eligible := e.tally(counter), e.borrow(e.filter(req))
		e.keepInScope(eligible, tally.scope)
		emptiest, _ := tally.lowest(eligible)
		most += emptiest
	}
	return most
}
