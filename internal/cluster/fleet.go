package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// AddNodes registers or updates external nodes, all or none. Their attributes
// become the admin's, and are set over any that a node has already.
func (c *Cluster) AddNodes(by Caller, types map[string]fleet.Type, nodes []fleet.Node) error {
	if len(nodes) == 0 {
		return refusal.New(refusal.Invalid, "there is no node to add; give at least one")
	}
	return c.register(by.Name, types, nodes)
}

// register keeps each node's state and owners if the cluster is offline.
func (c *Cluster) register(actor string, types map[string]fleet.Type, nodes []fleet.Node) error {
	c.meter.Foresee(editEffort * len(nodes))
	records := make([]NodeRecord, len(nodes))
	var given, reported []attribute.Set
	seen, added := make(map[string]bool, len(nodes)), 0
	for i, spec := range nodes {
		c.spendOnPlan(len(spec.Attributes))
		capacity, err := checkMachine(spec.ID, spec.Resources, spec.Devices)
		switch old := c.nodes[spec.ID]; {
		case err != nil:
		case seen[spec.ID]:
			err = errors.New("it is given twice; keep one")
		case old == nil:
			added++
		case !old.External:
			err = errors.New("it has an agent, which reports its capacity; leave it out, and use 'berth attr' for its attributes")
		default:
			records[i] = old.NodeRecord
		}
		if err = cmp.Or(err, scalar.CheckValue(spec.Host), checkCordonNames(spec.CordonedDevices)); err != nil {
			return refusal.New(refusal.Invalid, "node %.80q: %w; nothing was changed", spec.ID, err)
		}
		seen[spec.ID] = true
		r := &records[i]
		// A CSV file has no column for the host, so giving none keeps it.
		r.ID, r.Host, r.Resources, r.Devices, r.External = spec.ID, cmp.Or(spec.Host, r.Host), capacity, spec.Devices, !c.offline || spec.External
		if r.Cordoned = r.Cordoned || spec.Cordoned; c.offline && spec.Down {
			r.DownSince = c.now
		}
		r.CordonedDevices = withDevices(r.CordonedDevices, spec.CordonedDevices)
		if c.offline {
			r.Fault, r.Accounts, r.TakenPorts = spec.Fault, spec.Accounts, spec.TakenPorts
			r.Platform, r.NoImages = spec.Platform, spec.NoImages
		}
		admin, own := attribute.Set{Holder: spec.ID}, attribute.Set{Holder: spec.ID}
		for _, a := range spec.Attributes {
			switch a.Type = cmp.Or(a.Type, types[a.Name]); {
			case a.Name == fleet.NodeID && a.Value == spec.ID:
			case a.Owner == fleet.OwnerNode:
				own.Attributes = append(own.Attributes, a)
			default:
				admin.Attributes = append(admin.Attributes, a)
			}
		}
		if len(admin.Attributes) > 0 {
			given = append(given, admin)
		}
		if len(own.Attributes) > 0 {
			// Unlike an agent's report, a file can be refused.
			if _, dropped := c.attributes.PlanReport(own); len(dropped) > 0 {
				return refusal.New(refusal.Invalid, "node %q: %s; nothing was changed", spec.ID, dropped[0])
			}
			reported = append(reported, own)
		}
	}
	if err := c.checkFleetSize(added); err != nil {
		return err
	}
	sets, err := c.attributes.Plan(fleet.Update, given)
	if err != nil {
		return err
	}
	edits := slices.Concat(attributeEdits(PutAttributes, actor, sets), attributeEdits(ReportAttributes, actor, reported))
	edits = slices.Grow(edits, len(records))
	var joined, updated []NodeEdit
	for i := range records {
		r, n := &records[i], c.nodes[records[i].ID]
		if n != nil && reflect.DeepEqual(n.NodeRecord, *r) {
			continue
		}
		edits = append(edits, NodeEdit{Action: PutNode, Actor: actor, Node: r.ID, Record: r})
		switch {
		case len(c.unjoined) == 0:
		case n == nil:
			joined = append(joined, NodeEdit{Action: AdoptAsNew, Node: r.ID})
		default: // it may have a new host name
			updated = append(updated, NodeEdit{Action: AdoptAsKnown, Node: r.ID})
		}
	}
	c.changeFleet(append(append(edits, joined...), updated...))
	return nil
}

