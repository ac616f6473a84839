package cluster

import (
	"errors"
	"hash/fnv"
	"slices"

	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/job"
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
	// dismissed has, by name, the jobs that are stopped or replaced whole. They stand for their instances.
	dismissed map[string]bool
	harm      digest
}

// A premise is a fact that a command relies on. read must not hold on to any cluster, as it may be given another.
type premise struct {
	read func(*ledger) digest
	was  digest
}

// ErrOvertaken means that nothing was changed, as the cluster has moved on from a promise's premises.
var ErrOvertaken = errors.New("what the change acts on has changed since its dry run")

// Promise is [Cluster.Preview] for one command that the caller may go on to make.
func (c *Cluster) Promise(change func() error) (report.Plan, *Promise, error) {
	p := &Promise{dismissed: map[string]bool{}}
	plan, err := c.Preview(func() error {
		c.dryRun.promise = p
		if err := change(); err != nil {
			return err
		}
		c.play(c.dryRun)
		for name := range p.dismissed {
			// It matters whether a job that is replaced has a place afterwards.
			j := c.names.latest[name]
			p.harm += digestOf(name, j.ID, bit(j.active > 0))
		}
		return nil
	})
	if err != nil {
		return plan, nil, err
	}
	p.noteHarm(plan)
	plan.Nodes = p.nodes
	return plan, p, nil
}

func (p *Promise) noteHarm(plan report.Plan) {
	const moved, stopped, drifted = 1, 2, 3
	note := func(name string, index int, fate uint64) {
		if !p.dismissed[name] {
			p.harm += digestOf(name, uint64(index), fate)
		}
	}
	for _, placement := range plan.Placements {
		if placement.From != "" {
			note(placement.Job, placement.Index, moved)
		}
	}
	for _, stop := range plan.Stops {
		if stop.Node != "" {
			note(stop.Job, stop.Index, stopped)
		}
	}
	for _, drift := range plan.Drift {
		note(drift.Job, drift.Index, drifted)
	}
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

// The relyOn methods state a premise. They do nothing outside [Cluster.Promise], and must come before the command changes anything.

func (l *ledger) relyOn(read func(*ledger) digest) {
	l.dryRun.promise.premises = append(l.dryRun.promise.premises, premise{read, read(l)})
}

// relyOnJob is for the job that a reference means.
func (l *ledger) relyOnJob(by *Caller, ref string) {
	if !l.isPromising() {
		return
	}
	asker := Caller{Name: by.Name}
	l.relyOn(func(l *ledger) digest {
		j, _ := l.findJob(&asker, ref)
		return j.digest()
	})
}

// relyOnSubmission is for the live job of a submitted name, or for there being none, and for the image that a tag means.
func (l *ledger) relyOnSubmission(spec *job.Job) {
	if !l.isPromising() {
		return
	}
	name := spec.Name
	if spec.Image != nil {
		l.dryRun.promise.changes += digestOf(name + " " + spec.Image.Digest)
	}
	if name != "" {
		l.relyOn(func(l *ledger) digest { return l.names.live(name).digest() })
	}
}

// relyOnResults is for the indexes of a job that have not succeeded.
func (l *ledger) relyOnResults(id uint64) {
	if !l.isPromising() {
		return
	}
	l.relyOn(func(l *ledger) digest {
		j := l.jobs.get(id)
		if j == nil {
			return 0
		}
		return digestOf(j.FailedIndexes.String() + ";" + j.StoppedIndexes.String())
	})
}

// relyOnJobsOf is for all of an owner's live jobs.
func (l *ledger) relyOnJobsOf(owner string) {
	if !l.isPromising() {
		return
	}
	l.relyOn(func(l *ledger) (all digest) {
		for _, j := range l.liveJobsOf(owner) {
			all += j.digest()
		}
		return all
	})
}

// relyOnEdits is for the nodes of a command on the fleet, and for the work that it takes off them.
func (l *ledger) relyOnEdits(edits []NodeEdit) {
	if !l.isPromising() {
		return
	}
	p := l.dryRun.promise
	p.edits = edits
	for _, e := range edits {
		l.spendOnPlan(len(e.Attributes))
		change := l.changeOf(e)
		if change != 0 {
			p.changes += digestOf(e.Node, uint64(change))
			p.nodes = append(p.nodes, e.Node)
		}
	}
	slices.Sort(p.nodes)
	p.nodes = slices.Compact(p.nodes)
	l.relyOn(func(l *ledger) (all digest) {
		for i := range edits {
			all += l.displacedBy(&edits[i])
		}
		return all
	})
}

// changeOf is 0 for attributes that a node has already. It leaves out those that the edit leaves alone, as agents change theirs often.
func (l *ledger) changeOf(e NodeEdit) (all digest) {
	if e.Action != PutAttributes && e.Action != RetypeAttributes {
		return digestOf("", uint64(e.Action))
	}
	for _, change := range attribute.Diff(l.attributes.Of(e.Node), e.Attributes) {
		old := "none"
		if change.Old != nil {
			old = "=" + *change.Old
		}
		all += digestOf(change.Name + " " + old)
	}
	return all
}

// displacedBy goes by job and index, so that an instance which restarts in place counts as the same.
func (l *ledger) displacedBy(e *NodeEdit) (all digest) {
	if e.Action != DrainNode && e.Action != RemoveNode || l.nodes[e.Node] == nil {
		return 0
	}
	for _, in := range l.nodes[e.Node].instances {
		isLeft := e.Action == DrainNode && !e.Force && in.version.spec.Restart != job.RestartAlways
		if in.isActive() && !isLeft {
			all += digestOf("", in.Job, uint64(in.Index))
		}
	}
	return all
}

func (l *ledger) noteDismissal(j *jobState) {
	if l.isPromising() && j.isLive() {
		l.dryRun.promise.dismissed[j.Name] = true
	}
}

// digest covers what commands set in a job, and not how far it has got. It is 0 for nil.
func (j *jobState) digest() digest {
	if j == nil {
		return 0
	}
	// A rollback takes Version back, so only LastVersion shows that there was another in between.
	return digestOf("", j.ID, uint64(j.Version), uint64(j.LastVersion), bit(j.Stopped), bit(j.isLive()),
		uint64(j.Count), uint64(j.MaxRunning), uint64(j.Parallel), uint64(j.Priority))
}

// A digest stands for some facts. That of a set is the sum of its members', so their order does not matter.
type digest uint64

func digestOf(text string, numbers ...uint64) digest {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	sum := scramble(hash.Sum64())
	for _, n := range numbers {
		sum = scramble(sum + n)
	}
	return digest(sum)
}

// scramble is SplitMix64's step. Without it, the digests of near numbers could cancel out in a sum.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
