package cluster

import (
	"fmt"
	"maps"
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/report"
)

// forcedGrace is the longest grace period on a node that is drained by force.
const forcedGrace = 30 * time.Second

// Stop stops a job, or one index of it, for good. Stopping what has ended is no error.
func (c *Cluster) Stop(by Caller, ref string, index *int) error {
	return c.stopOne(&by, ref, index, false)
}

// Kill is Stop with no grace period. It also hastens what is stopping already.
func (c *Cluster) Kill(by Caller, ref string, index *int) error {
	return c.stopOne(&by, ref, index, true)
}

func (c *Cluster) stopOne(by *Caller, ref string, index *int, kill bool) error {
	j, err := c.ownJob(by, ref)
	switch {
	case err != nil:
		return err
	case index == nil || !j.isLive():
	case j.current().spec.IsGang() && j.Count > 1:
		return refusal.New(refusal.Conflict, "job %q is a gang, which runs whole or not at all; stop the job", j.Name)
	case *index < 0 || *index >= j.NextIndex || !hasIndex(j.current().spec, *index):
		return refusal.New(refusal.NotFound, "job %q has no index %d; 'berth ps %s' lists them", j.Name, *index, ByID(formatID(j.ID)))
	}
	c.stopJob(by, j, index, kill, c.NewSlice())
	c.proceed()
	return nil
}

// StopOwner stops, or kills, every live job of an owner, and returns their ids.
func (c *Cluster) StopOwner(by Caller, name string, kill bool) (ids []string, err error) {
	if !by.Admin && name != by.Name {
		return nil, refusal.New(refusal.Denied, "only an admin may stop the jobs of %.80q; yours are those of %s", name, by.Name)
	}
	if o := c.owners[name]; o == nil || o.UnixID == 0 {
		if near, ok := spelling.Nearest(name, maps.Keys(c.owners)); ok && near != name {
			return nil, refusal.New(refusal.NotFound, "%.80q has never had a job; did you mean %q?", name, near)
		}
		return nil, refusal.New(refusal.NotFound, "%.80q has never had a job; 'berth ps -o json' gives each job's owner", name)
	}
	c.relyOnJobsOf(name)
	for _, j := range c.liveJobsOf(name) {
		ids = append(ids, formatID(j.ID))
	}
	o := c.owners[name]
	if o.Stop.Kill && !kill {
		c.stopSomeJobs(o, c.endless()) // the new order covers the rest of an earlier one, but must not soften it
	}
	c.setOwnerStop(o, OwnerStop{By: by.Name, Kill: kill, Last: c.counters.Job})
	if !c.stopSomeJobs(o, c.NewSlice()) {
		c.stopJobsLater(o)
	}
	c.proceed()
	return ids, nil
}

// stopSomeJobs carries out an owner's Stop, and reports whether it has finished.
func (l *lifecycle) stopSomeJobs(o *owner, slice Slice) bool {
	order := o.Stop
	for j := range l.jobs.after(order.After) {
		if j.ID > order.Last {
			break
		}
		if order.After != o.Stop.After && slice.Over() {
			l.setOwnerStop(o, order)
			return false
		}
		l.meter.Spend(scanEffort)
		if j.isLive() && j.owner == o {
			l.stopJob(&Caller{Name: order.By}, j, nil, order.Kill, slice)
		}
		order.After = j.ID
	}
	l.setOwnerStop(o, OwnerStop{})
	return true
}

func (l *ledger) setOwnerStop(o *owner, order OwnerStop) {
	l.editOwner(o, func() { o.Stop = order })
}

