package cluster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// compare decides what a submission does to the live job of its name.
func (c *Cluster) compare(by *Caller, live *jobState, spec *job.Job, replace, planning bool, answer *report.Submission) error {
	if !by.owns(live) && !planning {
		return fmt.Errorf("the name belongs to %s while their job lives; choose another", live.Owner)
	}
	old := live.current().spec.Whole()
	if planning && (c.offline || !spec.Runs()) && !spec.Hold {
		spec.Hold = old.Hold
		copyHidden(spec, old)
	}
	if !by.owns(live) {
		// Comparing what the caller may not see would tell them whether a guess is right.
		if spec.Hold == old.Hold {
			copyHidden(spec, old)
		}
		answer.Warnings = append(answer.Warnings, "it belongs to "+live.Owner+", so a submission would be refused; this plan takes its command, directory and environment as they are")
	}
	change := c.difference(live, spec)
	if change == "" && by.Name == live.Owner && !live.current().hasRightsOf(by.UnixUser, by.Admin) {
		change = "the account or the role of another token"
	}
	answer.Difference = change
	switch {
	case by.Name != live.Owner && !c.offline && (change != "" || live.Stopped):
		// The new version would run under one person's account, and show its logs and environment to another.
		return fmt.Errorf("it belongs to %s, and only they may change what it runs; stop it first, or choose another name", live.Owner)
	case live.Stopped && !replace && !planning:
		return errors.New("a job of that name is still stopping; wait for it, or pass --replace")
	case live.ParentFailed && !replace && !planning:
		return errors.New("a job of that name is still ending, as its parent failed; wait for it, or pass --replace")
	case change == "" && !live.Stopped && !live.ParentFailed:
		if answer.Outcome = report.Attached; spec.Size() != live.Count || spec.Priority != live.Priority || spec.MaxRunning != live.MaxRunning || spec.Parallel != live.Parallel {
			answer.Outcome = report.Updated
		}
		if planning && answer.Outcome == report.Attached && by.owns(live) {
			answer.Warnings = append(answer.Warnings, "it is live and unchanged, so submitting it would only attach")
		}
	case !replace && !live.Stopped && !live.ParentFailed && !spec.HasParents() && old.Restart == job.RestartAlways && spec.Restart == job.RestartAlways:
		answer.Outcome = report.Rolling
	case replace || planning:
		if answer.Outcome = report.Replaced; !replace {
			answer.Warnings = append(answer.Warnings, "a different job of that name is live; this plan replaces it, as --replace would")
		}
	default:
		return fmt.Errorf("it is live with %s; pass --replace to stop it and start this one, or choose another name", change)
	}
	return nil
}

func (c *Cluster) resubmit(by *Caller, j *jobState, spec *job.Job, outcome report.Outcome, slice Slice) {
	// An owner who submits a job again, with a new token, vouches for it.
	if j.Revoked && by.Name == j.Owner {
		c.pause(j, func() { j.Revoked = false })
	}
	if spec.Image != nil && by.Name == j.Owner {
		c.renewLogin(j, spec.Image)
	}
	if outcome == report.Attached && !j.awaitsSubmission() {
		return
	}
	previous := j.previousFor(spec)
	c.editJob(j, func() { j.Parallel, j.Rejection = spec.Parallel, nil })
	if by.Name == j.Owner || spec.Priority != j.Priority {
		c.setPriority(by, j, spec.Priority)
	}
	switch {
	case outcome == report.Replaced:
		c.endRollout(j)
	case outcome == report.Rolling:
		c.startRollout(j, report.Rollover)
	case j.Rollout.isHalted():
		c.startRollout(j, j.Rollout.Kind)
	}
	c.record(report.Event{Actor: by.Name, Action: "job.update", Job: j.Name, Detail: strings.ToLower(string(outcome))})
	if outcome == report.Attached || outcome == report.Updated {
		size := spec.Size()
		if size != j.Count {
			c.setCount(j, size)
		}
		if spec.MaxRunning != j.MaxRunning {
			c.editJob(j, func() { j.MaxRunning = spec.MaxRunning })
		}
		if j.isAdjusting() {
			c.adjust(j, slice)
		}
		return
	}
	c.dissolveGroup(j.current())
	wasGang := j.current().spec.IsGang()
	if j.AwaitsParents {
		c.leaveParents(j.current())
	}
	number := max(j.Version, j.LastVersion) + 1
	c.editJob(j, func() {
		j.Version, j.LastVersion, j.Previous = number, number, previous
		j.Unseen, j.AwaitsParents = 0, false
	})
	c.addVersion(j, by.submitted(j.Version, c.templates.Share(spec)))
	if outcome == report.Replaced {
		c.editJob(j, func() {
			j.dismiss(Dismissal{Cause: ByReplacement, Reason: j.replacedReason()})
			j.begin(spec)
			j.Gated = true
		})
	} else {
		c.wantVersion(j, spec.Count, j.mustStartAfresh(wasGang))
	}
	c.adjust(j, slice)
}

