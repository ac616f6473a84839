package table

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/nodetext"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/job"
)

// Columns says which column of a table holds each resource's capacity, and under
// [NodeColumn], which names the nodes.
type Columns map[string]Column

// NodeColumn is the key of [Columns] that is not a resource.
const NodeColumn = "node"

// Column is a header, and the unit of the cells under it that have none.
type Column struct{ Header, Unit string }

// ParseColumns reads the text of --columns: cpu=cores,memory=ram_gib:Gi. Empty text gives nil.
func ParseColumns(text string) (Columns, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	columns := Columns{}
	for pair := range strings.SplitSeq(text, ",") {
		resource, rest, _ := strings.Cut(pair, "=")
		header, unit, _ := strings.Cut(rest, ":")
		resource, column := files.Normalize(resource), Column{files.Normalize(header), standardUnit(files.Normalize(unit))}
		if column.Header == "" {
			return nil, fmt.Errorf("%q names no column; write RESOURCE=COLUMN, as in cpu=cores,memory=ram_gib:Gi", pair)
		}
		if err := new(job.Resources).Set(resource, "0"); err != nil && resource != NodeColumn {
			return nil, err
		}
		if !isUnit(column.Unit) {
			return nil, fmt.Errorf("%q is not a unit; use one such as m, Mi, Gi or GB", column.Unit)
		}
		_, twice := columns[resource]
		if twice {
			return nil, fmt.Errorf("%s is given twice; keep one", resource)
		}
		columns[resource] = column
	}
	return columns, nil
}

func isUnit(text string) bool {
	_, ok := scalar.Number("1" + text)
	return ok && !strings.ContainsAny(text, "0123456789.")
}

// sizeUnit is the end of a size in any letter case, such as GIB or gb. An m alone is not one: it is thousandths.
var sizeUnit = regexp.MustCompile(`(?i)(?:^|[\d ])(?:[kgtp]i?b?|mib?|mb)$`)

// standardUnit respells the unit that text ends in, as people head their columns in capitals.
func standardUnit(text string) string {
	return sizeUnit.ReplaceAllStringFunc(text, func(unit string) string {
		return strings.ReplaceAll(strings.ToUpper(unit), "I", "i")
	})
}

type capacityColumn struct {
	resource, unit string
	at             int
}

// headerParts splits "Memory (GiB)" and "cores:NUMBER".
var headerParts = regexp.MustCompile(`^(.*?)\s*(?:[(\[（]\s*(\w+)\s*[)\]）])?\s*(?::.*)?$`)

func countsGPUs(header string) bool {
	return slices.Contains([]string{"gpus", "gpucount", "numgpu", "numgpus"}, foldHeader(header))
}

// capacityColumns also returns the columns that are not attributes. One named
// by --columns is both, so that rules can still ask for cores>=32.
func (t *table) capacityColumns(named Columns) (columns []capacityColumn, capacityOnly []int, err error) {
	wanted := Columns{"cpu": {Header: "cpu"}, "memory": {Header: "memory"}, "gpu": {Header: "gpu"}}
	maps.Copy(wanted, named)
	delete(wanted, NodeColumn)
	for _, resource := range slices.Sorted(maps.Keys(wanted)) {
		want, found := wanted[resource], false
		for i, cell := range t.header.cells {
			parts := headerParts.FindStringSubmatch(cell)
			if parts == nil || !strings.EqualFold(parts[1], want.Header) && !strings.EqualFold(cell, want.Header) {
				continue
			}
			if found {
				return nil, nil, t.Errorf(t.header.line, "two columns are headed %q; keep one", want.Header)
			}
			found = true
			column := capacityColumn{resource, want.Unit, i}
			unit := standardUnit(parts[2])
			if column.unit == "" && isUnit(unit) {
				column.unit = unit
			} else if column.unit == "" && !slices.Contains([]string{"cores", "bytes", "count"}, strings.ToLower(parts[2])) {
				return nil, nil, t.Errorf(t.header.line, "the header %q: %q is not a unit; use one such as MiB, GiB or GB", cell, parts[2])
			}
			columns = append(columns, column)
			if strings.EqualFold(want.Header, resource) {
				capacityOnly = append(capacityOnly, i)
			}
		}
		_, asked := named[resource]
		if asked && !found {
			others := slices.DeleteFunc(slices.Clone(t.header.cells), func(cell string) bool { return cell == "" })
			hint := cmp.Or(spelling.Hint(want.Header, t.header.cells...), "; besides the node it has "+strings.Join(others, ", "))
			return nil, nil, t.Errorf(t.header.line, "--columns names %q, and the file has no such column%s", want.Header, hint)
		}
		at := slices.IndexFunc(t.header.cells, countsGPUs)
		if !found && resource != "gpu" {
			t.Notef(t.header.line, "no column is headed %s, so the nodes have none; name one with --columns %[1]s=COLUMN", resource)
		} else if !found && at >= 0 {
			t.Notef(t.header.line, "no column is headed gpu, so the nodes have none; if %q counts them, add gpu=%[1]s to --columns", t.header.cells[at])
		}
	}
	return columns, capacityOnly, nil
}

func (t *table) capacity(i int, columns []capacityColumn) (job.Resources, error) {
	var resources job.Resources
	r := t.rows[i]
	for _, c := range columns {
		// R writes NA for an empty cell. In an attribute it may mean North America.
		if r.cell(c.at) == "" || r.cell(c.at) == "NA" {
			if c.resource == "cpu" || c.resource == "memory" {
				t.noteOnce(r.line, c.resource, "%s has no %s, as its cell is empty", t.ids[i], c.resource)
			}
			continue
		}
		text, err := t.value(r, c.at, fleet.Number)
		text = standardUnit(text)
		bare := isNumber(text) && text[len(text)-1] <= '9'
		if bare {
			text += c.unit
		}
		if err == nil {
			err = resources.Set(c.resource, text)
		} else {
			err = fmt.Errorf("%s: %w", c.resource, err)
		}
		column := t.header.cell(c.at)
		switch {
		case err != nil && bare && c.resource == "memory" && c.unit == "":
			return resources, t.Errorf(r.line, "%s: %w, or give the whole column one with --columns memory=%s:Gi", t.ids[i], err, column)
		case err != nil && !isNumber(text) && strings.EqualFold(column, c.resource) && strings.IndexAny(text, "0123456789") != 0:
			return resources, t.Errorf(r.line, "%s: %w, or rename the column if it is an attribute", t.ids[i], err)
		case err != nil:
			return resources, t.Errorf(r.line, "%s: %w", t.ids[i], err)
		}
	}
	if err := resources.Check(); err != nil {
		return resources, t.Errorf(r.line, "%s: %w", t.ids[i], err)
	}
	return resources, nil
}

// Nodes reads a table as nodes, with their capacity and their attributes.
func Nodes(f *files.File, named Columns) ([]fleet.Node, error) {
	t, err := readTable(f, named[NodeColumn].Header)
	if err != nil {
		return nil, err
	}
	capacities, capacityOnly, err := t.capacityColumns(named)
	if err != nil {
		return nil, err
	}
	columns, err := t.attributeColumns(capacityOnly)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i].key = nodetext.WithOwner(columns[i].key)
	}
	nodes := make([]fleet.Node, len(t.ids))
	for i, id := range t.ids {
		nodes[i].ID = id
		nodes[i].Resources, err = t.capacity(i, capacities)
		if err != nil {
			return nil, err
		}
		nodes[i].Attributes, err = t.attributes(i, columns)
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}
