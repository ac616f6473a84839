package cluster

import (
	"cmp"
	"slices"

	"github.com/berth/berth/fleet"
)

type node struct {
	NodeRecord
	// instances are those that hold room here, in no order.
	instances []*instance
	mark      mark
}

func (n *node) list(in *instance, sign int32) {
	if sign > 0 {
		in.onNode = int32(len(n.instances))
		n.instances = append(n.instances, in)
		return
	}
	last := len(n.instances) - 1
	n.instances[in.onNode], n.instances[last].onNode = n.instances[last], in.onNode
	n.instances[last], n.instances = nil, n.instances[:last]
}

// instancesByAge is a copy of n.instances, oldest first.
func (n *node) instancesByAge() []*instance {
	return slices.SortedFunc(slices.Values(n.instances), func(a, b *instance) int { return cmp.Compare(a.ID, b.ID) })
}

func (n *node) host() string { return cmp.Or(n.Host, n.ID) }

func (c *Cluster) describeNode(n *node) fleet.Node {
	return fleet.Node{
		ID: n.ID, Host: n.Host, Resources: n.Resources, Devices: n.Devices, Attributes: c.attributes.Of(n.ID),
		Down: n.DownSince != 0, Cordoned: n.Cordoned, External: n.External, Fault: n.Fault, Accounts: n.Accounts,
		CordonedDevices: n.CordonedDevices,
	}
}

// publish tells the scheduler and the rollouts that a node has changed.
func (c *Cluster) publish(n *node) {
	c.meter.Checkpoint()
	c.meter.Spend(10 * editEffort)
	c.sched.SetNode(c.describeNode(n))
	c.fleetChanged()
}

func (c *Cluster) fleetChanged() {
	c.retryRollouts()
	c.dryRun.noteFleetChange()
}

func (c *Cluster) addNode(record NodeRecord) *node {
	n := &node{NodeRecord: record}
	c.nodes[n.ID], c.sortedIDs = n, nil
	c.indexNode(n, 1)
	if c.journal.Recording() {
		c.journal.OnUndo(func() { c.forgetNode(n) })
	}
	c.noteHolder(n.ID)
	c.publish(n)
	note(c, &c.changed.nodes, n, &n.mark, altered)
	return n
}

func (c *Cluster) forgetNode(n *node) {
	c.indexNode(n, -1)
	delete(c.nodes, n.ID)
	c.sortedIDs = nil
	c.noteHolder(n.ID)
}

// dropNode removes a node that holds no instance, and its attributes.
func (c *Cluster) dropNode(n *node) {
	if c.journal.Recording() {
		c.journal.OnUndo(func() {
			c.nodes[n.ID], c.sortedIDs = n, nil
			c.indexNode(n, 1)
			c.noteHolder(n.ID)
		})
	}
	c.forgetNode(n)
	c.storeAttributes(n.ID, nil)
	c.sched.RemoveNode(n.ID)
	c.fleetChanged()
	note(c, &c.changed.nodes, n, &n.mark, dropped)
}

func (c *Cluster) editNode(n *node, change func()) {
	relist := func(change func()) {
		c.indexNode(n, -1)
		change()
		c.indexNode(n, 1)
	}
	if c.journal.Recording() {
		before := n.NodeRecord
		c.journal.OnUndo(func() { relist(func() { n.NodeRecord = before }) })
	}
	relist(change)
	c.publish(n)
	note(c, &c.changed.nodes, n, &n.mark, altered)
}

// indexNode adds a node to the indexes that depend on its record (1), or takes it out (-1).
func (c *Cluster) indexNode(n *node, sign int) {
	if n.DownSince == 0 {
		c.counts.NodesUp += sign
	} else {
		c.counts.NodesDown += sign
	}
	for _, alias := range n.aliases() {
		if sign > 0 {
			c.hosts[alias] = append(c.hosts[alias], n)
		} else if c.hosts[alias] = slices.DeleteFunc(c.hosts[alias], func(o *node) bool { return o == n }); len(c.hosts[alias]) == 0 {
			delete(c.hosts, alias)
		}
	}
}
