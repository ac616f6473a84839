package files

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
)

// reader turns values into Go types. It keeps the first fault and gives zero
// values after one, so that a field takes one line to read.
type reader struct {
	*File
	err error
}

func (r *reader) fail(line int, format string, args ...any) {
	if r.err == nil {
		r.err = r.fault(line, format, args...)
	}
}

func (r *reader) check(line int, what string, err error) {
	if err != nil {
		r.fail(line, "%s: %w", what, err)
	}
}

// text reads a scalar as it is spelt.
func (r *reader) text(what string, v *value) string {
	switch v.kind {
	case listKind, mapKind:
		r.fail(v.line, `%s: expected text, not %s; put quotes round text that has brackets or ": "`, what, v.describe())
	case jsonNullKind:
		r.fail(v.line, `%s: null is no value; give one, or leave it out`, what)
	}
	return v.text
}

// clean gives names and values the form in which rules match them.
func clean(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

// shape describes a map whose keys are fixed.
type shape struct {
	name   string
	fields []string
	// mends go with keys that belong elsewhere or have another name.
	mends map[string]string
}

// object is a map that has been checked against its shape.
type object struct {
	*reader
	*value
}

func (r *reader) object(v *value, s shape) object {
	if v.kind != mapKind {
		r.notMap(v, v.line, "expected "+s.name+", a map such as {"+s.fields[0]+": ...}")
	}
	for _, e := range v.entries {
		if !slices.Contains(s.fields, e.key) {
			r.fail(e.line, "no field %q%s", e.key, s.mend(e))
			break
		}
	}
	return object{r, v}
}

func (r *reader) notMap(v *value, line int, expected string) {
	switch {
	case strings.Contains(v.text, "\u00a0"):
		r.fail(v.line, "%s", noBreakSpace)
	case strings.Contains(v.text, ":"):
		r.fail(v.line, "%s; put a space after the colon", expected)
	default:
		r.fail(line, "%s, not %s", expected, v.describe())
	}
}

func (s shape) mend(e entry) string {
	if mend, ok := s.mends[e.key]; ok {
		return "; " + mend
	}
	if strings.Contains(e.key, "\u00a0") {
		return "; " + noBreakSpace
	}
	if hint := spelling.Hint(e.key, s.fields...); hint != "" {
		return hint
	}
	if key, _, ok := strings.Cut(e.key, ":"); ok && slices.Contains(s.fields, key) {
		return "; put a space after the colon"
	}
	if e.value.kind == blankKind {
		return "; inside { }, put quotes round text that has a comma"
	}
	return "; " + s.name + " has " + strings.Join(s.fields, ", ")
}

// get returns nil for a field that is absent or null.
func (o object) get(key string) *value {
	if e := o.find(key); e != nil && !e.value.isNull() {
		return e.value
	}
	return nil
}

// lineOf returns the line of a field, or else of the object.
func (o object) lineOf(key string) int {
	if e := o.find(key); e != nil {
		return e.line
	}
	return o.line
}

// verbatim reads a field's text untouched.
func (o object) verbatim(key string) (text string, given bool) {
	v := o.get(key)
	if v == nil {
		return "", false
	}
	if v.kind == blankKind {
		o.fail(o.lineOf(key), "%s has no value; give one, or drop the line", key)
	}
	return o.reader.text(key, v), true
}

func (o object) word(key string) string {
	text, _ := o.verbatim(key)
	return clean(text)
}

// parsed reads a field with parse, and gives nil if it is absent.
func parsed[T any](o object, key string, parse func(string) (T, error)) *T {
	text, given := o.verbatim(key)
	if !given {
		return nil
	}
	result, err := parse(strings.TrimSpace(text))
	o.check(o.lineOf(key), key, err)
	return &result
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func (o object) flag(key string) bool { return orZero(parsed(o, key, parseFlag)) }
func (o object) whole(key string) int { return orZero(parsed(o, key, parseWhole)) }

func parseFlag(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New(strconv.Quote(text) + " is neither true nor false")
}

func parseWhole(text string) (int, error) {
	// A whole number may be spelt 12.0 or 1e3, but takes no unit.
	if number, ok := scalar.Number(text); ok && text[len(text)-1] <= '9' && number.IsInt() && number.Num().IsInt64() {
		return int(number.Num().Int64()), nil
	}
	return 0, errors.New(strconv.Quote(text) + " is not a whole number; write one such as 3")
}

// list reads a list. A lone map or scalar stands for a list of one.
func (o object) list(key string) []*value {
	switch v := o.get(key); {
	case v == nil || v.kind == blankKind:
		return nil
	case v.kind == listKind:
		return v.items
	default:
		return []*value{v}
	}
}

func (o object) words(key string) []string {
	var words []string
	for _, item := range o.list(key) {
		words = append(words, clean(o.item(key, item)))
	}
	return words
}

// item reads one text of a list.
func (r *reader) item(what string, v *value) string {
	if v.kind == blankKind {
		r.fail(v.line, `%s: an item is empty; drop it, or write ""`, what)
	}
	return r.text(what, v)
}

// pairs reads a map whose keys are the user's.
func (o object) pairs(key, example string) []entry {
	v := o.get(key)
	if v == nil || v.kind == blankKind {
		return nil
	}
	if v.kind != mapKind {
		o.notMap(v, o.lineOf(key), key+": expected a map such as {"+example+"}")
	}
	return v.entries
}
