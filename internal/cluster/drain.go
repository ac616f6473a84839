package cluster

import (
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Cordon closes nodes to new work, or opens them and ends their drains.
// Opening a node leaves its cordoned devices closed: a bad card is still bad after a routine drain.
func (c *Cluster) Cordon(by Caller, names []string, on bool) error {
	nodes, err := c.resolveAll(names)
	if err != nil {
		return err
	}
	action := "node.uncordon"
	if on {
		action = "node.cordon"
	}
	for _, n := range nodes {
		if n.Cordoned != on {
			c.editNode(n, func() { n.Cordoned, n.Draining, n.Forced = on, false, false })
			c.record(report.Event{Actor: by.Name, Action: action, Node: n.ID})
		}
		if !on && n.CordonedDevices != nil {
			c.dryRun.warnf("%s on %s stays cordoned; --device opens a device", devicesText(n.CordonedDevices), n.ID)
		}
	}
	c.proceed()
	return nil
}

// Drain cordons nodes and moves their restart: always instances. Other work is
// left to end, unless force stops it.
func (c *Cluster) Drain(by Caller, names []string, force bool) error {
	nodes, err := c.resolveAll(names)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		c.editNode(n, func() { n.Cordoned, n.Draining, n.Forced = true, true, force })
		event := report.Event{Actor: by.Name, Action: "node.drain", Node: n.ID}
		if force {
			event.Detail = "forced"
		}
		c.record(event)
	}
	started := map[*jobState]bool{}
	for _, n := range nodes {
		for _, in := range n.instancesByAge() {
			j := in.job()
			movable := in.version.spec.Restart == job.RestartAlways
			if movable && j.mayStartRollout() && !started[j] {
				c.startRollout(j, report.Drain)
				started[j] = true
			}
			c.boundGrace(in)
			switch {
			case !in.isActive() || in.Stop != NotStopped || movable && !j.Rollout.isHalted() && !j.isPaused() && in.Phase != Silent:
			case force:
				c.stop(in, ByDrain, "its node was drained by force by "+by.Name)
			default:
				c.dryRun.warnf("%s stays on %s until it ends, as it cannot be moved; --force stops it", in, n.ID)
			}
		}
	}
	c.proceed()
	return nil
}
