package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/nodetext"
)

// attributeColumn is a column that gives each node an attribute.
type attributeColumn struct {
	at  int
	key fleet.Attribute
}

// attributeColumns reads the headers of all the columns but those in skip.
func (t *table) attributeColumns(skip []int) ([]attributeColumn, error) {
	var columns []attributeColumn
	seen := map[string]bool{}
	for i, cell := range t.header.cells {
		if cell == "" || slices.Contains(skip, i) {
			continue
		}
		cell, _ = unescape(cell)
		name, _, _ := strings.Cut(cell, ":")
		joined := nameOf(name)
		key, err := nodetext.ParseKey(joined + cell[len(name):])
		switch {
		case err != nil:
			return nil, t.Errorf(t.header.line, "the header %q: %w", cell, err)
		case seen[key.Name]:
			return nil, t.Errorf(t.header.line, "two columns are headed %q; keep one", key.Name)
		case len(columns) == nodetext.MaxAttributes:
			return nil, t.Errorf(t.header.line, "there are more attributes than the limit of %d", nodetext.MaxAttributes)
		case joined != strings.TrimSpace(name):
			t.Notef(t.header.line, "a name has no spaces or brackets, so the column %q is the attribute %s", cell, key.Name)
		}
		seen[key.Name] = true
		columns = append(columns, attributeColumn{i, key})
	}
	return columns, nil
}

// nameOf joins the words of a header such as "Disk size (GB)". A type in
// brackets is left to be refused, since joining it would drop the type.
func nameOf(header string) string {
	parts := headerParts.FindStringSubmatch(header)
	if parts != nil && parts[1] != "" {
		_, notType := fleet.ParseType(parts[2])
		if notType != nil {
			header = parts[1] + " " + parts[2]
		}
	}
	return strings.Join(strings.Fields(header), "_")
}

func (t *table) attributes(i int, columns []attributeColumn) ([]fleet.Attribute, error) {
	var attributes []fleet.Attribute
	r := t.rows[i]
	for _, c := range columns {
		if r.cell(c.at) == "" {
			continue
		}
		a := c.key
		var err error
		a.Value, err = t.value(r, c.at, a.Type)
		if err := cmp.Or(err, nodetext.CheckValue(a.Value, a.Type)); err != nil {
			return nil, t.Errorf(r.line, "%s: %s: %w", t.ids[i], a.Name, err)
		}
		attributes = append(attributes, a)
	}
	return attributes, nil
}

// Attributes reads a table as the nodes of a change. One column names the node,
// and every other is an attribute; nodeHeader, if it is not empty, says which. A
// row with no attribute is kept only for a replace, where it clears the node.
func Attributes(f *files.File, operation fleet.Operation, nodeHeader string) ([]fleet.NodeAttributes, error) {
	if !f.IsTable() {
		return nil, f.Errorf(0, "this is YAML or JSON, and attributes are imported from CSV or .xlsx; to load a cluster file, use berth node add -f")
	}
	t, err := readTable(f, nodeHeader)
	if err != nil {
		return nil, err
	}
	columns, err := t.attributeColumns(nil)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, f.Errorf(t.header.line, "there is only the column of nodes; add one for each attribute, separated by commas, semicolons or tabs")
	}
	var nodes []fleet.NodeAttributes
	for i, id := range t.ids {
		attributes, err := t.attributes(i, columns)
		if err != nil {
			return nil, err
		}
		if len(attributes) > 0 || operation == fleet.Replace {
			nodes = append(nodes, fleet.NodeAttributes{Node: id, Attributes: attributes})
		}
	}
	if len(nodes) == 0 {
		return nil, f.Errorf(0, "every attribute's cell is empty, so there is nothing to set")
	}
	return nodes, nil
}
