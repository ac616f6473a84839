package attribute

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
)

func cleanName(name string, owner fleet.Owner) (string, error) {
	name = strings.TrimPrefix(norm.NFC.String(strings.TrimSpace(name)), owner.Prefix())
	switch {
	case strings.HasPrefix(name, fleet.OwnerNode.Prefix()):
		return name, fmt.Errorf("%q is the node's own to set; drop the prefix to set the admin's, which wins", name)
	case strings.HasPrefix(name, fleet.OwnerAdmin.Prefix()):
		return name, fmt.Errorf("%q is the admin's to set; drop the prefix", name)
	case name == fleet.NodeID:
		return name, errors.New("NODE_ID is always the node's id, and cannot be changed; use another name")
	}
	return name, scalar.CheckName(name)
}

// clean trims, normalises and checks an attribute as someone typed it.
func clean(a fleet.Attribute, owner fleet.Owner) (fleet.Attribute, error) {
	var err error
	if a.Name, err = cleanName(a.Name, owner); err != nil {
		return a, refusal.Blame("name", err)
	}
	a.Owner, a.Value = owner, norm.NFC.String(strings.TrimSpace(a.Value))
	if err = scalar.CheckValue(a.Value); err == nil && a.Type != "" {
		a.Type, err = fleet.ParseType(string(a.Type))
	}
	if err != nil {
		return a, refusal.Blame("value", fmt.Errorf("%s: %w", a.Name, err))
	}
	return a, nil
}
