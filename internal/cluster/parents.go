package cluster

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/report"
)

// A dependant is a version that waits for a parent: for its success, or for any end.
//
// Only the version's record has the link, so a parent's end rewrites nothing of a
// dependant that goes on waiting. A job awaits its parents until they have all let it
// start, and from then on has none. If one fails instead, the job ends but keeps its
// links, by which a retry of that parent finds it. History keeps the record of a
// parent for as long as such a link may be read.
type dependant struct {
	version *version
	// at is the parent's place among the version's.
	at int
}

func (d dependant) isLinked() bool {
	j := d.version.job
	return j.AwaitsParents && d.version == j.current() && !j.isBare()
}

// hasDependants also drops stale links, so that asking often costs no more than asking once.
func (j *jobState) hasDependants() bool {
	for len(j.dependants) > 0 && !j.dependants[0].isLinked() {
		j.dependants = j.dependants[1:]
	}
	return len(j.dependants) > 0
}

// joinParents tells v's parents of it.
func (l *ledger) joinParents(v *version) {
	l.meter.Spend(scanEffort * len(v.parents))
	for at, id := range v.parents {
		if parent := l.jobs.get(id); parent != nil {
			undo.Set(l.journal, &parent.lists().dependants, append(parent.dependants, dependant{v, at}))
		}
	}
}

// leaveParents lets history look again at the parents that it may have kept only for v.
func (l *ledger) leaveParents(v *version) {
	l.meter.Spend(scanEffort * len(v.parents))
	for _, id := range v.parents {
		if parent := l.jobs.get(id); parent != nil && parent.isBare() && len(parent.dependants) > 0 {
			undo.Set(l.journal, &l.history.bare, append(l.history.bare, parent))
		}
	}
}

// verdict is what one parent means for a dependant now.
type verdict uint8

const (
	mustWait verdict = iota
	mayStart
	neverStarts
)

// verdictOn takes nil for a parent that has been forgotten.
func verdictOn(parent *jobState, needsSuccess bool) verdict {
	switch {
	case parent != nil && parent.isLive():
		return mustWait
	case !needsSuccess || parent != nil && parent.Result.State == report.Succeeded:
		return mayStart
	}
	return neverStarts
}

func (l *ledger) verdictAt(v *version, at int) verdict {
	l.meter.Spend(scanEffort)
	return verdictOn(l.jobs.get(v.parents[at]), at < len(v.spec.After))
}

// anyParent reports whether a parent has one of some verdicts. It begins where it last
// found one, so a job that asks at each end of ten thousand parents reads each about twice.
func (l *ledger) anyParent(v *version, verdicts ...verdict) bool {
	for range v.parents {
		if slices.Contains(verdicts, l.verdictAt(v, v.nextParent)) {
			return true
		}
		v.nextParent = (v.nextParent + 1) % len(v.parents)
	}
	return false
}

// whyDoomed says which parent keeps a job from ever starting, or is "".
func (l *ledger) whyDoomed(j *jobState) string {
	v := j.current()
	for at := range v.parents {
		if j.AwaitsParents && l.verdictAt(v, at) == neverStarts {
			return doomText(v.spec.After[at], l.jobs.get(v.parents[at]))
		}
	}
	return ""
}

// doomText says only what anyone may see of the parent.
func doomText(ref string, parent *jobState) string {
	switch {
	case parent == nil:
		return "it needs " + ref + " to succeed, which has aged out of the history"
	case parent.Result.State == report.Stopped:
		return "it needs " + parent.Name + " to succeed, which was stopped"
	}
	return "it needs " + parent.Name + " to succeed, which failed"
}

// isWaitingForParents is false until the job has been bound to them, and its submission counts.
func (l *ledger) isWaitingForParents(j *jobState) bool {
	return j.AwaitsParents && j.isLive() && !j.Stopped && !j.ParentFailed && len(j.current().parents) > 0 && !l.inOpenBatch(&j.JobRecord)
}

// checkParents takes the first look at all of a job's parents, which may have ended long ago.
func (l *lifecycle) checkParents(j *jobState) {
	if !l.isWaitingForParents(j) {
		return
	}
	if why := l.whyDoomed(j); why != "" {
		l.failForParent(j, why)
		return
	}
	l.startIfParentsAllow(j)
}

func (l *lifecycle) startIfParentsAllow(j *jobState) {
	if !l.anyParent(j.current(), mustWait, neverStarts) {
		l.editJob(j, func() { j.AwaitsParents = false })
		l.leaveParents(j.current())
	}
}

