package placement

import (
	"math"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// Standing is what made a node win.
type Standing struct {
	// Rules says, for each group that can affect a rank, which rule the node
	// matched first: 1 for the first rule, and 0 for none.
	Rules [groupNotOn]uint16
	// SparedGPUs is set if it won only because it has no GPUs, and the job needs none.
	SparedGPUs bool
	// AvoidedCrowding is set if it won only because another had too little left of the job's [NodeShare].
	AvoidedCrowding bool
	// HeldImage is set if it had the job's image already.
	HeldImage bool
}

// missed outweighs any sum of positions, so one number orders by the groups
// missed and then by positions. A job has at most 4,096 rules in all.
const missed = 1 << 13

// cost is what a preferred group adds to a node's rank, given the position of
// its first matching rule (-1 for none).
func (q shape) cost(group, first int) int {
	rules, position := len(q.groups[group]), 0
	switch {
	case first < 0 && (isAnti(group) || rules == 0):
		return 0
	case first < 0:
		return missed
	case !q.preferredPriority:
	case isAnti(group):
		position = rules - 1 - first
	default:
		position = first
	}
	if isAnti(group) {
		return missed + position
	}
	return position
}

// affinityRank orders standings: lower is better.
func (q shape) affinityRank(s Standing) int {
	rank := 0
	if q.requiredPriority {
		rank = (int(s.Rules[groupOn])<<13 | int(s.Rules[groupWith])) * missed * 8
	}
	for g := groupPreferOn; g <= groupPreferNotWith; g++ {
		rank += q.cost(g, int(s.Rules[g])-1)
	}
	return rank
}

// matches holds the nodes that each rule of each ranking group matches.
type matches [groupNotOn][]nodeset.Dense

// match evaluates q's ranking rules. The next call reuses the result.
func (e *Engine) match(q shape) *matches {
	m := &e.ranking
	for g := range m {
		m[g] = m[g][:0]
		if g < groupPreferOn && len(q.groups[g]) < 2 {
			continue // a lone required rule matches every feasible node
		}
		for _, r := range q.groups[g] {
			m[g] = append(m[g], e.matched(r))
		}
	}
	return m
}

func (m *matches) standing(n *node) (s Standing) {
	for g := range m {
		for i, set := range m[g] {
			if set.Has(n.number) {
				s.Rules[g] = uint16(i + 1)
				break
			}
		}
	}
	return s
}

// keepBest narrows set to its nodes of best affinity rank, then best spread, then best packed.
func (e *Engine) keepBest(set nodeset.Dense, req *Request, m *matches, pass Pass) {
	defer e.end(e.lent)
	q := req.shape
	if q.requiredPriority {
		for _, sets := range m[:groupPreferOn] {
			first := slices.IndexFunc(sets, set.Meets)
			if first >= 0 {
				set.And(sets[first])
			}
		}
	}
	p := preference{engine: e, shape: q, matches: m, best: set, lowest: math.MaxInt}
	group := p.nextGroup(groupPreferOn)
	if m.preferences() > mostSplit {
		p.addUp(set)
	} else if group < len(m) {
		p.split(e.borrow(set), group, 0)
	}
	for i, c := range req.counters()[q.spreads:] {
		tally := e.tally(c)
		e.step(tally.passEffort())
		if !e.coversFleet(tally.scope) {
			inside := e.borrow(set)
			tally.scope.nodes.Narrow(inside)
			if inside.Empty() {
				continue
			}
			copy(set, inside)
		}
		if q.spreads+i >= q.packs {
			e.keepPacked(set, req, tally, pass)
			continue
		}
		_, level := tally.lowest(set)
		if level != nil {
			set.And(level)
		} else {
			set.AndNot(tally.occupied)
		}
	}
}

// preference finds the nodes of lowest total cost over the preferred groups. It
// splits the set by each group in turn, cheapest part first, and leaves a part
// alone once it cannot win.
type preference struct {
	engine  *Engine
	shape   shape
	matches *matches
	best    nodeset.Dense
	lowest  int
}

// mostSplit is the most preferred rules for which splitting pays. It tries each
// rule on each part that earlier groups have left, and so grows faster than the rules.
const mostSplit = 64

func (m *matches) preferences() (count int) {
	for _, sets := range m[groupPreferOn:] {
		count += len(sets)
	}
	return count
}

// addUp narrows set as split would, from the cost of every node. It reads each rule once.
func (p *preference) addUp(set nodeset.Dense) {
	e := p.engine
	defer e.end(e.lent)
	e.step(15 * len(e.nodes))
	costs := make([]int, len(e.nodes))
	add := func(nodes nodeset.Dense, cost int) {
		for i := range nodes.All() {
			costs[i] += cost
		}
	}
	for group := groupPreferOn; group < len(p.matches); group++ {
		unmatched, part := e.borrow(set), e.borrow(set)
		for first, matched := range p.matches[group] {
			e.step(2 * len(set))
			copy(part, unmatched)
			part.And(matched)
			add(part, p.shape.cost(group, first))
			unmatched.AndNot(matched)
		}
		add(unmatched, p.shape.cost(group, -1))
	}
	for i := range set.All() {
		p.lowest = min(p.lowest, costs[i])
	}
	for i := range set.All() {
		set.Put(i, costs[i] == p.lowest)
	}
}

func (p *preference) nextGroup(group int) int {
	for group < len(p.matches) && len(p.matches[group]) == 0 {
		group++
	}
	return group
}

// split may overwrite set.
func (p *preference) split(set nodeset.Dense, group, cost int) {
	e := p.engine
	defer e.end(e.lent)
	sets, part := p.matches[group], e.borrow(set)
	e.step(len(sets) * (10 + len(set)))
	if isAnti(group) {
		for _, matched := range sets {
			part.AndNot(matched)
		}
		p.follow(part, group, cost)
	}
	for first, matched := range sets {
		// Later rules of an anti group cost less, but never less than one miss.
		if cost+min(p.shape.cost(group, first), missed) > p.lowest {
			return
		}
		copy(part, set)
		part.And(matched)
		p.follow(part, group, cost+p.shape.cost(group, first))
		set.AndNot(matched)
	}
	if !isAnti(group) {
		p.follow(set, group, cost+missed)
	}
}

func (p *preference) follow(part nodeset.Dense, group, cost int) {
	next := p.nextGroup(group + 1)
	switch {
	case cost > p.lowest || part.Empty():
	case next < len(p.matches):
		p.split(part, next, cost)
	case cost < p.lowest:
		copy(p.best, part)
		p.lowest = cost
	default:
		p.best.Or(part)
	}
}

// merit is how good n is for req by everything but the strategy: its affinity
// rank, then its count in each spread, then less that in each pack. Lower is better.
func (e *Engine) merit(req *Request, n *node) []int {
	defer e.end(e.lent)
	m := e.match(req.shape)
	e.meter.Spend(50 + 40*len(req.counters()))
	merit := []int{req.shape.affinityRank(m.standing(n))}
	for i, c := range req.counters()[req.shape.spreads:] {
		tally := e.tally(c)
		domain := n.value(tally.scope)
		if domain != nil {
			merit = append(merit, req.shape.badness(i, tally.counts[domain]))
		} else {
			merit = append(merit, math.MaxInt)
		}
	}
	return merit
}

// badness turns a domain's count into a number of which less is better. The
// position is among the spreads and then the packs.
func (q *terms) badness(position, count int) int {
	at := q.spreads + position
	if q.packs <= at && at < len(q.counters) {
		return -count
	}
	return count
}
