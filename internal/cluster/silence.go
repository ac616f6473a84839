package cluster

import (
	"time"

	"github.com/berth/berth/report"
)

// MarkDown records that nodes have fallen silent. Their instances are UNKNOWN
// and keep their room.
func (c *Cluster) MarkDown(ids []string) {
	for _, id := range ids {
		n := c.nodes[id]
		if n == nil || n.External || n.DownSince != 0 {
			continue
		}
		c.editNode(n, func() { n.DownSince, n.Fault = c.now, "" })
		c.record(report.Event{Actor: "berth", Action: "node.down", Node: id})
		for _, in := range n.residents() {
			if in.isActive() {
				c.edit(in, func() { in.State, in.Silent = report.Unknown, c.now })
			}
		}
	}
	c.settle()
}

// replaceSilent gives up on a restartable instance whose node stays silent.
// outages remembers isOutage for the length of one Advance.
func (c *Cluster) replaceSilent(in *instance, outages map[Instant]bool) {
	since := c.nodes[in.Node].DownSince
	outage, known := outages[since]
	if !known {
		outage = c.isOutage(since)
		outages[since] = outage
	}
	if outage {
		c.edit(in, func() { in.Silent = c.now.add(time.Second) })
		return
	}
	c.endOrLinger(in, Outcome{State: report.Lost, Reason: "its node " + in.Node + " stayed silent"}, !in.version.spec.Hold)
}

// isOutage reports whether most of a sizeable fleet fell silent around one
// time and is silent still. Then the fault is likelier near the server than on
// each node, and their work is probably running.
func (c *Cluster) isOutage(at Instant) bool {
	const sizeable, around = 10, time.Minute
	up, silent := 0, 0
	for _, n := range c.nodes {
		switch {
		case n.External:
		case n.DownSince == 0:
			up++
		case n.DownSince >= at.add(-around) && n.DownSince <= at.add(around):
			silent++
		}
	}
	return up+silent >= sizeable && silent > up
}

// loseAll declares a node's processes lost, with no hope of hearing of them
// again. If the node is gone, so is all else that holds room on it.
func (c *Cluster) loseAll(n *node, reason string, gone bool) {
	for _, in := range n.residents() {
		switch {
		case in.State.Final():
			c.stopLingering(in)
		case in.State == report.Pending:
			if gone {
				c.vacate(in)
				c.edit(in, func() { in.Node, in.Devices = "", nil })
			}
		case gone || !in.version.spec.Hold:
			c.end(in, Outcome{State: report.Lost, Reason: reason})
		}
	}
}

func (c *Cluster) stopLingering(in *instance) {
	if in.Lingering {
		c.vacate(in)
		c.edit(in, func() { in.Lingering = false })
	}
}
