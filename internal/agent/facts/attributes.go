package facts

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
)

// maxAttributes is the most that one node may have.
const maxAttributes = 1024

func clean(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

// attributeList is one source's attributes, each valid and named once.
type attributeList []fleet.Attribute

func (l *attributeList) add(name, value string, t fleet.Type) error {
	name, value = strings.TrimPrefix(clean(name), fleet.OwnerNode.Prefix()), clean(value)
	if err := scalar.CheckName(name); err != nil {
		return err
	}
	if err := scalar.CheckValue(value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	switch {
	case name == fleet.NodeID:
		return fmt.Errorf("%s is always the node's id; set it with --node-id", name)
	case strings.HasPrefix(name, fleet.OwnerAdmin.Prefix()):
		return fmt.Errorf("%s belongs to the admin; drop the prefix, or use berth attr set", name)
	case strings.HasPrefix(name, fleet.OwnerNode.Prefix()):
		return fmt.Errorf("%s has a prefix twice; drop one", name)
	case !readable(value, t):
		return fmt.Errorf("%s: %q is not a %s; correct the value or the type", name, value, t)
	case slices.ContainsFunc(*l, func(a fleet.Attribute) bool { return a.Name == name }):
		return fmt.Errorf("%s is given twice; keep one", name)
	case len(*l) == maxAttributes:
		return fmt.Errorf("a node may have at most %d attributes", maxAttributes)
	}
	*l = append(*l, fleet.Attribute{Name: name, Value: value, Type: t, Owner: fleet.OwnerNode})
	return nil
}

func readable(value string, t fleet.Type) bool {
	ok := true
	switch t {
	case fleet.Number:
		_, ok = scalar.Number(value)
	case fleet.Version:
		_, ok = scalar.ParseVersion(value)
	}
	return ok
}

// merge lets later sources win. One that states no type keeps the earlier
// one's, so that --attr cpu.cores=8 is still a number.
func merge(sources ...[]fleet.Attribute) ([]fleet.Attribute, error) {
	byName := map[string]fleet.Attribute{}
	for _, a := range slices.Concat(sources...) {
		earlier := byName[a.Name].Type
		if a.Type == "" && readable(a.Value, earlier) {
			a.Type = earlier
		}
		byName[a.Name] = a
	}
	if len(byName) > maxAttributes {
		return nil, fmt.Errorf("the node would have %d attributes, detected ones included; the limit is %d", len(byName), maxAttributes)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b fleet.Attribute) int { return strings.Compare(a.Name, b.Name) }), nil
}
