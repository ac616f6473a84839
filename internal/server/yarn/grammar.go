package yarn

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
)

// Grammar is one of the two command lines. Its value is the command's name.
type Grammar string

// The grammars.
const (
	// Design is the one in YARN's design: n1=name:value:type,name2.
	Design Grammar = "node-attributes"
	// Hadoop is the one that Hadoop ships: n1:name(type)=value,name2.
	Hadoop Grammar = "nodeattributes"
)

func (g Grammar) other() Grammar {
	if g == Design {
		return Hadoop
	}
	return Design
}

func (g Grammar) form() string {
	if g == Design {
		return "NODE=name[:value[:type]],..."
	}
	return "NODE:name[(type)][=value],..."
}

func (g Grammar) verb(operation fleet.Operation) string {
	if g == Hadoop && operation == fleet.Update {
		return "add"
	}
	return string(operation)
}

// parseMapping reads the argument of a verb that changes attributes.
func (g Grammar) parseMapping(operation fleet.Operation, text string) ([]fleet.NodeAttributes, error) {
	words, err := splitWords(text)
	if err != nil {
		return nil, err
	}
	if len(words) == 0 {
		return nil, fmt.Errorf("the mapping names no node; write %s", g.form())
	}
	var nodes []fleet.NodeAttributes
	positions := map[string]int{}
	for _, word := range words {
		node, err := g.parseEntry(operation, word)
		if err != nil {
			if _, err := g.other().parseEntry(operation, word); err == nil {
				return nil, fmt.Errorf("%.200q is not %s; that form is for %s -%s", word, g.form(), g.other(), g.other().verb(operation))
			}
			return nil, fmt.Errorf("%.200q: %w", word, err)
		}
		if at, ok := positions[withoutPort(node.Node)]; ok && g == Hadoop {
			nodes[at] = node
			continue
		}
		positions[withoutPort(node.Node)] = len(nodes)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// splitWords gives one word for each node, and leaves out those that start with #.
func splitWords(text string) ([]string, error) {
	var words []string
	for text = strings.TrimSpace(text); text != ""; {
		var word strings.Builder
		for {
			end, closed := indexUnquoted(text, unicode.IsSpace)
			if !closed {
				return nil, fmt.Errorf(`%.200q: a quote is never closed; add a "`, text)
			}
			word.WriteString(text[:end])
			text = strings.TrimSpace(text[end:])
			if text == "" || !strings.HasSuffix(word.String(), ",") || word.String()[0] == '#' {
				break
			}
		}
		if word.String()[0] != '#' {
			words = append(words, word.String())
		}
	}
	return words, nil
}

// indexUnquoted returns the index of the first match outside double quotes, or
// else the length of text.
func indexUnquoted(text string, match func(rune) bool) (at int, closed bool) {
	quoted, escaped := false, false
	for i, r := range text {
		switch {
		case escaped:
			escaped = false
		case quoted && r == '\\':
			escaped = true
		case r == '"':
			quoted = !quoted
		case !quoted && match(r):
			return i, true
		}
	}
	return len(text), !quoted
}

func splitUnquoted(text string, separator rune) []string {
	var parts []string
	for {
		end, _ := indexUnquoted(text, func(r rune) bool { return r == separator })
		parts = append(parts, text[:end])
		if end == len(text) {
			return parts
		}
		text = text[end+1:]
	}
}

const nodePattern = `^((?:\[[^\]\s"]+\]|[^\[\]:=,"]*)(?::\d+)?)`

var (
	entryPatterns = map[Grammar]*regexp.Regexp{
		Design: regexp.MustCompile(nodePattern + `=`),
		Hadoop: regexp.MustCompile(nodePattern + `:`),
	}
	portPattern   = regexp.MustCompile(`:\d+$`)
	quotedPattern = regexp.MustCompile(`^"(?:[^"\\]|\\.)*"$`)
	unescape      = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

func withoutPort(node string) string { return portPattern.ReplaceAllString(node, "") }

func (g Grammar) parseEntry(operation fleet.Operation, word string) (fleet.NodeAttributes, error) {
	match := entryPatterns[g].FindStringSubmatch(word)
	if match == nil {
		return fleet.NodeAttributes{}, fmt.Errorf("this is not a mapping; write %s with spaces between nodes, and double quotes round a value that has a space", g.form())
	}
	node, list := fleet.NodeAttributes{Node: match[1]}, word[len(match[0]):]
	switch {
	case withoutPort(node.Node) == "" && operation == fleet.Remove:
		return node, errors.New("the node's name is empty; give one, or * for every node")
	case withoutPort(node.Node) == "":
		return node, errors.New("the node's name is empty; give one")
	case list == "" && operation != fleet.Replace:
		return node, fmt.Errorf("there is no attribute to %s; list one, or use -replace to clear the node", g.verb(operation))
	case list == "":
		return node, nil
	case g == Hadoop && withoutPort(word) == node.Node:
		// YARN writes a node's id so, and a replace would leave it only an attribute named 8041.
		return node, fmt.Errorf("%s looks like a port; add a colon and the attributes, or write %[1]s= for an attribute of that name", list)
	}
	items := splitUnquoted(strings.TrimSuffix(list, ","), ',') // scripts that build a list leave a last comma
	if len(items) > maxAttributes {
		return node, fmt.Errorf("there are %d attributes; the limit is %d", len(items), maxAttributes)
	}
	for _, item := range items {
		a, err := g.parseAttribute(item)
		if err != nil {
			return node, err
		}
		if slices.ContainsFunc(node.Attributes, func(b fleet.Attribute) bool { return b.Name == a.Name }) {
			return node, fmt.Errorf("%s is given twice; keep one", a.Name)
		}
		node.Attributes = append(node.Attributes, a)
	}
	return node, nil
}

func (g Grammar) parseAttribute(item string) (fleet.Attribute, error) {
	if item == "" {
		return fleet.Attribute{}, errors.New("a comma has no attribute beside it; remove it")
	}
	split := splitHadoop
	if g == Design {
		split = splitDesign
	}
	name, value, typ, err := split(item)
	if err != nil {
		return fleet.Attribute{}, err
	}
	a := fleet.Attribute{Name: norm.NFC.String(name), Value: value}
	if err := scalar.CheckName(a.Name); err != nil {
		return a, err
	}
	stray := strings.IndexAny(value, `:="`)
	if quotedPattern.MatchString(value) {
		a.Value = unescape.Replace(value[1 : len(value)-1])
	} else if stray >= 0 {
		return a, fmt.Errorf("%s: the value has a stray %q; put double quotes round the whole value", a.Name, value[stray])
	}
	if typ != nil {
		if a.Type, err = fleet.ParseType(*typ); err != nil && g == Design {
			return a, fmt.Errorf("%s: %w, or put double quotes round a value that has a colon", a.Name, err)
		} else if err != nil {
			return a, fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return a, nil
}

// splitDesign splits name[:value[:type]].
func splitDesign(item string) (name, value string, typ *string, err error) {
	parts := splitUnquoted(item, ':')
	switch len(parts) {
	case 1:
		return parts[0], "", nil, nil
	case 2:
		return parts[0], parts[1], nil, nil
	case 3:
		return parts[0], parts[1], &parts[2], nil
	default:
		return "", "", nil, fmt.Errorf("%s has a stray colon; put double quotes round a value that has one", parts[0])
	}
}

// splitHadoop splits name[(type)][=value].
func splitHadoop(item string) (name, value string, typ *string, err error) {
	key, value, _ := strings.Cut(item, "=")
	name, rest, typed := strings.Cut(key, "(")
	if !typed {
		return name, value, nil, nil
	}
	word, closed := strings.CutSuffix(rest, ")")
	if name == "" || !closed {
		return "", "", nil, fmt.Errorf("%.200q is malformed; write name(type)=value", item)
	}
	return name, value, &word, nil
}
