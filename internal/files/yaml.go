package files

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxAliased bounds the bytes that aliases add to a file when written out.
const maxAliased = 64 << 20

const noBreakSpace = "there is a no-break space, as in text copied from a web page; type a plain space"

type yamlParser struct {
	*File
	// anchors share their value with each alias, so that nothing is copied
	// before its size is known to be within bounds.
	anchors map[*yaml.Node]anchor
	// size counts the bytes so far with aliases written out; aliased, their share.
	size, aliased int
	// lines is the source, kept only if it may hold a lone !.
	lines [][]rune
}

type anchor struct {
	value *value
	size  int
}

var (
	loneBang       = regexp.MustCompile(`!(?:\s|$|<!>)`)
	startsWithBang = regexp.MustCompile(`^(?:&\S+\s+)?!`)
	yamlLineBreaks = strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
)

func (f *File) parseYAML() ([]*value, error) {
	p := yamlParser{File: f, anchors: map[*yaml.Node]anchor{}}
	if strings.Contains(f.text, "!") && loneBang.MatchString(f.text) {
		for line := range strings.SplitSeq(yamlLineBreaks.Replace(f.text), "\n") {
			p.lines = append(p.lines, []rune(line))
		}
	}
	var documents []*value
	for decoder := yaml.NewDecoder(strings.NewReader(f.text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, f.explainYAML(err)
		}
		document, err := p.value(node.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if document.kind != blankKind {
			documents = append(documents, document)
		}
	}
}

func (p *yamlParser) value(n *yaml.Node, depth int) (*value, error) {
	if n.Kind == yaml.AliasNode {
		return p.alias(n)
	}
	if depth > maxDepth {
		return nil, p.fault(n.Line, "lists and maps are nested past the limit of %d", maxDepth)
	}
	if err := p.checkTag(n); err != nil {
		return nil, err
	}
	start := p.size
	p.size += len(n.Value) + 4
	v := &value{line: n.Line, text: n.Value}
	switch {
	case n.Kind == yaml.MappingNode:
		v.kind = mapKind
		if err := p.entries(v, n.Content, depth+1); err != nil {
			return nil, err
		}
	case n.Kind == yaml.SequenceNode:
		v.kind = listKind
		for _, child := range n.Content {
			item, err := p.value(child, depth+1)
			if err != nil {
				return nil, err
			}
			v.items = append(v.items, item)
		}
	case n.Tag == "!!null" && n.Value == "":
		v.kind = blankKind
	case n.Tag == "!!null":
		v.kind = nullKind
	}
	if n.Anchor != "" {
		p.anchors[n] = anchor{v, p.size - start}
	} else {
		n.Content = nil // a large file is not held twice
	}
	return v, nil
}

func (p *yamlParser) alias(n *yaml.Node) (*value, error) {
	a, ok := p.anchors[n.Alias]
	if !ok {
		return nil, p.fault(n.Line, "*%s is used inside its own anchor; move it out", n.Value)
	}
	p.size += a.size
	if p.aliased += a.size; p.aliased > maxAliased {
		return nil, p.fault(n.Line, "written out, the aliases up to *%s are past the limit of %d MiB", n.Value, maxAliased>>20)
	}
	return a.value, nil
}

// checkTag keeps a selector's ! from vanishing. The parser drops a lone one, as
// in `on: ! spot`, without trace, so only the source can show it.
func (p *yamlParser) checkTag(n *yaml.Node) error {
	tag := ""
	if n.Style&yaml.TaggedStyle != 0 {
		switch n.Tag {
		case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge":
			return nil
		}
		tag = n.Tag
	} else if n.Kind == yaml.ScalarNode && n.Line <= len(p.lines) {
		line := p.lines[n.Line-1]
		from := min(n.Column-1, len(line))
		if startsWithBang.MatchString(string(line[from:min(from+len(n.Anchor)+16, len(line))])) {
			tag = "!"
		}
	}
	if tag == "" {
		return nil
	}
	return p.fault(n.Line, "YAML reads an unquoted %s as a tag; put the whole text in quotes: '%s'",
		strings.TrimSuffix(tag, ","), strings.TrimSpace(tag+" "+n.Value))
}

func (p *yamlParser) entries(v *value, content []*yaml.Node, depth int) error {
	v.entries = make([]entry, 0, len(content)/2)
	var merged []*value
	for i := 0; i < len(content); i += 2 {
		key, err := p.value(content[i], depth)
		if err != nil {
			return err
		}
		item, err := p.value(content[i+1], depth)
		switch {
		case err != nil:
			return err
		case key.kind == listKind || key.kind == mapKind:
			return p.fault(key.line, "a key cannot be %s; put quotes round text with brackets or braces", key.describe())
		case content[i].Tag != "!!merge":
			v.entries = append(v.entries, entry{key.text, content[i].Line, item})
		case item.kind == listKind:
			merged = append(merged, item.items...)
		default:
			merged = append(merged, item)
		}
	}
	if err := p.checkKeys(v.entries); err != nil || merged == nil {
		return err
	}
	return p.merge(v, merged)
}

// merge adds the keys that v lacks, an earlier source winning.
func (p *yamlParser) merge(v *value, sources []*value) error {
	has := map[string]bool{}
	for _, e := range v.entries {
		has[e.key] = true
	}
	for _, source := range sources {
		if source.kind != mapKind {
			return p.fault(v.line, "<< merges maps, and this is %s; give it an alias of a map", source.describe())
		}
		for _, e := range source.entries {
			if !has[e.key] {
				has[e.key] = true
				v.entries = append(v.entries, e)
			}
		}
	}
	return nil
}
