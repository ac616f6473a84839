package cluster

import (
	"slices"

	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/job"
)

// A premise is a fact that a command relies on; see [Promise]. read must not hold on to any cluster, as it may be given another.
type premise struct {
	read func(*ledger) digest
	was  digest
}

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
			all += l.displacedBy(&edits[i]) + l.overruledBy(&edits[i])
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

// overruledBy covers what may have happened to a node that would make the edit a mistake: its agent is back, or someone is draining it.
func (l *ledger) overruledBy(e *NodeEdit) digest {
	n := l.nodes[e.Node]
	switch {
	case n == nil:
	case e.Action == RemoveNode:
		return digestOf(n.ID, bit(n.DownSince != 0))
	case e.Action == UncordonNode:
		return digestOf(n.ID, bit(n.Draining), bit(n.Forced))
	}
	return 0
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
