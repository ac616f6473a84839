package placement

import (
	"fmt"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// countCondition is what limits and hard spreads have in common: a bound on what one tally counts.
type countCondition struct {
	conditionDefaults
	at    int // in the request's counters, which start with one for each of its limits
	bound int
}

func (c *countCondition) counter(req *Request) *counter { return req.counters()[c.at] }

func (c *countCondition) watches(req *Request) []*counter { return req.counters()[c.at : c.at+1] }

// countOn is the count in n's domain, if it has one.
func (c *countCondition) countOn(ix *index, req *Request, n *node) (count int, ok bool) {
	tally := ix.tally(c.counter(req))
	domain := n.value(tally.scope)
	return tally.counts[domain], domain != nil
}

// roomBelow is the most that a domain may count before req's instance joins it, if bound is the most after.
func (c *countCondition) roomBelow(req *Request) int {
	if req.matches(c.counter(req).match) {
		return c.bound - 1
	}
	return c.bound
}

// keepUpTo keeps the nodes whose domain counts no more than most.
func (c *countCondition) keepUpTo(ix *index, req *Request, set nodeset.Dense, most int) {
	if most < 0 {
		clear(set)
		return
	}
	tally := ix.tally(c.counter(req))
	ix.keepInScope(set, tally.scope)
	ix.meter.Spend(tally.passEffort())
	tally.dropAbove(set, most)
}

// ceilingUpTo is nodeCeiling for a domain that may count no more than most before an instance joins it.
func (c *countCondition) ceilingUpTo(ix *index, req *Request, most int) func(*node) int {
	if !req.matches(c.counter(req).match) {
		return nil // the job's instances do not use the bound up
	}
	return func(n *node) int {
		count, _ := c.countOn(ix, req, n)
		return max(0, most+1-count)
	}
}

func (c *countCondition) limitText(req *Request, how string) string {
	written := req.shape.counters[c.at] // before it was bound to the job's own name
	return limitText(how, c.bound, written.match, written.scope)
}

func (c *countCondition) fact(ix *index, req *Request, n *node) string {
	tally := ix.tally(c.counter(req))
	domain := n.value(tally.scope)
	if domain == nil {
		return "it has no " + tally.scope.key
	}
	return fmt.Sprintf("%s has %d", domain.name(), tally.counts[domain])
}

// atLeast is a limit's min.
type atLeast struct{ countCondition }

func (c *atLeast) traits() traits { return traits{order: orderAtLeast, mayRelent: true} }

func (c *atLeast) narrow(ix *index, req *Request, set nodeset.Dense) {
	tally := ix.tally(c.counter(req))
	ix.meter.Spend(tally.passEffort())
	tally.keepAtLeast(set, c.bound)
}

func (c *atLeast) admits(ix *index, req *Request, n *node) bool {
	count, _ := c.countOn(ix, req, n)
	return count >= c.bound
}

func (c *atLeast) keepAttainable(ix *index, req *Request, set nodeset.Dense, awaited func(affinity.Selector) bool) {
	ix.keepInScope(set, ix.column(c.counter(req).scope))
	if !awaited(c.counter(req).match) {
		ix.apply(set, req, c)
	}
}

func (c *atLeast) reliesOn(req *Request, _ int) []*counter { return c.watches(req) }

func (c *atLeast) requires(req *Request, absent func(*counter) bool) []affinity.Selector {
	if !absent(c.counter(req)) {
		return nil
	}
	return []affinity.Selector{c.counter(req).match}
}

func (c *atLeast) text(req *Request) string { return c.limitText(req, "at least") }

func (c *atLeast) phrase(req *Request) Phrase { return req.phrases.ofLimit(c.at) }

func (c *atLeast) failure(ix *index, req *Request, n *node) string {
	return failureWith(c, req, c.fact(ix, req, n))
}

func (c *atLeast) mend(ex *explainer, _ *node) edit {
	return edit{"drop the " + conditionText(c, ex.Request), func(m *Mend) { m.Job.Limits[c.at].Min = 0 }}
}

// atMost is a limit's max.
type atMost struct{ countCondition }

func (c *atMost) traits() traits { return traits{order: orderAtMost} }

func (c *atMost) narrow(ix *index, req *Request, set nodeset.Dense) {
	c.keepUpTo(ix, req, set, c.roomBelow(req))
}

func (c *atMost) admits(ix *index, req *Request, n *node) bool {
	count, ok := c.countOn(ix, req, n)
	return ok && count <= c.roomBelow(req)
}

func (c *atMost) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	ix.keepInScope(set, ix.column(c.counter(req).scope))
	if c.roomBelow(req) < 0 {
		clear(set)
	}
}

