package files

import (
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

var (
	ruleWords = affinity.Words()
	ruleShape = shape{
		name:   "a rule",
		fields: append(affinity.Words(), "scope", "mutual", "kind", "type", "operators"),
		// YAML 1.1 tools read a bare `on` as true, and write it back so.
		mends: map[string]string{"true": `a tool may have rewritten on; write "on", in quotes`, "per": `did you mean "scope"?`},
	}
	operatorShape = shape{name: "an operator", fields: []string{"op", "key", "values"}, mends: map[string]string{"operator": `did you mean "op"?`}}
	limitShape    = shape{name: "a limit", fields: []string{"match", "per", "min", "max", "mutual"}, mends: map[string]string{"scope": `did you mean "per"?`}}
	spreadShape   = shape{name: "a spread", fields: []string{"over", "maxSkew", "match"}, mends: map[string]string{"scope": `did you mean "over"?`}}
)

func (r *reader) rule(v *value) affinity.Rule {
	o := r.object(v, ruleShape)
	var rule affinity.Rule
	word := ""
	for _, w := range ruleWords {
		if o.find(w) == nil {
			continue
		}
		if word != "" {
			o.fail(max(o.lineOf(w), o.lineOf(word)), "%s and %s are two rules; start each with its own dash", word, w)
		}
		word = w
	}
	switch long := o.get("kind") != nil || o.get("type") != nil || o.get("operators") != nil; {
	case word != "" && long:
		o.fail(o.line, "%s says all that kind, type and operators would; keep one form", word)
	case word != "":
		rule = o.shortRule(word)
	case long:
		rule.Kind = affinity.Kind(strings.ToUpper(o.word("kind")))
		rule.Type = affinity.Type(strings.ToUpper(o.word("type")))
		rule.Selector = each(o, "operators", (*reader).operator)
	default:
		o.fail(o.line, "this rule says nothing; give it one of %s", strings.Join(ruleWords, ", "))
	}
	if scope := o.word("scope"); scope != "" {
		if rule.Scope != "" && rule.Scope != scope {
			o.fail(o.lineOf("scope"), "the rule has two scopes, %s and %s; keep one", rule.Scope, scope)
		}
		rule.Scope = scope
	}
	rule.Mutual = o.flag("mutual")
	return rule
}

func (o object) shortRule(word string) affinity.Rule {
	v := o.find(word).value
	if v.kind == listKind || v.kind == mapKind {
		o.fail(o.lineOf(word), "%s takes one selector such as 'disk=ssd, cores>=16', not %s; a comma means AND, and a second rule means OR", word, v.describe())
	}
	rule, err := affinity.ParseRule(word, o.reader.text(word, v))
	o.check(o.lineOf(word), word, err)
	return rule
}

func (r *reader) operator(v *value) affinity.Operator {
	o := r.object(v, operatorShape)
	return affinity.Operator{Op: affinity.Op(strings.ToUpper(o.word("op"))), Key: o.word("key"), Values: o.words("values")}
}

func (r *reader) limit(v *value) job.Limit {
	o := r.object(v, limitShape)
	return job.Limit{
		Match:  o.match(),
		Per:    o.word("per"),
		Min:    o.whole("min"),
		Max:    parsed(o, "max", parseWhole),
		Mutual: o.flag("mutual"),
	}
}

// spread takes a scope alone for a soft spread over it.
func (r *reader) spread(v *value) job.Spread {
	if v.kind == textKind {
		if v.text == "true" || v.text == "false" {
			r.fail(v.line, "spread takes a scope such as rack or node")
		}
		return job.Spread{Over: clean(v.text)}
	}
	o := r.object(v, spreadShape)
	return job.Spread{
		Over:    o.word("over"),
		MaxSkew: orZero(parsed(o, "maxSkew", positive("leave it out to make the spread a preference"))),
		Match:   o.match(),
	}
}

func (o object) match() affinity.Selector {
	return orZero(parsed(o, "match", func(text string) (affinity.Selector, error) {
		return affinity.ParseSelector(affinity.Instance, text)
	}))
}
