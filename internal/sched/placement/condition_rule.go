package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// ruleCondition is what conditions made from affinity rules have in common. Its
// rules are all on attributes, or all on instances.
type ruleCondition struct {
	conditionDefaults
	rules []*rule
	// hardened is set for a preference that preferredAntiOtherLabels has made hard.
	hardened bool
	// probes are the tests that differ in what they say of a node, and nil until a failure needs them.
	probes []*attributeTest
}

func (c *ruleCondition) onAttributes() bool { return c.rules[0].Kind == affinity.Resource }

func (c *ruleCondition) watches(*Request) (counters []*counter) {
	for _, r := range c.rules {
		counters = append(counters, r.present...)
		counters = append(counters, r.absent...)
	}
	return counters
}

func (c *ruleCondition) text(*Request) string { return rulesText(c.rules) }

// facts says what n, or its domain, has of each thing that the rules test.
func (c *ruleCondition) facts(ix *index, n *node) string {
	if c.probes == nil {
		c.probes = distinctTests(c.rules)
	}
	var facts []string
	for _, o := range c.probes {
		facts = append(facts, attributeFact(o, n.value(ix.column(o.Key))))
	}
	for _, r := range c.rules {
		facts = append(facts, instanceFacts(ix, r, n)...)
	}
	ix.step(500*len(facts) + 100*len(c.rules[0].Selector))
	return few(distinct(facts))
}

func (c *ruleCondition) mend(*explainer, *node) edit {
	if c.hardened {
		return edit{"turn preferredAntiOtherLabels off", func(m *Mend) { m.Job.PreferredAntiOtherLabels = false }}
	}
	return edit{"drop '" + rulesText(c.rules) + "'", func(m *Mend) {
		for _, r := range c.rules {
			own := &m.Job.Affinities[r.index]
			own.Selector = slices.DeleteFunc(slices.Clone(own.Selector), r.has)
		}
	}}
}

// has reports whether o is one of r's operators.
func (r *rule) has(o affinity.Operator) bool {
	return slices.ContainsFunc(r.Selector, func(p affinity.Operator) bool {
		return o.Op == p.Op && o.Key == p.Key && slices.Equal(o.Values, p.Values)
	})
}

// meetsRule holds where any of its rules matches: on and with.
type meetsRule struct{ ruleCondition }

func (c *meetsRule) traits() traits {
	return traits{order: orderMeetsRule, shared: true, mayRelent: !c.onAttributes()}
}

func (c *meetsRule) narrow(ix *index, _ *Request, set nodeset.Dense) {
	if len(c.rules) == 1 && c.rules[0].isSimple() {
		ix.keepSelected(set, c.rules[0].tests)
		return
	}
	matched := ix.matched(c.rules[0])
	if len(c.rules) > 1 {
		matched = ix.borrow(matched)
		for _, r := range c.rules[1:] {
			matched.Or(ix.matched(r))
		}
	}
	set.And(matched)
}

func (c *meetsRule) admits(ix *index, _ *Request, n *node) bool {
	return slices.ContainsFunc(c.rules, func(r *rule) bool { return ix.isMatched(r, n) })
}

// keepAttainable keeps the nodes where some rule has the labels that it needs:
// those that it must not have could all end.
func (c *meetsRule) keepAttainable(ix *index, req *Request, set nodeset.Dense, awaited func(affinity.Selector) bool) {
	if c.onAttributes() {
		ix.apply(set, req, c)
		return
	}
	defer ix.end(ix.lent)
	some, part := ix.borrow(nil), ix.borrow(nil)
	for _, r := range c.rules {
		ix.step(len(set) * (1 + len(r.present)))
		copy(part, ix.all)
		ix.keepInScope(part, ix.column(scopeKey(r.Scope)))
		for _, wanted := range r.present {
			if !awaited(wanted.match) {
				part.And(ix.tally(wanted).occupied)
			}
		}
		some.Or(part)
	}
	set.And(some)
}

func (c *meetsRule) reliesOn(*Request, int) (counters []*counter) {
	for _, r := range c.rules {
		counters = append(counters, r.present...)
	}
	return counters
}

// repels goes by the first rule, as one is enough.
func (c *meetsRule) repels(*Request) (list []repulsion) {
	for _, unwanted := range c.rules[0].absent {
		list = append(list, repulsion{counter: unwanted})
	}
	return list
}

func (c *meetsRule) requires(_ *Request, absent func(*counter) bool) (labels []affinity.Selector) {
	for _, r := range c.rules {
		first := slices.IndexFunc(r.present, absent)
		if first < 0 {
			return nil // this rule could be met, and one is enough
		}
		labels = append(labels, r.present[first].match)
	}
	return labels
}

func (c *meetsRule) failure(ix *index, req *Request, n *node) string {
	return failureWith(c, req, c.facts(ix, n))
}

// missesRule holds where its one rule does not match: not-on and not-with.
type missesRule struct{ ruleCondition }

func (c *missesRule) rule() *rule { return c.rules[0] }

func (c *missesRule) traits() traits {
	return traits{order: orderMissesRule, shared: true, mayRelent: len(c.rule().absent) > 0}
}

func (c *missesRule) narrow(ix *index, _ *Request, set nodeset.Dense) {
	set.AndNot(ix.matched(c.rule()))
}

func (c *missesRule) admits(ix *index, _ *Request, n *node) bool { return !ix.isMatched(c.rule(), n) }

func (c *missesRule) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	if len(c.rule().present) == 0 {
		ix.apply(set, req, c)
		return
	}
	// The instances that make it match could end.
	ix.keepInScope(set, ix.column(scopeKey(c.rule().Scope)))
}

func (c *missesRule) ceiling(req *Request) (scope string, most int, ok bool) {
	r := c.rule()
	return r.Scope, 1, r.Kind == affinity.Instance && len(r.absent) == 0 && req.matches(r.Selector)
}

func (c *missesRule) reliesOn(*Request, int) []*counter { return c.rule().absent }

// repels names the first label that the rule needs: without that one, it does not match.
func (c *missesRule) repels(*Request) []repulsion {
	if len(c.rule().present) == 0 {
		return nil
	}
	return []repulsion{{counter: c.rule().present[0]}}
}

func (c *missesRule) phrase(req *Request) Phrase { return req.phrases.ofRule(c.rule().index) }

func (c *missesRule) failure(ix *index, req *Request, n *node) string {
	return failureWith(c, req, c.facts(ix, n))
}

// secondMend keeps the rule, and ends the instances that make it match.
func (c *missesRule) secondMend(ex *explainer, n *node) edit {
	if len(c.rule().present) == 0 {
		return edit{}
	}
	return ex.endBlockers(c.rule().present[0], n)
}
