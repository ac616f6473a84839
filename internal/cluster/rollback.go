package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// A rollback makes an earlier version the present one again, under its own number, and the
// rollout then replaces whatever is outdated. Submitting a copy as a new version would be
// simpler, but would also replace the instances that never left the good one.

// Previous is the version that a rollback returns to, and what the job's record had beside it.
// It is the last whose rollover came to an end, so two bad versions in a row do not lose the good one.
type Previous struct {
	Version, Count, Priority, Parallel int
	OwnPriority                        bool
}

// Rejection is a version that failed, and was rolled back for that.
type Rejection struct {
	Version  int
	Instance uint64
	Reason   string
}

func (j *JobRecord) asPrevious() *Previous {
	return &Previous{Version: j.Version, Count: j.Count, Priority: j.Priority, Parallel: j.Parallel, OwnPriority: j.OwnPriority}
}

// previousFor is what the job can go back to once spec has become its version. It may be nil.
func (j *jobState) previousFor(spec *job.Job) *Previous {
	v := j.current()
	switch {
	case spec.Restart != job.RestartAlways || v.spec.Restart != job.RestartAlways || v.recovered || j.Stopped || j.AwaitsParents:
		return nil
	case j.Previous != nil && j.Rollout.isTryingVersion():
		return j.Previous
	}
	return j.asPrevious()
}

// fallback is the version to go back to, or nil if none may start again.
func (j *jobState) fallback() *version {
	if j.Previous == nil {
		return nil
	}
	v := j.version(j.Previous.Version)
	if v == nil || v.orLatest() != v {
		return nil
	}
	return v
}

// mayBeRolledBack reports whether a failure of this instance would roll its version back.
func (in *instance) mayBeRolledBack() bool {
	j := in.job()
	return j.Rollout.isRollingOver() && in.version == j.current() && j.fallback() != nil
}

// Rollback returns a service to the version that it had before its latest change.
func (c *Cluster) Rollback(by Caller, ref string) (report.Rollback, error) {
	j, err := c.ownJob(&by, ref)
	if err != nil {
		return report.Rollback{}, err
	}
	if err := c.checkRollback(&by, j); err != nil {
		return report.Rollback{}, err
	}
	answer := report.Rollback{FromVersion: j.Version}
	// A version that has proved itself is the way back, should the earlier one no longer work.
	var wayBack *Previous
	if !j.Rollout.isTryingVersion() {
		wayBack = j.asPrevious()
	}
	wasGang := j.current().spec.IsGang()
	c.startRollout(j, report.ManualRollback)
	count := c.revert(j)
	c.editJob(j, func() { j.Previous = wayBack })
	c.record(report.Event{Actor: by.Name, Action: "job.rollback", Job: j.Name, Detail: fmt.Sprintf("from version %d to %d", answer.FromVersion, j.Version)})
	c.wantVersion(j, count, j.mustStartAfresh(wasGang))
	c.adjust(j, c.NewSlice())
	c.proceed()
	answer.Job = c.newReasons().job(&by, j)
	answer.Job.Spec = job.Job{}
	return answer, nil
}

func (c *Cluster) checkRollback(by *Caller, j *jobState) error {
	v := j.fallback()
	switch {
	case !j.isLive() || j.Stopped || j.ParentFailed:
		return refusal.New(refusal.Conflict, "job %q has ended or is stopping; submit the version that you want", j.Name)
	case j.current().spec.Restart != job.RestartAlways:
		return refusal.New(refusal.Conflict, "job %q may not be repeated, so it is never rolled back; only jobs with restart: always are", j.Name)
	case j.AwaitsParents:
		return refusal.New(refusal.Conflict, "job %q waits for other jobs, and has yet to start; submit the version that you want", j.Name)
	case j.Previous == nil && j.Version < j.LastVersion:
		return refusal.New(refusal.Conflict, "job %q has been rolled back to version %d already, and no earlier one is kept; submit the version that you want", j.Name, j.Version)
	case j.Previous == nil:
		return refusal.New(refusal.Conflict, "job %q has no earlier version to go back to; submit the version that you want", j.Name)
	case v == nil || !by.Admin && !v.hasRightsOf(by.UnixUser, by.Admin):
		return refusal.New(refusal.Denied, "version %d of job %q ran with the account or the role of another token; submit it again with this one", j.Previous.Version, j.Name)
	}
	caps := c.capsOf(by)
	if caps.TimeLimit > 0 && v.spec.TimeLimit == 0 {
		return refusal.New(refusal.Denied, "version %d of job %q has no time limit, and your token now needs one; submit it again", v.number(), j.Name)
	}
	if err := caps.allow(v.spec.Whole()); err != nil {
		return refusal.New(refusal.Denied, "version %d of job %q: %w", v.number(), j.Name, err)
	}
	more := j.countAfterRollback() - j.Count
	return cmp.Or(c.checkWaiting(by, more), c.checkLive(more))
}

