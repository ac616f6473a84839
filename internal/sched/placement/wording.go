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

// name calls a domain by its scope and value.
func (v *value) name() string {
	if v.column.key == fleet.NodeID {
		return "it"
	}
	return v.column.key + " " + v.text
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

// instanceFacts says what n's domain runs of each label that r tests.
func instanceFacts(ix *index, r *rule, n *node) (facts []string) {
	for _, c := range slices.Concat(r.present, r.absent) {
		tally := ix.tally(c)
		domain := n.value(tally.scope)
		if domain == nil {
			return []string{"it has no " + r.Scope}
		}
		facts = append(facts, fmt.Sprintf("%s runs %s with %s", domain.name(), plural(tally.counts[domain], "instance"), brief(c.match.String())))
	}
	return facts
}

// attributeFact says what a node has of the key that o tests: v, or nothing if that is nil.
func attributeFact(o *attributeTest, v *value) string {
	if v == nil {
		return "it has no " + o.Key
	}
	fact := "it has " + o.Key
	if v.text != "" {
		fact = "it has " + affinity.Operator{Op: affinity.In, Key: o.Key, Values: []string{v.text}}.String()
	}
	if isComparison(o.Op) {
		as := o.operand(0).comparedAs(v.column.typ)
		if as != "" && !v.reading().is(as) {
			fact += ", which is no " + string(as)
		}
	}
	return brief(fact)
}
