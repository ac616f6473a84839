package cluster

import (
	"cmp"
	"errors"
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// A Batch is a submission of so many jobs that recording them in one step would
// hold up everyone else. It is made in slices, and is still whole or absent.
//
// First every job is checked, and its name and its count are
// set aside, all in memory. Only that can end in a refusal. Then the jobs are created
// and stored, but marked as part of an open batch, and none is queued. Last, one small
// change closes the batch. Loading drops the jobs of a batch that was never closed.
// No load could take back a change to a live job, so those are made in the close.
//
// A cluster has at most one batch, and whoever begins it must see it through.
type Batch struct {
	// Promise, if set before the first Stage, must hold once every name is set aside.
	Promise *Promise

	by   Caller
	jobs []job.Job
	// checks.added counts the instances of those that are checked and not yet created.
	checks  checks
	answers []report.Submission
	// specs has the jobs checked so far, with their defaults filled in, and nil for one whose name is live.
	specs []*job.Job
	// changes are those of the latter that do more than attach.
	changes []batchChange
	// next is the first that has yet to be created.
	next    int
	created []*jobState
	// parents is as [Cluster.findParents] gives it, and bound counts the jobs that have been given theirs.
	parents [][]parentRef
	bound   int
	revoked bool
}

type batchChange struct {
	// at is its place in the request.
	at   int
	live *jobState
	spec *job.Job
}

var (
	// ErrInBatch refuses a job whose name is in the open batch. Submit it again once that has closed.
	ErrInBatch = errors.New("a job of that name is in a submission that is still under way")
	// ErrLargeSubmission means that nothing was changed, and that the jobs need a Batch.
	ErrLargeSubmission = errors.New("the submission is too large for one step")
	// ErrBatchLost means that the cluster was loaded afresh, and has nothing of the batch.
	ErrBatchLost = errors.New("the submission was cut short, and none of it was kept")
)

// BeginBatch changes no record, and does not alter jobs. No other batch may be open.
func (c *Cluster) BeginBatch(by Caller, jobs []job.Job, replace bool) *Batch {
	if c.batch != nil {
		panic("a batch is open already")
	}
	c.batch = &Batch{
		by: by, jobs: jobs, checks: checks{replace: replace, names: map[string]bool{}},
		answers: make([]report.Submission, 0, len(jobs)),
	}
	c.history.batchNames = c.batch.checks.names
	return c.batch
}

// Answers are complete once Stage has reported that it is done, but for those that CloseBatch lists. They show the jobs as queued.
func (b *Batch) Answers() []report.Submission { return b.answers }

func (b *Batch) has(name string) bool { return b != nil && b.checks.names[name] }

func (b *Batch) hasAny(jobs []job.Job) bool {
	return b != nil && slices.ContainsFunc(jobs, func(j job.Job) bool {
		return b.has(j.Name) || b.checks.groups[j.Group] != nil || slices.ContainsFunc(j.After, b.has) || slices.ContainsFunc(j.AfterAny, b.has)
	})
}

// Stage does a slice of a batch, and reports whether it is ready to close. An error ends it, with no trace.
func (c *Cluster) Stage(b *Batch) (done bool, err error) {
	if c.batch != b {
		return false, ErrBatchLost
	}
	if len(b.specs) < len(b.jobs) {
		err = c.checkSome(b)
		if err == nil && len(b.specs) == len(b.jobs) {
			b.parents, err = c.findParents(&b.by, b.jobs, func(i int) bool { return makesVersion(b.answers[i].Outcome) })
			err = cmp.Or(err, c.CheckPremises(b.Promise))
		}
		if err != nil {
			c.batch, c.history.batchNames = nil, nil
		}
		return false, err
	}
	if b.next < len(b.jobs) {
		c.createSome(b)
	} else {
		c.bindSome(b)
	}
	return b.next == len(b.jobs) && b.bound == len(b.parents), nil
}

// bindSome gives created jobs their parents, which may come later in the batch.
func (c *Cluster) bindSome(b *Batch) {
	for slice := c.NewSlice(); b.bound < len(b.parents) && !slice.Over(); b.bound++ {
		if spec := b.specs[b.bound]; spec != nil {
			c.bind(c.jobs.get(parseID(b.answers[b.bound].Job.ID)), b.parents[b.bound])
		}
	}
}

func (c *Cluster) checkSome(b *Batch) error {
	for slice := c.NewSlice(); len(b.specs) < len(b.jobs) && !slice.Over(); {
		var answer report.Submission
		spec := new(b.jobs[len(b.specs)])
		added := b.checks.added
		live, class, err := c.check(&b.by, &b.checks, spec, &answer)
		switch {
		case err != nil:
			return refusal.New(class, "%s: %w", describe(b.jobs, len(b.specs)), err)
		case live == nil:
		case answer.Outcome != report.Attached || live.awaitsSubmission() || live.Revoked || spec.Group != "":
			b.changes = append(b.changes, batchChange{len(b.specs), live, spec})
			spec = nil
		default:
			c.viewJob(&answer.Job, &b.by, live)
			spec, b.checks.added = nil, added
		}
		b.specs, b.answers = append(b.specs, spec), append(b.answers, answer)
	}
	if len(b.specs) == len(b.jobs) {
		if err := c.checkGroups(&b.by, &b.checks, b.answers); err != nil {
			return err
		}
	}
	if err := checkWaitingLimit(c.ownerNamed(b.by.Name).waiting, b.checks.added); err != nil && !b.by.Admin {
		return err
	}
	return checkLiveLimit(c.counts.Waiting+c.counts.Active, b.checks.added)
}

func (c *Cluster) createSome(b *Batch) {
	if c.counters.OpenBatch == 0 {
		c.counters.OpenBatch = c.counters.Job + 1 // any number that no other batch has had
	}
	for slice := c.NewSlice(); b.next < len(b.specs) && !slice.Over(); b.next++ {
		spec, answer := b.specs[b.next], &b.answers[b.next]
		if spec == nil {
			continue
		}
		b.checks.added -= spec.Size()
		j := c.create(&b.by, spec, nil, ForAdmission, slice)
		c.editJob(j, func() { j.Batch, j.Revoked = c.counters.OpenBatch, b.revoked })
		b.created, b.checks.names[j.Name] = append(b.created, j), true
		answer.Outcome = report.Created
		c.viewJob(&answer.Job, &b.by, j)
	}
}

// CloseBatch makes a batch that is ready count as submitted. It lists the answers that it has filled in.
func (c *Cluster) CloseBatch(b *Batch) (answered []int, err error) {
	if c.batch != b {
		return nil, ErrBatchLost
	}
	number := c.counters.OpenBatch
	c.batch, c.counters.OpenBatch, c.history.batchNames = nil, 0, nil
	c.todo.admissions.add(b.created...)
	if len(b.created) > 0 {
		// One event stands for them all, or the close would be as large as the batch.
		first, last := b.created[0], b.created[len(b.created)-1]
		c.record(report.Event{Actor: b.by.Name, Action: "job.submit", Detail: count(len(b.created), "job") + ", from " + first.Name + " to " + last.Name})
	}
	slice := c.NewSlice()
	jobs := slices.Clip(b.created)
	for _, change := range b.changes {
		jobs = append(jobs, c.applyChange(b, change, slice))
		answered = append(answered, change.at)
	}
	if len(b.checks.groups) > 0 {
		c.linkGroups(slices.Values(jobs))
	}
	for _, change := range b.changes {
		j := c.names.latest.get(change.spec.Name)
		c.handOverDependants(change.live, j, number)
		if b.parents != nil && makesVersion(b.answers[change.at].Outcome) {
			c.bind(j, b.parents[change.at])
		}
	}
	c.proceed()
	return answered, nil
}

// applyChange cannot be refused. The batch has kept the name, so since the check the job can only have been scaled, stopped or ended.
func (c *Cluster) applyChange(b *Batch, change batchChange, slice Slice) *jobState {
	j, answer := change.live, &b.answers[change.at]
	switch {
	case !j.isLive():
		answer.Outcome = report.Created
	case j.Stopped || j.ParentFailed:
		answer.Outcome = report.Replaced
	}
	if j.isLive() {
		c.resubmit(&b.by, j, change.spec, answer.Outcome, slice)
	} else {
		j = c.create(&b.by, change.spec, nil, ForAdmission, slice)
		c.recordSubmission(j)
	}
	if b.revoked && j.Owner == b.by.Name {
		c.pause(j, func() { j.Revoked = true })
	}
	if makesVersion(answer.Outcome) {
		c.todo.admissions.add(j)
	}
	c.viewJob(&answer.Job, &b.by, j)
	return j
}

// inOpenBatch reports whether a job may yet be dropped, and so must not start.
func (l *ledger) inOpenBatch(j *JobRecord) bool {
	return j.Batch != 0 && j.Batch == l.counters.OpenBatch
}

// dropOpenBatch takes the jobs of a batch that was never closed out of records, and lists them for deleting.
func dropOpenBatch(records *Records) (gone Gone) {
	if records.Counters == nil || records.Counters.OpenBatch == 0 {
		return gone
	}
	dropped := map[uint64]bool{}
	records.Jobs = slices.DeleteFunc(records.Jobs, func(j *JobRecord) bool {
		if j.Batch == records.Counters.OpenBatch {
			dropped[j.ID], gone.Jobs = true, append(gone.Jobs, j.ID)
		}
		return dropped[j.ID]
	})
	records.Specs = slices.DeleteFunc(records.Specs, func(s SpecRecord) bool {
		if dropped[s.Job] {
			gone.Specs = append(gone.Specs, s)
		}
		return dropped[s.Job]
	})
	records.Instances = slices.DeleteFunc(records.Instances, func(in *InstanceRecord) bool {
		if dropped[in.Job] {
			gone.Instances = append(gone.Instances, in.ID)
		}
		return dropped[in.Job]
	})
	return gone
}
