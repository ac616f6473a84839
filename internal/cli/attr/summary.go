package attr

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// summary says which nodes have each value of one attribute. Overridden values do not count, as rules
// do not see them.
type summary struct {
	name   string
	typ    fleet.Type
	owners []string
	nodes  int
	values map[string][]string // the nodes that have each
}

func summarize(holders []report.Holder) []*summary {
	byName := map[string]*summary{}
	for _, h := range holders {
		for i, a := range h.Attributes {
			s := byName[a.Name]
			if s == nil {
				s = &summary{name: a.Name, typ: a.Type, values: map[string][]string{}}
				byName[a.Name] = s
			}
			if !slices.Contains(s.owners, string(a.Owner)) {
				s.owners = append(s.owners, string(a.Owner))
				slices.Sort(s.owners)
			}
			if !show.IsOverridden(h.Attributes, i) {
				s.nodes++
				s.values[a.Value] = append(s.values[a.Value], h.Node)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *summary) int { return strings.Compare(a.name, b.name) })
}

// inOrder lists the values from least to greatest if they all can be ordered, and else the commonest first.
func (s *summary) inOrder() (values []string, ordered bool) {
	values = slices.Sorted(maps.Keys(s.values))
	whole := !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, ".") })
	numeric := s.typ == fleet.Number || s.typ == fleet.String && whole
	if numeric && sortAs(values, scalar.Number, (*big.Rat).Cmp) {
		return values, true
	}
	if s.typ == fleet.Version && sortAs(values, scalar.ParseVersion, scalar.Version.Compare) {
		return values, true
	}
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(len(s.values[b]), len(s.values[a])) })
	return values, false
}

// sortAs sorts the values by what read makes of them. If it cannot read one, it changes nothing.
func sortAs[T any](values []string, read func(string) (T, bool), compare func(T, T) int) (readable bool) {
	readings := make(map[string]T, len(values))
	for _, value := range values {
		readings[value], readable = read(value)
		if !readable {
			return false
		}
	}
	slices.SortStableFunc(values, func(a, b string) int { return compare(readings[a], readings[b]) })
	return true
}

func (s *summary) describeValues() string {
	const most = 3
	values, ordered := s.inOrder()
	switch {
	case len(values) == 1:
		return show.Value(values[0])
	case ordered && len(values) > most:
		return fmt.Sprintf("%d values from %s to %s", len(values), withUnit(values[0]), withUnit(values[len(values)-1]))
	}
	for i, value := range values[:min(len(values), most)] {
		values[i] = fmt.Sprintf("%s (%d)", show.Value(value), len(s.values[value]))
	}
	return terminal.SomeOf(values, most)
}

// withUnit shortens a long whole number where a unit can do so exactly, as inventories list bytes.
func withUnit(value string) string {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && n >= 1e9 {
		return strings.TrimSuffix(job.FormatQuantity("memory", n), "B")
	}
	return value
}

func printByName(sess *session.Session, holders []report.Holder) {
	t := sess.Stdout.Table("ATTRIBUTE", "TYPE", "OWNER", "NODES", "VALUES")
	for _, s := range summarize(holders) {
		t.Row(s.name, s.typ, strings.Join(s.owners, ","), s.nodes, s.describeValues())
	}
	t.Print()
	printUnjoined(sess, holders)
}

func printByValue(sess *session.Session, holders []report.Holder) {
	t := sess.Stdout.Table("ATTRIBUTE", "TYPE", "VALUE", "NODES", "WHICH")
	for _, s := range summarize(holders) {
		values, _ := s.inOrder()
		for _, value := range values {
			t.Row(s.name, s.typ, show.Value(value), len(s.values[value]), terminal.SomeOf(s.values[value], 2))
		}
	}
	t.Print()
	printUnjoined(sess, holders)
}

func printUnjoined(sess *session.Session, holders []report.Holder) {
	var names []string
	for _, h := range holders {
		if !h.Known && len(h.Attributes) > 0 {
			names = append(names, h.Node)
		}
	}
	if names != nil {
		sess.Stdout.Linef("\nThat includes attributes kept for %s not yet joined: %s", terminal.Plural(len(names), "node"), terminal.SomeOf(names, 10))
	}
}
