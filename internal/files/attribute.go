package files

import (
	"fmt"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
)

// ParseAttribute reads name=value, name:TYPE=value, or a name alone, which has
// the empty value. The value is all that follows the first =.
func ParseAttribute(text string) (fleet.Attribute, error) {
	key, value, _ := strings.Cut(text, "=")
	a, err := parseKey(key)
	if err != nil {
		if !strings.Contains(text, "=") && strings.Contains(text, ":") {
			return a, fmt.Errorf("%w; for a value, write %s", err, strings.Replace(text, ":", "=", 1))
		}
		return a, err
	}
	a.Value = clean(value)
	if err := checkValue(a.Value, a.Type); err != nil {
		return a, fmt.Errorf("%s: %w", a.Name, err)
	}
	return a, nil
}

// parseKey reads name or name:TYPE.
func parseKey(key string) (fleet.Attribute, error) {
	name, word, typed := strings.Cut(key, ":")
	a := fleet.Attribute{Name: clean(name)}
	err := scalar.CheckName(a.Name)
	if err == nil && typed {
		if a.Type, err = fleet.ParseType(word); err != nil {
			err = fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return a, err
}

// withOwner moves an owner's prefix from the name to Owner.
func withOwner(a fleet.Attribute) fleet.Attribute {
	for _, owner := range [...]fleet.Owner{fleet.OwnerNode, fleet.OwnerAdmin} {
		if name, ok := strings.CutPrefix(a.Name, owner.Prefix()); ok && name != "" {
			a.Name, a.Owner = name, owner
			break
		}
	}
	return a
}

// formatKey is the inverse of parseKey and withOwner.
func formatKey(a fleet.Attribute) string {
	key := a.Name
	if a.Owner != "" {
		key = a.Owner.Prefix() + key
	}
	if a.Type != "" {
		key += ":" + string(a.Type)
	}
	return key
}

// checkValue repeats the cluster's check where the line is still known.
func checkValue(value string, t fleet.Type) error {
	if err := scalar.CheckValue(value); err != nil {
		return err
	}
	switch t {
	case fleet.Number:
		if _, ok := scalar.Number(value); !ok {
			return fmt.Errorf("%q is not a NUMBER; write one such as 16, 2.5 or 40Gi", value)
		}
	case fleet.Version:
		if _, ok := scalar.ParseVersion(value); !ok {
			return fmt.Errorf("%q is not a VERSION; write one such as 3.10 or 550.90.07", value)
		}
	}
	return nil
}
