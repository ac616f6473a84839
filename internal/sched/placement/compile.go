package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

// compiler turns jobs into shapes and sets of labels. It remembers those in recent use, so that
// like jobs share their memory, their conditions and the sets that those cache.
type compiler struct {
	meter   *effort.Meter
	sizings cache[sizing]
	terms   cache[terms]
	labels  cache[labelSet]
	key     []byte
}

func (c *compiler) init(meter *effort.Meter) {
	c.meter = meter
	c.sizings.init(4096, nil)
	c.terms.init(4096, nil)
	c.labels.init(4096, nil)
}

// compile is told how many allocations the engine holds. They keep their terms and labels
// in memory anyway, so a busy engine can remember more.
func (c *compiler) compile(j *compact.Job, by Submitter, allocations int) shape {
	c.terms.bonus, c.labels.bonus = allocations/16, allocations/16
	heeded := by
	if j.Hold {
		heeded = Submitter{} // it runs nothing, so it places alike for everyone
	}
	c.key = by.appendKey(appendTerms(c.key[:0], j))
	c.meter.Spend(100 + 3*len(c.key))
	t, key := c.terms.named(c.key)
	if key != "" {
		c.meter.Spend(1000 + 10*len(key))
		t.compile(j, heeded)
		t.termsKey, t.submitter = key, by
	}
	return shape{c.sizingOf(j, heeded.Avoids), t}
}

func (c *compiler) sizingOf(j *compact.Job, avoids []Spot) *sizing {
	c.key = appendSpots(appendSizing(c.key[:0], j), avoids)
	q, key := c.sizings.named(c.key)
	if key == "" {
		return q
	}
	need := j.Request()
	*q = sizing{sizingKey: key, need: size{need.CPU, need.Memory}, strategy: j.EffectiveStrategy(), byDefault: j.Strategy == "", lasting: isLasting(j)}
	q.avoids = avoids
	if q.strategy == job.StrategyThrifty && len(avoidedNodes(avoids)) < len(avoids) {
		q.strategy = job.StrategyPack // thrifty's model is shared, and counts on every device
	}
	if need.GPU > 0 || len(need.Named) > 0 {
		for _, name := range need.Names() {
			if name != "cpu" && name != "memory" {
				q.extras = append(q.extras, amount{name, need.Get(name)})
			}
		}
	}
	return q
}

func (q *terms) compile(j *compact.Job, by Submitter) {
	*q = terms{requiredPriority: j.RequiredPriority, preferredPriority: preferredPriority(j), ranked: len(j.Spread)+len(j.Pack) > 0}
	q.filter.key = string(by.appendKey(appendFilter(nil, j)))
	q.static = []condition{isUp, isUncordoned, isTolerated{}}
	if j.Runs() {
		q.static = append(q.static, hasAgent)
	}
	// A job that is only asked about may lack the command that it will have.
	if !j.Hold {
		q.static = append(q.static, canStartWork)
	}
	if by.User {
		q.static = append(q.static, runsForUser{})
	}
	avoided := avoidedNodes(by.Avoids)
	if len(avoided) > 0 {
		q.static = append(q.static, &isNotAvoided{nodes: avoided})
	}
	q.compileRules(j)
	q.compileImage(j)
	q.compileCounts(j)
	q.compilePorts(j)
	if j.Together != "" {
		q.dynamic = append(q.dynamic, inScope{})
	}
}

func (q *terms) compileRules(j *compact.Job) {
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
		if j.PreferredAntiOtherLabels && len(q.groups[g]) > 0 {
			q.hardened = true
			q.dynamic = append(q.dynamic, q.conditionsOf(g)...)
		}
	}
}

// conditionsOf cuts a group into the smallest parts that must each hold, so
// that an explanation can blame the part.
func (q *terms) conditionsOf(group int) (list []condition) {
	const mostParts = 16
	rules := q.groups[group]
	of := func(rules ...*rule) ruleCondition {
		return ruleCondition{rules: rules, hardened: groupPreferOn <= group && group <= groupPreferNotWith}
	}
	switch {
	case isAnti(group):
		for _, r := range rules {
			list = append(list, &missesRule{of(r)})
		}
	case len(rules) == 1 && len(rules[0].Selector) > 1 && len(rules[0].Selector) <= mostParts:
		for i := range rules[0].Selector {
			part := rules[0].Rule
			part.Selector = part.Selector[i : i+1]
			list = append(list, &meetsRule{of(newRule(part, rules[0].index))})
		}
	case len(rules) > 0:
		list = append(list, &meetsRule{of(rules...)})
	}
	return list
}

func (q *terms) compileCounts(j *compact.Job) {
	count := func(match affinity.Selector, scope string) int {
		q.counters = append(q.counters, newCounter(match, scope, true))
		q.countsOwn = q.countsOwn || len(match) == 0
		return len(q.counters) - 1
	}
	for _, l := range j.Limits {
		at := count(l.Match, l.Per)
		if l.Min > 0 {
			q.dynamic = append(q.dynamic, &atLeast{countCondition{at: at, bound: l.Min}})
		}
		if l.Max != nil {
			q.dynamic = append(q.dynamic, &atMost{countCondition{at: at, bound: *l.Max}})
		}
		if l.Mutual {
			q.guards = append(q.guards, newGuard(limitText("at most", *l.Max, l.Match, l.Per), -1, l.Match, l.Per, l.Max))
		}
	}
	q.spreads = len(q.counters)
	for i, s := range j.Spread {
		at := count(s.Match, s.Over)
		if s.MaxSkew > 0 {
			q.dynamic = append(q.dynamic, &withinSkew{countCondition{at: at, bound: s.MaxSkew}, i})
		}
	}
	q.packs = len(q.counters)
	for _, scope := range j.Pack {
		count(nil, scope)
	}
}
