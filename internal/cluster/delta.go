package cluster

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/cluster/attribute"
)

// Delta is what has changed since the last Flush. Its records are the cluster's
// own: read them before the next call on the cluster.
type Delta struct {
	// Records holds what is new or changed. An empty attribute set is one that is gone.
	Records
	Gone Gone
	// TouchedNodes have a changed record, attributes or assignments. TouchedJobs are names.
	TouchedNodes, TouchedJobs []string
}

// Gone lists the records to delete.
type Gone struct {
	Nodes                   []string
	Jobs, Instances, Events []uint64
	Demands, NodeEdits      []uint64
	Specs                   []SpecRecord
	Usage                   []*UsageRecord
	Reservations            []ReservationRecord
}

// Empty reports whether nothing changed.
func (d *Delta) Empty() bool {
	return d.Counters == nil && d.Mix == nil && len(d.Gone.Nodes)+len(d.Gone.Jobs)+len(d.Gone.Instances)+len(d.Gone.Events)+len(d.Gone.Specs)+len(d.Gone.NodeEdits)+
		len(d.Reservations)+len(d.Gone.Reservations)+
		len(d.Nodes)+len(d.Attributes)+len(d.Owners)+len(d.Teams)+len(d.Usage)+len(d.Jobs)+len(d.Specs)+len(d.Instances)+len(d.Events)+len(d.NodeEdits) == 0
}

// changes collects a Delta. A trial has one of its own, which is thrown away.
type changes struct {
	// stored is the counters as the last Flush gave them.
	stored    Counters
	mix       bool
	nodes     []*node
	holders   map[string]struct{}
	owners    []*OwnerRecord
	teams     []*TeamRecord
	usage     []*usageLog
	jobs      []*jobState
	specs     []*version
	instances []*instance
	edits     []NodeEdit
	gone      Gone
}

// mark says how something has changed since the last Flush.
type mark uint8

const (
	touched mark = iota + 1 // something that belongs to it changed
	altered                 // its own record did
	dropped
)

func note[T any](l *ledger, list *[]*T, item *T, current *mark, m mark) {
	if l.journal.InTrial() || l.loading {
		return
	}
	if *current == 0 {
		*list = append(*list, item)
	}
	*current = max(*current, m)
}

// Flush returns the changes since the last call, for committing.
func (l *ledger) Flush() Delta {
	mustBeBlank()
	l.noteAccounts()
	x := l.changed
	l.changed = changes{stored: x.stored, nodes: x.nodes[:0], jobs: x.jobs[:0], specs: x.specs[:0], instances: x.instances[:0]}
	defer func() { clear(x.nodes); clear(x.jobs); clear(x.specs); clear(x.instances) }()
	d := Delta{Gone: x.gone, TouchedNodes: make([]string, 0, len(x.nodes)), TouchedJobs: make([]string, 0, len(x.jobs))}
	d.NodeEdits = x.edits
	l.flushReservations(&d)
	d.Owners, d.Teams = x.owners, x.teams
	for _, u := range x.usage {
		d.Usage = u.flush(d.Usage)
	}
	if l.counters != x.stored {
		l.changed.stored = l.counters
		d.Counters = &l.changed.stored
	}
	if x.mix {
		l.storedMix.update(l.engine.Mix(), &d)
	}
	for _, n := range x.nodes {
		if d.TouchedNodes = append(d.TouchedNodes, n.ID); n.mark == altered {
			d.Nodes = append(d.Nodes, &n.NodeRecord)
		} else if n.mark == dropped && l.nodes[n.ID] == nil {
			d.Gone.Nodes = append(d.Gone.Nodes, n.ID)
		}
		n.mark = 0
	}
	if len(x.holders) > 0 {
		for _, holder := range slices.Sorted(maps.Keys(x.holders)) {
			d.Attributes = append(d.Attributes, attribute.Set{Holder: holder, Attributes: l.attributes.Of(holder)})
		}
	}
	d.Jobs, d.Specs = make([]*JobRecord, 0, len(x.jobs)), make([]SpecRecord, 0, len(x.specs))
	for _, j := range x.jobs {
		if d.TouchedJobs = append(d.TouchedJobs, j.Name); j.mark == altered {
			d.Jobs = append(d.Jobs, &j.JobRecord)
		} else if j.mark == dropped {
			d.Gone.Jobs = append(d.Gone.Jobs, j.ID)
		}
		j.mark = 0
	}
	for _, v := range x.specs {
		if v.mark == altered {
			d.Specs = append(d.Specs, v.record())
		} else {
			d.Gone.Specs = append(d.Gone.Specs, v.record())
		}
		v.mark = 0
	}
	d.Instances = make([]*InstanceRecord, 0, len(x.instances))
	for _, in := range x.instances {
		if in.mark == altered {
			d.Instances = append(d.Instances, &in.InstanceRecord)
		} else {
			d.Gone.Instances = append(d.Gone.Instances, in.ID)
		}
		in.mark = 0
	}
	d.Events = slices.Concat(l.history.changes.flush(), l.history.work.flush())
	return d
}