func (c *atMost) ceiling(req *Request) (scope string, most int, ok bool) {
	return c.counter(req).scope, c.bound, req.matches(c.counter(req).match)
}

func (c *atMost) nodeCeiling(ix *index, req *Request) func(*node) int {
	return c.ceilingUpTo(ix, req, c.roomBelow(req))
}

func (c *atMost) repels(req *Request) []repulsion {
	return []repulsion{{counter: c.counter(req), most: c.roomBelow(req)}}
}

func (c *atMost) text(req *Request) string { return c.limitText(req, "at most") }

func (c *atMost) phrase(req *Request) Phrase { return req.phrases.ofLimit(c.at) }

func (c *atMost) failure(ix *index, req *Request, n *node) string {
	return failureWith(c, req, c.fact(ix, req, n))
}

func (c *atMost) mend(ex *explainer, n *node) edit {
	req := ex.Request
	text := conditionText(c, req)
	count, ok := c.countOn(&ex.index, req, n)
	if ok && !req.job.IsGang() && c.phrase(req).Text == "" {
		most := count + c.bound - c.roomBelow(req)
		return edit{fmt.Sprintf("raise the %s to %d", text, most), func(m *Mend) { m.Job.Limits[c.at].Max = &most }}
	}
	return edit{"drop the " + text, func(m *Mend) { m.Job.Limits[c.at].Max, m.Job.Limits[c.at].Mutual = nil, false }}
}

// withinSkew is a spread's maxSkew: a bound above the count in the emptiest domain that the job could use.
type withinSkew struct {
	countCondition
	spread int // in the job's spreads
}

func (c *withinSkew) traits() traits {
	return traits{order: orderSkew, mayRelent: true}
}

func (c *withinSkew) mostBefore(ix *index, req *Request) int {
	defer ix.end(ix.lent)
	tally, eligible := ix.tally(c.counter(req)), ix.borrow(ix.filter(req))
	ix.keepInScope(eligible, tally.scope)
	ix.meter.Spend(tally.passEffort())
	emptiest, _ := tally.lowest(eligible)
	return emptiest + c.roomBelow(req)
}

func (c *withinSkew) narrow(ix *index, req *Request, set nodeset.Dense) {
	c.keepUpTo(ix, req, set, c.mostBefore(ix, req))
}

func (c *withinSkew) admits(ix *index, req *Request, n *node) bool {
	count, ok := c.countOn(ix, req, n)
	return ok && (count <= c.roomBelow(req) || count <= c.mostBefore(ix, req))
}

func (c *withinSkew) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	ix.keepInScope(set, ix.column(c.counter(req).scope))
}

// nodeCeiling exists for a gang that is together and spread over nodes, if some of the emptiest
// nodes lie outside whichever domain it takes. The emptiest count then stays as it is.
func (c *withinSkew) nodeCeiling(ix *index, req *Request) func(*node) int {
	if req.job.Together == "" || c.counter(req).scope != fleet.NodeID {
		return nil
	}
	defer ix.end(ix.lent)
	tally, emptiest := ix.tally(c.counter(req)), ix.borrow(ix.filter(req))
	count, level := tally.lowest(emptiest)
	if level != nil {
		emptiest.And(level)
	} else {
		emptiest.AndNot(tally.occupied)
	}
	scope, domains := ix.gangScope(req), map[*value]bool{}
	for i := range emptiest.All() {
		ix.step(30)
		domains[ix.nodes[i].value(scope)] = true
		if len(domains) > 1 {
			return c.ceilingUpTo(ix, req, count+c.roomBelow(req))
		}
	}
	return nil
}

func (c *withinSkew) reliesOn(req *Request, waiting int) []*counter {
	if waiting <= 1 {
		return nil
	}
	return c.watches(req) // emptying one domain tightens the bound on the others
}

func (c *withinSkew) text(req *Request) string {
	return fmt.Sprintf("spread over %s with maxSkew %d", scopeName(c.counter(req).scope), c.bound)
}

func (c *withinSkew) phrase(req *Request) Phrase { return req.phrases.ofSpread(c.spread) }

func (c *withinSkew) failure(ix *index, req *Request, n *node) string {
	return failureWith(c, req, c.fact(ix, req, n))
}

func (c *withinSkew) mend(ex *explainer, _ *node) edit {
	spread := ex.Request.job.Spread[c.spread]
	text := "the spread over " + spread.Over
	if len(spread.Match) > 0 {
		text = fmt.Sprintf("the spread of %s over %s", brief(spread.Match.String()), spread.Over)
	}
	return edit{"drop maxSkew from " + text, func(m *Mend) { m.Job.Spread[c.spread].MaxSkew = 0 }}
}
