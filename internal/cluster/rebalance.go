package cluster

import (
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// mostRebalancedAtOnce bounds a job's parallel in a rebalance, where each move costs a look at all that are under way.
const mostRebalancedAtOnce = 100

// Rebalance moves the instances of a job, or of all the caller's jobs, that
// have drifted or for which a better place is free.
func (c *Cluster) Rebalance(by Caller, ref string) error {
	jobs, name := c.jobs.after(0), ""
	if ref != "" {
		j, err := c.ownJob(&by, ref)
		if err != nil {
			return err
		}
		if j.current().spec.Restart != job.RestartAlways {
			return refusal.New(refusal.Conflict, "job %q may not be repeated, so it is never moved; only jobs with restart: always are", j.Name)
		}
		jobs, name = slices.Values([]*jobState{j}), j.Name
	}
	for j := range jobs {
		if by.owns(j) && j.current().spec.Restart == job.RestartAlways && j.mayStartRollout() {
			c.startRollout(j, report.Rebalance)
		}
	}
	c.record(report.Event{Actor: by.Name, Action: "cluster.rebalance", Job: name})
	c.proceed()
	return nil
}

// mayRebalance reports whether the rebalance under way may move an instance.
func (in *instance) mayRebalance() bool {
	return in.isMovable() && in.Phase != Silent && in.ID <= in.job().Rollout.RebalanceTo
}

// mayRebalanceAnother reports whether a rebalance may add a move to those under way.
func (j *jobState) mayRebalanceAnother() bool {
	return j.hasTurnFree() && j.movesUnderWay() < mostRebalancedAtOnce && !j.Rollout.isRollingOver()
}

func (w *worker) moveDrifted(j *jobState, p *pass) bool {
	old := p.eligible[0]
	w.meter.Spend(100)
	hasDrifted := func() bool { return old.mayRebalance() && len(w.engine.Drift(old.allocation())) > 0 }
	switch {
	case !hasDrifted():
	case j.isMoving():
		if !w.holdsAfterMoves(p, old, hasDrifted) || !w.tryMove(p, old) {
			return false
		}
	case !w.tryMove(p, old) && j.current().spec.IsGang():
		p.eligible = nil
		return true
	}
	p.eligible = p.eligible[1:]
	return true
}

func (w *worker) moveForGain(j *jobState, p *pass) bool {
	if j.Rollout.RebalanceTo == 0 || j.current().spec.IsGang() {
		return false
	}
	if p.crowd == nil {
		p.crowd = w.crowdOf(j, w.liveWhere(j, (*instance).mayRebalance))
	}
	if p.next == nil {
		p.next, _ = p.crowd.Pop()
	}
	old := p.next
	if old == nil {
		return false
	}
	wouldGain := func() bool {
		return old.mayRebalance() && !old.version.spec.IsGang() && w.engine.Gain(old.allocation(), w.sched.Options(&old.version.group)) != nil
	}
	switch {
	case j.isMoving():
		if !w.holdsAfterMoves(p, old, wouldGain) || !w.tryMove(p, old) {
			return false
		}
		p.crowd.Leaves()
	case wouldGain() && w.tryMove(p, old):
		p.crowd.Leaves()
	}
	p.next = nil
	return true
}

// holdsAfterMoves reports whether moving old now is as good as waiting for the moves under way: once their
// predecessors have gone, the reason to move it will still hold, and no place will be better than the one that it would get.
func (w *worker) holdsAfterMoves(p *pass, old *instance, reason func() bool) (holds bool) {
	p.leaving = slices.DeleteFunc(p.leaving, func(in *instance) bool { return !in.isActive() || in.Role != Predecessor && in.Stop == NotStopped })
	supposeMoved := func() {
		for _, in := range p.leaving {
			if in.allocation().Placed() {
				w.engine.Remove(in.allocation())
			}
		}
	}
	w.engine.Suppose(func() {
		supposeMoved()
		holds = reason()
	})
	if !holds {
		return false
	}
	v := old.job().current()
	w.engine.Suppose(func() {
		var place placement.Allocation
		options := w.sched.Options(&v.group)
		holds, _ = w.engine.PlaceSuccessor(&place, v.request(), old.allocation(), false, options)
		if holds {
			supposeMoved()
			w.engine.Remove(old.allocation())
			holds = w.engine.Gain(&place, options) == nil && len(w.engine.Drift(&place)) == 0
		}
	})
	return holds
}

func (l *lifecycle) crowdOf(j *jobState, instances []*instance) *placement.Crowd[*instance] {
	crowd := placement.NewCrowd[*instance](l.engine, j.current().request(), true)
	for _, in := range instances {
		crowd.Add(in, in.allocation(), in.Index)
	}
	crowd.Arrange(func() bool { return false })
	return crowd
}
