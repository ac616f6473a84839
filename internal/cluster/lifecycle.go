package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const (
	firstBackoff = 500 * time.Millisecond
	mostBackoff  = time.Minute
	// An instance that ran this long starts its index's count of failures again.
	steadyAfter = time.Minute
)

// stop asks for an instance's end. One with no process ends at once.
func (c *Cluster) stop(in *instance, cause StopCause, reason string) {
	if in.hasEnded() {
		return
	}
	// A cause after which nothing restarts outranks one after which something might.
	if in.Stop == NotStopped || cause < in.Stop {
		c.edit(in, func() { in.Stop, in.Reason = cause, reason })
	}
	if in.Phase == Waiting || in.version.spec.Hold {
		c.end(in, Outcome{State: report.Stopped, Reason: in.Reason}, byOrder)
	}
	c.boundGrace(in)
}

// end makes an instance final, and starts whatever follows from that.
func (c *Cluster) end(in *instance, outcome Outcome, by actor) { c.endAs(in, Ended, outcome, by) }

// endAs is end, where phase may also be Abandoned.
func (c *Cluster) endAs(in *instance, phase Phase, outcome Outcome, by actor) {
	if in.hasEnded() {
		return
	}
	role := in.Role
	c.sched.Release(in.allocation())
	c.edit(in, func() {
		if in.Phase == Waiting {
			in.Node, in.Devices = "", nil
		}
		in.enter(phase, by)
		in.Outcome, in.Ended, in.SilentSince, in.Role = outcome, c.now, 0, Sole
	})
	c.restoreAllocation(in)
	c.followEnd(in, role)
	j := in.job()
	c.releaseIdleReservation(j)
	c.todo.moves.resume(j)
	c.noteEnding(j)
}

// followEnd decides what becomes of the index of an instance that has just ended in a role.
func (c *Cluster) followEnd(in *instance, role Role) {
	j := in.job()
	switch {
	case in.Stop == ByGang:
		c.forbidRepeat(in)
	case in.Stop == ByScaling || in.Stop == ByReplacement || role == Predecessor && !j.Stopped:
	case in.Stop == ByUser && in.version != j.current() && !j.Stopped: // the job has been replaced since
	case in.Stop == ByUser || j.Stopped:
		c.recordResult(in)
	case in.Stop == ByNodeFault:
		c.placeAgain(in, role)
	case role == Successor && (in.Stop != ByDrain || c.instances.get(in.Replaces).staysOn()):
		c.abandonMove(in)
	case in.Unschedulable:
		c.recordResult(in)
	case in.version.spec.IsGang():
		c.followGangMember(in)
	case in.restarts():
		c.restart(in, c.nextVersion(in), []int{in.Index})
	default:
		c.recordResult(in)
	}
}

func (c *Cluster) noteEnding(j *jobState) {
	if last := len(c.todo.endings) - 1; last < 0 || c.todo.endings[last] != j {
		c.todo.endings = append(c.todo.endings, j)
	}
}

// afterEndings opens the gates and closes the jobs that the latest endings call
// for. It runs once a command has made all its changes, as a job may have no
// live instance in the middle of one.
func (c *Cluster) afterEndings() {
	// Opening a gate can end another instance, and so lengthen the list.
	for len(c.todo.endings) > 0 {
		j := c.todo.endings[0]
		c.todo.endings = c.todo.endings[1:]
		if j.gate.waiting > 0 && j.stopping == 0 {
			c.openGate(j)
		}
		if j.isLive() && j.waiting+j.active == 0 && (j.Count > 0 || j.Stopped) {
			c.closeJob(j)
		}
	}
}

func (c *Cluster) closeJob(j *jobState) {
	c.endRollout(j)
	c.editJob(j, func() {
		j.Ended, j.Peers = c.now, nil
		if j.Result.State == "" || j.Stopped && j.Result.State == report.Succeeded {
			j.Result = Outcome{State: report.Stopped, Reason: "stopped"}
		}
		if j.Result.State == report.Succeeded && j.Unseen > 0 {
			j.Result = Outcome{State: report.Failed, Reason: "the cluster was restored without it, and nobody knows what became of " + count(j.Unseen, "other instance")}
		}
	})
	if j.instances.len() == 0 {
		undo.Set(c.journal, &c.history.bare, append(c.history.bare, j))
	}
}

