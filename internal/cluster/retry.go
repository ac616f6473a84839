package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/input/indexset"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// mayRepeat reports whether the instance's owner allows its index another run after a failure.
func (in *instance) mayRepeat() bool {
	spec := in.version.spec
	return isRestartable(spec) && (spec.Retries == 0 || int(in.Retried) < spec.Retries)
}

// countRetry makes r the next try after an instance, if its job counts tries. However that one failed, r avoids its node and its devices.
func (r *InstanceRecord) countRetry(after *instance) {
	const remembered = 64
	most := after.version.spec.Retries
	if most == 0 {
		return
	}
	r.Retried, r.Avoid = min(after.Retried+1, int32(most)), withRecent(after.Avoid, after.Node)
	devices := after.Devices
	if earlier := after.AvoidDevices; earlier != nil && earlier.Node == after.Node {
		devices = slices.Concat(devices, earlier.Devices)
	}
	if len(devices) > 0 {
		r.AvoidDevices = &placement.NodeDevices{Node: after.Node, Devices: devices[:min(len(devices), remembered)]}
	}
}

// keepRetries makes r go on with the try of an instance that has ended through no failure of its own.
func (r *InstanceRecord) keepRetries(after *instance) {
	if after.Retried > 0 {
		r.Retried, r.Avoid, r.AvoidDevices = after.Retried, after.Avoid, after.AvoidDevices
	}
}

// Retry runs again the indexes of a job that have ended without success, each with all of its retries.
// A job that has ended is live again under its old id, which is what its dependants are bound to.
func (c *Cluster) Retry(by Caller, ref string) (report.Retry, error) {
	j, err := c.ownJob(&by, ref)
	if err != nil {
		return report.Retry{}, err
	}
	c.relyOnResults(j.ID)
	indexes := j.toRunAgain(indexset.Union(j.FailedIndexes, j.StoppedIndexes))
	if err := c.checkRetry(&by, j, indexes.Len()); err != nil {
		return report.Retry{}, err
	}
	answer := report.Retry{Indexes: indexes.String(), Reopened: !j.isLive(), AfterInstance: formatID(c.counters.Instance)}
	c.record(report.Event{Actor: by.Name, Action: "job.retry", Job: j.Name, Detail: "indexes " + clip(answer.Indexes)})
	if j.Revoked && by.Name == j.Owner {
		c.pause(j, func() { j.Revoked = false }) // with a new token, its owner vouches for it
	}
	c.runAgain(j, indexes, nil)
	c.proceed()
	answer.Job = c.newReasons().job(&by, j)
	answer.Job.Spec = job.Job{}
	return answer, nil
}

// runsWhole reports whether the job can run again only with all of its indexes.
func (j *jobState) runsWhole() bool {
	spec := j.current().spec
	return spec.IsGang() || isKeptAtCount(spec)
}

// toRunAgain is unfinished, or every index of a job that runs whole.
func (j *jobState) toRunAgain(unfinished indexset.Set) (all indexset.Set) {
	if !j.runsWhole() {
		return unfinished
	}
	for index := range j.Count {
		all.Add(index)
	}
	return all
}

func (c *Cluster) checkRetry(by *Caller, j *jobState, added int) error {
	v, namesake := j.current(), c.names.live(j.Name)
	conflict := func(format string, args ...any) error {
		return refusal.New(refusal.Conflict, "job %q %s", j.Name, fmt.Sprintf(format, args...))
	}
	switch {
	case !j.isLive() && j.Result.State == report.Succeeded:
		return conflict("has succeeded, so there is nothing to retry; submit it again to repeat it")
	case j.isLive() && (j.Stopped || j.ParentFailed || j.isAdjusting()), j.isDismissing():
		return conflict("is still stopping or changing; retry it in a moment")
	case j.isLive() && (j.runsWhole() || added == 0):
		return conflict("is live, and has nothing to retry yet; 'berth wait %s' waits for its end", j.Name)
	case v.recovered || j.Unseen > 0 || !j.isLive() && !j.runsWhole() && j.Succeeded+added < j.Count:
		return conflict("has indexes of which no result was kept, as it is from before a restore or an upgrade; submit it again, with --indexes for those you need")
	case added == 0:
		return conflict("has no index that did not succeed; submit it again to repeat it")
	case v.spec.Group != "":
		return conflict("is of the group %q, which starts only as a whole; submit its file again", v.spec.Group)
	case v.spec.TakesInput():
		return conflict("read its input from whoever ran it; submit it again")
	case namesake != nil && namesake != j || c.batch.has(j.Name):
		return conflict("has since given its name to another job; retry it once that has ended")
	case !by.Admin && !v.hasRightsOf(by.UnixUser, by.Admin):
		return refusal.New(refusal.Denied, "job %q runs with the account or the role of another token; submit it again with this one", j.Name)
	}
	if why := c.whyDoomed(j); why != "" {
		return conflict("cannot start, as %s; retry that job first, or submit this one again", why)
	}
	spec := v.spec.Whole()
	spec.Priority = j.Priority
	if err := c.capsOf(by).allow(spec); err != nil {
		return refusal.New(refusal.Denied, "job %q: %w", j.Name, err)
	}
	return cmp.Or(c.checkWaiting(by, added), c.checkLive(added))
}

// runAgain has a job want some indexes again. Those in stopped stay as they are.
func (l *lifecycle) runAgain(j *jobState, indexes, stopped indexset.Set) {
	hadEnded, wasBare := !j.isLive(), j.isBare()
	l.editJob(j, func() {
		j.Ended, j.Stopped, j.ParentFailed, j.Result = 0, false, false, Outcome{}
		j.Picked, j.Missing, j.GrowFrom = indexes, indexes.Len(), 0
		j.FailedIndexes, j.StoppedIndexes = nil, stopped
		j.Reviving = j.Reviving || hadEnded && len(j.dependants) > 0
		switch {
		case j.runsWhole():
			j.Succeeded, j.StoppedIndexes, j.Picked = 0, nil, nil
		case stopped.Len() > 0:
			j.Result = Outcome{State: report.Stopped, Reason: "stopped"}
		case j.Succeeded > 0:
			j.Result.State = report.Succeeded
		}
	})
	if hadEnded {
		unname := l.names.addUndoably(j)
		if l.journal.Recording() {
			l.journal.OnUndo(unname)
		}
		l.updateAvoidance(j.current())
		l.todo.parents.add(j)
	}
	if wasBare && j.AwaitsParents {
		l.joinParents(j.current())
	}
	l.adjust(j, l.NewSlice())
	if j.AwaitsParents {
		l.startIfParentsAllow(j)
	}
}
