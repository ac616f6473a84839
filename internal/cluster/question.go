package cluster

import (
	"slices"

	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/sched/effort"
)

// A question is a call that changes nothing in the end: a plan, an explanation, a
// dry run. Nearly all are quick, and are best answered by the cluster itself. But
// anyone with a token can ask one that takes minutes, and changes must not wait for
// it. So a question first gets a small allowance, with [Cluster.Briefly]. If that is
// not enough it is abandoned, and asked again of a [Copy], in another goroutine.

// briefEffort is the allowance in a small cluster: two slices, as a copy of that holds the writer up for far less.
const briefEffort = 20 * effort.Millisecond

// allowance is the most that a question may cost the cluster itself, before the undoing.
// Abandoning one holds the writer up too, for the copy, so a large cluster is more patient.
func (l *ledger) allowance() int64 {
	const copyEffort, most = 400, 60 * effort.Millisecond
	records := 2*len(l.nodes) + l.instances.len() // a node has its attributes too
	return min(briefEffort+copyEffort*int64(records), most)
}

// Briefly runs a question, and reports whether it finished within its allowance.
// If not, it has left no trace, and whatever it had worked out is to be ignored.
func (c *Cluster) Briefly(question func()) (finished bool) {
	if c.Busy() {
		return false // a trial would have to work off the backlog first
	}
	limit := c.meter.Spent() + c.allowance()
	return c.meter.Run(func() bool { return c.meter.Spent() > limit }, question)
}

// Copy is a cluster's records at one moment. It shares nothing with the cluster that can change.
type Copy struct {
	config Config
	now    Instant
	// records lacks the attributes, which are quicker to clone than to list and store again.
	records    Records
	attributes *attribute.Store
	// images has those that nodes hold, which no record does.
	images map[string][]string
}

// Copy takes far less time than building the copy's indexes, which is left to [Copy.Ask].
func (l *lifecycle) Copy() *Copy {
	l.noteAccounts()
	records := Records{Counters: new(l.counters), Reservations: l.reservationRecords(), Mix: new(l.engine.Mix()), NodeEdits: l.todo.adjustments.edits}
	nodes := make([]NodeRecord, 0, len(l.nodes))
	records.Nodes = make([]*NodeRecord, 0, len(l.nodes))
	images := map[string][]string{}
	// The engine has them nearly in order of id, which leaves the load little to sort.
	for id := range l.engine.NodeIDs() {
		n := l.nodes[id]
		if len(n.images) > 0 {
			images[id] = n.images
		}
		nodes = append(nodes, n.NodeRecord)
		records.Nodes = append(records.Nodes, &nodes[len(nodes)-1])
	}
	for _, o := range l.owners {
		records.Owners = append(records.Owners, new(o.OwnerRecord))
	}
	for _, t := range l.teams {
		records.Teams = append(records.Teams, new(t.TeamRecord))
	}
	jobs := make([]JobRecord, 0, l.jobs.len())
	records.Jobs, records.Specs = make([]*JobRecord, 0, l.jobs.len()), make([]SpecRecord, 0, l.jobs.len())
	for j := range l.jobs.after(0) {
		jobs = append(jobs, j.clone())
		record := &jobs[len(jobs)-1]
		if cap(j.FailedIndexes)+cap(j.StoppedIndexes) > 0 {
			record.FailedIndexes, record.StoppedIndexes = slices.Clone(j.FailedIndexes), slices.Clone(j.StoppedIndexes)
		}
		records.Jobs = append(records.Jobs, record)
		for _, v := range j.versions {
			records.Specs = append(records.Specs, v.record())
		}
	}
	instances := make([]InstanceRecord, 0, l.instances.len())
	records.Instances = make([]*InstanceRecord, 0, l.instances.len())
	for in := range l.instances.after(0) {
		instances = append(instances, in.clone())
		records.Instances = append(records.Instances, &instances[len(instances)-1])
	}
	return &Copy{config: l.config, now: l.now, records: records, attributes: l.attributes.Clone(), images: images}
}

// Ask builds a cluster from the copy, and runs a question on it. It gives up soon
// after giveUp returns true, and then reports false. A copy can be asked only once,
// and a plan or a dry run must be the last thing that the question does.
func (p *Copy) Ask(giveUp func() bool, question func(*Cluster)) (finished bool, err error) {
	c := New(p.config)
	c.now, c.attributes, c.isCopy = p.now, p.attributes, true
	finished = c.meter.Run(giveUp, func() {
		if err = c.load(p.records); err != nil {
			return
		}
		p.records = Records{}
		for id, digests := range p.images {
			c.SetImages(id, digests)
		}
		c.finish()
		question(c)
	})
	return finished, err
}
