package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Submit takes all of jobs or none, and places each in turn. It keeps the jobs' lists
// and maps, and may fill in their defaults. With replace, a changed live job is stopped
// and started afresh even if it could not be otherwise.
//
// If there are very many, the answers show how far one slice has got: some have the
// cause QUEUED, and some a cause but no reason. Ask again once [Cluster.Placing] is false.
func (c *Cluster) Submit(by Caller, jobs []job.Job, replace bool) ([]report.Submission, error) {
	// This is inlined, so a lone answer can stay on the caller's stack.
	return c.submit(&by, jobs, make([]report.Submission, 1), checks{replace: replace})
}

// SubmitAtOnce is Submit, unless the jobs take too long to check. It then returns [ErrLargeSubmission], and may have filled in some of their defaults.
func (c *Cluster) SubmitAtOnce(by Caller, jobs []job.Job, replace bool) ([]report.Submission, error) {
	return c.submit(&by, jobs, nil, checks{replace: replace, isBrief: true})
}

// submit fills in answers, or a longer list if there are more jobs.
func (c *Cluster) submit(by *Caller, jobs []job.Job, answers []report.Submission, checks checks) ([]report.Submission, error) {
	if len(jobs) == 0 {
		return nil, refusal.New(refusal.Invalid, "there is no job to submit; give at least one")
	}
	// This comes before any job is altered, as the caller will submit them again.
	if c.batch.hasAny(jobs) && !c.journal.InTrial() {
		return nil, ErrInBatch
	}
	if len(answers) < len(jobs) {
		answers = make([]report.Submission, len(jobs))
	}
	var few [1]*jobState
	states := append(few[:0], make([]*jobState, len(jobs))...)
	planning, allowance := checks.planning, c.severalSlices()
	if len(jobs) > 1 {
		checks.names = make(map[string]bool, len(jobs))
	}
	for i := range jobs {
		if checks.isBrief && allowance.Over() {
			return nil, ErrLargeSubmission
		}
		live, class, err := c.check(by, &checks, &jobs[i], &answers[i])
		if err != nil {
			return nil, refusal.New(class, "%s: %w", describe(jobs, i), err)
		}
		states[i] = live
	}
	if err := c.checkGroups(by, &checks, answers); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkWaiting(by, checks.added), c.checkLive(checks.added)); err != nil {
		return nil, err
	}
	parents, err := c.findParents(by, jobs, func(i int) bool { return makesVersion(answers[i].Outcome) })
	if err != nil {
		return nil, err
	}
	names := checks.names
	supposed, slice, overflow := 0, c.commandSlice(), false
	adjusting := c.NewSlice()
	for i := range jobs {
		spec := &jobs[i]
		if planning && spec.Name == "" {
			spec.Name = c.supposedName(spec, names, &supposed)
		}
		if j := states[i]; j == nil || !j.isLive() {
			answers[i].Outcome, states[i] = report.Created, c.create(by, spec, names, waitIf(overflow, ForAdmission), adjusting)
			c.recordSubmission(states[i])
		} else {
			c.resubmit(by, j, spec, answers[i].Outcome, adjusting)
		}
		c.linkIfLast(&checks, spec, i, states)
		isNew := makesVersion(answers[i].Outcome)
		// Once the slice is over, the rest are only recorded. They get their turns later, in the same order.
		if overflow {
			if isNew {
				c.todo.admissions.add(states[i])
			}
			continue
		}
		c.proceedWithin(slice)
		overflow = c.todo.backlog || slice.Over()
		switch {
		case !isNew:
		case overflow && c.todo.admissions.current == nil:
			// The rest must not overtake it, and nothing is learned from it until all of it has been tried.
			c.todo.admissions.current, c.todo.backlog = states[i], true
		default:
			c.learn(states[i])
		}
	}
	if parents != nil {
		for i, j := range states {
			if makesVersion(answers[i].Outcome) {
				c.bind(j, parents[i])
			}
		}
		for _, j := range states {
			c.checkParents(j)
		}
		c.proceedWithin(slice)
	}
	if overflow && len(jobs) > 1 {
		c.afterEndings()
		c.todo.backlog = true
	}
	reasons, slice := reasons{cluster: c}, c.NewSlice()
	for i, j := range states {
		view := &answers[i].Job
		if planning {
			view.Name = j.Name // a plan shows no more of it
			continue
		}
		c.viewJob(view, by, j)
		if !slice.Over() {
			view.Reason = reasons.ofJob(by, j, view.Cause)
		}
	}
	return answers, nil
}

