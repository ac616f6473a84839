package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// guardKey labels the owners of a guard, so that a tally can find their
// domains. No selector can spell it.
const guardKey = "\x00guard"

// guard is a mutual rule or limit as later instances meet it. Jobs with the
// same one share it.
type guard struct {
	key   string
	text  string
	rule  int               // its index in the job's affinities; -1 for a limit
	match affinity.Selector // empty, until bound, for a limit on the job's own instances
	scope string
	limit bool
	most  int

	requests        int
	owners, matches *counter
	watch           *Watch[*guard]
}

func newGuard(text string, rule int, match affinity.Selector, scope string, most *int) guard {
	g := guard{text: text, rule: rule, match: match, scope: scopeKey(scope), limit: most != nil}
	if g.limit {
		g.most = *most
	}
	g.key = string(appendInt(appendFlag(appendText(appendSelector(nil, match), g.scope), g.limit), int64(g.most)))
	return g
}

func (g guard) bind(req *Request) guard {
	if len(g.match) > 0 {
		return g
	}
	most := g.most
	return newGuard(g.text, g.rule, req.ownLabel(), g.scope, &most)
}

// holdGuards records that req has got its first allocation (1) or lost its last (-1).
func (ix *index) holdGuards(req *Request, delta int) {
	for _, own := range req.shape.guards {
		own = own.bind(req)
		g := ix.guards[own.key]
		if g == nil {
			g = new(own)
			g.text = cmp.Or(brief(req.phrases.ofRule(g.rule).Text), "mutual "+brief(g.text)+" of running work")
			g.owners, g.matches = newCounter(labelIs(guardKey, g.key), g.scope, false), newCounter(g.match, g.scope, true)
			g.watch = ix.guarding.Add(g.match, g)
			ix.guards[g.key] = g
		}
		g.requests += delta
		if g.requests == 0 {
			ix.guarding.Remove(g.watch)
			delete(ix.guards, g.key)
		}
	}
}

// guardsOn lists the guards that req's labels set off. The next call reuses the list.
func (ix *index) guardsOn(req *Request) []*guard {
	ix.met = ix.met[:0]
	watches := ix.guarding.Matching(req, func(g *guard) { ix.met = append(ix.met, g) })
	ix.meter.Spend(60 * watches)
	if len(ix.met) > 1 {
		slices.SortFunc(ix.met, func(a, b *guard) int { return strings.Compare(a.key, b.key) })
	}
	return ix.met
}

func (ix *index) dropGuarded(set nodeset.Dense, g *guard) {
	ix.step(20 + len(set)/2)
	closed := ix.tally(g.owners).occupied
	if g.most > 0 {
		defer ix.end(ix.lent)
		closed = ix.borrow(closed)
		ix.tally(g.matches).keepAtLeast(closed, g.most)
	}
	set.AndNot(closed)
}

// isGuarded is dropGuarded for one node.
func (ix *index) isGuarded(n *node, g *guard) bool {
	if !ix.tally(g.owners).occupied.Has(n.number) {
		return false
	}
	if g.most == 0 {
		return true
	}
	matches := ix.tally(g.matches)
	return matches.counts[n.value(matches.scope)] >= g.most
}
