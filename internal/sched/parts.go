package sched

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// The jobs that users put in one "group" are a [Group] each, and here are called parts.
//
// Linked parts take one turn. Only their lead is ever awake, asleep, capped or reserved for,
// and only while every member of every part waits. So the caller may queue the parts one at a
// time, or hold one back, and none will start without the others.
//
// The lead is the largest part, and competes for the reservation of its own pool. Room in any
// pool may help, though, so it is told of all that is freed, and is woken if every part might fit.

// Link makes some groups parts of one. A group whose job names a group has no turn until it is linked.
func (s *Scheduler[T]) Link(parts []*Group[T]) {
	parts = slices.Clone(parts)
	slices.SortFunc(parts, func(a, b *Group[T]) int {
		order := 0
		for _, resource := range [...]string{"gpu", "cpu", "memory"} {
			order = cmp.Or(order, cmp.Compare(b.spec().Request().Get(resource), a.spec().Request().Get(resource)))
		}
		return cmp.Or(order, cmp.Compare(a.turn.Job, b.turn.Job))
	})
	requests := make([]*placement.Request, len(parts))
	for i, part := range parts {
		s.withdraw(part.Lead())
		requests[i] = &part.Request
	}
	for _, part := range parts {
		undo.Set(s.journal, &part.parts, &parts)
	}
	s.engine.Link(requests)
	s.wakeIfReady(parts[0])
}

// Lead is the part that stands for g in the queue: for a job in no group, g itself.
func (g *Group[T]) Lead() *Group[T] {
	if g.parts == nil {
		return g
	}
	return (*g.parts)[0]
}

// Parts lists the groups that are placed with g, the lead first, or else g alone. The caller must not change it.
func (g *Group[T]) Parts() []*Group[T] {
	if g.parts == nil {
		return []*Group[T]{g}
	}
	return *g.parts
}

// IsReady reports whether g has members to place and, if it is a part, all of every part wait with them.
func (g *Group[T]) IsReady() bool {
	if !g.isPart {
		return g.Waiting() > 0
	}
	isShort := func(part *Group[T]) bool { return part.Waiting() != max(part.spec().Count, 1) }
	return g.parts != nil && !slices.ContainsFunc(*g.parts, isShort)
}

func (s *Scheduler[T]) wakeIfReady(g *Group[T]) {
	if g.IsReady() {
		s.queue.wake(g.Lead())
	}
}

// allMembers lists the waiting members of each part in turn.
func (g *Group[T]) allMembers() (members []*Member[T]) {
	for _, part := range g.Parts() {
		members = append(members, part.Members()...)
	}
	return members
}

// longest is the part with the longest time limit, or one that has none.
func (g *Group[T]) longest() *Group[T] {
	if g.parts == nil {
		return g
	}
	unlimited := slices.IndexFunc(*g.parts, func(part *Group[T]) bool { return part.spec().TimeLimit == 0 })
	if unlimited >= 0 {
		return (*g.parts)[unlimited]
	}
	return slices.MaxFunc(*g.parts, func(a, b *Group[T]) int { return cmp.Compare(a.lifetime(), b.lifetime()) })
}

func (s *Scheduler[T]) placeParts(lead *Group[T], options placement.Options) bool {
	if !s.engine.GroupMightFit(&lead.Request, options.Pass) {
		return false
	}
	return s.placeTogether(lead, lead.allMembers(), options, s.engine.PlaceGroup)
}

// offerToParts follows the freeing of room, for the class of a lead.
func (s *Scheduler[T]) offerToParts(c *class[T]) {
	lead := c.groups.First()
	s.meter.Spend(lookEffort * len(*lead.parts))
	if s.engine.GroupMightFit(&lead.Request, s.passOf(lead)) {
		s.queue.wake(lead)
	}
}