// countAfterRollback undoes a change of count that came with the present version, but not a scale since.
func (j *jobState) countAfterRollback() int {
	switch spec := j.fallback().spec; {
	case spec.IsGang():
		return spec.Count
	case j.Count == j.current().spec.Count:
		return j.Previous.Count
	}
	return j.Count
}

// revert makes the fallback the present version, and returns the count that the job is to have.
func (l *lifecycle) revert(j *jobState) (count int) {
	from, previous := j.current(), j.Previous
	count = j.countAfterRollback()
	if j.Suspects != nil {
		l.setSuspects(j, nil) // they were another command's
	}
	l.editJob(j, func() {
		j.Version, j.Previous, j.Parallel, j.Rollout.FromVersion = previous.Version, nil, previous.Parallel, from.number()
		if j.Priority == from.spec.Priority {
			j.Priority, j.OwnPriority = previous.Priority, previous.OwnPriority
		}
	})
	undo.Set(l.journal, &j.versions, j.withPresentLast())
	l.updateAvoidance(j.current())
	l.todo.moves.restart(j)
	return count
}

// withPresentLast is a copy of the job's versions, in which the one that its record names comes last.
func (j *jobState) withPresentLast() []*version {
	present := j.version(j.Version)
	others := slices.DeleteFunc(slices.Clone(j.versions), func(v *version) bool { return v == present })
	return append(others, present)
}

// reject rolls back the version of an instance that has failed in a role. what says how, after its name.
func (l *lifecycle) reject(failed *instance, role Role, what string) {
	j := failed.job()
	count := l.revert(j)
	reason := fmt.Sprintf("version %d was rolled back to version %d, as %s %s", failed.Version, j.Version, failed.withNode(), what)
	l.editJob(j, func() { j.Rollout.Kind, j.Rejection = report.Rollover, &Rejection{failed.Version, failed.ID, reason} })
	l.record(report.Event{Actor: "berth", Action: "job.rollback", Job: j.Name, Detail: reason})
	// A gang that has lost a member is of no use, so there is nothing to keep running meanwhile.
	isWhole := failed.version.spec.IsGang() || j.movesWhole()
	if failed.hasEnded() && !isWhole {
		l.replaceRejected(failed, role)
	}
	l.wantVersion(j, count, isWhole)
	l.adjustLater(adjustment{job: j})
}

// replaceRejected follows the end of an instance whose version is being rolled back. The
// good version has not failed, so it does not back off, and takes the room before any other job can.
func (l *lifecycle) replaceRejected(in *instance, role Role) {
	old, j := l.instances.get(in.Replaces), in.job()
	if role == Predecessor {
		return
	}
	if role == Successor && old.staysOn() {
		l.edit(old, func() { old.Role = Sole })
		return
	}
	v, record := j.current(), InstanceRecord{Index: in.Index, Role: Newcomer}
	// Only an agent's word of an exit comes at a moment when the fleet is whole.
	mayGoFirst := in.Exited && !j.isPaused() && !l.todo.adjustments.holdsPlacing() && l.sched.MayReplace(&v.group, 1, &v.group, 0)
	var place placement.Allocation
	if mayGoFirst && l.engine.Place(&place, v.request(), l.sched.Options(&v.group)) {
		l.launchAt(v, record, &place, nil)
		return
	}
	l.launch(v, record)
}

func (in *instance) withNode() string {
	if in.Node == "" {
		return in.String()
	}
	return in.String() + " on " + in.Node
}
