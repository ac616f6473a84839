package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

// ChangeAttributes makes the whole change or none of it. Waiting work that it
// unblocks is placed; running work stays where it is.
func (c *Cluster) ChangeAttributes(by Caller, change fleet.Change) (warnings []string, err error) {
	if op := change.Operation; op != fleet.Replace && op != fleet.Update && op != fleet.Remove {
		return nil, refusal.New(refusal.Invalid, "%q is not an operation; use replace, update or remove", op)
	}
	if len(change.Nodes) == 0 {
		return nil, refusal.New(refusal.Invalid, "no node is named; give at least one")
	}
	c.meter.Foresee(editEffort * len(change.Nodes))
	t := targeting{ledger: &c.ledger, operation: change.Operation, named: make(map[string]string, len(change.Nodes)), spellings: map[string]string{}}
	for _, part := range change.Nodes {
		if err := t.add(part); err != nil {
			return nil, err
		}
	}
	if len(t.unknown) > 0 && change.FailOnUnknownNodes {
		const listed = 100
		more := ""
		if len(t.unknown) > listed {
			more = fmt.Sprintf(" and %d more", len(t.unknown)-listed)
		}
		return nil, refusal.New(refusal.Invalid, "unknown nodes: %s%s; nothing was changed, as failOnUnknownNodes is set%s",
			strings.Join(t.unknown[:min(len(t.unknown), listed)], ", "), more, c.nodeHint(t.unknown[0]))
	}
	strangers := slices.DeleteFunc(slices.Clone(t.unknown), func(name string) bool { return c.attributes.Of(name) != nil })
	if len(strangers) > 0 && change.Operation == fleet.Remove {
		return nil, refusal.New(refusal.Invalid, "there is no node %q, so nothing can be removed from it; nothing was changed%s", strangers[0], c.nodeHint(strangers[0]))
	}
	if len(c.unjoined)+len(strangers) > maxNodes {
		return nil, refusal.New(refusal.TooLarge, "attributes would wait for more than the limit of %d unknown nodes; remove some first", maxNodes)
	}
	sets, err := c.attributes.Plan(change.Operation, t.sets)
	if err != nil {
		return nil, err
	}
	warnings = append(c.warnOfUnknown(sets), c.attributes.Twins(sets)...)
	warnings = append(warnings, c.attributes.Untyped(t.sets)...)
	if change.Operation == fleet.Replace {
		warnings = append(warnings, attribute.Spared(t.sets, sets)...)
	}
	c.changeFleet(attributeEdits(PutAttributes, by.Name, sets))
	c.dryRun.warn(warnings...)
	return warnings, nil
}

// warnOfUnknown looks at sets that are not yet put. Taking back all that waited
// under a name is the mend for a slip, and needs no warning.
func (l *ledger) warnOfUnknown(sets []attribute.Set) []string {
	const listed = 10
	warnings, more := []string{}, 0
	hinting := l.severalSlices()
	hint := func(name string) string {
		if hinting.Over() { // each one reads the whole fleet
			return ""
		}
		return l.nodeHint(name)
	}
	for _, set := range sets {
		switch name, cleared := set.Holder, len(set.Attributes) == 0; {
		case l.nodes[name] != nil, cleared && l.attributes.Of(name) != nil:
		case len(warnings) == listed:
			more++
		case cleared:
			warnings = append(warnings, fmt.Sprintf("there is no node %q, so there was nothing to clear%s", name, hint(name)))
		default:
			warnings = append(warnings, fmt.Sprintf("there is no node %q yet, so its attributes are kept until one joins%s", name, hint(name)))
		}
	}
	if more > 0 {
		warnings = append(warnings, fmt.Sprintf("%d more nodes are unknown too; 'berth attr ls' lists them", more))
	}
	return warnings
}

// Retype gives a name another type, if every value can be read as it.
func (c *Cluster) Retype(by Caller, name string, t fleet.Type) error {
	c.meter.Foresee(editEffort * c.attributes.Len())
	sets, err := c.attributes.PlanRetype(name, t)
	if err != nil {
		return err
	}
	if len(sets) == 0 {
		return nil
	}
	before, after := c.attributes.Of(sets[0].Holder), sets[0].Attributes
	at := 0
	for before[at] == after[at] {
		at++
	}
	edits := attributeEdits(RetypeAttributes, by.Name, sets)
	edits[len(edits)-1].Detail = fmt.Sprintf("%s: %s -> %s on %s", after[at].Name, before[at].Type, after[at].Type, count(len(sets), "node"))
	c.changeFleet(edits)
	return nil
}

// putAttributes stores planned sets, with an event for each that differs.
func (l *ledger) putAttributes(actor string, sets ...attribute.Set) {
	for _, set := range sets {
		if changes := attribute.Diff(l.attributes.Of(set.Holder), set.Attributes); len(changes) > 0 {
			l.storeAttributes(set.Holder, set.Attributes)
			l.record(report.Event{Actor: actor, Action: "attributes.change", Node: set.Holder, Changes: changes})
		}
	}
}

func (l *ledger) storeAttributes(holder string, list []fleet.Attribute) {
	put := func(list []fleet.Attribute) {
		l.attributes.Put(attribute.Set{Holder: holder, Attributes: list})
		l.noteHolder(holder)
	}
	if l.journal.Recording() {
		before := l.attributes.Of(holder)
		l.journal.OnUndo(func() { put(before) })
	}
	if l.changed.holders == nil {
		l.changed.holders = map[string]struct{}{}
	}
	l.changed.holders[holder] = struct{}{}
	put(list)
	if n := l.nodes[holder]; n != nil {
		l.publish(n)
		note(l, &l.changed.nodes, n, &n.mark, touched)
	}
}

// noteHolder keeps r.unjoined true for one name.
func (r *registry) noteHolder(holder string) {
	if r.nodes[holder] == nil && r.attributes.Of(holder) != nil {
		r.unjoined[hostKey(holder)] = holder
	} else if len(r.unjoined) > 0 && r.unjoined[hostKey(holder)] == holder {
		delete(r.unjoined, hostKey(holder))
	}
}

// adopt passes to a node the attributes that waited under its host's name or an
// address. What waited under its id wins. That is already its own unless it was
// spelt in another case, since the names that wait are kept in one spelling. Such
// a spelling is not the name of a node that had joined already.
func (l *ledger) adopt(n *node, isNew bool) {
	if len(l.unjoined) == 0 {
		return
	}
	aliases := n.aliases()
	if isNew {
		aliases = slices.Insert(aliases, 0, hostKey(n.ID))
	}
	for _, alias := range aliases {
		holder, waiting := l.unjoined[alias]
		if !waiting {
			continue
		}
		list := slices.DeleteFunc(slices.Clone(l.attributes.Of(holder)), func(a fleet.Attribute) bool { return l.attributes.Has(n.ID, a.Name) })
		if len(list) > 0 {
			sets, err := l.attributes.Plan(fleet.Update, []attribute.Set{{Holder: n.ID, Attributes: list}})
			if err != nil {
				continue // too many in all: they stay under their name, where the admin can see them
			}
			l.putAttributes("berth", sets...)
		}
		l.putAttributes("berth", attribute.Set{Holder: holder})
	}
}