func (l *lifecycle) failForParent(j *jobState, why string) {
	l.endRollout(j)
	l.editJob(j, func() {
		j.ParentFailed, j.Result = true, Outcome{State: report.Failed, Reason: why}
		j.FailedIndexes = j.withMissing(j.FailedIndexes)
		j.dismiss(Dismissal{Cause: ByParent, Reason: why})
	})
	l.noteEnding(j)
	l.adjust(j, l.NewSlice())
}

// parentQueue has the jobs that have ended or been retried, and whose dependants have yet to follow.
type parentQueue struct {
	jobs []*jobState
	// times says how often each is there.
	times map[*jobState]int
	// left has the dependants of the first that are still to be seen, if that has begun.
	left []dependant
}

func (q *parentQueue) add(j *jobState) {
	if len(j.dependants) == 0 && !j.Reviving {
		return
	}
	if q.times == nil {
		q.times = map[*jobState]int{}
	}
	q.jobs = append(q.jobs, j)
	q.times[j]++
}

// followNextParent has one dependant follow its parent, and reports whether there was anything to do.
func (w *worker) followNextParent() bool {
	q := &w.todo.parents
	if len(q.jobs) == 0 {
		return false
	}
	parent := q.jobs[0]
	if len(q.left) == 0 {
		q.left = parent.dependants
	}
	if len(q.left) > 0 {
		w.follow(q.left[0], parent)
		q.left = q.left[1:]
	}
	if len(q.left) > 0 {
		return true
	}
	q.jobs = q.jobs[1:]
	if q.times[parent]--; q.times[parent] > 0 {
		return true
	}
	delete(q.times, parent)
	if parent.Reviving && w.jobs.get(parent.ID) == parent {
		w.editJob(parent, func() { parent.Reviving = false })
	}
	return true
}

func (l *lifecycle) follow(d dependant, parent *jobState) {
	l.meter.Spend(scanEffort)
	j := d.version.job
	switch {
	case !d.isLinked():
	case !j.isLive():
		if parent.Reviving {
			l.revive(j, parent)
		}
	case !l.isWaitingForParents(j):
	case l.verdictAt(d.version, d.at) == neverStarts:
		l.failForParent(j, doomText(d.version.spec.After[d.at], l.jobs.get(d.version.parents[d.at])))
	default:
		l.startIfParentsAllow(j)
	}
}

// revive brings back a job that ended only because a parent had failed. Whoever retried
// the parent speaks only for the jobs of that owner, with those rights.
func (l *lifecycle) revive(j, parent *jobState) {
	if j.current().spec.Group != "" {
		return // it would start without the rest
	}
	v, theirs := j.current(), parent.current()
	isOwn := j.Owner == parent.Owner && v.hasRightsOf(theirs.unixUser, theirs.admin)
	hasName := l.names.live(j.Name) == nil && l.names.find(j.Owner, j.Name) == j && !l.history.batchNames[j.Name]
	if !j.ParentFailed || j.Stopped || !isOwn || !hasName || v.spec.TakesInput() || l.anyParent(v, neverStarts) {
		return
	}
	indexes := j.toRunAgain(j.FailedIndexes)
	added := indexes.Len()
	isTooMany := checkLiveLimit(l.counts.Waiting+l.counts.Active, added) != nil || !v.admin && checkWaitingLimit(j.owner.waiting, added) != nil
	if added == 0 || isTooMany {
		return
	}
	l.record(report.Event{Actor: "berth", Action: "job.retry", Job: j.Name, Detail: "with its parent " + parent.Name})
	l.runAgain(j, indexes, j.StoppedIndexes)
}

// loadParents makes the links again, and finds what a stop of the server has left undone.
func (l *lifecycle) loadParents() {
	for j := range l.jobs.after(0) {
		if j.AwaitsParents && !j.isBare() {
			l.joinParents(j.current())
		}
	}
	for j := range l.jobs.after(0) {
		l.checkParents(j)
		if j.Reviving {
			l.todo.parents.add(j)
		}
	}
}

// whyAwaiting names the first parent that has yet to end, and counts the rest.
func (r *reasons) whyAwaiting(v *version) string {
	if reason, known := r.awaiting[v]; known {
		return reason
	}
	reason, live := queuedReason, 0
	for at, id := range v.parents {
		if r.cluster.verdictAt(v, at) != mustWait {
			continue
		}
		if live++; live == 1 {
			reason = awaitText(r.cluster.jobs.get(id), at < len(v.spec.After))
		}
	}
	if live > 1 {
		reason += fmt.Sprintf(", and waits for %s", count(live-1, "more job"))
	}
	if r.awaiting == nil {
		r.awaiting = map[*version]string{}
	}
	r.awaiting[v] = reason
	return reason
}

func awaitText(parent *jobState, needsSuccess bool) string {
	if needsSuccess {
		return "it starts once " + parent.Name + " has succeeded"
	}
	return "it starts once " + parent.Name + " has ended"
}
