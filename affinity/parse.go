package affinity

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
)

// SyntaxError is a fault at one place in the text of a selector.
type SyntaxError struct {
	Text    string
	Column  int // in characters, from 1
	Problem string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("column %d of '%.200s': %s", e.Column, e.Text, e.Problem)
}

// ParseSelector reads text such as `disk=ssd, cores>=16, !spot`. An instance
// selector may also write k:v for k=v.
func ParseSelector(kind Kind, text string) (Selector, error) {
	p := parser{text: norm.NFC.String(text), kind: kind}
	selector, err := p.selector()
	if err != nil {
		return nil, err
	}
	if !p.done() {
		return nil, p.fail("a scope has no place here; drop it")
	}
	return selector, selector.Check(kind)
}

// ParseRule reads a rule from one of [Words] and a selector, which for an
// instance rule may end in a scope: ParseRule("not-with", "app=db @rack").
func ParseRule(word, text string) (Rule, error) {
	var rule Rule
	for _, w := range words {
		if w.word == word {
			rule.Kind, rule.Type = w.kind, w.typ
		}
	}
	if rule.Kind == "" {
		return Rule{}, fmt.Errorf("%q is none of %s%s", word, strings.Join(Words(), ", "), spelling.Hint(word, Words()...))
	}
	p := parser{text: norm.NFC.String(text), kind: rule.Kind}
	var err error
	if rule.Selector, err = p.selector(); err != nil {
		return Rule{}, err
	}
	if p.take("@") {
		if rule.Scope = p.run(scalar.NameRune); rule.Scope == "" {
			return Rule{}, p.fail("expected a scope after @, such as @rack")
		}
		if p.space(); !p.done() {
			return Rule{}, p.fail("the scope covers the whole rule and comes last; move it to the end")
		}
	}
	return rule, rule.Check()
}

type parser struct {
	text string
	at   int
	kind Kind
}

func (p *parser) rest() string { return p.text[p.at:] }
func (p *parser) done() bool   { return p.at == len(p.text) }
func (p *parser) space() bool  { return p.run(unicode.IsSpace) != "" }

func (p *parser) take(prefix string) bool {
	if !strings.HasPrefix(p.rest(), prefix) {
		return false
	}
	p.at += len(prefix)
	return true
}

func (p *parser) run(accept func(rune) bool) string {
	start := p.at
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.rest(), accept))
	return p.text[start:p.at]
}

func (p *parser) fail(format string, args ...any) error {
	return &SyntaxError{p.text, utf8.RuneCountInString(p.text[:p.at]) + 1, fmt.Sprintf(format, args...)}
}

// selector stops at the end of the text, or before the @ of a scope.
func (p *parser) selector() (Selector, error) {
	var selector Selector
	afterValue := false // the last operator ended in a value, and no space follows its comma
	for {
		afterValue = !p.space() && afterValue
		start := p.at
		o, err := p.operator()
		if err != nil {
			return nil, err
		}
		if afterValue && o.Op == Exists {
			last := selector[len(selector)-1]
			either := Operator{last.Op, last.Key, []string{last.Values[0], o.Key}}
			p.at = start
			return nil, p.fail("is %s a second value or a second key? Write '%s' for a value, or '%s, %s' for a key", o.Key, either, last, o.Key)
		}
		selector = append(selector, o)
		afterValue = (o.Op == In || o.Op == NoneOf) && p.text[p.at-1] != ')'
		spaced := p.space()
		switch {
		case p.done(), spaced && strings.HasPrefix(p.rest(), "@"):
			return selector, nil
		case !p.take(","):
			return nil, p.stray(o, spaced)
		}
	}
}

