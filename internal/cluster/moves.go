package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
)

// moveQueue drives the running rollouts, a move at a time and each job in turn.
//
// A job works through its instances in passes. A pass lists them once, and then
// tries one in each of the job's turns, so that a rollout costs in proportion to
// its moves and can stop between any two. A pass that moved something is followed
// by another. One that did not leaves the rollout done, or blocked.
type moveQueue struct {
	ready  []*jobState
	queued map[*jobState]bool
	passes map[*jobState]*pass
	// retry is set if every running rollout is to have a turn.
	retry bool
	// moved is set if an instance has moved since the blocked rollouts were last tried.
	moved bool
	// roundOpen is set if a job has had a turn since the queue was last found empty.
	roundOpen bool
}

type pass struct {
	// due must move. Then, in a rebalance, those of eligible that have drifted
	// do, and last those of the crowd that would gain, the worst placed first.
	due, eligible []*instance
	crowd         *placement.Crowd[*instance]

	moved bool
	// blocked is the first that had to move and could not.
	blocked *instance
}

// resume gives a job a turn.
func (q *moveQueue) resume(j *jobState) {
	if q.queued[j] || !j.Rollout.isRunning() {
		return
	}
	if q.queued == nil {
		q.queued, q.passes = map[*jobState]bool{}, map[*jobState]*pass{}
	}
	q.queued[j], q.ready = true, append(q.ready, j)
}

// restart is resume, from the start of a new pass.
func (q *moveQueue) restart(j *jobState) {
	delete(q.passes, j)
	q.resume(j)
}

func (c *Cluster) runningRollouts() []*jobState {
	c.meter.Spend(100 * len(c.rollouts))
	return slices.SortedFunc(maps.Keys(c.rollouts), func(a, b *jobState) int { return cmp.Compare(a.ID, b.ID) })
}

// retryRollouts follows a change that may have opened a place for a successor.
func (c *Cluster) retryRollouts() {
	c.todo.moves.retry = len(c.rollouts) > 0
}

// moveNext gives the next job its turn, and reports whether there was anything to do.
func (c *Cluster) moveNext() bool {
	q := &c.todo.moves
	if q.retry {
		q.retry = false
		for _, j := range c.runningRollouts() {
			q.resume(j)
		}
	}
	if len(q.ready) == 0 {
		return q.roundOpen && c.endRound()
	}
	j := q.ready[0]
	q.ready, q.roundOpen = q.ready[1:], true
	delete(q.queued, j)
	if !j.mayMove() {
		return true // whatever changes that gives it another turn
	}
	p := q.passes[j]
	if p == nil {
		p = c.newPass(j)
		q.passes[j] = p
	}
	if c.moveDue(j, p) || c.moveDrifted(j, p) || c.moveForGain(j, p) {
		q.resume(j)
		return true
	}
	delete(q.passes, j)
	undo.Set(c.journal, &j.blocked, p.blocked)
	if p.moved {
		q.resume(j)
	} else if j.Rollout.RebalanceTo == 0 {
		c.endRolloutIfDone(j)
	}
	return true
}

// endRound runs when no job has a turn left, and reports whether it gave any another.
// One job's move can open a place to another, so rebalances end only together.
func (c *Cluster) endRound() bool {
	q := &c.todo.moves
	q.roundOpen = false
	c.meter.Spend(20 * len(c.rollouts))
	anyMoving, anyRebalancing := false, false
	for j := range c.rollouts {
		anyMoving = anyMoving || j.isMoving()
		if j.isMoving() && j.Rollout.RebalanceTo != 0 {
			return false
		}
		anyRebalancing = anyRebalancing || j.Rollout.RebalanceTo != 0
	}
	if q.moved && (anyRebalancing || !anyMoving) {
		q.moved = false
		c.retryRollouts()
		return q.retry
	}
	if !anyRebalancing {
		return false
	}
	for _, j := range c.runningRollouts() {
		if j.Rollout.RebalanceTo != 0 && !j.isPaused() {
			c.editJob(j, func() { j.Rollout.RebalanceTo = 0 })
			c.endRolloutIfDone(j)
		}
	}
	return false
}

func (c *Cluster) endRolloutIfDone(j *jobState) {
	// An outdated instance that has yet to start must move once it has.
	if j.outdated() == 0 && len(c.dueToMove(j)) == 0 {
		c.endRollout(j)
	}
}

