package cluster

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/internal/placement"
	"github.com/berth/berth/report"
)

// placeNext tries the first awake version, and reports whether there was one.
func (c *Cluster) placeNext() bool {
	c.afterEndings()
	c.queue.rouse(c.engine)
	v := c.queue.awake.first()
	if v == nil {
		return false
	}
	if c.tryPlacing(v) {
		if v.job.ID == c.counters.ReservedFor {
			c.reserve(nil, nil)
		}
		return true
	}
	switch obstacle := c.engine.Obstacle(&v.tenant, v.ready.len(), c.options(v)); {
	case obstacle.Preference:
		c.giveUp(v, "preferredAntiOtherLabels is set, and ", v.readyInOrder())
	case v.spec.NoWait:
		c.giveUp(v, "it may not wait, and ", v.readyInOrder())
	default:
		c.queue.park(v, obstacle)
		c.noteMatch(v)
		if c.preview != nil {
			// The obstacle is one of the trial, and must be found again after it.
			c.engine.OnUndo(func() {
				if v.ready.len() > 0 {
					c.queue.awake.add(v)
				}
			})
		}
	}
	return true
}

// noteMatch holds back the clock of v's matchTimeout for as long as some node qualifies.
func (c *Cluster) noteMatch(v *version) {
	if v.spec.MatchTimeout == 0 || c.preview != nil {
		return
	}
	matches := c.engine.Matches(&v.tenant, v.ready.len())
	if matches || !v.unmatched {
		v.matchFrom = c.now
	}
	v.unmatched = !matches
}

// tryPlacing places v's first ready instance, or its whole gang.
func (c *Cluster) tryPlacing(v *version) bool {
	o := c.options(v)
	if !v.spec.IsGang() {
		in := v.ready.first()
		if !c.engine.Place(&in.resident, &v.tenant, o) {
			return false
		}
		c.seat(in)
		return true
	}
	members := v.readyInOrder()
	residents := residentsOf(members)
	// Shunning a node is worth less than starting.
	if !c.engine.PlaceGang(residents, &v.tenant, o) &&
		(len(o.Avoid) == 0 || !c.engine.PlaceGang(residents, &v.tenant, placement.Options{Ahead: o.Ahead})) {
		return false
	}
	for _, in := range members {
		c.seat(in)
	}
	return true
}

func residentsOf(list []*instance) []*placement.Resident {
	residents := make([]*placement.Resident, len(list))
	for i, in := range list {
		residents[i] = &in.resident
	}
	return residents
}

func compareIndexes(a, b *instance) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.ID, b.ID)) }

func (v *version) readyInOrder() []*instance {
	return slices.SortedFunc(slices.Values(v.ready.items), compareIndexes)
}

func (c *Cluster) options(v *version) placement.Options {
	o := placement.Options{Ahead: c.isAhead(v.job.Priority, v.job.ID)}
	if in := v.ready.first(); in != nil {
		o.Avoid = in.shunned()
	}
	return o
}

// question asks the engine about v's next instance.
func (c *Cluster) question(v *version) placement.Question {
	count := v.ready.len()
	if count == 0 {
		count = v.job.Count
	}
	return placement.Question{Tenant: &v.tenant, Count: max(count, 1), Options: c.options(v), Waiting: c.waitingTenants()}
}

func (c *Cluster) waitingTenants() iter.Seq[*placement.Tenant] {
	return func(yield func(*placement.Tenant) bool) {
		for _, l := range c.queue.lines {
			for _, v := range l.members.items {
				if !yield(&v.tenant) {
					return
				}
			}
		}
	}
}

// giveUp fails instances of v as unschedulable.
func (c *Cluster) giveUp(v *version, why string, list []*instance) {
	q := c.question(v)
	q.Waiting = nil
	outcome := Outcome{State: report.Failed, Reason: "unschedulable: " + why + c.engine.Reason(q), Unschedulable: true}
	for _, in := range list {
		c.end(in, outcome)
	}
}
