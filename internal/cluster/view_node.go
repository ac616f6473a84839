package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// NodeIDs gives those of the nodes that a selector matches, in order; "" matches all. Nobody may alter the list.
func (l *ledger) NodeIDs(selector string) ([]string, error) {
	if selector == "" {
		return l.nodeIDs(), nil
	}
	return l.Select(selector)
}

// Nodes lists, by id, the nodes that a selector matches; "" matches all.
func (l *ledger) Nodes(selector string, page Page) (list []report.Node, next string, err error) {
	ids, err := l.NodeIDs(selector)
	if err != nil {
		return nil, "", err
	}
	list, next = viewPage(l, page, ids, func(id string) report.Node { return l.viewNode(l.nodes[id]) })
	return list, next, nil
}

// Node returns the node with an id, or the only one on a host.
func (l *ledger) Node(name string) (report.Node, error) {
	nodes, err := l.resolveAll([]string{name})
	if err != nil {
		return report.Node{}, err
	}
	if len(nodes) > 1 {
		return report.Node{}, refusal.New(refusal.Invalid, "the host %q has %d nodes; give an id, such as %q", name, len(nodes), nodes[0].ID)
	}
	return l.viewNode(nodes[0]), nil
}

// NodeByID takes no host's name, and does not search for what an unknown id may mean.
func (l *ledger) NodeByID(id string) (report.Node, error) {
	n := l.nodes[id]
	if n == nil {
		return report.Node{}, refusal.New(refusal.NotFound, "there is no node %q", id)
	}
	return l.viewNode(n), nil
}

// usage leaves out the places kept for successors that wait, as those may be their predecessors' own.
func (l *ledger) usage(n *node) (usage placement.Usage) {
	waits := func(in *instance) bool { return in.Phase == Waiting && in.allocation().Placed() }
	if !slices.ContainsFunc(n.instances, waits) {
		return l.engine.Usage(n.ID)
	}
	l.engine.Suppose(func() {
		for _, in := range n.instances {
			if waits(in) {
				l.engine.Remove(in.allocation())
			}
		}
		usage = l.engine.Usage(n.ID)
	})
	return usage
}

func (l *ledger) viewNode(n *node) report.Node {
	owned, usage := l.attributes.Of(n.ID), l.usage(n)
	view := report.Node{
		ID: n.ID, Host: n.host(), State: report.Up, External: n.External, Cordoned: n.Cordoned, Draining: n.Draining && len(n.instances) > 0,
		Attributes: map[string]string{fleet.NodeID: n.ID}, Owned: append([]fleet.Attribute{}, owned...),
		Capacity: n.Resources, Used: usage.Resources, Devices: []report.Device{}, Instances: len(n.instances), Enforced: n.Enforced,
		Warnings: append(append([]string{}, n.Warnings...), attribute.Warnings(owned)...),
		Fault:    n.Fault, Accounts: append([]string{}, n.Accounts...), CordonedDevices: map[string][]string{},
	}
	view.Platform, view.NoImages = n.Platform, n.NoImages
	view.Suspicions = l.viewSuspicions(n)
	view.DrainAwaits, view.DrainFailure = l.viewDrain(n)
	maps.Copy(view.CordonedDevices, n.CordonedDevices)
	if n.DownSince != 0 {
		view.State = report.Down
	}
	for _, a := range slices.Backward(owned) {
		view.Attributes[a.Name] = a.Value
	}
	devices := placement.DeviceNames(n.Resources, n.Devices)
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		for _, name := range devices[resource] {
			view.Devices = append(view.Devices, report.Device{
				Resource: resource, Name: name, Used: usage.Load[resource][name], Cordoned: fleet.IsCordoned(n.CordonedDevices, resource, name),
			})
		}
	}
	l.meter.Spend(editEffort + scanEffort*(len(owned)+3*len(view.Devices)))
	return view
}

// Holders lists every node and every name that attributes wait under, by name.
func (l *ledger) Holders(page Page) (list []report.Holder, next string) {
	names := l.nodeIDs()
	if len(l.unjoined) > 0 {
		names = slices.AppendSeq(slices.Clone(names), maps.Values(l.unjoined))
		slices.SortFunc(names, cmp.Compare)
	}
	return viewPage(l, page, names, func(name string) report.Holder {
		attributes := l.attributes.Of(name)
		l.meter.Spend(scanEffort * (1 + len(attributes)))
		return report.Holder{Node: name, Known: l.nodes[name] != nil, Attributes: append([]fleet.Attribute{}, attributes...)}
	})
}
