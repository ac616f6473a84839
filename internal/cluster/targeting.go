package cluster

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
)

// targeting turns the node names in a change into holders.
type targeting struct {
	ledger    *ledger
	operation fleet.Operation
	sets      []attribute.Set
	named     map[string]string // by holder: how the change named it
	unknown   []string
	spellings map[string]string // of the unknown, by hostKey
}

func (t *targeting) add(part fleet.NodeAttributes) error {
	l := t.ledger
	switch {
	case part.Where != "" && part.Node != "":
		return refusal.New(refusal.Invalid, "%s: both a node and a selector are given; keep one", part.Node)
	case part.Where != "":
		ids, err := l.Select(part.Where)
		if err == nil && len(ids) == 0 {
			err = refusal.New(refusal.Invalid, "no node matches '%s'; nothing was changed; try it with 'berth nodes'", part.Where)
		}
		if err != nil {
			return refusal.Blame("where", err)
		}
		return t.addWide(ids, part.Where, part.Attributes)
	case strings.TrimSpace(part.Node) == fleet.AllNodes:
		if t.operation != fleet.Remove {
			return refusal.New(refusal.Invalid, "the node * is for remove only; to %s on many nodes, pick them with 'berth attr set --where'", t.operation)
		}
		l.meter.Foresee(scanEffort * l.attributes.Len())
		return t.addWide(slices.Sorted(l.attributes.Holders()), fleet.AllNodes, part.Attributes)
	}
	nodes, bare := l.resolve(part.Node)
	for _, n := range nodes {
		if err := t.addHolder(n.ID, part.Node, part.Attributes); err != nil {
			return err
		}
	}
	if len(nodes) > 0 {
		return nil
	}
	// An address's zone may be any text, and no node reports one.
	if address, notAddress := netip.ParseAddr(bare); notAddress != nil || address.Zone() != "" {
		if err := scalar.CheckName(bare); err != nil {
			return refusal.New(refusal.Invalid, "a node needs an id, a host name or an address: %w; nothing was changed", err)
		}
	}
	key := hostKey(bare)
	bare = cmp.Or(l.unjoined[key], t.spellings[key], bare)
	t.spellings[key], t.unknown = bare, append(t.unknown, bare)
	return t.addHolder(bare, part.Node, part.Attributes)
}

// addWide adds nodes that were not named one by one. A removal from those takes
// each attribute from the nodes that have it, which must be at least one.
func (t *targeting) addWide(holders []string, as string, list []fleet.Attribute) error {
	t.ledger.meter.Spend(scanEffort * len(holders))
	if t.operation != fleet.Remove {
		t.ledger.meter.Foresee(editEffort * len(holders))
	}
	found := make([]bool, len(list))
	for _, holder := range holders {
		own := list
		if t.operation == fleet.Remove {
			own = nil
			for i, a := range list {
				if t.ledger.attributes.Has(holder, a.Name) {
					own, found[i] = append(own, a), true
				}
			}
			if own == nil {
				continue
			}
		}
		if err := t.addHolder(holder, as, own); err != nil {
			return err
		}
	}
	if t.operation != fleet.Remove {
		return nil
	}
	if len(list) == 0 {
		return refusal.New(refusal.Invalid, "%s: there is no attribute to remove; name at least one", as)
	}
	if i := slices.Index(found, false); i >= 0 {
		return refusal.New(refusal.Invalid, "%s: an admin has set %q on none of these nodes; nothing was changed%s", as, list[i].Name, t.ledger.attributes.Hint(list[i].Name))
	}
	return nil
}

func (t *targeting) addHolder(holder, as string, list []fleet.Attribute) error {
	t.ledger.spendOnPlan(len(list) + len(t.ledger.attributes.Of(holder)))
	if earlier, twice := t.named[holder]; twice {
		how := ""
		if earlier != as {
			how = fmt.Sprintf(", as %q and as %q", earlier, as)
		}
		return refusal.New(refusal.Invalid, "%s: the node is given twice%s; join the entries; nothing was changed", holder, how)
	}
	t.named[holder], t.sets = as, append(t.sets, attribute.Set{Holder: holder, Attributes: list})
	return nil
}