// stray explains text that stands where a comma should.
func (p *parser) stray(last Operator, spaced bool) error {
	word := strings.ToLower(strings.Fields(p.rest())[0])
	next, _ := utf8.DecodeRuneInString(strings.TrimSpace(p.rest()))
	switch {
	case word == "and" || next == '&' || next == ';':
		return p.fail("join operators with a comma, which means AND")
	case word == "or" || next == '|':
		return p.fail("a selector has no OR; write '%s in (a,b)', or give a second rule", last.Key)
	case word == "not" && last.Op == Exists:
		return p.fail("write 'notin' as one word")
	case last.Op == Exists && last.Key == "not":
		return p.fail("write '!%s' for a key that must be absent", strings.Fields(p.rest())[0])
	case next == '@':
		return p.fail("put a space before the @ of a scope, or double quotes round a value that has an @")
	case next == ':' && last.Op == Exists:
		return p.fail("write %s=VALUE; the colon is for instance labels", last.Key)
	case last.Op == NotExists && (next == '=' || next == ':'):
		return p.fail("! only tests that a key is absent; write %s!=VALUE", last.Key)
	case len(last.Values) == 0 && !spaced:
		return p.fail("unexpected %q; a key has letters, digits and _ - . /", next)
	case len(last.Values) == 0:
		return p.fail("expected a comma or one of = != < <= > >= in notin")
	default:
		return p.fail("unexpected %q; put a comma between operators, and double quotes round a value with spaces or punctuation", next)
	}
}

var infixes = []struct {
	text string
	op   Op
}{{"==", In}, {"!=", NoneOf}, {">=", GE}, {"<=", LE}, {"=", In}, {">", GT}, {"<", LT}}

func (p *parser) operator() (Operator, error) {
	o := Operator{Op: Exists}
	if p.take("!") {
		o.Op = NotExists
		p.space()
	}
	if o.Key = p.run(scalar.NameRune); o.Key == "" {
		return o, p.fail("expected a key, as in disk=ssd, cores>=16 or !spot")
	}
	if o.Op == NotExists {
		return o, nil
	}
	var err error
	if p.kind == Instance && p.take(":") {
		o.Op, o.Values = In, []string{p.run(func(r rune) bool { return bareRune(r) || r == ':' })}
		if o.Values[0] == "" && strings.HasPrefix(p.rest(), `"`) {
			o.Values[0], err = p.value()
		}
		return o, err
	}
	afterKey := p.at
	p.space()
	for _, infix := range infixes {
		if p.take(infix.text) {
			o.Op = infix.op
			o.Values, err = p.operand(o)
			return o, err
		}
	}
	switch strings.ToLower(p.run(scalar.NameRune)) {
	case "in":
		o.Op = In
	case "notin":
		o.Op = NotIn
	default:
		p.at = afterKey
		return o, nil
	}
	o.Values, err = p.list()
	return o, err
}

func (p *parser) operand(o Operator) ([]string, error) {
	p.space()
	if strings.HasPrefix(p.rest(), "(") {
		if o.Op == NoneOf {
			return p.list()
		}
		return nil, p.fail("%s takes one value; write '%s in (a,b)' for a list", signs[o.Op], o.Key)
	}
	value, err := p.value()
	return []string{value}, err
}

func (p *parser) list() ([]string, error) {
	if p.space(); !p.take("(") {
		return nil, p.fail("expected a list in parentheses, such as (a,b)")
	}
	var values []string
	for {
		p.space()
		value, err := p.value()
		if err != nil {
			return nil, err
		}
		values = append(values, value)
		if p.space(); p.take(")") {
			return values, nil
		}
		if !p.take(",") {
			return nil, p.fail("expected a comma or ')'; put double quotes round a value with spaces or punctuation")
		}
	}
}

func (p *parser) value() (string, error) {
	start := p.at
	if !p.take(`"`) {
		if value := p.run(bareRune); value != "" {
			return value, nil
		}
		return "", p.fail(`expected a value; put double quotes round one with punctuation, and write "" for the empty one`)
	}
	var value strings.Builder
	for !p.done() {
		switch {
		case p.take(`"`):
			return value.String(), nil
		case p.take(`\"`), p.take(`\\`):
		default:
			p.at++
		}
		value.WriteByte(p.text[p.at-1])
	}
	p.at = start
	return "", p.fail(`this quote is never closed; add a "`)
}
