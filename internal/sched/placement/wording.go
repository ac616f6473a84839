package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// few joins the first names of a list, and counts the rest.
func few(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// longestText is where brief cuts.
const longestText = 120

// brief keeps a rule with thousands of values from filling the screen.
func brief(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "..."
}

func (a amount) String() string {
	name := a.name
	if name == "cpu" || name == gpu {
		name = strings.ToUpper(name)
	}
	return job.FormatQuantity(a.name, a.units) + " " + name
}

// rounded writes an amount for reading, where exact bytes would be noise.
func rounded(name string, units int64) string {
	text := job.FormatQuantity(name, max(units, 0))
	switch {
	case name == "cpu" || name == gpu || units < 1<<20 && name != "memory" || len(text) <= 6:
		return text
	case units >= 1<<30:
		return fmt.Sprintf("%.1fGi", float64(units*10>>30)/10)
	default:
		return fmt.Sprintf("%dMi", units>>20)
	}
}

func scopeName(scope string) string {
	if scopeKey(scope) == fleet.NodeID {
		return affinity.NodeScope
	}
	return scope
}

func limitText(how string, bound int, match affinity.Selector, scope string) string {
	what := "this job"
	if len(match) > 0 {
		what = brief(match.String())
	}
	return fmt.Sprintf("limit of %s %d of %s per %s", how, bound, what, scopeName(scope))
}

func rulesText(rules []*rule) string {
	var text strings.Builder
	for i, r := range rules {
		if text.Len() > longestText {
			break
		}
		if i > 0 {
			text.WriteString(" or ")
		}
		text.WriteString(r.String())
	}
	return brief(text.String())
}

// text states the condition.
func (e *Engine) text(req *Request, c *condition) string {
	if text := req.phrase(c).Text; text != "" {
		return text
	}
	switch c.kind {
	case isUp:
		return "up"
	case isUncordoned:
		return "not cordoned"
	case isTolerated:
		return "not dedicated to others"
	case isSound:
		return "able to start work"
	case runsForUser:
		return "runs commands for this user"
	case hasAgent:
		return "has an agent"
	case meetsRule, missesRule:
		return rulesText(c.rules)
	case atLeast, atMost:
		counter, how := req.shape.counters[c.counter], "at most"
		if c.kind == atLeast {
			how = "at least"
		}
		return limitText(how, c.bound, counter.match, counter.scope)
	case withinSkew:
		return fmt.Sprintf("spread over %s with maxSkew %d", scopeName(req.counters[c.counter].scope), c.bound)
	case inScope:
		return "together " + req.job.Together
	case inDomain:
		return fmt.Sprintf("together in %s %s", scopeName(req.job.Together), c.domain.text)
	case unguarded:
		return c.guard.text
	case hasRoom:
		return req.shape.amount(c.resource).String() + " free"
	default:
		return "not reserved for " + e.reservation.job
	}
}

// blame completes "3 nodes are ...".
func (e *Engine) blame(req *Request, c *condition) string {
	switch c.kind {
	case isUp:
		return "down"
	case isUncordoned:
		return "cordoned"
	case isTolerated:
		return "dedicated to others"
	case isSound:
		return "unable to start work ('berth nodes' says why)"
	case runsForUser:
		return "closed to this user's commands (an agent that is not root cannot keep users apart)"
	case hasAgent:
		return "external (no agent to run a command)"
	case hasRoom:
		return "short of " + req.shape.amount(c.resource).String()
	case unreserved:
		return "reserved for " + e.reservation.job
	default:
		return "ruled out by '" + e.text(req, c) + "'"
	}
}

// failure says how n fails c.
func (e *Engine) failure(req *Request, c *condition, n *node) string {
	if failure := req.phrase(c).Failure; failure != "" {
		return failure
	}
	var detail string
	switch c.kind {
	case isUp, isUncordoned, hasAgent, unreserved:
		return e.blame(req, c)
	case isSound:
		return "unable to start work: " + n.spec.Fault
	case runsForUser:
		return accountFailure(n)
	case isTolerated:
		return fmt.Sprintf("dedicated to %q, which the job does not tolerate", n.value(e.columns[fleet.Dedicated]).text)
	case hasRoom:
		a := req.shape.amount(c.resource)
		capacity, free := n.supply(a)
		if names := n.cordonsOf(a.name); len(names) > 0 {
			whole, _ := n.uncordoned().supply(a)
			return fmt.Sprintf("needs %s: %s of %s free, with %s cordoned", a, rounded(a.name, free), rounded(a.name, whole), brief(cordonText(a.name, names)))
		}
		if capacity < a.units {
			return fmt.Sprintf("needs %s: it has %s in all", a, rounded(a.name, capacity))
		}
		return fmt.Sprintf("needs %s: %s of %s free", a, rounded(a.name, free), rounded(a.name, capacity))
	case meetsRule, missesRule:
		detail = few(e.ruleFacts(c, n))
	case atLeast, atMost, withinSkew:
		tally := e.tally(req.counters[c.counter])
		detail = "it has no " + tally.scope.key
		if domain := n.value(tally.scope); domain != nil {
			detail = fmt.Sprintf("%s has %d", domain.name(), tally.counts[domain])
		}
	case inScope:
		detail = "it has no " + req.job.Together
	case inDomain:
		detail = "it is elsewhere"
	case unguarded:
		domain := n.value(e.columns[c.guard.owners.scope])
		detail = domain.name() + " runs " + e.ownerIn(domain, c.guard)
	}
	return e.text(req, c) + ": " + detail
}

// name calls a domain by its scope and value.
func (v *value) name() string {
	if v.column.key == fleet.NodeID {
		return "it"
	}
	return v.column.key + " " + v.text
}

// ruleFacts lists what n, or its domain, has of each thing that c's rules test.
func (e *Engine) ruleFacts(c *condition, n *node) (facts []string) {
	if c.probes == nil {
		c.probes = distinctTests(c.rules)
	}
	for _, o := range c.probes {
		facts = append(facts, e.attributeFact(o, n))
	}
	for _, r := range c.rules {
		facts = append(facts, e.instanceFacts(r, n)...)
	}
	e.step(500 * len(facts))
	return distinct(facts)
}

// distinct drops each text that has come before.
func distinct(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(texts, func(text string) bool {
		repeat := seen[text]
		seen[text] = true
		return repeat
	})
}

// distinctTests keeps one test of each key for each way in which it may be read.
func distinctTests(rules []*rule) []*attributeTest {
	type probe struct {
		key string
		as  fleet.Type
	}
	tests, seen := []*attributeTest{}, map[probe]bool{}
	for _, r := range rules {
		for i := range r.tests {
			o := &r.tests[i]
			p := probe{o.Key, fleet.String}
			if isComparison(o.Op) {
				p.as = o.operand(0).comparedAs(fleet.String)
			}
			if !seen[p] {
				seen[p] = true
				tests = append(tests, o)
			}
		}
	}
	return tests
}

func (e *Engine) instanceFacts(r *rule, n *node) (facts []string) {
	for _, c := range slices.Concat(r.present, r.absent) {
		tally := e.tally(c)
		domain := n.value(tally.scope)
		if domain == nil {
			return []string{"it has no " + r.Scope}
		}
		facts = append(facts, fmt.Sprintf("%s runs %s with %s", domain.name(), plural(tally.counts[domain], "instance"), brief(c.match.String())))
	}
	return facts
}

func (e *Engine) attributeFact(o *attributeTest, n *node) string {
	v := n.value(e.column(o.Key))
	if v == nil {
		return "it has no " + o.Key
	}
	fact := "it has " + o.Key
	if v.text != "" {
		fact = "it has " + affinity.Operator{Op: affinity.In, Key: o.Key, Values: []string{v.text}}.String()
	}
	if isComparison(o.Op) {
		if as := o.operand(0).comparedAs(v.column.typ); as != "" && !v.reading().is(as) {
			fact += ", which is no " + string(as)
		}
	}
	return brief(fact)
}