// awaitsSubmission reports whether even an unchanged submission means something: that its owner has seen a failure, and goes on.
func (j *jobState) awaitsSubmission() bool { return j.Rollout.isHalted() || j.Rejection != nil }

// mustStartAfresh reports whether a job that is or was a gang has nothing running that a move could take over from.
func (j *jobState) mustStartAfresh(wasGang bool) bool {
	return (wasGang || j.current().spec.IsGang()) && (j.active <= j.stopping || j.isDismissing())
}

// wantVersion has the record of a service ask for count instances of the version that has just become its present one.
func (l *lifecycle) wantVersion(j *jobState, count int, afresh bool) {
	switch {
	case afresh:
		l.editJob(j, func() {
			j.dismiss(Dismissal{Cause: ByReplacement, Reason: j.replacedReason()})
			j.Count, j.NextIndex, j.Missing, j.Gated, j.Result = count, count, count, true, Outcome{}
		})
	case j.movesWhole():
		// The move makes all of its instances.
		l.editJob(j, func() {
			j.Count, j.NextIndex, j.Missing, j.Surplus = count, max(j.NextIndex, count), 0, 0
			j.Renewing = j.successors > 0
		})
	default:
		l.editJob(j, func() { j.Renewing = j.waiting+j.successors > 0 })
		l.setCount(j, count)
	}
}

func (j *jobState) replacedReason() string { return fmt.Sprintf("replaced by version %d", j.Version) }

// renewSome calls off the moves to outdated versions, and replaces the outdated instances that
// have not started, as they need not be rolled. It reports whether it has finished.
func (l *lifecycle) renewSome(a *adjustment, slice Slice) bool {
	j := a.job
	if !j.Renewing {
		return true
	}
	movesWhole := j.movesWhole()
	done := l.visitSome(j, &a.renewed, slice, func(old *instance) {
		if old.version == j.current() || old.hasEnded() || old.Stop != NotStopped {
			return
		}
		record := InstanceRecord{Index: old.Index, Wait: waitIf(old.followsStopping(), ForPredecessors), Role: j.roleOfNew()}
		if old.Role == Successor && !l.servesAlone(old) {
			l.callOffMove(old)
		}
		if old.Phase == Waiting && !movesWhole {
			l.retire(old)
			l.launch(j.current(), record)
		}
	})
	if done {
		l.editJob(j, func() { j.Renewing = false })
	}
	return done
}

// countToKeep is the count for a submission of a live job that states none. A
// service is made as its file says, with one instance. Other work cannot be
// brought back once stopped, so leaving the count out must not stop it.
func (j *jobState) countToKeep() int {
	if spec := j.current().spec; isKeptAtCount(spec) || spec.Indexes != "" {
		return 0
	}
	return j.Count
}