func (in *instance) isMovable() bool {
	return in.version.spec.Restart == job.RestartAlways && in.isActive() && in.Stop == NotStopped && in.Role != Predecessor
}

// mustMove reports whether an instance is outdated, or on a draining node.
func (c *Cluster) mustMove(in *instance) bool {
	return in.isMovable() && (in.version != in.job().current() || c.nodes[in.Node].Draining)
}

// mayRebalance reports whether the rebalance under way may move an instance.
func (in *instance) mayRebalance() bool {
	return in.isMovable() && in.Phase != Silent && in.ID <= in.job().Rollout.RebalanceTo
}

// dueToMove lists the instances that must move, by index.
func (c *Cluster) dueToMove(j *jobState) []*instance {
	list := c.liveWhere(j, c.mustMove)
	slices.SortFunc(list, func(a, b *instance) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.ID, b.ID)) })
	return list
}

func (c *Cluster) liveWhere(j *jobState, test func(*instance) bool) (list []*instance) {
	c.meter.Spend(scanEffort * j.instances.len())
	for in := range j.live() {
		if test(in) {
			list = append(list, in)
		}
	}
	return list
}

func (c *Cluster) newPass(j *jobState) *pass {
	p := &pass{due: c.dueToMove(j)}
	if j.Rollout.RebalanceTo != 0 {
		p.eligible = c.liveWhere(j, (*instance).mayRebalance)
	}
	return p
}

// The three steps of a pass each try one instance, and report whether they had one to try.

func (c *Cluster) moveDue(j *jobState, p *pass) bool {
	if len(p.due) == 0 {
		return false
	}
	old := p.due[0]
	p.due = p.due[1:]
	if !c.mustMove(old) || old.Phase == Silent || c.tryMove(p, old) {
		return true
	}
	if c.evictIfForced(old) {
		p.moved = true
		return true
	}
	p.blocked = cmp.Or(p.blocked, old)
	if old.version.spec.IsGang() || j.current().spec.IsGang() {
		p.due = nil // a gang moves whole, so the others would fare the same
	}
	return true
}

func (c *Cluster) moveDrifted(j *jobState, p *pass) bool {
	if len(p.eligible) == 0 {
		return false
	}
	old := p.eligible[0]
	p.eligible = p.eligible[1:]
	c.meter.Spend(100)
	drifted := old.mayRebalance() && len(c.engine.Drift(old.allocation())) > 0
	if drifted && !c.tryMove(p, old) && j.current().spec.IsGang() {
		p.eligible = nil
	}
	return true
}

func (c *Cluster) moveForGain(j *jobState, p *pass) bool {
	if j.Rollout.RebalanceTo == 0 || j.current().spec.IsGang() {
		return false
	}
	if p.crowd == nil {
		p.crowd = c.crowdOf(j, c.liveWhere(j, (*instance).mayRebalance), true)
	}
	old, ok := p.crowd.Pop()
	if !ok {
		return false
	}
	wouldGain := old.mayRebalance() && !old.version.spec.IsGang() && c.engine.Gain(old.allocation(), c.sched.Options(&old.version.group)) != nil
	if wouldGain && c.tryMove(p, old) {
		p.crowd.Leaves()
	}
	return true
}

func (c *Cluster) crowdOf(j *jobState, instances []*instance, byRank bool) *placement.Crowd[*instance] {
	members := make([]placement.CrowdMember[*instance], len(instances))
	for i, in := range instances {
		members[i] = placement.CrowdMember[*instance]{Value: in, Allocation: in.allocation(), Order: in.Index}
	}
	return placement.NewCrowd(c.engine, j.current().request(), members, byRank)
}

func (c *Cluster) tryMove(p *pass, old *instance) bool {
	if !c.move(old) {
		return false
	}
	p.moved, c.todo.moves.moved = true, true
	undo.Set(c.journal, &old.job().blocked, nil)
	return true
}

// evictIfForced stops an instance that cannot be moved, if its node's drain is forced.
func (c *Cluster) evictIfForced(in *instance) bool {
	if !c.nodes[in.Node].Forced {
		return false
	}
	c.stop(in, ByDrain, "its node is drained by force")
	return true
}
