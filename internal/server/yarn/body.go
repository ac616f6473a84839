package yarn

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/fleet"
)

const (
	failOnUnknownNodes = "failOnUnknownNodes"

	// These two bound what one body can make the server allocate.
	maxNodes      = 100_000
	maxAttributes = 1024
)

// stream is a body in JSON or XML. The libraries' own unmarshalling would pass
// over a misspelt or repeated field, and a replace would then wipe a node.
type stream interface {
	// value reads the next value. It calls field at each of the value's fields,
	// which must read that field's value, and returns the text of a scalar.
	// With a nil field, the value must be a scalar.
	value(field func(name string) error) (string, error)
	// list calls item for each item of the next value, or once if that is no list.
	list(item func() error) error
	// repeats reports whether a list is written by repeating its field.
	repeats() bool
	// end refuses anything after the first value.
	end() error
}

var errNotText = errors.New("expected text, not fields")

// parseBody reads a change, all but its operation. Where the content type is
// neither JSON nor XML, as with curl's default, the first character decides.
func parseBody(data []byte, contentType string) (fleet.Change, error) {
	marked := bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	if marked {
		var err error
		if data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data); err != nil {
			return fleet.Change{}, fmt.Errorf("the body is not UTF-16, as its first bytes say: %w", err)
		}
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return fleet.Change{}, errors.New("the body is empty; send nodeToAttributeLabels, by POST if a proxy drops a DELETE's body")
	}
	var s stream
	var err error
	contentType = strings.ToLower(contentType)
	saysXML := strings.Contains(contentType, "xml")
	saysJSON := strings.Contains(contentType, "json")
	if saysXML || !saysJSON && data[0] == '<' {
		s, err = newXMLStream(data, marked)
	} else {
		s, err = newJSONStream(data)
	}
	if err != nil {
		return fleet.Change{}, err
	}
	return readMapping(s)
}

// readObject refuses text, and unknown or repeated fields. The field named list
// may repeat where the format writes lists so.
func readObject(s stream, known []string, list string, field func(name string) error) (fields int, err error) {
	text, fields, err := readEither(s, known, list, field)
	if err == nil && strings.TrimSpace(text) != "" {
		err = fmt.Errorf("expected the fields %s, not the text %.80q", strings.Join(known, ", "), text)
	}
	return fields, err
}

func readEither(s stream, known []string, list string, field func(name string) error) (text string, fields int, err error) {
	var seen uint
	text, err = s.value(func(name string) error {
		if name == "nodeToAttributes" && list == "nodeToAttributeLabels" {
			name = list // YARN's design spells it both ways
		}
		i := slices.Index(known, name)
		switch {
		case i < 0:
			return fmt.Errorf("no field %.80q%s", name, choices(name, known...))
		case seen&(1<<i) != 0 && (name != list || !s.repeats()):
			return fmt.Errorf("%s is given twice; keep one", name)
		}
		seen |= 1 << i
		fields++
		return field(name)
	})
	return text, fields, err
}

func readText(s stream, name string) (string, error) {
	text, err := s.value(nil)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

func parseFlag(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, fmt.Errorf("%.80q is neither true nor false", text)
	}
	return on, nil
}

var (
	mappingFields   = []string{"nodeToAttributeLabels", failOnUnknownNodes}
	entryFields     = []string{"nodeId", "nodeAttributes"}
	nodeIDFields    = []string{"host", "port"}
	attributeFields = []string{"attributeName", "attributeType", "attributeValue"}
)

func readMapping(s stream) (fleet.Change, error) {
	var change fleet.Change
	_, err := readObject(s, mappingFields, "nodeToAttributeLabels", func(name string) error {
		if name == failOnUnknownNodes {
			text, err := readText(s, name)
			if err == nil && text != "" {
				if change.FailOnUnknownNodes, err = parseFlag(text); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
			return err
		}
		return s.list(func() error {
			if len(change.Nodes) == maxNodes {
				return fmt.Errorf("there are more nodes than the limit of %d", maxNodes)
			}
			node, err := readEntry(s)
			if err != nil && node.Node != "" {
				return fmt.Errorf("%s[%d], node %.200s: %w", name, len(change.Nodes), node.Node, err)
			} else if err != nil {
				return fmt.Errorf("%s[%d]: %w", name, len(change.Nodes), err)
			}
			change.Nodes = append(change.Nodes, node)
			return nil
		})
	})
	if err == nil {
		err = s.end()
	}
	if err == nil && len(change.Nodes) == 0 {
		err = fmt.Errorf("%w under nodeToAttributeLabels", errNoNodes)
	}
	return change, err
}

func readEntry(s stream) (node fleet.NodeAttributes, err error) {
	_, err = readObject(s, entryFields, "nodeAttributes", func(name string) (err error) {
		if name == "nodeId" {
			node.Node, err = readNodeID(s)
			return err
		}
		return s.list(func() error {
			if len(node.Attributes) == maxAttributes {
				return fmt.Errorf("there are more attributes than the limit of %d", maxAttributes)
			}
			a, fields, err := readAttribute(s)
			switch {
			case err != nil:
				return fmt.Errorf("%s[%d]: %w", name, len(node.Attributes), err)
			case fields == 0 && s.repeats(): // <nodeAttributes/> is the empty list
			case strings.TrimSpace(a.Name) == "":
				return fmt.Errorf("%s[%d]: there is no attributeName; give one", name, len(node.Attributes))
			default:
				node.Attributes = append(node.Attributes, a)
			}
			return nil
		})
	})
	if err == nil && node.Node == "" {
		err = errors.New("there is no nodeId; name a node, or * to remove from every node")
	}
	return node, err
}

func readNodeID(s stream) (string, error) {
	host, port := "", 0
	text, fields, err := readEither(s, nodeIDFields, "", func(name string) error {
		text, err := readText(s, name)
		text = strings.TrimSpace(text)
		if name == "host" {
			host = text
		} else if err == nil && text != "" {
			if port, err = strconv.Atoi(text); err != nil {
				return fmt.Errorf("port: %.80q is not a whole number", text)
			}
		}
		return err
	})
	text = strings.TrimSpace(text)
	switch {
	case err != nil:
		return "", fmt.Errorf("nodeId: %w", err)
	case fields == 0:
		return nodeName(text, 0), nil
	case text != "" || host == "":
		return "", errors.New("nodeId: give either text, or a host with an optional port")
	}
	return nodeName(host, port), nil
}

func readAttribute(s stream) (a fleet.Attribute, fields int, err error) {
	var word string
	fields, err = readObject(s, attributeFields, "", func(name string) (err error) {
		switch name {
		case "attributeName":
			a.Name, err = readText(s, name)
		case "attributeValue":
			a.Value, err = readText(s, name)
		default:
			word, err = readText(s, name)
		}
		return err
	})
	if err == nil && strings.TrimSpace(word) != "" {
		if a.Type, err = fleet.ParseType(word); err != nil {
			err = fmt.Errorf("%.200s: %w", a.Name, err)
		}
	}
	return a, fields, err
}
