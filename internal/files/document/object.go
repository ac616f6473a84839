package document

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/spelling"
)

// Reader turns the values of one file into Go types. It keeps the first error
// and gives zero values after one, so that a caller checks only once, at the end.
type Reader struct {
	*files.File
	Err error
}

// Failf records an error at a line, unless there is an earlier one.
func (r *Reader) Failf(line int, format string, args ...any) {
	if r.Err == nil {
		r.Err = r.Errorf(line, format, args...)
	}
}

// Check records err, if it is not nil, as an error in the thing that what names.
func (r *Reader) Check(line int, what string, err error) {
	if err != nil {
		r.Failf(line, "%s: %w", what, err)
	}
}

// Scalar reads v as it is spelt. what names it in an error.
func (r *Reader) Scalar(what string, v *Value) string {
	switch v.Kind {
	case ListKind, MapKind:
		r.Failf(v.Line, `%s: expected text, not %s; put quotes around text that has brackets or ": "`, what, v.Describe())
	case JSONNullKind:
		r.Failf(v.Line, "%s: null is not a value; give one, or leave it out", what)
	}
	return v.Text
}

// Item is [Reader.Scalar] for an item of a list, where a lone dash is a mistake.
func (r *Reader) Item(what string, v *Value) string {
	if v.Kind == BlankKind {
		r.Failf(v.Line, `%s: an item is empty; drop it, or write ""`, what)
	}
	return r.Scalar(what, v)
}

// CheckDecimalComma catches {cpu: 1,5}, which YAML reads as cpu: 1 and a key 5.
func (r *Reader) CheckDecimalComma(what string, e Entry) {
	if e.Value.Kind == BlankKind && strings.IndexAny(e.Key, "0123456789") == 0 {
		r.Failf(e.Line, "%s: %q stands alone; inside { } a comma ends a value, so write decimals with a point, and quote text that has a comma", what, e.Key)
	}
}

// Shape describes a map whose keys are fixed.
type Shape struct {
	// Name is for messages, as in "a job".
	Name string
	Keys []string
	// Hints has advice for keys that belong elsewhere or have another name.
	Hints map[string]string
}

// Object is a map that has been checked against its [Shape].
type Object struct {
	*Reader
	*Value
}

// Object checks that v is a map with only the keys of s.
func (r *Reader) Object(v *Value, s Shape) Object {
	if v.Kind != MapKind {
		r.failNotMap(v, v.Line, "expected "+s.Name+", a map such as {"+s.Keys[0]+": ...}")
	}
	for _, e := range v.Entries {
		if !slices.Contains(s.Keys, e.Key) {
			r.Failf(e.Line, "no field %q%s", e.Key, s.hint(e))
			break
		}
	}
	return Object{r, v}
}

func (r *Reader) failNotMap(v *Value, line int, expected string) {
	switch {
	case strings.Contains(v.Text, "\u00a0"):
		r.Failf(v.Line, "%s", noBreakSpace)
	case strings.Contains(v.Text, ":"):
		r.Failf(v.Line, "%s; put a space after the colon", expected)
	default:
		r.Failf(line, "%s, not %s", expected, v.Describe())
	}
}

// hint guesses what the author of an unknown key meant.
func (s Shape) hint(e Entry) string {
	nearMiss := spelling.Hint(e.Key, s.Keys...)
	beforeColon, _, hasColon := strings.Cut(e.Key, ":")
	switch {
	case s.Hints[e.Key] != "":
		return "; " + s.Hints[e.Key]
	case strings.Contains(e.Key, "\u00a0"):
		return "; " + noBreakSpace
	case nearMiss != "":
		return nearMiss
	case hasColon && slices.Contains(s.Keys, beforeColon):
		return "; put a space after the colon"
	case e.Value.Kind == BlankKind:
		return "; inside { }, put quotes around text that has a comma"
	}
	return "; " + s.Name + " has " + strings.Join(s.Keys, ", ")
}

// Get returns a field's value, or nil if it is absent or null.
func (o Object) Get(key string) *Value {
	e := o.Find(key)
	if e == nil || e.Value.IsNull() {
		return nil
	}
	return e.Value
}

// LineOf returns the line of a field, or else of the object.
func (o Object) LineOf(key string) int {
	e := o.Find(key)
	if e == nil {
		return o.Line
	}
	return e.Line
}

// Verbatim reads a field's text untouched.
func (o Object) Verbatim(key string) (text string, given bool) {
	v := o.Get(key)
	if v == nil {
		return "", false
	}
	if v.Kind == BlankKind {
		o.Failf(o.LineOf(key), "%s has no value; give one, or drop the line", key)
	}
	return o.Scalar(key, v), true
}

// List returns the items of a field. A lone map or scalar stands for a list of one.
func (o Object) List(key string) []*Value {
	v := o.Get(key)
	switch {
	case v == nil || v.Kind == BlankKind:
		return nil
	case v.Kind == ListKind:
		return v.Items
	default:
		return []*Value{v}
	}
}

// Pairs returns the entries of a field whose keys the user chooses. example shows one, for an error.
func (o Object) Pairs(key, example string) []Entry {
	v := o.Get(key)
	if v == nil || v.Kind == BlankKind {
		return nil
	}
	if v.Kind != MapKind {
		o.failNotMap(v, o.LineOf(key), key+": expected a map such as {"+example+"}")
	}
	return v.Entries
}
