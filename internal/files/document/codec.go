package document

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/scalar"
)

// Codec reads and writes fields of one type. What Write gives, Read takes back
// unchanged. An absent field reads as the zero value, and Write returns nil for that.
type Codec[V any] struct {
	Read  func(o Object, key string) V
	Write func(V) *Value
}

// The codecs of plain values.
var (
	// Text keeps every space, as a path or a script needs.
	Text = Codec[string]{readText, writeText}
	// Word is a name or a value, in the form in which rules match it.
	Word = Codec[string]{readWord, writeText}
	// Words is a list of those.
	Words = Codec[[]string]{readWords, func(words []string) *Value { return listOrNil(words, NewText) }}

	Bool         = Parsed(ParseBool, newBool)
	OptionalBool = Optional(ParseBool, newBool)
	Int          = Parsed(ParseInt[int], NewInt)
	Int64        = Parsed(ParseInt[int64], NewInt)
	OptionalInt  = Optional(ParseInt[int], NewInt)
)

func readText(o Object, key string) string {
	text, _ := o.Verbatim(key)
	return text
}

func writeText(text string) *Value {
	if text == "" {
		return nil
	}
	return NewText(text)
}

func readWord(o Object, key string) string { return files.Normalize(readText(o, key)) }

func readWords(o Object, key string) []string {
	var words []string
	for _, item := range o.List(key) {
		words = append(words, files.Normalize(o.Item(key, item)))
	}
	return words
}

// Keyword is a word in any letter case, which toCase brings to the usual one.
func Keyword[V ~string](toCase func(string) string) Codec[V] {
	return Codec[V]{
		Read:  func(o Object, key string) V { return V(toCase(readWord(o, key))) },
		Write: func(word V) *Value { return writeText(string(word)) },
	}
}

// Optional is a scalar for which absent and zero differ.
func Optional[V any](parse func(string) (V, error), format func(V) *Value) Codec[*V] {
	return Codec[*V]{
		Read: func(o Object, key string) *V {
			text, given := o.Verbatim(key)
			if !given {
				return nil
			}
			result, err := parse(strings.TrimSpace(text))
			o.Check(o.LineOf(key), key, err)
			return &result
		},
		Write: func(v *V) *Value {
			if v == nil {
				return nil
			}
			return format(*v)
		},
	}
}

// Parsed is a scalar that parse reads and format writes.
func Parsed[V comparable](parse func(string) (V, error), format func(V) *Value) Codec[V] {
	var zero V
	optional := Optional(parse, format)
	return Codec[V]{
		Read: func(o Object, key string) V {
			v := optional.Read(o, key)
			if v == nil {
				return zero
			}
			return *v
		},
		Write: func(v V) *Value {
			if v == zero {
				return nil
			}
			return format(v)
		},
	}
}

// ListOf is a list whose items read and write take one by one.
func ListOf[V any](read func(*Reader, *Value) V, write func(V) *Value) Codec[[]V] {
	return Codec[[]V]{
		Read:  func(o Object, key string) []V { return ReadList(o, key, read) },
		Write: func(items []V) *Value { return listOrNil(items, write) },
	}
}

// ReadList reads each item of a field, and stops at the first error.
func ReadList[V any](o Object, key string, read func(*Reader, *Value) V) []V {
	var list []V
	for _, item := range o.List(key) {
		if o.Err != nil {
			return nil
		}
		list = append(list, read(o.Reader, item))
	}
	return list
}

func listOrNil[V any](items []V, write func(V) *Value) *Value {
	if len(items) == 0 {
		return nil
	}
	return NewList(items, write)
}

// MapOf is a map whose keys the user chooses. read returns an entry's key and
// value, and example shows an entry, for an error. It is written in order of key.
func MapOf[V any](example string, read func(o Object, field string, e Entry) (string, V), write func(V) *Value) Codec[map[string]V] {
	return Codec[map[string]V]{
		Read: func(o Object, field string) map[string]V {
			entries := o.Pairs(field, example)
			if len(entries) == 0 {
				return nil
			}
			result := make(map[string]V, len(entries))
			for _, e := range entries {
				key, value := read(o, field, e)
				result[key] = value
			}
			return result
		},
		Write: func(values map[string]V) *Value {
			if len(values) == 0 {
				return nil
			}
			v := NewMap()
			for _, key := range slices.Sorted(maps.Keys(values)) {
				v.Set(key, write(values[key]))
			}
			return v
		},
	}
}

// TextMap is a map whose keys and values are kept untouched.
func TextMap(example string) Codec[map[string]string] {
	read := func(o Object, field string, e Entry) (string, string) {
		return e.Key, o.Scalar(field+": "+e.Key, e.Value)
	}
	return MapOf(example, read, NewText)
}

// ParseBool takes the words of both versions of YAML.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func newBool(b bool) *Value { return NewLiteral(strconv.FormatBool(b)) }

// ParseInt reads a whole number, which may be spelt 12.0 or 1e3, but takes no unit.
func ParseInt[N int | int64](text string) (N, error) {
	number, isNumber := scalar.Number(text)
	hasUnit := isNumber && text[len(text)-1] > '9'
	if !isNumber || hasUnit || !number.IsInt() || !number.Num().IsInt64() {
		return 0, fmt.Errorf("%q is not a whole number; write one such as 3", text)
	}
	return N(number.Num().Int64()), nil
}
