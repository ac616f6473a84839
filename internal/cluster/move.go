package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// moves drives rollovers, drains and rebalances, which are one thing: a job
// replaces one instance at a time, and secures each successor's place first.
// Only instances with restart: always are ever moved.
type moves struct {
	jobs map[*jobState]struct{}
	// round grows when a job that had no move to make might now have one.
	round   uint64
	stirred bool
	// effort is the work done since the last review, in looks at an instance.
	effort int
}

// A held instance moves in no time, so one command could make all of a large job's
// moves, each of which looks at the whole job. Past mostEffort they wait for the next review.
const (
	mostEffort = 5_000_000
	gainEffort = 30 // of asking what one instance would gain
)

// unfinished reports whether moves that could be made are waiting for the next review.
func (m *moves) unfinished() bool { return m.stirred && len(m.jobs) > 0 }

func (m *moves) retry() {
	m.round++
	m.stirred = true
}

func (m *moves) inOrder() []*jobState {
	return slices.SortedFunc(maps.Keys(m.jobs), func(a, b *jobState) int { return cmp.Compare(a.ID, b.ID) })
}

func (in *instance) isMovable() bool {
	return in.version.spec.Restart == job.RestartAlways && in.isActive() && in.Stop == NotStopped && !in.Replaced
}

func (j *jobState) isRolling() bool {
	for in := range j.live() {
		if in.version != j.current() && in.Stop == NotStopped {
			return true
		}
	}
	return false
}

// moveSome starts the next move of each job that is free to, and reports whether any did.
func (c *Cluster) moveSome() (moved bool) {
	if !c.moves.stirred || c.preview == nil && c.moves.effort > mostEffort {
		return false
	}
	c.moves.stirred = false
	jobs := c.moves.inOrder()
	rebalancing := false
	for _, j := range jobs {
		busy := j.stopping+j.unproven > 0
		if !busy && j.stalledIn != c.moves.round && j.Halted == "" && !j.isPaused() {
			if busy = c.moveOne(j); busy {
				moved = true
				c.moves.retry()
			} else {
				j.stalledIn = c.moves.round
			}
		}
		rebalancing = rebalancing || busy && j.RebalanceTo != 0
	}
	// One job's move can open a better place to another, so a rebalance ends for all at once.
	for _, j := range jobs {
		if j.stopping+j.unproven > 0 || j.stalledIn != c.moves.round && j.Halted == "" || j.RebalanceTo != 0 && rebalancing {
			continue
		}
		// An outdated instance that has yet to start must move once it has.
		if moving := j.Halted == "" && (j.isRolling() || len(c.mustMove(j)) > 0); !moving || j.RebalanceTo != 0 {
			c.editJob(j, func() { j.Moving, j.RebalanceTo = moving, 0 })
		}
	}
	return moved
}

// mustMove lists the instances that are outdated or on a draining node, by index.
func (c *Cluster) mustMove(j *jobState) (list []*instance) {
	for in := range j.live() {
		if in.isMovable() && (in.version != j.current() || c.nodes[in.Node].Draining) {
			list = append(list, in)
		}
	}
	slices.SortFunc(list, compareIndexes)
	return list
}

// shouldMove lists the instances that a rebalance would move: the drifted, and
// then the one with the most to gain.
func (c *Cluster) shouldMove(j *jobState) (list []*instance) {
	var best *instance
	var most []int
	for in := range j.live() {
		switch {
		case !in.isMovable() || in.ID > j.RebalanceTo || in.State == report.Unknown:
		case len(c.engine.Drift(&in.resident)) > 0:
			list = append(list, in)
		case !in.version.spec.IsGang():
			if gain := c.engine.Gain(&in.resident, c.options(in.version)); gain != nil && slices.Compare(gain, most) >= 0 {
				best, most = in, gain
			}
		}
	}
	if best != nil {
		list = append(list, best)
	}
	return list
}

func (c *Cluster) moveOne(j *jobState) bool {
	if stuck := j.stuck; c.preview != nil {
		c.engine.OnUndo(func() { j.stuck, j.stalledIn = stuck, 0 })
		if !c.preview.spend(j.instances.len()) {
			return false
		}
	} else if j.RebalanceTo != 0 {
		c.moves.effort += gainEffort * j.instances.len()
	} else {
		c.moves.effort += j.instances.len()
	}
	j.stuck = nil
	for _, old := range c.mustMove(j) {
		if old.State == report.Unknown {
			continue
		}
		if c.move(old) {
			j.stuck = nil
			return true
		}
		if c.evictIfForced(old) {
			return true
		}
		if j.stuck = cmp.Or(j.stuck, old); old.version.spec.IsGang() || j.current().spec.IsGang() {
			break
		}
	}
	if j.RebalanceTo == 0 {
		return false
	}
	for _, old := range c.shouldMove(j) {
		if moved := c.move(old); moved || old.version.spec.IsGang() {
			return moved
		}
	}
	return false
}

// evictIfForced stops an instance that cannot be moved, if its node's drain is forced.
func (c *Cluster) evictIfForced(in *instance) bool {
	if !c.nodes[in.Node].Forced {
		return false
	}
	c.stop(in, ByDrain, "its node is drained by force")
	return true
}

// whyStuck says why an instance that must move has not.
func (c *Cluster) whyStuck(in *instance) (reason string) {
	j := in.job()
	c.engine.Suppose(func() {
		if j.current().spec.IsGang() {
			c.supposeGone(j)
		} else {
			c.engine.Remove(&in.resident)
		}
		reason = c.engine.Reason(c.question(j.current()))
	})
	if reason == "" {
		return ""
	}
	return in.String() + " keeps running until its successor has a place; " + reason
}

func (j *jobState) stuckInstance() *instance {
	if j.Moving && j.stuck != nil && j.stuck.isMovable() && j.stuck.resident.Placed() {
		return j.stuck
	}
	return nil
}

// Rebalance moves the instances of a job, or of all the caller's jobs, that
// have drifted or for which a better place is free.
func (c *Cluster) Rebalance(by Caller, ref string) error {
	jobs, name := c.jobs.after(0), ""
	if ref != "" {
		j, err := c.ownJob(&by, ref)
		if err != nil {
			return err
		}
		name = j.Name
		if j.current().spec.Restart != job.RestartAlways {
			return refusal.New(refusal.Conflict, "job %q may not be repeated, so it is never moved; only jobs with restart: always are", name)
		}
		jobs = slices.Values([]*jobState{j})
	}
	for j := range jobs {
		if j.isLive() && by.owns(j) && j.current().spec.Restart == job.RestartAlways {
			c.editJob(j, func() { j.RebalanceTo = c.counters.Instance })
			c.startMoving(j)
		}
	}
	c.record(report.Event{Actor: by.Name, Action: "cluster.rebalance", Job: name})
	c.settle()
	return nil
}

// startMoving has a job look for instances to move. A halted rollover stays
// halted: only a submission says that its version is worth another try.
func (c *Cluster) startMoving(j *jobState) {
	if c.preview != nil {
		c.preview.takeUp(j)
	}
	rolling := j.Halted != "" && j.isRolling()
	c.editJob(j, func() {
		if j.Moving = true; !rolling {
			j.Halted = ""
		}
	})
}
