package files

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// syntax is how a format spells a map of fields. Both give each item of a list
// of maps one line, so that grep and diff work on nodes and rules, which the
// libraries' encoders cannot be made to do.
type syntax struct {
	open, close           string // round the fields
	field, comma          string // before each field; after each field or item but the last
	list, item, listClose string // a list of maps
	key, text             func(string) string
}

var (
	yamlSyntax = syntax{item: "  - ", key: yamlKey, text: yamlText}
	jsonSyntax = syntax{open: "{\n", close: "\n}", field: "  ", comma: ",", list: " [", item: "    ", listClose: "\n  ]", key: jsonText, text: jsonText}
)

type emitter struct {
	syntax
	out *bufio.Writer // keeps the first error for Flush
}

func (e emitter) write(texts ...string) {
	for _, text := range texts {
		_, _ = e.out.WriteString(text)
	}
}

func emit(w io.Writer, root *value, s syntax) error {
	e := emitter{s, bufio.NewWriter(w)}
	if len(root.entries) == 0 {
		e.write("{}\n")
		return e.out.Flush()
	}
	e.write(e.open)
	for i, field := range root.entries {
		if i > 0 {
			e.write(e.comma, "\n")
		}
		e.write(e.field, e.key(field.key), ":")
		if items := field.value.items; len(items) > 0 && items[0].kind == mapKind {
			e.lines(items)
		} else {
			e.write(" ")
			e.inline(field.value)
		}
	}
	e.write(e.close, "\n")
	return e.out.Flush()
}

func (e emitter) lines(items []*value) {
	e.write(e.list)
	for i, item := range items {
		if i > 0 {
			e.write(e.comma)
		}
		e.write("\n", e.item)
		e.inline(item)
	}
	e.write(e.listClose)
}

func (e emitter) inline(v *value) {
	switch v.kind {
	case bareKind:
		e.write(v.text)
	case listKind:
		e.write("[")
		for i, item := range v.items {
			if i > 0 {
				e.write(", ")
			}
			e.inline(item)
		}
		e.write("]")
	case mapKind:
		e.write("{")
		for i, field := range v.entries {
			if i > 0 {
				e.write(", ")
			}
			e.write(e.key(field.key), ": ")
			e.inline(field.value)
		}
		e.write("}")
	default:
		e.write(e.text(v.text))
	}
}

// yamlText quotes whatever any version of YAML might read as other than text.
// Go's escapes are all YAML's too.
func yamlText(text string) string {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./=", r)
	}
	if text == "" || strings.ContainsFunc(text, odd) {
		return strconv.Quote(text)
	}
	switch strings.ToLower(text) {
	case "true", "false", "yes", "no", "y", "n", "on", "off", "null":
		return strconv.Quote(text)
	}
	if strings.IndexAny(text, "0123456789_-.=") == 0 && !strings.HasPrefix(text, "./") && !strings.HasSuffix(text, "i") {
		return strconv.Quote(text)
	}
	return text
}

// yamlKey marks a long key, since YAML looks only 1024 characters ahead for a colon.
func yamlKey(key string) string {
	text := yamlText(key)
	if len(text) > 1000 {
		return "? " + text + " "
	}
	return text
}

func jsonText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return `"` + text + `"`
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}
