package sched

import (
	"time"

	"github.com/berth/berth/internal/sched/placement"
)

// Preemptible work gives way to any group that is not. Such a group that has no place is given one
// all the same, on top of the victims that the engine names. The node is then overcommitted in the
// engine, which is what keeps everyone else out of the room. The caller stops the victims, and starts
// the members only once those have ended. Preemptible groups evict nothing, so evictions cannot go round.

// MostGraceOfVictim is when the caller must kill a victim, whatever its stopGrace. Otherwise
// a job could have the rights of preemptible work, and never give way.
const MostGraceOfVictim = 10 * time.Minute

// FindEviction finds what count of g's instances would have to stop in order to start, whatever its caps. It changes nothing.
func (s *Scheduler[T]) FindEviction(g *Group[T], count int) (placement.Eviction, bool) {
	if !s.engine.MayEvict(&g.Request) {
		return placement.Eviction{}, false
	}
	options := s.Options(g)
	// A start that must wait out a grace may be too late for backfill.
	for delay := time.Duration(0); ; {
		x, found := s.engine.FindEviction(&g.Request, count, options)
		longest := longestGrace[T](x.Victims)
		if !found || longest <= delay || g.longest().spec().TimeLimit == 0 || options.Pass == nil {
			return x, found
		}
		delay = longest
		options.Pass = s.passUntil(g, after(after(s.now, delay), g.longest().lifetime()))
		if s.isOpenTo(options.Pass, x.Places) {
			return x, true
		}
	}
}

func (s *Scheduler[T]) isOpenTo(pass placement.Pass, places []placement.Place) bool {
	for _, place := range places {
		holder := s.engine.ReservedFor(place.Node)
		if holder != nil && !pass(holder) {
			return false
		}
	}
	return true
}

func longestGrace[T any](allocations []*placement.Allocation) (longest time.Duration) {
	for _, a := range allocations {
		if g := groupOf[T](a.Request()); g != nil {
			longest = max(longest, min(g.grace(), MostGraceOfVictim))
		}
	}
	return longest
}

// GoneBy is when some allocations will have ended, if they are told to stop now.
func (s *Scheduler[T]) GoneBy(victims []*placement.Allocation) int64 {
	return after(s.now, longestGrace[T](victims))
}

// placeByEvicting is Place for a group that has no room. The members' Since is when the victims will have gone.
func (s *Scheduler[T]) placeByEvicting(g *Group[T]) (d Decision[T], ok bool) {
	x, found := s.FindEviction(g, g.together())
	if !found {
		return d, false
	}
	s.placed = append(s.placed[:0], g.First())
	if g.isGang {
		s.placed = g.allMembers()
	}
	next := 0
	for _, part := range g.Parts() {
		for range part.together() {
			s.Occupy(&s.placed[next].Allocation, part, x.Places[next])
			next++
		}
	}
	s.notePlaced(g, s.GoneBy(x.Victims))
	return Decision[T]{Verdict: Placed, Group: g, Placed: s.placed, Victims: x.Victims}, true
}

// Occupy gives an allocation of g a place that an eviction has found. It is a change made through the engine.
func (s *Scheduler[T]) Occupy(a *placement.Allocation, g *Group[T], place placement.Place) {
	s.engine.RestoreWithShare(a, &g.Request, place.Node, place.Devices, place.Share)
	a.Standing = place.Standing
}

// endFor says when each allocation is out of g's way. Evictable work never holds up a group that
// may evict it, but for its grace. That begins only when the rest has ended; see [Scheduler.StartsBy].
func (s *Scheduler[T]) endFor(g *Group[T]) func(*placement.Allocation) placement.End {
	if !s.engine.MayEvict(&g.Request) {
		return s.latestEnd
	}
	return func(a *placement.Allocation) placement.End {
		if a.IsEvictable() {
			return placement.End{At: s.now + 1, Sure: true}
		}
		return s.latestEnd(a)
	}
}

// startOf is when a placed instance started or, if it waits for victims, the latest that it should.
// A victim's agent may be slow to hear the order, so the whole grace is taken to lie ahead.
func (s *Scheduler[T]) startOf(a *placement.Allocation) int64 {
	if a.Delay > 0 {
		return after(s.now, time.Duration(a.Delay))
	}
	return a.Since
}

// StartsBy is the time by which a group will have started, if time limits make its reservation's a bound.
// To that it adds the grace of the preemptible work that is in the reserved room.
func (s *Scheduler[T]) StartsBy(g *Group[T]) (at int64, ok bool) {
	r := g.reservation
	if r == nil || !r.Sure || r.Until == 0 {
		return 0, false
	}
	if !s.engine.MayEvict(&g.Request) {
		return r.Until, true
	}
	return after(r.Until, longestGrace[T](s.engine.EvictableFor(&g.Request, r.Nodes))), true
}

// noteGangsOn follows the return of a node. The preemptible gangs that have a member there can be evicted again.
func (s *Scheduler[T]) noteGangsOn(id string) {
	for _, gang := range s.engine.GangsOn(id) {
		s.meter.Spend(20 * len(gang.Allocations()))
		for _, a := range gang.Allocations() {
			s.noteRoom(a.Node())
		}
		s.queue.wakeWatchers(gang)
	}
}
