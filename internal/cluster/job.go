package cluster

import (
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
)

type jobState struct {
	JobRecord
	owner *owner
	// versions has the present one last, and earlier ones while instances refer to them.
	versions  []*version
	instances idList[instance]
	// These count live instances.
	waiting, active, stopping, successors int32
	// silent counts those whose nodes are, and portless those whose agents have yet to choose their ports.
	silent, portless int32
	// stuck counts the stopping ones and the successors whose nodes are silent, and the successors that have no place.
	stuck int32
	// queued counts those that wait for a node, and placed the ones that have one.
	queued, placed int32
	// inSuspecting is its place among the jobs that hold suspects.
	inSuspecting int32
	mark         mark
	*jobLists

	// Most jobs have one version and one instance, and so take one allocation.
	oneVersion  [1]*version
	oneInstance [1]idEntry[instance]
	first       version
}

// jobLists is a [part], which few jobs need.
type jobLists struct {
	gate     gate
	heldBack heap.Heap[*instance]
	// dependants has the versions that have it as a parent, and perhaps some that no longer wait.
	dependants []dependant
	// blocked is the first instance that the last pass of its rollout could not move.
	blocked *instance
}

// lists is for writing to them.
func (j *jobState) lists() *jobLists {
	if j.jobLists == &blanks.lists {
		j.jobLists = &jobLists{heldBack: heap.New(byIndex, nil)}
	}
	return j.jobLists
}

// version is one spec of a job, and its group in the scheduler.
type version struct {
	job  *jobState
	spec *compact.Job
	*rights
	*versionExtras
	group sched.Group[*instance]
	// instances counts those that refer to it, finished ones too, and serving the live ones that are not stopping.
	instances, serving int32
	// ready counts those that are recorded as ready, and newcomers those that hold up a rollout.
	ready, newcomers int32
	recovered        bool
	mark             mark
}

// rights are those of the token that submitted a version. They are never changed, and an owner's versions share them.
type rights struct {
	unixUser string
	admin    bool
	// tokenCaps are its resource caps; see [version.caps].
	tokenCaps map[string]int64
}

func (o *owner) rightsOf(r *SpecRecord) *rights {
	last := o.lastRights
	if last == nil || last.unixUser != r.UnixUser || last.admin != r.Admin || !maps.Equal(last.tokenCaps, r.Caps) {
		o.lastRights = &rights{r.UnixUser, r.Admin, r.Caps}
	}
	return o.lastRights
}

// versionExtras is a [part], for a version that is tied to other jobs or has a matchTimeout.
type versionExtras struct {
	// parents is as in [SpecRecord], and nextParent is where the last search of them ended.
	parents    []uint64
	nextParent int
	// parts is nil unless its job is in a group that has been linked; see [groups].
	parts *[]*version
	// matchFrom is when its matchTimeout began to run. unmatched is set if no node qualified at the last look.
	matchFrom Instant
	unmatched bool
}

// more is for writing to them.
func (v *version) more() *versionExtras { return own(&v.versionExtras, &blanks.versionExtras) }

func (v *version) number() int { return v.group.Version() }

func (v *version) request() *placement.Request { return &v.group.Request }

func (j *jobState) current() *version { return j.versions[len(j.versions)-1] }

func (j *jobState) version(number int) *version {
	for _, v := range slices.Backward(j.versions) {
		if v.number() == number {
			return v
		}
	}
	return nil
}

func (j *jobState) isLive() bool { return j.Ended == 0 }

// liveCount counts the live instances, with those that are yet to be launched.
func (j *jobState) liveCount() int { return int(j.waiting+j.active) + j.Missing }

// isPaused reports whether the job may start no instance.
func (j *jobState) isPaused() bool { return j.Paused || j.Revoked }

func (v *version) record() SpecRecord {
	return SpecRecord{Job: v.job.ID, Version: v.number(), Spec: v.spec, UnixUser: v.unixUser, Admin: v.admin, Caps: v.tokenCaps, Recovered: v.recovered, Parents: v.parents}
}

// hasRightsOf reports whether v runs as a token with this account and role would have it run.
func (v *version) hasRightsOf(unixUser string, admin bool) bool {
	return v.spec.Hold || v.unixUser == unixUser && v.admin == admin
}

// orLatest is v, unless it may not start again: it has no real command, or its
// owner has since submitted the job with other rights, as after losing the old ones.
func (v *version) orLatest() *version {
	latest := v.job.current()
	if v.recovered || !v.hasRightsOf(latest.unixUser, latest.admin) {
		return latest
	}
	return v
}

