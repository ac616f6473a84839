package cluster

import (
	"errors"
	"slices"

	"github.com/berth/berth/report"
)

// A Promise is what a dry run holds a change to, once someone has read the plan and agreed.
//
// It has two parts. The premises are what the command acts on: its jobs with their versions
// and counts, its nodes, and the work that it takes off them. A command states these as it
// finds its subjects, and they are quick to read again. The harm is the running work that
// the plan stops, moves or leaves drifting, and only another dry run can tell that. Where
// new work goes is in neither part, as it changes with every job on a busy cluster.
//
// A change that carries a promise is first run dry again, and the digests are compared.
// If that is brief, it happens in the step that makes the change. Otherwise it happens
// on a copy, and the step checks with [Cluster.CheckPremises] that the copy was not overtaken.
//
// A revision of the whole cluster would be simpler, but would never hold still. One for
// each record would not either, as the instances of a sweep come and go under its job.
type Promise struct {
	premises []premise
	// changes covers what the request alone does not settle: the images of its jobs, or what its edits alter.
	changes digest
	// edits are those of a command on the fleet, and nodes those that they alter.
	edits []NodeEdit
	nodes []string
	harm  digest

	// The rest lasts only while the promise is made. lastJob is the newest job from before the command.
	lastJob uint64
	// whole has the jobs that are stopped, replaced, rolled over or rolled back, and whether each had
	// started. They stand for their instances, which come and go meanwhile.
	whole map[*jobState]bool
	// rolling has those that were changing their version already, and whose instances would move anyway.
	rolling map[*jobState]bool
}

// ErrOvertaken means that nothing was changed, as the cluster has moved on from a promise's premises.
var ErrOvertaken = errors.New("what the change acts on has changed since its dry run")

// Promise is [Cluster.Preview] for one command that the caller may go on to make.
func (c *Cluster) Promise(change func() error) (report.Plan, *Promise, error) {
	p := &Promise{lastJob: c.counters.Job, whole: map[*jobState]bool{}, rolling: map[*jobState]bool{}}
	plan, err := c.Preview(func() error {
		c.dryRun.promise = p
		if err := change(); err != nil {
			return err
		}
		c.play(c.dryRun)
		for j, hadStarted := range p.whole {
			// It matters whether there is work to lose, and whether a job that is replaced has a place afterwards.
			p.harm += digestOf("", j.ID, bit(hadStarted), bit(j.active > 0))
		}
		return nil
	})
	if err != nil {
		return plan, nil, err
	}
	p.noteHarm(plan, &c.names.latest)
	p.whole, p.rolling = nil, nil // or they would keep a copy of the cluster in memory
	plan.Nodes = p.nodes
	return plan, p, nil
}

// noteHarm goes by the ids of jobs, as a name may pass to another owner.
func (p *Promise) noteHarm(plan report.Plan, jobs *nameTable) {
	const moved, stopped, drifted = 1, 2, 3
	note := func(j *jobState, index int, fate uint64) {
		if _, isWhole := p.whole[j]; !isWhole {
			p.harm += digestOf("", j.ID, uint64(index), fate)
		}
	}
	for _, placement := range plan.Placements {
		j := jobs.get(placement.Job)
		if placement.From != "" && !p.rolling[j] {
			note(j, placement.Index, moved)
		}
	}
	for _, stop := range plan.Stops {
		if stop.Node != "" {
			note(jobs.get(stop.Job), stop.Index, stopped)
		}
	}
	// Drift ends nothing, so it does not matter which of a job's indexes are running just then.
	drifting := map[string]bool{}
	for _, drift := range plan.Drift {
		if !drifting[drift.Job] {
			drifting[drift.Job] = true
			note(jobs.get(drift.Job), 0, drifted)
		}
	}
}

// noteWhole comes before the command stops or replaces all of a job's instances.
func (l *ledger) noteWhole(j *jobState) {
	if !l.isPromising() {
		return
	}
	p := l.dryRun.promise
	// A job that the command itself has made has no work to lose, and its id depends on others' submissions.
	if _, isKnown := p.whole[j]; !isKnown && j.isLive() && j.ID <= p.lastJob {
		p.whole[j] = j.hasStarted()
	}
}

// noteRollout comes before the command starts a rollout, or joins one.
func (l *ledger) noteRollout(j *jobState, kind report.RolloutKind) {
	switch {
	case !l.isPromising():
	case changesVersion(kind):
		l.noteWhole(j)
	case j.Rollout.isRunning() && changesVersion(j.Rollout.Kind):
		l.dryRun.promise.rolling[j] = true
	}
}

// hasStarted reports whether any of the job's instances has ever had a node.
func (j *jobState) hasStarted() bool {
	for in := range j.instances.after(0) {
		if in.PlacedAt != 0 {
			return true
		}
	}
	return j.Forgotten > 0
}

// Digest is equal for two dry runs of a command that promise the same.
func (p *Promise) Digest() uint64 {
	all := digestOf("", uint64(p.changes), uint64(p.harm))
	for i, fact := range p.premises {
		all += digestOf("", uint64(i), uint64(fact.was))
	}
	return uint64(all)
}

// CheckPremises gives [ErrOvertaken] unless they all still hold. A nil promise has none.
func (l *ledger) CheckPremises(p *Promise) error {
	if p != nil && slices.ContainsFunc(p.premises, func(fact premise) bool { return fact.read(l) != fact.was }) {
		return ErrOvertaken
	}
	return nil
}

// Bind makes a command give [ErrOvertaken] if it would now edit other nodes. A nil promise leaves it as it is.
func (p *Promise) Bind(command FleetCommand) FleetCommand {
	if p == nil {
		return command
	}
	isSame := func(a, b NodeEdit) bool { return a.Node == b.Node && a.Action == b.Action }
	return func(c *Cluster) error {
		err := command(c)
		if err == nil && !slices.EqualFunc(*c.planned, p.edits, isSame) {
			return ErrOvertaken
		}
		return err
	}
}

func (l *ledger) isPromising() bool { return l.dryRun != nil && l.dryRun.promise != nil }
