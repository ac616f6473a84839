package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// census is how one name's values, as rules see them, are spread over nodes.
type census struct {
	name   string
	typ    fleet.Type
	owners []string
	nodes  int
	values map[string][]string // the nodes that have each
}

func takeCensus(holders []report.Holder) []*census {
	byName := map[string]*census{}
	for _, h := range holders {
		for i, a := range h.Attributes {
			s := byName[a.Name]
			if s == nil {
				s = &census{name: a.Name, typ: a.Type, values: map[string][]string{}}
				byName[a.Name] = s
			}
			if !slices.Contains(s.owners, string(a.Owner)) {
				s.owners = append(s.owners, string(a.Owner))
				slices.Sort(s.owners)
			}
			if !overridden(h.Attributes, i) {
				s.nodes, s.values[a.Value] = s.nodes+1, append(s.values[a.Value], h.Node)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *census) int { return strings.Compare(a.name, b.name) })
}

// inOrder lists the values from least to greatest if they all can be ordered, and else the commonest first.
func (s *census) inOrder() (values []string, ordered bool) {
	values = slices.Sorted(maps.Keys(s.values))
	whole := !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, ".") })
	if (s.typ == fleet.Number || s.typ == fleet.String && whole) && sortAs(values, scalar.Number, (*big.Rat).Cmp) ||
		s.typ == fleet.Version && sortAs(values, scalar.ParseVersion, scalar.Version.Compare) {
		return values, true
	}
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(len(s.values[b]), len(s.values[a])) })
	return values, false
}

func sortAs[T any](values []string, read func(string) (T, bool), compare func(T, T) int) (readable bool) {
	readings := make(map[string]T, len(values))
	for _, value := range values {
		if readings[value], readable = read(value); !readable {
			return false
		}
	}
	slices.SortStableFunc(values, func(a, b string) int { return compare(readings[a], readings[b]) })
	return true
}

func (s *census) spread() string {
	const most = 3
	values, ordered := s.inOrder()
	switch {
	case len(values) == 1:
		return valueText(values[0])
	case ordered && len(values) > most:
		return fmt.Sprintf("%d values from %s to %s", len(values), withUnit(values[0]), withUnit(values[len(values)-1]))
	}
	for i, value := range values[:min(len(values), most)] {
		values[i] = fmt.Sprintf("%s (%d)", valueText(value), len(s.values[value]))
	}
	return someOf(values, most)
}

// withUnit shortens a long whole number where a unit can do so exactly, as inventories list bytes.
func withUnit(value string) string {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && n >= 1e9 {
		return strings.TrimSuffix(job.FormatQuantity("memory", n), "B")
	}
	return value
}

func (a *app) printByName(holders []report.Holder) {
	t := a.stdout.table("ATTRIBUTE", "TYPE", "OWNER", "NODES", "VALUES")
	for _, s := range takeCensus(holders) {
		t.row(s.name, s.typ, strings.Join(s.owners, ","), s.nodes, s.spread())
	}
	t.print()
	a.printUnjoined(holders)
}

func (a *app) printByValue(holders []report.Holder) {
	t := a.stdout.table("ATTRIBUTE", "TYPE", "VALUE", "NODES", "WHICH")
	for _, s := range takeCensus(holders) {
		values, _ := s.inOrder()
		for _, value := range values {
			t.row(s.name, s.typ, valueText(value), len(s.values[value]), someOf(s.values[value], 2))
		}
	}
	t.print()
	a.printUnjoined(holders)
}

func (a *app) printUnjoined(holders []report.Holder) {
	var names []string
	for _, h := range holders {
		if !h.Known && len(h.Attributes) > 0 {
			names = append(names, h.Node)
		}
	}
	if names != nil {
		a.stdout.linef("\nThat includes attributes kept for %s not yet joined: %s", plural(len(names), "node"), someOf(names, 10))
	}
}
