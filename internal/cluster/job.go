package cluster

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/placement"
	"github.com/berth/berth/job"
)

type jobState struct {
	JobRecord
	owner *owner
	// versions has the present one last, and earlier ones while instances refer to them.
	versions  []*version
	instances ledger[instance]
	// These count live instances.
	waiting, active, stopping, gated, unproven int32
	// stalledIn is the round of moves in which the job last had none to make.
	stalledIn uint64
	// stuck is an instance that should move and has nowhere to go.
	stuck *instance
	mark  mark

	// Most jobs have one version and one instance, and so take one allocation.
	first        version
	oneVersion   [1]*version
	oneID        [1]uint64
	oneInstance  [1]*instance
	firstWaiters [1]*instance
}

// version is one spec of a job, and its place in the queue.
type version struct {
	job       *jobState
	number    int
	spec      *job.Job
	unixUser  string
	admin     bool
	recovered bool
	tenant    placement.Tenant
	// instances counts those that refer to it, finished ones too.
	instances int32
	mark      mark

	// ready holds the instances that could be placed now, by index.
	ready           heap[*instance]
	line            *line
	inLine, inAwake int32
	// unmatched is set if no node qualified at the last look. Its matchTimeout runs from matchFrom.
	unmatched bool
	matchFrom Instant
}

func (j *jobState) current() *version { return j.versions[len(j.versions)-1] }

func (j *jobState) version(number int) *version {
	for _, v := range slices.Backward(j.versions) {
		if v.number == number {
			return v
		}
	}
	return nil
}

func (j *jobState) isLive() bool { return j.Ended == 0 }

// isPaused reports whether the job may start no instance.
func (j *jobState) isPaused() bool { return j.Paused || j.Revoked }

func (v *version) record() SpecRecord {
	return SpecRecord{Job: v.job.ID, Version: v.number, Spec: v.spec, UnixUser: v.unixUser, Admin: v.admin, Recovered: v.recovered}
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
func (by *Caller) submitted(number int, spec *job.Job) SpecRecord {
	return SpecRecord{Version: number, Spec: spec, UnixUser: by.UnixUser, Admin: by.Admin}
}

// live yields the instances that are not final, but not those made meanwhile.
func (j *jobState) live() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		for in := range j.instances.after(0) {
			if !in.State.Final() && !yield(in) {
				return
			}
		}
	}
}

// firstWaiting is the version that is first in the queue, or nil.
func (j *jobState) firstWaiting() *version {
	for _, v := range j.versions {
		if v.ready.len() > 0 {
			return v
		}
	}
	return nil
}

func (c *Cluster) addJob(record JobRecord) *jobState {
	j := &jobState{JobRecord: record, owner: c.ownerNamed(record.Owner)}
	j.versions, j.instances = j.oneVersion[:0], ledger[instance]{ids: j.oneID[:0], items: j.oneInstance[:0]}
	if c.preview != nil {
		unname := c.names.addUndoably(j)
		c.engine.OnUndo(func() {
			c.listJob(j, -1)
			c.jobs.unadd()
			unname()
		})
	} else {
		c.names.add(j)
	}
	c.jobs.add(j.ID, j)
	c.listJob(j, 1)
	note(c, &c.changed.jobs, j, &j.mark, altered)
	return j
}

func (c *Cluster) addVersion(j *jobState, record SpecRecord) *version {
	v := &j.first
	if len(j.versions) == 0 {
		v.ready.items = j.firstWaiters[:0]
	} else {
		v = &version{}
	}
	v.job, v.ready.order = j, byIndex
	v.number, v.spec, v.unixUser, v.admin = record.Version, record.Spec, record.UnixUser, record.Admin
	v.recovered = record.Recovered
	c.engine.Init(&v.tenant, v.spec, submitter(v.admin, v.unixUser))
	j.versions = append(j.versions, v)
	if c.preview != nil {
		c.engine.OnUndo(func() { j.versions = j.versions[:len(j.versions)-1] })
	}
	note(c, &c.changed.specs, v, &v.mark, altered)
	return v
}

func (c *Cluster) editJob(j *jobState, change func()) {
	if c.preview != nil {
		before := j.JobRecord
		c.engine.OnUndo(func() { c.relistJob(j, func() { j.JobRecord = before }) })
	}
	c.relistJob(j, change)
	note(c, &c.changed.jobs, j, &j.mark, altered)
}

func (c *Cluster) relistJob(j *jobState, change func()) {
	c.listJob(j, -1)
	before := j.Priority
	change()
	c.listJob(j, 1)
	if after := j.Priority; after != before {
		// The queue is ordered by priority, so the job leaves it under its old one.
		j.Priority = before
		for _, v := range j.versions {
			c.queue.withdraw(v)
		}
		j.Priority = after
		for _, v := range j.versions {
			if v.ready.len() > 0 {
				c.queue.awake.add(v)
			}
		}
	}
}

// listJob adds a job to the indexes that depend on its record (1), or takes it out (-1).
func (c *Cluster) listJob(j *jobState, sign int) {
	if j.isLive() {
		c.counts.Jobs += sign
	}
	if j.Moving && j.isLive() {
		if j.stalledIn = 0; sign > 0 {
			c.moves.jobs[j], c.moves.stirred = struct{}{}, true
		} else {
			delete(c.moves.jobs, j)
		}
	}
}
