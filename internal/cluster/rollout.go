package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Rollout is the record of a job's latest rollover, drain or rebalance, which are
// one thing: the job replaces one instance at a time, and secures each successor's
// place before anything stops. Only instances with restart: always are ever moved.
//
//	from     to       when
//	any      running  the job is changed, a node of it is drained, or it is rebalanced
//	running  done     no instance is left to move, or the job is stopped or replaced
//	running  halted   a successor fails
//	halted   running  the job is submitted again; or as from any, if no old version is left
//
// A running rollout whose next successor has no place shows as blocked, and is tried again.
type Rollout struct {
	// State is empty for a job that has had none, and is never blocked.
	State report.RolloutState
	// Kind is what set it going. It also makes any other moves that fall due meanwhile.
	Kind report.RolloutKind
	// Moved counts the instances that it has replaced.
	Moved          int
	Started, Ended Instant
	// Reason says why it has halted.
	Reason string
	// RebalanceTo is the last instance id that a rebalance may move, or 0. Later
	// ones stay put, so that jobs whose preferences chase each other come to rest.
	RebalanceTo uint64
}

func (r *Rollout) isRunning() bool { return r.State == report.RolloutRunning }
func (r *Rollout) isHalted() bool  { return r.State == report.RolloutHalted }

// outdated counts the instances of earlier versions that have not been told to stop.
func (j *jobState) outdated() (count int) {
	for _, v := range j.versions[:len(j.versions)-1] {
		count += int(v.serving)
	}
	return count
}

// isMoving reports whether a move is under way, which the next must wait for.
func (j *jobState) isMoving() bool { return j.stopping+j.successors > 0 }

// mayMove reports whether the job's rollout may try its next move.
func (j *jobState) mayMove() bool {
	return j.Rollout.isRunning() && j.isLive() && !j.isMoving() && !j.isPaused()
}

// startRollout has a job look for instances to move.
func (l *lifecycle) startRollout(j *jobState, kind report.RolloutKind) {
	l.dryRun.includeMovesOf(j)
	l.editJob(j, func() {
		if !j.Rollout.isRunning() || kind == report.Rollover {
			j.Rollout = Rollout{State: report.RolloutRunning, Kind: kind, Started: l.now, RebalanceTo: j.Rollout.RebalanceTo}
		}
		if kind == report.Rebalance {
			j.Rollout.RebalanceTo = l.counters.Instance
		}
	})
	l.todo.moves.restart(j)
}

// mayStartRollout is false for a halted rollover: only a submission says that its version is worth another try.
func (j *jobState) mayStartRollout() bool {
	return j.isLive() && !j.Stopped && (!j.Rollout.isHalted() || j.outdated() == 0)
}

func (l *lifecycle) endRollout(j *jobState) {
	if j.Rollout.isRunning() || j.Rollout.isHalted() {
		l.editJob(j, func() {
			j.Rollout.State, j.Rollout.Ended = report.RolloutDone, l.now
			j.Rollout.Reason, j.Rollout.RebalanceTo = "", 0
		})
	}
	delete(l.todo.moves.passes, j)
}

func (l *lifecycle) haltRollout(after *instance) {
	j, how := after.job(), string(after.State())
	if after.Exited {
		how = fmt.Sprintf("exit status %d", after.ExitCode)
	} else if after.Reason != "" {
		how = after.Reason
	}
	l.editJob(j, func() {
		j.Rollout.State, j.Rollout.RebalanceTo = report.RolloutHalted, 0
		j.Rollout.Reason = fmt.Sprintf("replacing instances has halted, as the new %s ended (%s); submit the job again to go on", after, how)
	})
	delete(l.todo.moves.passes, j)
	l.record(report.Event{Actor: "berth", Action: "job.halt", Job: j.Name, Detail: j.Rollout.Reason})
	for _, in := range l.dueToMove(j) {
		l.evictIfForced(in)
	}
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

func (j *jobState) viewRollout() *report.Rollout {
	r := &j.Rollout
	if r.State == "" {
		return nil
	}
	view := &report.Rollout{Kind: r.Kind, State: r.State, Moved: r.Moved, Outdated: j.outdated(), Started: r.Started.time(), Ended: r.Ended.time()}
	if j.blockedInstance() != nil {
		view.State = report.RolloutBlocked
	}
	return view
}

// blockedInstance is one that must move and has nowhere to go, or nil.
func (j *jobState) blockedInstance() *instance {
	if j.mayMove() && j.blocked != nil && j.blocked.isMovable() && j.blocked.allocation().Placed() {
		return j.blocked
	}
	return nil
}

// whyBlocked says why an instance that must move has not.
func (l *lifecycle) whyBlocked(in *instance) (reason string) {
	j := in.job()
	if !l.capsAllowMove(in) {
		return in.String() + " keeps running, as its successor would take " + j.Owner + " past a cap"
	}
	q := l.question(j.current())
	l.engine.Suppose(func() {
		switch {
		case j.current().spec.IsGang():
			l.supposeGone(j)
		case in.version.spec.IsGang():
			// A gang stops whole, so every successor needs a place. The reason is the first's that has none.
			l.supposeGone(j)
			for placed := 0; placed < j.Count-1 && l.engine.Place(&placement.Allocation{}, q.Request, q.Options); {
				placed++
			}
		default:
			l.engine.Remove(in.allocation())
		}
		reason = l.engine.Reason(q)
	})
	if reason == "" {
		return ""
	}
	return in.String() + " keeps running until its successor has a place; " + reason
}

func (in *instance) isMovable() bool {
	return in.version.spec.Restart == job.RestartAlways && in.isActive() && in.Stop == NotStopped && in.Role != Predecessor
}

// mustMove reports whether an instance is outdated, or on a draining node.
func (l *lifecycle) mustMove(in *instance) bool {
	return in.isMovable() && (in.version != in.job().current() || l.nodes[in.Node].Draining)
}

// dueToMove lists the instances that must move, by index.
func (l *lifecycle) dueToMove(j *jobState) []*instance {
	list := l.liveWhere(j, l.mustMove)
	slices.SortFunc(list, func(a, b *instance) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.ID, b.ID)) })
	return list
}

func (l *lifecycle) liveWhere(j *jobState, test func(*instance) bool) (list []*instance) {
	l.meter.Spend(scanEffort * j.instances.len())
	for in := range j.live() {
		if test(in) {
			list = append(list, in)
		}
	}
	return list
}

// evictIfForced stops an instance that cannot be moved, if its node's drain is forced.
func (l *lifecycle) evictIfForced(in *instance) bool {
	if !l.nodes[in.Node].Forced {
		return false
	}
	l.stop(in, ByDrain, "its node is drained by force")
	return true
}
