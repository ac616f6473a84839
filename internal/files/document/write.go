package document

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// NewText returns a scalar that every reader will take as text.
func NewText(text string) *Value { return &Value{Text: text} }

// NewLiteral returns a number, a boolean or null, spelt as JSON spells it.
func NewLiteral(text string) *Value { return &Value{Kind: LiteralKind, Text: text} }

// NewInt returns a whole number.
func NewInt[N int | int64](n N) *Value { return NewLiteral(strconv.FormatInt(int64(n), 10)) }

// NewMap returns an empty map.
func NewMap() *Value { return &Value{Kind: MapKind} }

// NewList returns a list of the items, each as write gives it.
func NewList[V any](items []V, write func(V) *Value) *Value {
	list := &Value{Kind: ListKind, Items: make([]*Value, len(items))}
	for i, item := range items {
		list.Items[i] = write(item)
	}
	return list
}

// Set adds a key that the map v does not have yet. A nil value is left out.
func (v *Value) Set(key string, value *Value) {
	if value != nil {
		v.Entries = append(v.Entries, Entry{Key: key, Value: value})
	}
}

// WriteJSON writes root as indented JSON.
func WriteJSON(w io.Writer, root *Value) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), root)
}

// MarshalJSONTo implements [json.MarshalerTo]. A scalar that was read from a
// file has no type, so it is written as text, unless it is null.
func (v *Value) MarshalJSONTo(encoder *jsontext.Encoder) error {
	switch v.Kind {
	case TextKind:
		return encoder.WriteToken(jsontext.String(v.Text))
	case LiteralKind:
		return encoder.WriteValue(jsontext.Value(v.Text))
	case ListKind:
		return json.MarshalEncode(encoder, v.Items)
	case MapKind:
		return v.marshalEntries(encoder)
	}
	return encoder.WriteToken(jsontext.Null)
}

// marshalEntries keeps the order of the keys, which a Go map would lose.
func (v *Value) marshalEntries(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, e := range v.Entries {
		if err := encoder.WriteToken(jsontext.String(e.Key)); err != nil {
			return err
		}
		if err := e.Value.MarshalJSONTo(encoder); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndObject)
}

// WriteYAML writes the map root as YAML. Each item of a list of maps gets one
// line, so that grep and diff work on nodes and jobs.
//
// The library's encoder keeps every event of a document until the end, and
// 50,000 nodes make millions. So each line is encoded by itself: block YAML at
// one indentation can be joined end to end. That list of events, which each
// encoder grows afresh, is still most of the cost: some 30 KB of garbage for a node.
func WriteYAML(w io.Writer, root *Value) error {
	if len(root.Entries) == 0 {
		return encodeYAML(w, yamlFlow(root))
	}
	out := bufio.NewWriter(w)
	for _, e := range root.Entries {
		if err := writeYAMLField(out, e); err != nil {
			return err
		}
	}
	return out.Flush()
}

func writeYAMLField(w io.Writer, e Entry) error {
	items := e.Value.Items
	if len(items) == 0 || items[0].Kind != MapKind {
		return encodeYAML(w, block(yaml.MappingNode, yamlText(e.Key), yamlFlow(e.Value)))
	}
	for i, item := range items {
		piece := block(yaml.SequenceNode, yamlFlow(item))
		if i == 0 {
			piece = block(yaml.MappingNode, yamlText(e.Key), piece)
		}
		if err := encodeYAML(w, piece); err != nil {
			return err
		}
	}
	return nil
}

func encodeYAML(w io.Writer, node *yaml.Node) error {
	encoder := yaml.NewEncoder(w)
	// A list under a key is then indented as one that stands alone: not at all.
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(node); err != nil {
		return err
	}
	return encoder.Close()
}

func block(kind yaml.Kind, content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: kind, Content: content}
}

// yamlFlow returns v in the style that takes one line.
func yamlFlow(v *Value) *yaml.Node {
	switch v.Kind {
	case ListKind:
		node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range v.Items {
			node.Content = append(node.Content, yamlFlow(item))
		}
		return node
	case MapKind:
		node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
		for _, e := range v.Entries {
			node.Content = append(node.Content, yamlText(e.Key), yamlFlow(e.Value))
		}
		return node
	case TextKind:
		return yamlText(v.Text)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: v.Text}
}

// yaml11Words are not text to the many tools that follow YAML 1.1. In a node, the library quotes only by YAML 1.2.
var yaml11Words = []string{"y", "n", "yes", "no", "on", "off", "=", "<<"}

func yamlText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// Only double quotes have escapes, which keep a line break on one line.
	needsEscapes := strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	if needsEscapes || slices.Contains(yaml11Words, strings.ToLower(text)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
