package cluster

import (
	"slices"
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
		c.finishPlacing()
		c.editNode(n, func() { n.DownSince, n.Fault = c.now, "" })
		c.record(report.Event{Actor: "berth", Action: "node.down", Node: id})
		for _, in := range n.instancesByAge() {
			if in.isActive() {
				c.edit(in, func() {
					in.enter(Silent, bySilence)
					in.SilentSince = c.now
				})
			}
		}
	}
	c.releaseSilentClaims()
	c.proceed()
}

// replaceSilent gives up on an instance whose node stays silent, to replace it or to let the rest of its gang go.
// outages remembers isOutage for the length of one Advance.
func (l *lifecycle) replaceSilent(in *instance, outages map[Instant]bool) {
	if !isRestartable(in.version.spec) && in.Stop != ByGang && !in.holdsUpPeers() {
		l.edit(in, func() { in.SilentSince = l.now }) // its work may yet finish, and nobody would gain
		return
	}
	since := l.nodes[in.Node].DownSince
	outage, known := outages[since]
	if !known {
		outage = l.isOutage(since)
		outages[since] = outage
	}
	if outage {
		l.edit(in, func() { in.SilentSince = l.now.add(time.Second) })
		return
	}
	phase := Abandoned
	if in.version.spec.Hold {
		phase = Ended // there is no process that might still run
	}
	l.endAs(in, phase, Outcome{State: report.Lost, Reason: "its node " + in.Node + " stayed silent"}, bySilence)
}

// holdsUpPeers reports whether some member of a silent instance's gang or group holds room on a node that is up.
func (in *instance) holdsUpPeers() bool {
	return slices.ContainsFunc(in.version.withGroup(), func(v *version) bool { return v.job.active > v.job.silent })
}

// isOutage reports whether most of a sizeable fleet fell silent around one
// time and is silent still. Then the fault is likelier near the server than on
// each node, and their work is probably running.
func (l *lifecycle) isOutage(at Instant) bool {
	const sizeable, around = 10, time.Minute
	up, silent := 0, 0
	for _, n := range l.nodes {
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
func (l *lifecycle) loseAll(n *node, reason string, gone bool) {
	l.finishPlacing()
	by := byAgent
	if gone {
		by = byOrder
	}
	for _, in := range n.instancesByAge() {
		switch {
		case in.hasEnded():
			l.confirmEnd(in, by)
		case in.Phase == Waiting:
			if gone {
				l.releaseClaim(in)
				l.releasePlace(in)
			}
		case gone || !in.version.spec.Hold:
			l.end(in, Outcome{State: report.Lost, Reason: reason}, by)
		}
	}
}

// confirmEnd frees the room of an abandoned instance, whose process is now known to be gone.
func (l *lifecycle) confirmEnd(in *instance, by actor) {
	if in.Phase == Abandoned {
		l.sched.Release(in.allocation())
		l.edit(in, func() { in.enter(Ended, by) })
	}
}