// makesVersion reports whether a submission with this outcome, which is empty for a job yet to be created, has new instances.
func makesVersion(outcome report.Outcome) bool {
	return outcome != report.Attached && outcome != report.Updated
}

// checks is what the check of one job needs to know of its request, and of the jobs before it there.
type checks struct {
	// planning takes jobs with no command, and replaces where it must. isBrief is for [Cluster.SubmitAtOnce].
	replace, planning, isBrief bool
	// names is nil for a request of one job.
	names map[string]bool
	// added counts the instances that those jobs would add.
	added int
	// checked counts them. groups has those that name one, and liveParts those that are live in one.
	checked   int
	groups    map[string][]requestedPart
	liveParts []requestedPart
}

// check says whether a job may be submitted, and returns the live job of its name if there is one.
func (c *Cluster) check(by *Caller, so *checks, spec *job.Job, answer *report.Submission) (*jobState, refusal.Class, error) {
	c.relyOnSubmission(spec)
	live := c.names.live(spec.Name)
	if live != nil && spec.Count == 0 && spec.Indexes == "" && !so.replace {
		spec.Count = live.countToKeep()
	}
	if class, err := c.admit(by, spec, so.planning, answer); err != nil {
		return nil, class, err
	}
	if so.names[spec.Name] {
		return nil, refusal.Invalid, errors.New("the name is given twice; rename one")
	}
	if live != nil {
		so.added -= live.liveCount()
		if err := c.compare(by, live, spec, so.replace, so.planning, answer); err != nil {
			return nil, refusal.Conflict, err
		}
	}
	so.notePart(spec, live)
	so.added += spec.Size()
	if so.names != nil && spec.Name != "" {
		so.names[spec.Name] = true
	}
	return live, 0, nil
}

func describe(jobs []job.Job, i int) string {
	switch {
	case jobs[i].Name != "":
		return fmt.Sprintf("job %.80q", jobs[i].Name)
	case len(jobs) > 1:
		return fmt.Sprintf("job %d of %d", i+1, len(jobs))
	}
	return "the job"
}

func (c *Cluster) checkLive(added int) error {
	if c.journal.InTrial() && !c.offline && added > maxPlanned {
		return refusal.New(refusal.TooLarge, "%d instances are past the limit of %d for a plan on a live cluster; plan them with 'berth snapshot' and --cluster", added, maxPlanned)
	}
	live := c.counts.Waiting + c.counts.Active
	if c.batch != nil {
		live += c.batch.checks.added
	}
	return checkLiveLimit(live, added)
}

// checkWaiting keeps one user from filling the cluster's limit of live instances.
func (c *Cluster) checkWaiting(by *Caller, added int) error {
	if by.Admin || added <= 0 {
		return nil
	}
	waiting := 0
	if o := c.owners[by.Name]; o != nil {
		waiting = o.waiting
	}
	if c.batch != nil && c.batch.by.Name == by.Name {
		waiting += c.batch.checks.added
	}
	return checkWaitingLimit(waiting, added)
}

func checkWaitingLimit(waiting, added int) error {
	if waiting+added > maxWaitingOfUser {
		return refusal.New(refusal.TooLarge, "%d more instances on top of your %d that wait would pass the limit of %d for one user; submit them as others start", added, waiting, maxWaitingOfUser)
	}
	return nil
}