func (l *lifecycle) stopJob(by *Caller, j *jobState, index *int, kill bool, slice Slice) {
	event := report.Event{Actor: by.Name, Action: "job.stop", Job: j.Name}
	order := Dismissal{Cause: ByUser, Reason: l.lastStop.join("stopped by ", by.Name), Kill: kill}
	if kill {
		event.Action, order.Reason = "job.kill", "killed by "+by.Name
	}
	if index != nil {
		event.Detail = fmt.Sprintf("index %d", *index)
	}
	if j.isLive() {
		l.record(event)
	}
	if index != nil {
		l.stopIndex(j, *index, order)
		return
	}
	if j.isLive() {
		l.endRollout(j)
		l.noteEnding(j)
	}
	l.editJob(j, func() {
		j.Stopped = j.Stopped || j.isLive() || j.ParentFailed // or a retry of its parent would bring it back
		j.StoppedIndexes = j.withMissing(j.StoppedIndexes)
		j.dismiss(order)
	})
	if j.isLive() {
		l.endGroup(j, "was "+order.Reason)
	}
	l.adjust(j, slice)
}

func (l *lifecycle) stopIndex(j *jobState, index int, order Dismissal) {
	if j.Missing > 0 {
		l.adjust(j, l.endless()) // it may be among them
	}
	for in := range j.instances.after(0) {
		if in.Index == index {
			l.dismiss(in, order)
		}
	}
}

func (j *JobRecord) isDismissing() bool { return j.Dismissal.Cause != NotStopped }

// dismiss orders all of the job's instances to stop, and drops whatever else was wanted of them. Nothing is
// launched while an earlier order lasts, so both are for the same instances, and the stronger stands.
func (j *JobRecord) dismiss(order Dismissal) {
	if !j.isDismissing() || order.Kill || order.Cause < j.Dismissal.Cause {
		j.Dismissal = order
	}
	j.Renewing, j.Missing, j.GrowFrom, j.Gated, j.Surplus = false, 0, 0, false, 0
	j.Picked = nil
}

// dismissSome carries out the job's Dismissal, and reports whether it has finished.
func (l *lifecycle) dismissSome(a *adjustment, slice Slice) bool {
	j := a.job
	if !j.isDismissing() {
		return true
	}
	l.noteWhole(j)
	if !l.visitSome(j, &a.dismissed, slice, func(in *instance) { l.dismiss(in, j.Dismissal) }) {
		return false
	}
	l.editJob(j, func() { j.Dismissal = Dismissal{} })
	return true
}

func (l *lifecycle) dismiss(in *instance, order Dismissal) {
	l.stop(in, order.Cause, order.Reason)
	if in.Phase == Abandoned && order.Cause == ByUser {
		l.edit(in, func() { in.Stop = ByUser })
	}
	if order.Kill && in.holdsNode() {
		l.kill(in, order.Reason)
	}
}

// kill ends the grace period of an instance that has been told to stop.
func (l *lifecycle) kill(in *instance, reason string) {
	l.edit(in, func() {
		in.Kill, in.KillAt = true, 0
		if !in.hasEnded() {
			in.Reason = reason
		}
	})
}

// boundGrace keeps a stopping instance from holding up a forced drain of its node.
func (l *lifecycle) boundGrace(in *instance) {
	switch {
	case !in.holdsNode() || !in.node.Forced || in.Kill:
	case in.Phase == Abandoned:
		l.kill(in, "")
	case in.Stop != NotStopped:
		l.killWithin(in, forcedGrace)
	}
}

// killWithin cuts what is left of a stopping instance's grace period.
func (l *lifecycle) killWithin(in *instance, most time.Duration) {
	at := l.now.add(most)
	if !in.Kill && (in.KillAt == 0 || at < in.KillAt) {
		l.edit(in, func() { in.KillAt = at })
	}
}

func (l *lifecycle) endGrace(in *instance) {
	why := "a forced drain cut its grace period to " + scalar.FormatDuration(forcedGrace)
	if in.version.spec.Preemptible && !in.node.Forced {
		why = "work that gives way has at most " + scalar.FormatDuration(sched.MostGraceOfVictim) + " of grace"
	}
	l.kill(in, in.Reason+"; "+why)
}
