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
	last := &l.flushed
	l.changed.gone = Gone{Jobs: reuse(last.Gone.Jobs), Instances: reuse(last.Gone.Instances), Events: reuse(last.Gone.Events), Specs: reuse(last.Gone.Specs)}
	d := Delta{Gone: x.gone, TouchedNodes: reuse(last.TouchedNodes), TouchedJobs: reuse(last.TouchedJobs)}
	d.Jobs, d.Specs, d.Instances, d.Events = reuse(last.Jobs), reuse(last.Specs), reuse(last.Instances), reuse(last.Events)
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
		l.storedMix.update(l.engine, &d)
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
	d.Instances = slices.Grow(d.Instances, len(x.instances))
	for _, in := range x.instances {
		if in.mark == altered {
			d.Instances = append(d.Instances, &in.InstanceRecord)
		} else {
			d.Gone.Instances = append(d.Gone.Instances, in.ID)
		}
		in.mark = 0
	}
	d.Events = l.history.work.flush(l.history.changes.flush(d.Events))
	l.flushed = d
	return d
}

// reuse empties a list of the last Delta. It lets go of a long one.
func reuse[T any](list []T) []T {
	if cap(list) > 16<<10 {
		return nil
	}
	clear(list)
	return list[:0]
}
