package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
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
		cell, _ = unguard(cell)
		name, _, _ := strings.Cut(cell, ":")
		joined := nameOf(name)
		key, err := parseKey(joined + cell[len(name):])
		switch {
		case err != nil:
			return nil, t.fault(t.header.line, "the header %q: %w", cell, err)
		case seen[key.Name]:
			return nil, t.fault(t.header.line, "two columns are headed %q; keep one", key.Name)
		case len(columns) == maxAttributes:
			return nil, t.fault(t.header.line, "there are more attributes than the limit of %d", maxAttributes)
		case joined != strings.TrimSpace(name):
			t.note(t.header.line, "a name has no spaces or brackets, so the column %q is the attribute %s", cell, key.Name)
		}
		seen[key.Name] = true
		columns = append(columns, attributeColumn{i, key})
	}
	return columns, nil
}

// nameOf joins the words of a header such as "Disk size (GB)". A type in
// brackets is left to be refused, since joining it would drop the type.
func nameOf(header string) string {
	if parts := headerParts.FindStringSubmatch(header); parts != nil && parts[1] != "" {
		if _, notType := fleet.ParseType(parts[2]); notType != nil {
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
		if err := cmp.Or(err, checkValue(a.Value, a.Type)); err != nil {
			return nil, t.fault(r.line, "%s: %s: %w", t.ids[i], a.Name, err)
		}
		attributes = append(attributes, a)
	}
	return attributes, nil
}

// Attributes reads a table as the nodes of a change. One column names the node,
// and every other is an attribute; nodeHeader, if it is not empty, says which. A
// row with no attribute is kept only for a replace, where it clears the node.
func (f *File) Attributes(operation fleet.Operation, nodeHeader string) ([]fleet.NodeAttributes, error) {
	if !f.isTable() {
		return nil, f.fault(0, "this is YAML or JSON, and attributes are imported from CSV or .xlsx; to load a cluster file, use berth node add -f")
	}
	t, err := f.table(nodeHeader)
	if err != nil {
		return nil, err
	}
	columns, err := t.attributeColumns(nil)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, f.fault(t.header.line, "there is only the column of nodes; add one for each attribute, separated by commas, semicolons or tabs")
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
		return nil, f.fault(0, "every attribute's cell is empty, so there is nothing to set")
	}
	return nodes, nil
}
