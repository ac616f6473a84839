package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// The eight groups of rules. The first six, in this order, can affect a rank.
const (
	groupOn = iota
	groupWith
	groupPreferOn
	groupPreferNotOn
	groupPreferWith
	groupPreferNotWith
	groupNotOn
	groupNotWith
	groups
)

func groupOf(r *affinity.Rule) int {
	onResource, onInstance := groupOn, groupWith
	switch r.Type {
	case affinity.RequiredAnti:
		onResource, onInstance = groupNotOn, groupNotWith
	case affinity.Preferred:
		onResource, onInstance = groupPreferOn, groupPreferWith
	case affinity.PreferredAnti:
		onResource, onInstance = groupPreferNotOn, groupPreferNotWith
	}
	if r.Kind == affinity.Resource {
		return onResource
	}
	return onInstance
}

func isAnti(group int) bool {
	return group == groupNotOn || group == groupNotWith || group == groupPreferNotOn || group == groupPreferNotWith
}

// shape is a job compiled for placing. Jobs that differ only in name, labels
// and what they run share one.
type shape struct {
	key      string
	need     size
	extras   []amount
	strategy job.Strategy
	lasting  bool
	*terms
}

// terms are a job's conditions and preferences, which requests of any size share.
type terms struct {
	// static conditions depend on the nodes alone, and filter caches their result.
	static, dynamic []condition
	filter          ref[cachedSet]

	groups                              [groups][]*rule
	requiredPriority, preferredPriority bool
	// ranked is set if anything but the strategy orders the feasible nodes.
	ranked bool

	counters  []*counter // of each limit, then each spread
	spreads   int        // where the spreads start in counters
	countsOwn bool
	guards    []guard
}

func (q *shape) extra(name string) amount {
	for _, a := range q.extras {
		if a.name == name {
			return a
		}
	}
	return amount{name: name}
}

func (e *Engine) compile(j *job.Job, by Submitter) *shape {
	if j.Hold {
		by = Submitter{} // it runs nothing, so it is alike for everyone
	}
	e.key = by.appendKey(appendShape(e.key[:0], j))
	q, key := e.shapes.named(e.key)
	if key == "" {
		return q
	}
	need := j.Request()
	*q = shape{key: key, need: size{need.CPU, need.Memory}, strategy: j.EffectiveStrategy(), lasting: isLasting(j)}
	if need.GPU > 0 || len(need.Named) > 0 {
		for _, name := range need.Names() {
			if name != "cpu" && name != "memory" {
				q.extras = append(q.extras, amount{name, need.Get(name)})
			}
		}
	}
	// Allocations keep their terms in memory anyway, so a busy engine can remember more.
	e.key, e.terms.bonus = by.appendKey(appendTerms(e.key[:0], j)), e.allocations/16
	if q.terms, key = e.terms.named(e.key); key != "" {
		q.compileTerms(j, by)
	}
	return q
}

func (q *terms) compileTerms(j *job.Job, by Submitter) {
	*q = terms{requiredPriority: j.RequiredPriority, preferredPriority: preferredPriority(j), ranked: len(j.Spread) > 0}
	q.filter.key = string(by.appendKey(appendFilter(nil, j)))
	q.static = []condition{{kind: isUp}, {kind: isUncordoned}, {kind: isTolerated}}
	if len(j.Command) > 0 {
		q.static = append(q.static, condition{kind: hasAgent})
	}
	// A job that is only asked about may lack the command that it will have.
	if !j.Hold {
		q.static = append(q.static, condition{kind: isSound})
	}
	if by.User {
		q.static = append(q.static, condition{kind: runsForUser})
	}
	q.compileRules(j)
	q.compileCounts(j)
}

func (q *terms) compileRules(j *job.Job) {
	for i, source := range j.Affinities {
		g := groupOf(&source)
		q.groups[g] = append(q.groups[g], newRule(source, i))
		if source.Mutual {
			q.guards = append(q.guards, newGuard(source.String(), i, source.Selector, source.Scope, nil))
		}
	}
	q.static = slices.Concat(q.static, q.conditionsOf(groupOn), q.conditionsOf(groupNotOn))
	q.dynamic = slices.Concat(q.conditionsOf(groupWith), q.conditionsOf(groupNotWith))
	q.ranked = q.ranked || q.requiredPriority && max(len(q.groups[groupOn]), len(q.groups[groupWith])) > 1
	for g := groupPreferOn; g <= groupPreferNotWith; g++ {
		q.ranked = q.ranked || len(q.groups[g]) > 0
		if j.PreferredAntiOtherLabels {
			for _, c := range q.conditionsOf(g) {
				c.hardened = true
				q.dynamic = append(q.dynamic, c)
			}
		}
	}
}

// conditionsOf cuts a group into the smallest parts that must each hold, so
// that an explanation can blame the part.
func (q *terms) conditionsOf(group int) []condition {
	const mostParts = 16
	var list []condition
	switch rules := q.groups[group]; {
	case isAnti(group):
		for i := range rules {
			list = append(list, condition{kind: missesRule, rules: rules[i : i+1]})
		}
	case len(rules) == 1 && len(rules[0].Selector) > 1 && len(rules[0].Selector) <= mostParts:
		for i := range rules[0].Selector {
			part := rules[0].Rule
			part.Selector = part.Selector[i : i+1]
			list = append(list, condition{kind: meetsRule, rules: []*rule{newRule(part, rules[0].index)}})
		}
	case len(rules) > 0:
		list = append(list, condition{kind: meetsRule, rules: rules})
	}
	return list
}

func (q *terms) compileCounts(j *job.Job) {
	count := func(match affinity.Selector, scope string) int {
		q.counters = append(q.counters, newCounter(match, scope, true))
		q.countsOwn = q.countsOwn || len(match) == 0
		return len(q.counters) - 1
	}
	for _, l := range j.Limits {
		at := count(l.Match, l.Per)
		if l.Min > 0 {
			q.dynamic = append(q.dynamic, condition{kind: atLeast, counter: at, bound: l.Min})
		}
		if l.Max != nil {
			q.dynamic = append(q.dynamic, condition{kind: atMost, counter: at, bound: *l.Max})
		}
		if l.Mutual {
			q.guards = append(q.guards, newGuard(limitText("at most", *l.Max, l.Match, l.Per), -1, l.Match, l.Per, l.Max))
		}
	}
	q.spreads = len(q.counters)
	for _, s := range j.Spread {
		if at := count(s.Match, s.Over); s.MaxSkew > 0 {
			q.dynamic = append(q.dynamic, condition{kind: withinSkew, counter: at, bound: s.MaxSkew})
		}
	}
	if j.Together != "" {
		q.dynamic = append(q.dynamic, condition{kind: inScope})
	}
}
