package attribute

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
)

// Untyped warns of the new names that are given no type, though all their values look
// like numbers and some have a dot. Whole numbers compare well enough as text.
func (s *Store) Untyped(given []Set) []string {
	const listed = 5
	dotted, ruledOut := map[string]bool{}, map[string]bool{}
	for _, set := range given {
		for _, a := range set.Attributes {
			if s.names[a.Name] != nil || ruledOut[a.Name] {
				continue
			}
			_, isVersion := scalar.ParseVersion(a.Value)
			if !isVersion || a.Type != "" {
				ruledOut[a.Name] = true
				delete(dotted, a.Name)
			} else if strings.Contains(a.Value, ".") {
				dotted[a.Name] = true
			}
		}
	}
	if len(dotted) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(dotted))
	some := strings.Join(names[:min(len(names), listed)], ", ")
	if len(names) > listed {
		some += fmt.Sprintf(" and %d more", len(names)-listed)
	}
	return []string{fmt.Sprintf("these look like numbers or versions, but are text: %s; to compare with an operand such as 2.5, give a type, or write 'berth attr retype %s %s' (or %s)",
		some, names[0], fleet.Version, fleet.Number)}
}
