package attribute

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
)

func refuse(class refusal.Class, holder string, err error) error {
	return refusal.New(class, "%s: %w; nothing was changed", holder, err)
}

// Plan works out the sets that an operation on the admin's attributes leads to.
// Each holder is in given once.
func (s *Store) Plan(op fleet.Operation, given []Set) ([]Set, error) {
	sets := make([]Set, len(given))
	for i, g := range given {
		if len(g.Attributes) > maxPerNode {
			return nil, refuse(refusal.TooLarge, g.Holder, fmt.Errorf("%d attributes are given; the limit is %d", len(g.Attributes), maxPerNode))
		}
		list, err := cleanAll(op, g.Attributes)
		if err != nil {
			return nil, refuse(refusal.Invalid, g.Holder, err)
		}
		sets[i] = Set{g.Holder, list}
	}
	if op != fleet.Remove {
		if err := s.giveTypes(op, sets); err != nil {
			return nil, err
		}
	}
	for i, g := range sets {
		list, err := apply(op, s.sets[g.Holder], g.Attributes)
		if err != nil {
			return nil, refuse(refusal.Invalid, g.Holder, err)
		}
		if err := checkSize(list); err != nil && op != fleet.Remove {
			return nil, refuse(refusal.TooLarge, g.Holder, err)
		}
		sets[i].Attributes = list
	}
	return sets, nil
}

func cleanAll(op fleet.Operation, given []fleet.Attribute) ([]fleet.Attribute, error) {
	if len(given) == 0 && op != fleet.Replace {
		return nil, fmt.Errorf("there is no attribute to %s; name at least one", op)
	}
	list := make([]fleet.Attribute, len(given))
	for i, a := range given {
		if op == fleet.Remove {
			a = fleet.Attribute{Name: a.Name}
		}
		var err error
		if list[i], err = clean(a, fleet.OwnerAdmin); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(list, compare)
	for i := 1; i < len(list); i++ {
		if list[i].Name == list[i-1].Name {
			return nil, fmt.Errorf("%q is given twice; keep one", list[i].Name)
		}
	}
	return list, nil
}

// giveTypes fills in each attribute's type, and checks its value against that.
func (s *Store) giveTypes(op fleet.Operation, sets []Set) error {
	// A name may take a new type only if a replace leaves none of its old holdings.
	replaced := map[string]int{}
	if op == fleet.Replace {
		for _, set := range sets {
			for _, a := range s.sets[set.Holder] {
				if !survives(op, a, set.Attributes) {
					replaced[a.Name]++
				}
			}
		}
	}
	type statement struct {
		typ    fleet.Type
		holder string
	}
	stated := map[string]statement{}
	for _, set := range sets {
		for _, a := range set.Attributes {
			r, first := s.names[a.Name], stated[a.Name]
			switch {
			case a.Type == "" || a.Type == first.typ:
			case first.typ != "":
				return refuse(refusal.Invalid, set.Holder, fmt.Errorf("%q is given as %s here and as %s on %s, but a name has one type", a.Name, a.Type, first.typ, first.holder))
			case r != nil && r.typ != a.Type && replaced[a.Name] < r.holdings:
				return refuse(refusal.Invalid, set.Holder, fmt.Errorf("%q is a %s on %s, not a %s; omit the type, or change it everywhere with 'berth attr retype %s %s'",
					a.Name, r.typ, s.spreadOf(a.Name), a.Type, a.Name, a.Type))
			default:
				stated[a.Name] = statement{a.Type, set.Holder}
			}
		}
	}
	for _, set := range sets {
		for i := range set.Attributes {
			a := &set.Attributes[i]
			if a.Type = cmp.Or(stated[a.Name].typ, s.typeOf(a.Name), fleet.String); readable(*a) {
				continue
			}
			source := "is given"
			if s.typeOf(a.Name) == a.Type {
				source = "has on " + s.spreadOf(a.Name)
			}
			err := fmt.Errorf("%q is not a %s, the type that %q %s; write one such as %s", a.Value, a.Type, a.Name, source, examples[a.Type])
			return refuse(refusal.Invalid, set.Holder, refusal.Blame("value", err))
		}
	}
	return nil
}

var examples = map[fleet.Type]string{fleet.Number: "16 or 40Gi", fleet.Version: "3.10 or 5.15.0-rc1"}

func (s *Store) typeOf(name string) fleet.Type {
	if r := s.names[name]; r != nil {
		return r.typ
	}
	return ""
}

// spreadOf says on how many nodes a name is.
func (s *Store) spreadOf(name string) string {
	nodes := 0
	for _, list := range s.sets {
		if at, _ := find(list, name, ""); at < len(list) && list[at].Name == name {
			nodes++
		}
	}
	if nodes == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", nodes)
}

func apply(op fleet.Operation, old, given []fleet.Attribute) ([]fleet.Attribute, error) {
	if op == fleet.Remove {
		for _, a := range given {
			if _, found := find(old, a.Name, fleet.OwnerAdmin); !found {
				return nil, absent(old, a.Name)
			}
		}
	}
	list := make([]fleet.Attribute, 0, len(old)+len(given))
	for _, a := range old {
		if survives(op, a, given) {
			list = append(list, a)
		}
	}
	if op != fleet.Remove {
		list = append(list, given...)
		slices.SortFunc(list, compare)
	}
	return list, nil
}

// survives reports whether an operation with the given attributes leaves an old one as it is.
func survives(op fleet.Operation, old fleet.Attribute, given []fleet.Attribute) bool {
	if old.Owner == fleet.OwnerNode {
		return true
	}
	if _, named := find(given, old.Name, fleet.OwnerAdmin); named {
		return false
	}
	return op != fleet.Replace || IsProtected(old.Name)
}

// Spared warns of the protected attributes that a replace has kept without
// naming them. planned is what [Store.Plan] made of given.
func Spared(given, planned []Set) (warnings []string) {
	const listed = 10
	holders := map[string][]string{}
	for i, set := range planned {
		for _, a := range set.Attributes {
			if a.Owner == fleet.OwnerAdmin && IsProtected(a.Name) && !given[i].names(a.Name) {
				holders[a.Name] = append(holders[a.Name], set.Holder)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		first, more := holders[name][0], ""
		if others := len(holders[name]) - 1; others > 0 {
			more = fmt.Sprintf(" and %d more", others)
		}
		warnings = append(warnings, fmt.Sprintf("%s stays on %s%s, as a replace leaves berth.* alone; to remove it, write 'berth attr unset %s %s'", name, first, more, first, name))
	}
	return warnings[:min(len(warnings), listed)]
}

// names reports whether a set, as someone typed it, has an admin's attribute.
func (s Set) names(name string) bool {
	return slices.ContainsFunc(s.Attributes, func(a fleet.Attribute) bool {
		cleaned, _ := cleanName(a.Name, fleet.OwnerAdmin)
		return cleaned == name
	})
}

func absent(list []fleet.Attribute, name string) error {
	if _, reported := find(list, name, fleet.OwnerNode); reported {
		return fmt.Errorf("%q is reported by the node, and an admin cannot remove it; change it at the agent, or set a value over it", name)
	}
	var names []string
	for _, a := range list {
		names = append(names, a.Name)
	}
	return fmt.Errorf("it has no attribute %q to remove%s", name, spelling.Hint(name, names...))
}