func checkLiveLimit(live, added int) error {
	if added > 0 && live+added > maxLiveInstances {
		return refusal.New(refusal.TooLarge, "%d more instances on top of %d would pass the limit of %d live ones; submit them as others end", added, live, maxLiveInstances)
	}
	return nil
}

// admit checks a job on its own, and fills in its defaults and warnings.
func (c *Cluster) admit(by *Caller, spec *job.Job, planning bool, answer *report.Submission) (refusal.Class, error) {
	err := spec.Validate()
	if err != nil && (!planning || !errors.Is(err, job.ErrNoCommand)) {
		return refusal.Invalid, err
	}
	c.meter.Spend(2 * editEffort)
	c.meter.Checkpoint()
	if answer.Warnings, err = c.engine.Review(spec); err != nil {
		return refusal.Invalid, err
	}
	size := spec.Size()
	spec.Count = cmp.Or(spec.Count, size)
	if spec.SubmitDir == job.ScratchDir {
		spec.SubmitDir = ""
	}
	if spec.Indexes != "" {
		c.meter.Spend(scanEffort/4*size + 5*editEffort) // they are read several times
	}
	caps := c.capsOf(by)
	if spec.TimeLimit == 0 && caps.TimeLimit > 0 {
		spec.TimeLimit = caps.TimeLimit
		// Work that ends by itself seldom meets the limit, and then its reason says so.
		if planning || c.dryRun != nil || spec.Hold || spec.Restart == job.RestartAlways {
			answer.Warnings = append(answer.Warnings, "your token gives it a time limit of "+scalar.FormatDuration(spec.TimeLimit))
		}
	}
	answer.Warnings = append(answer.Warnings, c.PriorityWarnings(by, spec.Priority)...)
	if answer.Warnings == nil {
		answer.Warnings = []string{}
	}
	return refusal.Denied, caps.allow(spec)
}

// create launches as many instances as fit into slice. If they wait for admission, so does the launch of the rest.
func (c *Cluster) create(by *Caller, spec *job.Job, taken map[string]bool, wait Wait, slice Slice) *jobState {
	c.counters.Job++
	for n := c.counters.Job; spec.Name == ""; n++ {
		if name := nameStem(spec) + "-" + strconv.FormatUint(n, 10); c.names.latest.get(name) == nil && !taken[name] && !c.batch.has(name) {
			spec.Name = name
		}
	}
	j := c.newJob(JobRecord{
		ID: c.counters.Job, Name: spec.Name, Owner: by.Name, Version: 1,
		Priority: spec.Priority, OwnPriority: c.hasOwnPriority(by), Submitted: c.now,
	})
	c.spares.editJob(&j.JobRecord, func() { j.begin(spec) })
	c.enterJob(j)
	c.giveUnixID(j.owner)
	c.addVersion(j, by.submitted(1, c.templates.Share(spec)))
	c.launchMissing(j, nil, wait, slice)
	if j.Missing > 0 && wait != ForAdmission {
		c.adjustLater(adjustment{job: j})
	}
	return j
}

// supposedName names a job that is only asked about, with a number above last. It
// depends on nothing that a snapshot leaves out: finished jobs, or the count of all jobs.
func (c *Cluster) supposedName(spec *job.Job, taken map[string]bool, last *int) string {
	for {
		*last++
		name := nameStem(spec) + "-" + strconv.Itoa(*last)
		if c.names.live(name) == nil && !taken[name] {
			return name
		}
	}
}

// nameStem is the program's name, where that would do as a job's.
func nameStem(spec *job.Job) string {
	if spec.Runs() {
		stem := strings.TrimLeft(spec.Program(), "-./")
		if len(stem) <= 32 && scalar.CheckName(stem) == nil {
			return stem
		}
	}
	return "job"
}

// checkSupposed validates a job that will never run, and so needs no command.
func checkSupposed(spec *job.Job) error {
	if err := spec.Validate(); err != nil && !errors.Is(err, job.ErrNoCommand) {
		return err
	}
	return nil
}
