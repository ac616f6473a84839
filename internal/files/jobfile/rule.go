package jobfile

import (
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/job"
)

// Rules is a list of affinity rules. It reads the short form and the long one, and writes the short.
var Rules = document.ListOf(readRule, writeRule)

var (
	ruleWords = affinity.Words()
	ruleShape = document.Shape{
		Name: "a rule",
		Keys: append(affinity.Words(), "scope", "mutual", "kind", "type", "operators"),
		Hints: map[string]string{
			// YAML 1.1 tools read a bare on as true, and write it back so.
			"true": `a tool may have rewritten on; write "on", in quotes`,
			"per":  `did you mean "scope"?`,
		},
	}
	operatorSchema = document.NewSchema("an operator", map[string]string{"operator": `did you mean "op"?`},
		document.Bind("op", document.Keyword[affinity.Op](strings.ToUpper), func(o *affinity.Operator) *affinity.Op { return &o.Op }),
		document.Bind("key", document.Word, func(o *affinity.Operator) *string { return &o.Key }),
		document.Bind("values", document.Words, func(o *affinity.Operator) *[]string { return &o.Values }),
	)
)

func readRule(r *document.Reader, v *document.Value) affinity.Rule {
	o := r.Object(v, ruleShape)
	word := ruleWord(o)
	isLong := o.Get("kind") != nil || o.Get("type") != nil || o.Get("operators") != nil
	var rule affinity.Rule
	switch {
	case word != "" && isLong:
		o.Failf(o.Line, "%s says all that kind, type and operators would; keep one form", word)
	case word != "":
		rule = readShortRule(o, word)
	case isLong:
		rule.Kind = affinity.Kind(strings.ToUpper(document.Word.Read(o, "kind")))
		rule.Type = affinity.Type(strings.ToUpper(document.Word.Read(o, "type")))
		rule.Selector = document.ReadList(o, "operators", operatorSchema.Read)
	default:
		o.Failf(o.Line, "this rule says nothing; give it one of %s", strings.Join(ruleWords, ", "))
	}
	scope := document.Word.Read(o, "scope")
	if scope != "" {
		if rule.Scope != "" && rule.Scope != scope {
			o.Failf(o.LineOf("scope"), "the rule has two scopes, %s and %s; keep one", rule.Scope, scope)
		}
		rule.Scope = scope
	}
	rule.Mutual = document.Bool.Read(o, "mutual")
	return rule
}

// ruleWord returns the key of a rule in the short form, such as "not-with", or "" if it has none.
func ruleWord(o document.Object) string {
	found := ""
	for _, word := range ruleWords {
		if o.Find(word) == nil {
			continue
		}
		if found != "" {
			o.Failf(max(o.LineOf(word), o.LineOf(found)), "%s and %s are two rules; start each with its own dash", found, word)
		}
		found = word
	}
	return found
}

func readShortRule(o document.Object, word string) affinity.Rule {
	v := o.Find(word).Value
	if v.IsCollection() {
		o.Failf(o.LineOf(word), "%s takes one selector such as 'disk=ssd, cores>=16', not %s; a comma means AND, and a second rule means OR", word, v.Describe())
	}
	rule, err := affinity.ParseRule(word, o.Scalar(word, v))
	o.Check(o.LineOf(word), word, err)
	return rule
}

func writeRule(rule affinity.Rule) *document.Value {
	v := document.NewMap()
	v.Set(rule.Word(), document.NewText(rule.Selector.String()))
	v.Set("scope", document.Word.Write(rule.Scope))
	v.Set("mutual", document.Bool.Write(rule.Mutual))
	return v
}

var (
	limits      = document.ListOf(limitSchema.Read, limitSchema.Write)
	limitSchema = document.NewSchema("a limit", map[string]string{"scope": `did you mean "per"?`},
		document.Bind("match", instanceSelector, func(l *job.Limit) *affinity.Selector { return &l.Match }),
		document.Bind("per", document.Word, func(l *job.Limit) *string { return &l.Per }),
		document.Bind("min", document.Int, func(l *job.Limit) *int { return &l.Min }),
		document.Bind("max", document.OptionalInt, func(l *job.Limit) **int { return &l.Max }),
		document.Bind("mutual", document.Bool, func(l *job.Limit) *bool { return &l.Mutual }),
	)

	spreads      = document.ListOf(readSpread, spreadSchema.Write)
	spreadSchema = document.NewSchema("a spread", map[string]string{"scope": `did you mean "over"?`},
		document.Bind("over", document.Word, func(s *job.Spread) *string { return &s.Over }),
		document.Bind("maxSkew", positive("leave it out to make the spread a preference"), func(s *job.Spread) *int { return &s.MaxSkew }),
		document.Bind("match", instanceSelector, func(s *job.Spread) *affinity.Selector { return &s.Match }),
	)

	instanceSelector = document.Codec[affinity.Selector]{
		Read:  readInstanceSelector,
		Write: func(s affinity.Selector) *document.Value { return document.Text.Write(s.String()) },
	}
)

// readSpread takes a scope alone for a soft spread over it.
func readSpread(r *document.Reader, v *document.Value) job.Spread {
	if v.Kind != document.TextKind {
		return spreadSchema.Read(r, v)
	}
	if v.Text == "true" || v.Text == "false" {
		r.Failf(v.Line, "spread takes a scope such as rack or node")
	}
	return job.Spread{Over: files.Normalize(v.Text)}
}

func readInstanceSelector(o document.Object, key string) affinity.Selector {
	text, given := o.Verbatim(key)
	if !given {
		return nil
	}
	selector, err := affinity.ParseSelector(affinity.Instance, strings.TrimSpace(text))
	o.Check(o.LineOf(key), key, err)
	return selector
}
