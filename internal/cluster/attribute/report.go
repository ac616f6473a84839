package attribute

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
)

// PlanReport works out a holder's set once the node's own attributes are those
// given. It cannot fail: what cannot be kept is left out, with a warning, and a
// name that has a type keeps it. A protected attribute that the node stops
// reporting becomes the admin's, who alone can then remove it.
func (s *Store) PlanReport(given Set) (Set, []string) {
	var warnings []string
	latest := map[string]fleet.Attribute{}
	for _, a := range given.Attributes {
		a, err := clean(a, fleet.OwnerNode)
		if err != nil {
			warnings = append(warnings, "a reported attribute is left out: "+err.Error())
			continue
		}
		a.Type = cmp.Or(s.typeOf(a.Name), a.Type, fleet.String)
		latest[a.Name] = a
	}
	list := slices.AppendSeq(without(s.sets[given.Holder], fleet.OwnerNode), maps.Values(latest))
	for _, a := range s.sets[given.Holder] {
		_, reported := latest[a.Name]
		if IsProtected(a.Name) && !reported && !s.Has(given.Holder, a.Name) {
			a.Owner = fleet.OwnerAdmin
			list = append(list, a)
		}
	}
	slices.SortFunc(list, compare)
	if err := checkSize(list); err != nil {
		return Set{given.Holder, s.sets[given.Holder]}, []string{"the node's report is set aside: " + err.Error()}
	}
	return Set{given.Holder, list}, warnings[:min(len(warnings), 16)]
}

// PlanRetype works out the sets in which a name has another type, by holder.
func (s *Store) PlanRetype(name string, t fleet.Type) ([]Set, error) {
	// A type belongs to the name, whoever owns the values.
	a, err := clean(fleet.Attribute{Name: strings.TrimPrefix(name, fleet.OwnerNode.Prefix())}, fleet.OwnerAdmin)
	if err == nil {
		a.Type, err = fleet.ParseType(string(t))
	}
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%w", err)
	}
	if s.names[a.Name] == nil {
		return nil, refusal.New(refusal.NotFound, "no node has %q%s", a.Name, s.Hint(a.Name))
	}
	var sets []Set
	var first error
	unreadable := 0
	for _, holder := range slices.Sorted(s.Holders()) {
		list := s.sets[holder]
		at, _ := find(list, a.Name, "")
		if at == len(list) || list[at].Name != a.Name || list[at].Type == a.Type {
			continue
		}
		for list = slices.Clone(list); at < len(list) && list[at].Name == a.Name; at++ {
			if list[at].Type = a.Type; !readable(list[at]) {
				unreadable++
				first = cmp.Or(first, fmt.Errorf("%s: %s=%q is not a %s", holder, a.Name, list[at].Value, a.Type))
			}
		}
		sets = append(sets, Set{holder, list})
	}
	if first != nil {
		mend := "correct or remove them first"
		if s.typeOf(a.Name) == fleet.String && a.Type == fleet.Version {
			mend += fmt.Sprintf(", or keep the type and compare the rest as in '%s>=v2.10'", a.Name)
		}
		return nil, refusal.New(refusal.Invalid, "%w (values like that: %d); %s; nothing was changed", first, unreadable, mend)
	}
	return sets, nil
}