func (in *instance) failed() bool { return in.State() == report.Failed || in.State() == report.Lost }

func (in *instance) restarts() bool {
	spec := in.version.spec
	return spec.Restart == job.RestartAlways || spec.Restart == job.RestartOnFailure && (in.failed() || in.Stop == ByDrain)
}

// nextVersion is the version to restart in: the latest, unless its rollover has
// halted or only the instance's own has a place. A job becomes a gang, or ceases
// to be one, only by a move, which takes all of it at once.
func (c *Cluster) nextVersion(in *instance) *version {
	own, latest := in.version.orLatest(), in.job().current()
	if own == latest || in.job().Rollout.isHalted() || own.spec.IsGang() != latest.spec.IsGang() || !c.couldRestart(latest) && c.couldRestart(own) {
		return own
	}
	return latest
}

// couldRestart reports whether an instance of v, or its gang, would have a place now.
func (c *Cluster) couldRestart(v *version) (fits bool) {
	count := 1
	c.engine.Suppose(func() {
		if v.spec.IsGang() {
			count = v.spec.Count
			c.supposeGone(v.job)
		}
		members := make([]*placement.Allocation, count)
		for i := range members {
			members[i] = &placement.Allocation{}
		}
		fits = c.engine.PlaceGang(members, v.request(), c.sched.Options(&v.group))
	})
	return fits
}

var severity = map[report.State]int{report.Succeeded: 1, report.Stopped: 2, report.Failed: 3, report.Lost: 3}

// recordResult notes that an index has ended for good. The first failure decides the job's result.
func (c *Cluster) recordResult(in *instance) {
	j := in.job()
	if severity[in.State()] <= severity[j.Result.State] {
		return
	}
	c.editJob(j, func() {
		j.Result = in.Outcome
		if in.State() == report.Lost {
			j.Result.State = report.Failed
		}
	})
}

// restart launches the indexes that follow an ended instance, after a back-off
// if it ended by itself.
func (c *Cluster) restart(after *instance, v *version, indexes []int) {
	j := after.job()
	record := InstanceRecord{Wait: waitIf(v.spec.IsGang(), ForPredecessors)}
	if after.Stop == NotStopped && after.State() != report.Lost {
		if after.Started == 0 || c.now < after.Started.add(steadyAfter) {
			record.Failures, record.Avoid = after.Failures, after.Avoid
		}
		c.backOff(&record, after)
	}
	for _, record.Index = range indexes {
		c.launch(v, record)
	}
	if j.Rollout.isRunning() && j.outdated() > 0 && after.version == j.current() && after.Replaces != 0 && after.failed() && after.Stop == NotStopped {
		c.haltRollout(after)
	}
}

// backOff delays the successor of an instance that ended by itself, the longer the more have in a row.
func (c *Cluster) backOff(record *InstanceRecord, after *instance) {
	const remembered = 8
	delay := min(firstBackoff<<min(record.Failures, 10), mostBackoff)
	record.Queued = c.now.add(delay)
	record.Failures++
	if after.failed() {
		recent := record.Avoid[max(0, len(record.Avoid)-remembered+1):]
		record.Avoid = append(slices.Clone(recent), after.Node)
	}
}

// nodesToAvoid lists the nodes on which this index has lately failed twice or more.
func (in *instance) nodesToAvoid() (nodes []string) {
	for i, node := range in.Avoid {
		if slices.Contains(in.Avoid[:i], node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// followGangMember stops the whole gang if a member did not succeed, and
// restarts it together if its policy says so.
func (c *Cluster) followGangMember(in *instance) {
	j := in.job()
	if in.State() != report.Succeeded {
		c.stopGang(in)
	}
	switch {
	case !in.restarts():
		c.recordResult(in)
	case in.State() != report.Succeeded || j.waiting+j.active == 0:
		v := c.nextVersion(in)
		c.restart(in, v, indexesBelow(v.spec.Count))
	}
}

func (c *Cluster) stopGang(after *instance) {
	for other := range after.job().live() {
		c.stop(other, ByGang, fmt.Sprintf("its gang stops, as %s is %s", after, after.State()))
	}
}

func indexesBelow(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
