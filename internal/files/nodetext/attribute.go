package nodetext

import (
	"fmt"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/scalar"
)

// MaxAttributes is how many attributes each owner may give a node.
const MaxAttributes = 1024

// ParseAttribute reads name=value, name:TYPE=value, or a name alone, which has
// the empty value. The value is all that follows the first =.
func ParseAttribute(text string) (fleet.Attribute, error) {
	key, value, hasValue := strings.Cut(text, "=")
	a, err := ParseKey(key)
	if err != nil {
		if !hasValue && strings.Contains(text, ":") {
			return a, fmt.Errorf("%w; for a value, write %s", err, strings.Replace(text, ":", "=", 1))
		}
		return a, err
	}
	a.Value = files.Normalize(value)
	if err := CheckValue(a.Value, a.Type); err != nil {
		return a, fmt.Errorf("%s: %w", a.Name, err)
	}
	return a, nil
}

// ParseKey reads name or name:TYPE.
func ParseKey(key string) (fleet.Attribute, error) {
	name, typeName, hasType := strings.Cut(key, ":")
	a := fleet.Attribute{Name: files.Normalize(name)}
	err := scalar.CheckName(a.Name)
	if err != nil || !hasType {
		return a, err
	}
	a.Type, err = fleet.ParseType(typeName)
	if err != nil {
		return a, fmt.Errorf("%s: %w", a.Name, err)
	}
	return a, nil
}

// WithOwner moves an owner's prefix from the name to Owner.
func WithOwner(a fleet.Attribute) fleet.Attribute {
	for _, owner := range [...]fleet.Owner{fleet.OwnerNode, fleet.OwnerAdmin} {
		if name, ok := strings.CutPrefix(a.Name, owner.Prefix()); ok && name != "" {
			a.Name, a.Owner = name, owner
			break
		}
	}
	return a
}

// FormatKey is the inverse of ParseKey and WithOwner.
func FormatKey(a fleet.Attribute) string {
	key := a.Name
	if a.Owner != "" {
		key = a.Owner.Prefix() + key
	}
	if a.Type != "" {
		key += ":" + string(a.Type)
	}
	return key
}

// CheckValue says what is wrong with a value of the given type, if anything.
func CheckValue(value string, t fleet.Type) error {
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
