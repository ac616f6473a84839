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

	tenants         int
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

func (g guard) bind(t *Request) guard {
	if len(g.match) > 0 {
		return g
	}
	most := g.most
	return newGuard(g.text, g.rule, t.ownLabel(), g.scope, &most)
}

// holdGuards records that t has got its first resident (1) or lost its last (-1).
func (e *Engine) holdGuards(t *Request, delta int) {
	for _, own := range t.request.guards {
		own = own.bind(t)
		g := e.guards[own.key]
		if g == nil {
			g = new(own)
			g.text = cmp.Or(brief(t.phrases.ofRule(g.rule).Text), "mutual "+brief(g.text)+" of running work")
			g.owners, g.matches = newCounter(labelIs(guardKey, g.key), g.scope, false), newCounter(g.match, g.scope, true)
			g.watch = e.guarding.Add(g.match, g)
			e.guards[g.key] = g
		}
		if g.tenants += delta; g.tenants == 0 {
			e.guarding.Remove(g.watch)
			delete(e.guards, g.key)
		}
	}
}

// guardsOn lists the guards that t's labels set off. The next call reuses the list.
func (e *Engine) guardsOn(t *Request) []*guard {
	e.met = e.met[:0]
	e.guarding.Matching(t, func(g *guard) { e.met = append(e.met, g) })
	if len(e.met) > 1 {
		slices.SortFunc(e.met, func(a, b *guard) int { return strings.Compare(a.key, b.key) })
	}
	return e.met
}

func (e *Engine) dropGuarded(set nodeset.Dense, g *guard) {
	closed := e.tally(g.owners).occupied
	if g.most > 0 {
		defer e.end(e.lent)
		closed = e.borrow(closed)
		e.tally(g.matches).keepAtLeast(closed, g.most)
	}
	set.AndNot(closed)
}

// isGuarded is dropGuarded for one node.
func (e *Engine) isGuarded(n *node, g *guard) bool {
	if !e.tally(g.owners).occupied.Has(n.number) {
		return false
	}
	if g.most == 0 {
		return true
	}
	matches := e.tally(g.matches)
	return matches.counts[n.value(matches.scope)] >= g.most
}

// ownerIn is the first name among the jobs that hold g in a domain.
func (e *Engine) ownerIn(domain *value, g *guard) (name string) {
	for t := range e.matching(g.owners.match) {
		isThere := func(r *Allocation) bool { return r.node.value(domain.column) == domain }
		if (name == "" || t.job.Name < name) && slices.ContainsFunc(t.residents, isThere) {
			name = t.job.Name
		}
	}
	return name
}
