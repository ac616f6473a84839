// Package attribute is the model of node attributes: two owners, one type for
// each name, and the one operation that every interface adapts to.
//
// A change is first planned, which checks all of it and alters nothing, and
// then its edits are put. So it happens whole or not at all.
package attribute

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
)

// maxPerNode is the most attributes that one node may have.
const maxPerNode = 1024

const maxNodeBytes = 1 << 20

// IsProtected reports whether an attribute stays until it is removed by name. Those
// under "berth." steer Berth itself, as berth.dedicated keeps a node for one team,
// and an inventory or a script that replaces a node's attributes knows nothing of them.
func IsProtected(name string) bool { return strings.HasPrefix(name, "berth.") }

// Set is all the attributes under one node's name, from both owners.
type Set struct {
	Holder string
	// Attributes is by name and then owner, the admin's first. It is never changed in place.
	Attributes []fleet.Attribute
}

// Store holds every set, and the type of each name in them.
type Store struct {
	sets  map[string][]fleet.Attribute
	names map[string]*registration
}

// registration lasts as long as anything holds the name.
type registration struct {
	typ      fleet.Type
	holdings int
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{sets: map[string][]fleet.Attribute{}, names: map[string]*registration{}}
}

// Clone returns a store that later changes to s leave as it is.
func (s *Store) Clone() *Store {
	clone := &Store{sets: maps.Clone(s.sets), names: make(map[string]*registration, len(s.names))}
	for name, r := range s.names {
		clone.names[name] = new(*r)
	}
	return clone
}

// Of returns a holder's attributes. The caller must not change them.
func (s *Store) Of(holder string) []fleet.Attribute { return s.sets[holder] }

// Len counts the holders.
func (s *Store) Len() int { return len(s.sets) }

// Holders yields the names that have any attribute, in no order.
func (s *Store) Holders() iter.Seq[string] { return maps.Keys(s.sets) }

// Put stores a planned set, or puts back an earlier one.
func (s *Store) Put(set Set) {
	for _, a := range set.Attributes {
		r := s.names[a.Name]
		if r == nil {
			r = &registration{}
			s.names[a.Name] = r
		}
		r.typ = a.Type
		r.holdings++
	}
	for _, a := range s.sets[set.Holder] {
		if r := s.names[a.Name]; r.holdings == 1 {
			delete(s.names, a.Name)
		} else {
			r.holdings--
		}
	}
	if s.sets[set.Holder] = set.Attributes; len(set.Attributes) == 0 {
		delete(s.sets, set.Holder)
	}
}

func compare(a, b fleet.Attribute) int {
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return cmp.Compare(a.Owner, b.Owner)
}

func find(list []fleet.Attribute, name string, owner fleet.Owner) (int, bool) {
	return slices.BinarySearchFunc(list, fleet.Attribute{Name: name, Owner: owner}, compare)
}

// Has reports whether the admin has set a name under a holder.
func (s *Store) Has(holder, name string) bool {
	name, _ = cleanName(name, fleet.OwnerAdmin)
	_, found := find(s.sets[holder], name, fleet.OwnerAdmin)
	return found
}

// Hint is the tail of a message about a name that may be a slip for one in use, or nothing.
func (s *Store) Hint(name string) string {
	if s.names[name] != nil {
		return ""
	}
	return spelling.Hint(name, slices.Collect(maps.Keys(s.names))...)
}

// Twins warns of the new names in planned sets that differ from another only in
// letter case, as a spreadsheet's Rack does from rack. Rules tell the two apart.
func (s *Store) Twins(sets []Set) (warnings []string) {
	const listed = 10
	fresh := map[string]bool{}
	for _, set := range sets {
		for _, a := range set.Attributes {
			if s.names[a.Name] == nil {
				fresh[a.Name] = true
			}
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	folded := make(map[string]string, len(s.names))
	for name := range s.names {
		key := strings.ToLower(name)
		folded[key] = max(folded[key], name) // the same choice in any order
	}
	for _, name := range slices.Sorted(maps.Keys(fresh)) {
		key := strings.ToLower(name)
		if twin := folded[key]; twin == "" {
			folded[key] = name
		} else if len(warnings) < listed {
			warnings = append(warnings, fmt.Sprintf("%q is a new name, which rules tell apart from %q; if they are one, use one spelling", name, twin))
		}
	}
	return warnings
}

func without(list []fleet.Attribute, owner fleet.Owner) []fleet.Attribute {
	return slices.DeleteFunc(slices.Clone(list), func(a fleet.Attribute) bool { return a.Owner == owner })
}

func readable(a fleet.Attribute) bool {
	ok := true
	switch a.Type {
	case fleet.Number:
		_, ok = scalar.Number(a.Value)
	case fleet.Version:
		_, ok = scalar.ParseVersion(a.Value)
	}
	return ok
}

// Warnings names the values in a set that their type cannot read. Only a node's
// report can bring one, as a report is never refused.
func Warnings(list []fleet.Attribute) (warnings []string) {
	for _, a := range list {
		if a.Owner == fleet.OwnerNode && !readable(a) {
			warnings = append(warnings, fmt.Sprintf("%s: the node reports %q, which is not a %s; no comparison matches it", a.Name, a.Value, a.Type))
		}
	}
	return warnings
}

func checkSize(list []fleet.Attribute) error {
	size, names := 0, 0
	for i, a := range list {
		if size += len(a.Name) + len(a.Value); i == 0 || list[i-1].Name != a.Name {
			names++
		}
	}
	switch {
	case names > maxPerNode:
		return fmt.Errorf("it would have %d attributes; the limit is %d", names, maxPerNode)
	case size > maxNodeBytes:
		return fmt.Errorf("its attributes would take %d bytes; the limit is 1 MiB", size)
	}
	return nil
}
