package cluster

import (
	"cmp"
	"slices"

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
	action := UncordonNode
	if on {
		action = CordonNode
	}
	c.changeFleet(editsOf(nodes, NodeEdit{Action: action, Actor: by.Name}))
	return nil
}

func (l *ledger) cordon(actor string, n *node, on bool) {
	if n.Cordoned != on {
		l.editNode(n, func() { n.Cordoned, n.Draining, n.Forced, n.DrainedJobs, n.DrainBegan = on, false, false, nil, 0 })
		l.record(report.Event{Actor: actor, Action: cordonAction(on), Node: n.ID})
	}
	if !on && n.CordonedDevices != nil {
		l.dryRun.warnf("%s on %s stays cordoned; --device opens a device", devicesText(n.CordonedDevices), n.ID)
	}
}

func cordonAction(on bool) string {
	if on {
		return "node.cordon"
	}
	return "node.uncordon"
}

// Drain cordons nodes and moves their restart: always instances. Other work is
// left to end, unless force stops it.
func (c *Cluster) Drain(by Caller, names []string, force bool) error {
	nodes, err := c.resolveAll(names)
	if err != nil {
		return err
	}
	c.changeFleet(editsOf(nodes, NodeEdit{Action: DrainNode, Actor: by.Name, Force: force}))
	return nil
}

// drain starts the rollout of each job on n that is not yet in started.
func (l *lifecycle) drain(actor string, n *node, force bool, started map[*jobState]bool) {
	l.finishPlacing()
	jobs := l.jobsToDrain(n, force)
	l.editNode(n, func() { n.Cordoned, n.Draining, n.Forced, n.DrainedJobs, n.DrainBegan = true, true, force, jobs, l.now })
	event := report.Event{Actor: actor, Action: "node.drain", Node: n.ID}
	if force {
		event.Detail = "forced"
	}
	l.record(event)
	l.meter.Spend(scanEffort * len(n.instances))
	for _, in := range n.instancesByAge() {
		j := in.job()
		movable := in.version.spec.Restart == job.RestartAlways
		if movable && j.mayStartRollout() && !started[j] {
			l.startRollout(j, report.Drain)
			started[j] = true
		}
		l.boundGrace(in)
		switch {
		case !in.isActive() || in.Stop != NotStopped || movable && !j.Rollout.isHalted() && !j.isPaused() && in.Phase != Silent:
		case force:
			l.stop(in, ByDrain, "its node was drained by force by "+actor)
		default:
			l.dryRun.warnf("%s stays on %s until it ends, as it cannot be moved; --force stops it", in, n.ID)
		}
	}
}

// jobsToDrain lists the services that a drain of n answers for: those on it, and those that an earlier drain has left unready.
func (l *ledger) jobsToDrain(n *node, force bool) (ids []uint64) {
	for _, j := range l.drainedJobs(n) {
		if !l.allReady(j) || j.Rollout.isRunning() {
			ids = append(ids, j.ID)
		}
	}
	for _, in := range n.instances {
		isStoppedOutright := force && !in.job().mayStartRollout()
		if in.version.spec.Restart == job.RestartAlways && in.isActive() && !isStoppedOutright {
			ids = append(ids, in.Job)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// drainedJobs lists the jobs whose rollouts are still those that n's drain started or joined.
func (l *ledger) drainedJobs(n *node) (jobs []*jobState) {
	for _, id := range n.DrainedJobs {
		j := l.jobs.get(id)
		if j != nil && j.Rollout.Started <= n.DrainBegan && (j.Rollout.isRunning() || j.Rollout.isHalted()) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// viewDrain says what keeps a drain from having succeeded, even if its node is empty: an instance that had to stop first has gone before its successor is ready.
func (l *ledger) viewDrain(n *node) (awaits []string, failure string) {
	for _, j := range l.drainedJobs(n) {
		switch {
		case j.Rollout.isHalted():
			failure = cmp.Or(failure, j.Name+": "+j.Rollout.Reason)
		case j.successors+j.current().newcomers > 0:
			awaits = append(awaits, j.Name)
		}
	}
	return awaits, failure
}
