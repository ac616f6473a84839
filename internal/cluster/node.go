package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/fleet"
)

type node struct {
	// instances are those that hold room here, in no order.
	instances []*instance
	mark      mark
	NodeRecord
	// images has the digests that its agent has said it holds. The list is replaced and never changed.
	images []string
}

func (n *node) add(in *instance) {
	in.node, in.onNode = n, int32(len(n.instances))
	n.instances = append(n.instances, in)
}

func (n *node) remove(in *instance) {
	last := len(n.instances) - 1
	n.instances[in.onNode], n.instances[last].onNode = n.instances[last], in.onNode
	n.instances[last], n.instances, in.node = nil, n.instances[:last], nil
}

// instancesByAge is a copy of n.instances, oldest first.
func (n *node) instancesByAge() []*instance {
	return slices.SortedFunc(slices.Values(n.instances), compareAges)
}

func (n *node) isOpen() bool { return n.DownSince == 0 && !n.Cordoned && n.Fault == "" }

func (n *node) host() string { return cmp.Or(n.Host, n.ID) }

// address is where peers reach the node.
func (n *node) address() string { return cmp.Or(n.Advertised, n.host()) }

func (r *registry) describeNode(n *node) fleet.Node {
	return fleet.Node{
		ID: n.ID, Host: n.Host, Resources: n.Resources, Devices: n.Devices, Attributes: r.attributes.Of(n.ID),
		Down: n.DownSince != 0, Cordoned: n.Cordoned, External: n.External, Fault: n.Fault, Accounts: n.Accounts,
		CordonedDevices: n.CordonedDevices, TakenPorts: n.TakenPorts, Platform: n.Platform, NoImages: n.NoImages, Images: n.images,
	}
}

// publish tells the scheduler and the rollouts that a node has changed.
func (l *ledger) publish(n *node) {
	l.meter.Checkpoint()
	l.meter.Spend(publishEffort)
	l.sched.SetNode(l.describeNode(n))
	l.fleetChanged()
}

func (l *ledger) fleetChanged() {
	l.retryRollouts()
	l.dryRun.noteFleetChange()
}

func (l *ledger) addNode(record NodeRecord) *node {
	n := &node{NodeRecord: record}
	l.nodes[n.ID], l.sortedIDs = n, nil
	l.indexNode(n, 1)
	if l.journal.Recording() {
		l.journal.OnUndo(func() { l.forgetNode(n) })
	}
	l.noteHolder(n.ID)
	l.publish(n)
	l.engine.TagNode(n.ID, n)
	note(l, &l.changed.nodes, n, &n.mark, altered)
	return n
}

func (l *ledger) forgetNode(n *node) {
	l.indexNode(n, -1)
	delete(l.nodes, n.ID)
	l.sortedIDs = nil
	l.noteHolder(n.ID)
}

// dropNode removes a node that holds no instance, and its attributes.
func (l *ledger) dropNode(n *node) {
	if l.journal.Recording() {
		l.journal.OnUndo(func() {
			l.nodes[n.ID], l.sortedIDs = n, nil
			l.indexNode(n, 1)
			l.noteHolder(n.ID)
		})
	}
	l.forgetNode(n)
	l.storeAttributes(n.ID, nil)
	l.sched.RemoveNode(n.ID)
	l.noteLostRoom()
	l.fleetChanged()
	note(l, &l.changed.nodes, n, &n.mark, dropped)
}

func (l *ledger) editNode(n *node, change func()) {
	relist := func(change func()) {
		l.indexNode(n, -1)
		change()
		l.indexNode(n, 1)
	}
	if l.journal.Recording() {
		before := n.NodeRecord
		l.journal.OnUndo(func() { relist(func() { n.NodeRecord = before }) })
	}
	wasOpen, cordons := n.isOpen(), n.CordonedDevices
	relist(change)
	if wasOpen && !n.isOpen() || !maps.EqualFunc(cordons, n.CordonedDevices, slices.Equal) {
		l.noteLostRoom()
	}
	l.publish(n)
	note(l, &l.changed.nodes, n, &n.mark, altered)
}

// indexNode adds a node to the indexes that depend on its record (1), or takes it out (-1).
func (l *ledger) indexNode(n *node, sign int) {
	l.indexAvoided(n, sign)
	if n.DownSince == 0 {
		l.counts.NodesUp += sign
	} else {
		l.counts.NodesDown += sign
	}
	for _, alias := range n.aliases() {
		if sign > 0 {
			l.hosts[alias] = append(l.hosts[alias], n)
		} else if l.hosts[alias] = slices.DeleteFunc(l.hosts[alias], func(o *node) bool { return o == n }); len(l.hosts[alias]) == 0 {
			delete(l.hosts, alias)
		}
	}
}
