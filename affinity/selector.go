// Package affinity is the vocabulary of placement rules: operators, the
// selectors that join them, the rules that use those, and the text of each.
package affinity

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
)

// Op is the test that an [Operator] makes on a key.
type Op string

// The operators. The four comparisons are for node attributes only.
const (
	Exists    Op = "LABEL_EXISTS"     // the key is there
	NotExists Op = "LABEL_NOT_EXISTS" // it is not
	In        Op = "LABEL_IN"         // it is there, and some value is listed
	NotIn     Op = "LABEL_NOT_IN"     // it is there, and no value is listed
	NoneOf    Op = "LABEL_NONE_OF"    // it is absent, or no value is listed
	GT        Op = "LABEL_GT"
	GE        Op = "LABEL_GE"
	LT        Op = "LABEL_LT"
	LE        Op = "LABEL_LE"
)

const maxOperators = 64

// Operator is one test on one key.
type Operator struct {
	Op     Op       `json:"op"`
	Key    string   `json:"key"`
	Values []string `json:"values,omitempty"`
}

// Selector is a list of operators, all of which must hold.
type Selector []Operator

var signs = map[Op]string{In: "=", NoneOf: "!=", GT: ">", GE: ">=", LT: "<", LE: "<="}

// String gives the text that [ParseSelector] reads.
func (o Operator) String() string {
	values := make([]string, len(o.Values))
	for i, value := range o.Values {
		values[i] = quote(value)
	}
	list := strings.Join(values, ",")
	switch {
	case o.Op == Exists:
		return o.Key
	case o.Op == NotExists:
		return "!" + o.Key
	case o.Op == NotIn:
		return o.Key + " notin (" + list + ")"
	case len(values) == 1:
		return o.Key + signs[o.Op] + list
	case o.Op == In:
		return o.Key + " in (" + list + ")"
	default:
		return o.Key + " " + signs[o.Op] + " (" + list + ")"
	}
}

// String gives the text that [ParseSelector] reads.
func (s Selector) String() string {
	texts := make([]string, len(s))
	for i, o := range s {
		texts[i] = o.String()
	}
	return strings.Join(texts, ", ")
}

// Check says what is wrong with s as a selector of the given kind, if anything.
func (s Selector) Check(kind Kind) error {
	if len(s) == 0 {
		return errors.New("there is no operator; give at least one, such as disk=ssd")
	}
	if len(s) > maxOperators {
		return fmt.Errorf("there are %d operators; the limit is %d", len(s), maxOperators)
	}
	for _, o := range s {
		if err := o.check(kind); err != nil {
			return err
		}
	}
	return nil
}

func (o Operator) check(kind Kind) error {
	if err := scalar.CheckName(o.Key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	for _, value := range o.Values {
		if err := scalar.CheckValue(value); err != nil {
			return fmt.Errorf("%s: %w", o.Key, err)
		}
	}
	switch o.Op {
	case Exists, NotExists:
		if len(o.Values) > 0 {
			return fmt.Errorf("%s on %q takes no values; drop them, or use %s or %s", o.Op, o.Key, In, NoneOf)
		}
	case In, NotIn, NoneOf:
		if len(o.Values) == 0 {
			return fmt.Errorf("%s on %q has no value; list one, or use %s or %s", o.Op, o.Key, Exists, NotExists)
		}
	case GT, GE, LT, LE:
		return o.checkComparison(kind)
	default:
		hint := spelling.Hint(string(o.Op), string(Exists), string(NotExists), string(In), string(NotIn), string(NoneOf))
		if hint == "" {
			hint = "; use LABEL_ and one of EXISTS, NOT_EXISTS, IN, NOT_IN, NONE_OF, GT, GE, LT, LE"
		}
		return fmt.Errorf("%q on %q is not an operator%s", o.Op, o.Key, hint)
	}
	return nil
}

func (o Operator) checkComparison(kind Kind) error {
	if kind == Instance {
		return fmt.Errorf("%s compares, but instance labels have no order; use = or in (...)", o)
	}
	if len(o.Values) != 1 {
		return fmt.Errorf("%s on %q has %d values; give exactly one", o.Op, o.Key, len(o.Values))
	}
	_, number := scalar.Number(o.Values[0])
	_, version := scalar.ParseVersion(o.Values[0])
	if !number && !version {
		return fmt.Errorf("%s: %q is neither a number nor a version; write one such as 16, 40Gi or v3.9, or use =", o, o.Values[0])
	}
	return nil
}

func bareRune(r rune) bool { return scalar.NameRune(r) || r == '+' }

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(value string) string {
	// A leading mark could merge with the sign before it: = and U+0338 normalise to ≠.
	first, _ := utf8.DecodeRuneInString(value)
	if value != "" && !unicode.IsMark(first) && !strings.ContainsFunc(value, func(r rune) bool { return !bareRune(r) }) {
		return value
	}
	return `"` + escapes.Replace(value) + `"`
}