// submitted is the record of a version that the caller submits.
func (by *Caller) submitted(number int, spec *compact.Job) SpecRecord {
	return SpecRecord{Version: number, Spec: spec, UnixUser: by.UnixUser, Admin: by.Admin, Caps: by.Caps.Resources}
}

// live yields the instances that are not final, but not those made meanwhile.
func (j *jobState) live() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		for in := range j.instances.after(0) {
			if !in.hasEnded() && !yield(in) {
				return
			}
		}
	}
}

// firstWaiting is the version that is first in the queue, or nil.
func (j *jobState) firstWaiting() *version {
	for _, v := range j.versions {
		if v.group.Waiting() > 0 {
			return v
		}
	}
	return nil
}

func (l *ledger) addJob(record JobRecord) *jobState {
	j := l.newJob(record)
	l.enterJob(j)
	return j
}

// newJob makes one that is not in the ledger yet.
func (l *ledger) newJob(record JobRecord) *jobState {
	j := &jobState{JobRecord: record.clone(), owner: l.ownerNamed(record.Owner), jobLists: &blanks.lists}
	j.Owner = j.owner.Name // so that all of an owner's jobs have one copy
	j.versions, j.instances.entries = j.oneVersion[:0], j.oneInstance[:0]
	return j
}

func (l *ledger) enterJob(j *jobState) {
	if l.journal.Recording() {
		unname := l.names.addUndoably(j)
		l.journal.OnUndo(func() {
			l.indexJob(j, -1)
			l.jobs.unadd()
			unname()
		})
	} else {
		l.names.add(j)
	}
	l.jobs.add(j.ID, j)
	l.indexJob(j, 1)
	note(l, &l.changed.jobs, j, &j.mark, altered)
}

func (l *ledger) addVersion(j *jobState, record SpecRecord) *version {
	if j.Suspects != nil && !l.loading {
		l.setSuspects(j, nil) // they were another command's
	}
	v := &j.first
	if len(j.versions) > 0 {
		v = &version{}
	}
	v.job, v.versionExtras = j, &blanks.versionExtras
	v.spec, v.rights, v.recovered = record.Spec, j.owner.rightsOf(&record), record.Recovered
	if record.Parents != nil {
		v.more().parents = record.Parents
	}
	l.setTied(v, true)
	l.sched.Init(&v.group, v.spec, v.terms(record.Version))
	j.versions = append(j.versions, v)
	if l.journal.Recording() {
		l.journal.OnUndo(func() { j.versions = j.versions[:len(j.versions)-1] })
	}
	l.meter.Spend(5 * editEffort) // a spec is compiled, and is a large record
	note(l, &l.changed.specs, v, &v.mark, altered)
	return v
}

// editJob changes a job's record.
func (l *ledger) editJob(j *jobState, change func()) {
	if l.journal.Recording() {
		before := j.clone()
		l.journal.OnUndo(func() { l.reindexJob(j, func() { j.JobRecord = before }) })
	}
	priority, isOwn := j.Priority, j.OwnPriority
	l.indexJob(j, -1)
	l.spares.editJob(&j.JobRecord, change)
	l.indexJob(j, 1)
	if j.Priority != priority || j.OwnPriority != isOwn {
		shared, own := splitPriority(j.Priority, j.OwnPriority)
		for _, v := range j.versions {
			l.sched.SetPriority(&v.group, shared, own)
		}
	}
	l.meter.Spend(editEffort)
	l.noteRelease(j)
	note(l, &l.changed.jobs, j, &j.mark, altered)
}

func (l *ledger) reindexJob(j *jobState, change func()) {
	l.indexJob(j, -1)
	change()
	l.indexJob(j, 1)
}

// indexJob adds a job to the indexes that depend on its record (1), or takes it out (-1).
func (l *ledger) indexJob(j *jobState, sign int) {
	if !j.isLive() {
		return
	}
	switch {
	case sign < 0 && j.inSuspecting != 0:
		l.suspecting.Remove(j)
	case sign > 0 && j.suspectsDue() != 0:
		l.suspecting.Add(j)
	}
	l.counts.Jobs += sign
	l.counts.Waiting += sign * j.Missing
	j.owner.waiting += sign * j.Missing
	switch {
	case !j.Rollout.isRunning():
	case sign > 0:
		l.rollouts[j] = struct{}{}
	default:
		delete(l.rollouts, j)
	}
}
