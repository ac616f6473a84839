package yarn

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// Listing is one of Hadoop's three listings, with its filter.
type Listing struct {
	verb string
	// filter holds nodes or prefixed names; nil is all.
	filter []string
}

func newListing(verb, filter string, filtered bool) (*Listing, error) {
	l := &Listing{verb: verb, filter: splitList(filter)}
	if filtered && l.filter == nil {
		return nil, fmt.Errorf("the filter of -%s is empty; list some names, or drop it to see all", verb)
	}
	if verb != "attributestonodes" {
		return l, nil
	}
	for i, key := range l.filter {
		switch {
		case strings.HasPrefix(key, fleet.OwnerAdmin.Prefix()), strings.HasPrefix(key, fleet.OwnerNode.Prefix()):
		case strings.Count(key, "/") > 1:
			return nil, fmt.Errorf("%.200q is not [prefix/]name; for a name with slashes, put %s or %s before it", key, fleet.OwnerAdmin.Prefix(), fleet.OwnerNode.Prefix())
		default:
			l.filter[i] = fleet.OwnerAdmin.Prefix() + key
		}
	}
	return l, nil
}

// ResolveNodes puts in place of each name in -nodes the ids that it stands for.
// A name that stands for none stays, for Write to warn of.
func (l *Listing) ResolveNodes(ids func(name string) ([]string, error)) error {
	if l.verb != "nodestoattributes" {
		return nil
	}
	var filter []string
	for _, name := range l.filter {
		found, err := ids(name)
		if err != nil {
			return err
		}
		filter = append(filter, found...)
		if len(found) == 0 {
			filter = append(filter, name)
		}
	}
	l.filter = filter
	return nil
}

type listingRow struct {
	node, key string
	fleet.Attribute
}

// Write prints the listing with Hadoop's bytes, its rows sorted. The warnings,
// which are for standard error, name the parts of the filter that match nothing.
func (l *Listing) Write(w io.Writer, holders []report.Holder) (warnings []string, err error) {
	rows, warnings := l.rows(holders)
	var out table
	switch l.verb {
	case "list":
		out = newTable([]int{40, 15}, "Attribute", "Type")
		for _, r := range slices.CompactFunc(rows, func(a, b listingRow) bool { return a.key == b.key }) {
			out.row(r.key, string(r.Type))
		}
	case "attributestonodes":
		out = newTable([]int{40, 15}, "Hostname", "Attribute-value")
		for i, r := range rows {
			if i == 0 || rows[i-1].key != r.key {
				out.text.WriteString(r.key + " :\n")
			}
			out.row(r.node, r.Value)
		}
	default:
		slices.SortStableFunc(rows, func(a, b listingRow) int { return strings.Compare(a.node, b.node) })
		out = newTable([]int{40, 10, 20}, "Attribute", "Type", "Value")
		for i, r := range rows {
			if i == 0 || rows[i-1].node != r.node {
				out.text.WriteString(r.node + ":\n")
			}
			out.row(r.key, string(r.Type), r.Value)
		}
	}
	_, err = fmt.Fprintln(w, out.text)
	return warnings, err
}

// rows returns the attributes that pass the filter, by key and then node.
func (l *Listing) rows(holders []report.Holder) (rows []listingRow, warnings []string) {
	byNode := l.verb == "nodestoattributes"
	fold := func(word string) string {
		if byNode {
			return strings.ToLower(withoutPort(word))
		}
		return word
	}
	matched := map[string]bool{}
	for _, word := range l.filter {
		matched[fold(word)] = false
	}
	for _, h := range holders {
		host := fold(h.Node)
		for _, a := range h.Attributes {
			r := listingRow{h.Node, a.Owner.Prefix() + a.Name, a}
			word := r.key
			if byNode {
				word = host
			}
			if _, ok := matched[word]; ok {
				matched[word] = true
			} else if l.filter != nil {
				continue
			}
			rows = append(rows, r)
		}
	}
	for _, word := range l.filter {
		if !matched[fold(word)] && byNode {
			warnings = append(warnings, fmt.Sprintf("no node %q has attributes", word))
		} else if !matched[fold(word)] {
			warnings = append(warnings, fmt.Sprintf("no node has %s; -list shows each name with its prefix", word))
		}
	}
	slices.SortFunc(rows, func(a, b listingRow) int {
		return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.node, b.node))
	})
	return rows, warnings
}

type table struct {
	widths []int
	text   *strings.Builder
}

func newTable(widths []int, header ...string) table {
	t := table{widths, new(strings.Builder)}
	t.row(header...)
	return t
}

// row pads as Java does, which counts UTF-16 units.
func (t table) row(cells ...string) {
	for i, cell := range cells {
		if i > 0 {
			t.text.WriteByte('\t')
		}
		pad := t.widths[i]
		for _, r := range cell {
			pad -= utf16.RuneLen(r)
		}
		t.text.WriteString(strings.Repeat(" ", max(pad, 0)))
		t.text.WriteString(cell)
	}
	t.text.WriteByte('\n')
}
