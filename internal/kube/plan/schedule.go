package plan

import (
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/report"
)

type (
	group  = sched.Group[*instance]
	member = sched.Member[*instance]
)

// schedule places as many of the instances as fit, in order, and returns the rest.
// It may be called only once, as the rest stay in the scheduler's queue.
func (p *planner) schedule(instances []instance) (placements []report.Placement, unplaced []instance) {
	members := p.enqueue(instances)
	placements = []report.Placement{}
	for {
		placedBefore := len(placements)
		for g := p.scheduler.Peek(); g != nil; g = p.scheduler.Peek() {
			placements = p.placeGroup(g, placements)
		}
		if len(placements) == placedBefore {
			break
		}
		// A pod that failed may have needed one that came after it.
		p.scheduler.WakeAll()
	}
	for i, in := range instances {
		if members[i].IsWaiting() || p.hold(in.pod) != nil {
			unplaced = append(unplaced, in)
		}
	}
	return placements, unplaced
}

// enqueue returns a member for each instance, and queues those that are not held.
// A run of like instances is one group, so that it is translated once and fails once.
func (p *planner) enqueue(instances []instance) []member {
	members := make([]member, len(instances))
	var g *group
	for i := range instances {
		in := &instances[i]
		if p.hold(in.pod) != nil {
			continue
		}
		if g == nil || !in.isLike(g.First().Value) || p.isNominated(in.pod) {
			g = p.newGroup(in, sched.Turn{Job: uint64(i) + 1})
		}
		members[i].Value = in
		p.scheduler.Enqueue(g, &members[i], sched.Ticket{Index: i})
	}
	return members
}

func (p *planner) newGroup(first *instance, turn sched.Turn) *group {
	g := &group{}
	p.scheduler.InitUnstated(g, turn)
	if first.job != nil {
		p.scheduler.Restate(g, &first.job.Job) // only a pod's request changes with what runs
	}
	return g
}

// placeGroup places g's members until one fails, and appends their placements.
func (p *planner) placeGroup(g *group, placements []report.Placement) []report.Placement {
	reusable := false
	for g.Waiting() > 0 {
		if !reusable {
			reusable = p.prepareGroup(g)
		}
		placed := p.scheduler.Place(g)
		if placed == nil {
			p.scheduler.Suspend(g)
			break
		}
		for _, m := range placed {
			placements = append(placements, p.recordPlacement(m))
		}
	}
	return placements
}

// prepareGroup readies g's request and the engine for its next member. It reports
// whether they will do for the members after that one too.
func (p *planner) prepareGroup(g *group) (reusable bool) {
	next := g.First().Value
	if next.job != nil {
		p.prepareForJob(next.job)
		return true
	}
	j := p.translate(next.pod)
	p.scheduler.Restate(g, &j.Job)
	return !j.Once
}

// recordPlacement follows the placing of a member. A pod then changes to its running form.
func (p *planner) recordPlacement(m *member) report.Placement {
	in, node := m.Value, m.Allocation.Node()
	// A dump does not say which devices are in use, so none is named.
	placed := report.Placement{Job: in.name, Index: in.index, Node: node, Devices: map[string][]string{}}
	if in.pod == nil {
		return placed
	}
	p.scheduler.Release(&m.Allocation)
	p.bind(in.pod, node)
	p.endNomination(in.pod)
	p.bindings = append(p.bindings, binding{in.pod, node})
	placed.From = in.pod.Node
	return placed
}
