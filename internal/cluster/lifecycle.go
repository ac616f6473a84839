package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/placement"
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
	if in.State.Final() {
		return
	}
	// A cause after which nothing restarts outranks one after which something might.
	if in.Stop == NotStopped || cause < in.Stop {
		c.edit(in, func() { in.Stop, in.Reason = cause, reason })
	}
	if in.State == report.Pending || in.version.spec.Hold {
		c.end(in, Outcome{State: report.Stopped, Reason: in.Reason})
	}
	c.boundGrace(in)
}

// end makes an instance final, and starts whatever follows from that.
func (c *Cluster) end(in *instance, outcome Outcome) { c.endOrLinger(in, outcome, false) }

func (c *Cluster) endOrLinger(in *instance, outcome Outcome, linger bool) {
	if in.State.Final() {
		return
	}
	j, unproven := in.job(), in.Unproven
	c.vacate(in)
	c.edit(in, func() {
		if in.State == report.Pending {
			in.Node, in.Devices = "", nil
		}
		in.Outcome, in.Ended, in.Lingering = outcome, c.now, linger
		in.Gated, in.BackingOff, in.Unproven, in.Silent = false, false, false, 0
	})
	c.reseat(in)
	switch {
	case in.Stop == ByGang:
		c.forbidRepeat(in)
	case in.Stop == ByScaling || in.Stop == ByReplacement || in.Replaced && !j.Stopped:
	case in.Stop == ByUser && in.version != j.current() && !j.Stopped: // the job has been replaced since
	case in.Stop == ByUser || j.Stopped:
		c.recordResult(in)
	case in.Stop == ByNodeFault:
		c.placeAgain(in, unproven)
	case unproven && (in.Stop != ByDrain || c.instances.get(in.Replaces).staysOn()):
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
	if j.ID == c.counters.ReservedFor && j.firstWaiting() == nil {
		c.reserve(nil, nil)
	}
	if j.Moving {
		c.moves.retry()
	}
	c.queue.ended = append(c.queue.ended, j)
}

// afterEndings opens the gates and closes the jobs that the latest endings call
// for. It runs once a command has made all its changes, as a job may have no
// live instance in the middle of one.
func (c *Cluster) afterEndings() {
	// Opening a gate can end another instance, and so lengthen the list.
	for len(c.queue.ended) > 0 {
		j := c.queue.ended[0]
		c.queue.ended = c.queue.ended[1:]
		if j.gated > 0 && j.stopping == 0 {
			c.openGates(j)
		}
		if j.isLive() && j.waiting+j.active == 0 && (j.Count > 0 || j.Stopped) {
			c.editJob(j, func() {
				if j.Ended = c.now; j.Result.State == "" || j.Stopped && j.Result.State == report.Succeeded {
					j.Result = Outcome{State: report.Stopped, Reason: "stopped"}
				}
				if j.Result.State == report.Succeeded && j.Unseen > 0 {
					j.Result = Outcome{State: report.Failed, Reason: "the cluster was restored without it, and nobody knows what became of " + count(j.Unseen, "other instance")}
				}
			})
			if j.instances.len() == 0 {
				c.history.bare = append(c.history.bare, j)
			}
		}
	}
}

func (in *instance) failed() bool { return in.State == report.Failed || in.State == report.Lost }

func (in *instance) restarts() bool {
	spec := in.version.spec
	return spec.Restart == job.RestartAlways || spec.Restart == job.RestartOnFailure && (in.failed() || in.Stop == ByDrain)
}

// nextVersion is the version to restart in: the latest, unless its rollover has
// halted or only the instance's own has a place. A job becomes a gang, or ceases
// to be one, only by a move, which takes all of it at once.
func (c *Cluster) nextVersion(in *instance) *version {
	own, latest := in.version.orLatest(), in.job().current()
	if own == latest || in.job().Halted != "" || own.spec.IsGang() != latest.spec.IsGang() || !c.couldRestart(latest) && c.couldRestart(own) {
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
		members := make([]*placement.Resident, count)
		for i := range members {
			members[i] = &placement.Resident{}
		}
		fits = c.engine.PlaceGang(members, &v.tenant, c.options(v))
	})
	return fits
}

var severity = map[report.State]int{report.Succeeded: 1, report.Stopped: 2, report.Failed: 3, report.Lost: 3}

// recordResult notes that an index has ended for good. The first failure decides the job's result.
func (c *Cluster) recordResult(in *instance) {
	j := in.job()
	if severity[in.State] <= severity[j.Result.State] {
		return
	}
	c.editJob(j, func() {
		if j.Result = in.Outcome; in.State == report.Lost {
			j.Result.State = report.Failed
		}
	})
}

// restart launches the indexes that follow an ended instance, after a back-off
// if it ended by itself.
func (c *Cluster) restart(after *instance, v *version, indexes []int) {
	j := after.job()
	record := InstanceRecord{Gated: v.spec.IsGang()}
	if after.Stop == NotStopped && after.State != report.Lost {
		if after.Started == 0 || c.now < after.Started.add(steadyAfter) {
			record.Failures, record.Avoid = after.Failures, after.Avoid
		}
		c.backOff(&record, after)
	}
	for _, record.Index = range indexes {
		c.launch(v, record)
	}
	if j.Moving && j.Halted == "" && after.failed() && after.Stop == NotStopped && after.Replaces != 0 && after.version == j.current() && j.isRolling() {
		c.halt(after)
	}
}

// backOff delays the successor of an instance that ended by itself, the longer the more have in a row.
func (c *Cluster) backOff(record *InstanceRecord, after *instance) {
	const remembered = 8
	delay := min(firstBackoff<<min(record.Failures, 10), mostBackoff)
	record.BackingOff, record.Queued = true, c.now.add(delay)
	record.Failures++
	if after.failed() {
		recent := record.Avoid[max(0, len(record.Avoid)-remembered+1):]
		record.Avoid = append(slices.Clone(recent), after.Node)
	}
}

// shunned lists the nodes on which this index has lately failed twice or more.
func (in *instance) shunned() (nodes []string) {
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
	if in.State != report.Succeeded {
		c.stopGang(in)
	}
	switch {
	case !in.restarts():
		c.recordResult(in)
	case in.State != report.Succeeded || j.waiting+j.active == 0:
		v := c.nextVersion(in)
		c.restart(in, v, indexesBelow(v.spec.Count))
	}
}

func (c *Cluster) stopGang(after *instance) {
	for other := range after.job().live() {
		c.stop(other, ByGang, fmt.Sprintf("its gang stops, as %s is %s", after, after.State))
	}
}

func indexesBelow(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// openGates lets instances start that waited for their predecessors to end. One
// that kept a place takes it, if that is still feasible.
func (c *Cluster) openGates(j *jobState) {
	var gang *version
	for in := range j.live() {
		if !in.Gated {
			continue
		}
		v, kept, standing := in.version, in.Node, in.Standing
		c.vacate(in)
		c.edit(in, func() { in.Gated, in.Node, in.Devices, in.Queued = false, "", nil, max(in.Queued, c.now) })
		switch {
		case kept == "" || !in.isReady():
		case v.spec.IsGang():
			gang = v
		case c.engine.PlaceOn(&in.resident, &v.tenant, kept, placement.Options{Ahead: true}):
			in.resident.Standing = standing
			c.seat(in)
		}
	}
	if gang != nil {
		c.tryPlacing(gang)
	}
}
