package document

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/files"
)

// maxAliased bounds the bytes that aliases add to a file when written out.
const maxAliased = 64 << 20

const noBreakSpace = "there is a no-break space, as in text copied from a web page; type a plain space"

// yamlParser turns the library's nodes into values, and refuses what the
// library would let through silently: tags, repeated keys and alias bombs.
type yamlParser struct {
	*files.File
	// anchors share their value with each alias, so that nothing is copied
	// before its size is known to be within bounds.
	anchors map[*yaml.Node]anchor
	// size counts the bytes so far with aliases written out; aliased, their share.
	size, aliased int
	// lines is the source, kept only if it may hold a lone !.
	lines [][]rune
}

type anchor struct {
	value *Value
	size  int
}

var (
	loneBang       = regexp.MustCompile(`!(?:\s|$|<!>)`)
	startsWithBang = regexp.MustCompile(`^(?:&\S+\s+)?!`)
	yamlLineBreaks = strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
)

// ParseYAML is [Parse] for a file that is known to be YAML.
func ParseYAML(f *files.File) ([]*Value, error) {
	p := yamlParser{File: f, anchors: map[*yaml.Node]anchor{}}
	if strings.Contains(f.Text, "!") && loneBang.MatchString(f.Text) {
		for line := range strings.SplitSeq(yamlLineBreaks.Replace(f.Text), "\n") {
			p.lines = append(p.lines, []rune(line))
		}
	}
	var documents []*Value
	decoder := yaml.NewDecoder(strings.NewReader(f.Text))
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, explainYAML(f, err)
		}
		document, err := p.value(node.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if document.Kind != BlankKind {
			documents = append(documents, document)
		}
	}
}

func (p *yamlParser) value(n *yaml.Node, depth int) (*Value, error) {
	if n.Kind == yaml.AliasNode {
		return p.alias(n)
	}
	if depth > maxDepth {
		return nil, p.Errorf(n.Line, "lists and maps are nested past the limit of %d", maxDepth)
	}
	if err := p.checkTag(n); err != nil {
		return nil, err
	}
	start := p.size
	p.size += len(n.Value) + 4
	v := &Value{Line: n.Line, Text: n.Value}
	switch {
	case n.Kind == yaml.MappingNode:
		v.Kind = MapKind
		if err := p.entries(v, n.Content, depth+1); err != nil {
			return nil, err
		}
	case n.Kind == yaml.SequenceNode:
		v.Kind = ListKind
		for _, child := range n.Content {
			item, err := p.value(child, depth+1)
			if err != nil {
				return nil, err
			}
			v.Items = append(v.Items, item)
		}
	case n.Tag == "!!null" && n.Value == "":
		v.Kind = BlankKind
	case n.Tag == "!!null":
		v.Kind = NullKind
	}
	if n.Anchor != "" {
		p.anchors[n] = anchor{v, p.size - start}
	} else {
		n.Content = nil // a large file is not held twice
	}
	return v, nil
}

func (p *yamlParser) alias(n *yaml.Node) (*Value, error) {
	a, ok := p.anchors[n.Alias]
	if !ok {
		return nil, p.Errorf(n.Line, "*%s is used inside its own anchor; move it out", n.Value)
	}
	p.size += a.size
	p.aliased += a.size
	if p.aliased > maxAliased {
		return nil, p.Errorf(n.Line, "written out, the aliases up to *%s are past the limit of %d MiB", n.Value, maxAliased>>20)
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
	return p.Errorf(n.Line, "YAML reads an unquoted %s as a tag; put the whole text in quotes: '%s'",
		strings.TrimSuffix(tag, ","), strings.TrimSpace(tag+" "+n.Value))
}

func (p *yamlParser) entries(v *Value, content []*yaml.Node, depth int) error {
	v.Entries = make([]Entry, 0, len(content)/2)
	var merged []*Value
	for i := 0; i < len(content); i += 2 {
		key, err := p.value(content[i], depth)
		if err != nil {
			return err
		}
		item, err := p.value(content[i+1], depth)
		switch {
		case err != nil:
			return err
		case key.IsCollection():
			return p.Errorf(key.Line, "a key cannot be %s; put quotes around text with brackets or braces", key.Describe())
		case content[i].Tag != "!!merge":
			v.Entries = append(v.Entries, Entry{key.Text, content[i].Line, item})
		case item.Kind == ListKind:
			merged = append(merged, item.Items...)
		default:
			merged = append(merged, item)
		}
	}
	if err := checkKeys(p.File, v.Entries); err != nil || merged == nil {
		return err
	}
	return p.merge(v, merged)
}

// merge adds the keys that v lacks, an earlier source winning.
func (p *yamlParser) merge(v *Value, sources []*Value) error {
	has := map[string]bool{}
	for _, e := range v.Entries {
		has[e.Key] = true
	}
	for _, source := range sources {
		if source.Kind != MapKind {
			return p.Errorf(v.Line, "<< merges maps, and this is %s; give it an alias of a map", source.Describe())
		}
		for _, e := range source.Entries {
			if !has[e.Key] {
				has[e.Key] = true
				v.Entries = append(v.Entries, e)
			}
		}
	}
	return nil
}