func (c *Cluster) checkFleetSize(added int) error {
	if len(c.nodes)+added > maxNodes {
		return refusal.New(refusal.TooLarge, "that would make %d nodes; the limit is %d", len(c.nodes)+added, maxNodes)
	}
	return nil
}

// RemoveNodes forgets nodes and their attributes; what ran there is LOST. A node
// that is up needs force if it has an agent or any work.
func (c *Cluster) RemoveNodes(by Caller, names []string, force bool) error {
	nodes, err := c.resolveAll(names)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if err := n.checkRemovable(); err != nil && !force {
			return err
		}
	}
	c.changeFleet(editsOf(nodes, NodeEdit{Action: RemoveNode, Actor: by.Name, Force: force}))
	return nil
}

func (n *node) checkRemovable() error {
	switch {
	case n.DownSince != 0:
	case len(n.instances) > 0:
		return refusal.New(refusal.Conflict, "node %q still has %s; drain it first, or pass --force to lose them", n.ID, count(len(n.instances), "instance"))
	case !n.External:
		return refusal.New(refusal.Conflict, "node %q has a live agent, which would join again; stop the agent and wait until the node is DOWN, or pass --force", n.ID)
	}
	return nil
}

func (l *lifecycle) removeNode(actor string, n *node) {
	l.loseAll(n, "its node was removed by "+actor, true)
	// An agent may join again by itself, and a team's node must not come back open to all.
	kept := slices.DeleteFunc(slices.Clone(l.attributes.Of(n.ID)), func(a fleet.Attribute) bool {
		return n.External || a.Owner != fleet.OwnerAdmin || !attribute.IsProtected(a.Name)
	})
	l.record(report.Event{Actor: actor, Action: "node.remove", Node: n.ID, Changes: attribute.Diff(l.attributes.Of(n.ID), kept)})
	l.meter.Spend(publishEffort)
	l.dropNode(n)
	l.storeAttributes(n.ID, kept)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// mostDevices bounds the devices of one node.
const mostDevices = 4096

// checkMachine checks a node's id, capacity and devices, and returns the
// capacity with the devices counted in.
func checkMachine(id string, capacity job.Resources, devices map[string][]string) (job.Resources, error) {
	if err := scalar.CheckName(id); err != nil {
		return capacity, fmt.Errorf("id: %w", err)
	}
	capacity.Named = maps.Clone(capacity.Named)
	total := 0
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		names := devices[resource]
		if total += len(names); total > mostDevices {
			return capacity, fmt.Errorf("it has more than the limit of %d devices", mostDevices)
		}
		if resource == "cpu" || resource == "memory" || len(names) == 0 {
			return capacity, fmt.Errorf("devices: %q cannot have these; name at least one device of gpu or of a named resource", resource)
		}
		for i, name := range names {
			if name == "" || strings.Contains(name, ",") || scalar.CheckValue(name) != nil || slices.Contains(names[:i], name) {
				return capacity, fmt.Errorf("devices: %s: %q is empty, repeated, or has a comma or a control character; rename it", resource, name)
			}
		}
		stated := capacity.Get(resource)
		if err := capacity.Set(resource, fmt.Sprint(len(names))); err != nil {
			return capacity, fmt.Errorf("devices: %w", err)
		}
		if stated != 0 && stated != capacity.Get(resource) {
			return capacity, fmt.Errorf("it has %s=%s but names %d such devices; make them agree, or drop the amount", resource, job.FormatQuantity(resource, stated), len(names))
		}
	}
	if capacity.GPU%1000 != 0 {
		return capacity, fmt.Errorf("gpu: a node has whole devices, not %s", job.FormatQuantity("gpu", capacity.GPU))
	}
	return capacity, capacity.Check()
}
