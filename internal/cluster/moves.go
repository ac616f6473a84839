package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/report"
)

// moveQueue drives the running rollouts, a move at a time and each job in turn.
//
// A job works through its instances in passes. A pass lists them once, and then
// tries one in each of the job's turns, so that a rollout costs in proportion to
// its moves and can stop between any two. A pass that moved something is followed
// by another. One that did not leaves the rollout done, or blocked.
//
// Several moves can be under way at once. An instance that cannot move meanwhile keeps its turn,
// and is called blocked only when none is, as each of them changes the answer.
type moveQueue struct {
	ready  []*jobState
	queued map[*jobState]bool
	passes map[*jobState]*pass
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
	// next has been taken from the crowd, and has yet to be dealt with.
	next *instance
	// leaving has, in a rebalance, the predecessors that may still hold their places.
	leaving []*instance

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

func (w *worker) runningRollouts() []*jobState {
	w.meter.Spend(100 * len(w.rollouts))
	return slices.SortedFunc(maps.Keys(w.rollouts), func(a, b *jobState) int { return cmp.Compare(a.ID, b.ID) })
}

// moveNext gives the next job its turn, and reports whether there was anything to do.
func (w *worker) moveNext() bool {
	q := &w.todo.moves
	if w.rolloutsDue {
		w.rolloutsDue = false
		for _, j := range w.runningRollouts() {
			q.resume(j)
		}
	}
	if len(q.ready) == 0 {
		return q.roundOpen && w.endRound()
	}
	j := q.ready[0]
	q.ready, q.roundOpen = q.ready[1:], true
	delete(q.queued, j)
	if !j.mayMove() {
		return true // whatever changes that gives it another turn
	}
	p := q.passes[j]
	if p == nil {
		q.passes[j] = w.newPass(j) // listing a large job is work enough for one turn
		q.resume(j)
		return true
	}
	if w.moveOne(j, p) {
		q.resume(j)
		return true
	}
	if j.isMoving() {
		return true // the end of each move gives it another turn
	}
	delete(q.passes, j)
	w.setBlocked(j, p.blocked)
	if p.moved {
		q.resume(j)
	} else {
		w.endRolloutIfDone(j)
	}
	return true
}

// endRound runs when no job has a turn left, and reports whether it gave any another.
// One job's move can open a place to another, so rebalances end only together. They
// do not wait for a job that is stuck, whose own rebalance goes on when its move does.
func (w *worker) endRound() bool {
	q := &w.todo.moves
	q.roundOpen = false
	w.meter.Spend(20 * len(w.rollouts))
	anyMoving, anyRebalancing := false, false
	for j := range w.rollouts {
		isMoving := j.isMoving() && !j.isStuck()
		if isMoving && j.Rollout.RebalanceTo != 0 {
			return false
		}
		anyMoving = anyMoving || isMoving
		anyRebalancing = anyRebalancing || j.Rollout.RebalanceTo != 0 && !j.isMoving()
	}
	if q.moved && (anyRebalancing || !anyMoving) {
		q.moved = false
		w.retryRollouts()
		return w.rolloutsDue
	}
	if !anyRebalancing {
		return false
	}
	for _, j := range w.runningRollouts() {
		if j.Rollout.RebalanceTo != 0 && !j.isPaused() && !j.isMoving() {
			w.editJob(j, func() { j.Rollout.RebalanceTo = 0 })
			w.endRolloutIfDone(j)
		}
	}
	return false
}

// isStuck reports whether the job's move waits for a silent node or for a place, which may never come.
func (j *jobState) isStuck() bool { return j.stuck > 0 }

func (w *worker) endRolloutIfDone(j *jobState) {
	// An outdated instance that has yet to start must move once it has.
	if j.outdated() > 0 {
		return
	}
	// The old instances may all have ended by themselves, and the new ones have yet to find places.
	if v := j.current(); j.Rollout.isRollingOver() && v.serving > 0 && v.ready == 0 {
		return
	}
	rest := report.Rebalance
	if j.Rollout.RebalanceTo == 0 {
		rest = report.Drain
	}
	switch {
	case rest == report.Drain && len(w.dueToMove(j)) == 0:
		w.endRollout(j)
	case j.Rollout.isRollingOver():
		// The version has proved itself, however long the other moves take.
		w.editJob(j, func() { j.Rollout.Kind, j.Rollout.FromVersion = rest, 0 })
	}
}

func (w *worker) newPass(j *jobState) *pass {
	p := &pass{}
	// Those that do not serve go first, as their going costs nothing.
	var serving []*instance
	for _, in := range w.dueToMove(j) {
		if in.isRecordedReady() {
			serving = append(serving, in)
		} else {
			p.due = append(p.due, in)
		}
	}
	p.due = append(p.due, serving...)
	if j.Rollout.RebalanceTo != 0 {
		p.eligible = w.liveWhere(j, (*instance).mayRebalance)
		p.leaving = w.liveWhere(j, func(in *instance) bool { return in.Role == Predecessor || in.Stop != NotStopped })
	}
	return p
}

// moveOne tries the next instance of a pass, and reports whether it has dealt with
// one. If not, the pass is over, or that instance waits for the moves under way.
func (w *worker) moveOne(j *jobState, p *pass) bool {
	switch {
	case len(p.due) > 0:
		return w.moveDue(j, p)
	case j.isMoving() && !j.mayRebalanceAnother():
		return false
	case len(p.eligible) > 0:
		return w.moveDrifted(j, p)
	}
	return w.moveForGain(j, p)
}

func (w *worker) moveDue(j *jobState, p *pass) bool {
	old := p.due[0]
	isSettled := !w.mustMove(old) || old.Phase == Silent || w.tryMove(p, old)
	if !isSettled && j.isMoving() {
		return false
	}
	p.due = p.due[1:]
	if isSettled {
		return true
	}
	if w.moveByEvicting(old) {
		w.noteMove(p, old)
		return true
	}
	if w.evictIfForced(old) {
		p.moved = true
		return true
	}
	p.blocked = cmp.Or(p.blocked, old)
	if old.version.spec.IsGang() || j.current().spec.IsGang() {
		p.due = nil // a gang moves whole, so the others would fare the same
	}
	return true
}

func (w *worker) tryMove(p *pass, old *instance) bool {
	if !w.move(old) {
		return false
	}
	w.noteMove(p, old)
	return true
}

func (w *worker) noteMove(p *pass, old *instance) {
	p.moved, w.todo.moves.moved = true, true
	if old.job().Rollout.RebalanceTo != 0 {
		p.leaving = append(p.leaving, old)
	}
	w.setBlocked(old.job(), nil)
}

func (l *ledger) setBlocked(j *jobState, in *instance) {
	if j.blocked != in {
		undo.Set(l.journal, &j.lists().blocked, in)
	}
}
