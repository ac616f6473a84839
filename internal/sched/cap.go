package sched

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/sched/undo"
)

// Excess is a cap that keeps a group waiting.
type Excess[T any] struct {
	Resource  string
	Cap, Held int64
	// KeptFor is set if there would be enough but for an earlier group.
	KeptFor *Group[T]
}

// ExceededCap reports whether the group's next turn would take its account past one of its caps.
// Preemptible work neither counts nor is bound.
//
// Small jobs could keep a cap full for ever, as they could a node. So the first of an
// account's groups that has waited long for its caps, or has a reservation, becomes the
// account's capHolder, and those behind it must leave enough for it. It stays so until
// it starts, or until a review finds that no room will come for it.
func (s *Scheduler[T]) ExceededCap(g *Group[T]) (x Excess[T], exceeded bool) {
	if len(g.caps) == 0 || g.spec().Preemptible {
		return x, false
	}
	g = g.Lead()
	holder := g.account.capHolder
	for resource, most := range g.caps {
		need, held := g.needs(resource), g.account.balance(resource).counted
		found := Excess[T]{Resource: resource, Cap: most, Held: held}
		switch {
		case need == 0:
			continue
		case held+need > most:
		case holder != nil && holder.turn.compare(&g.turn) < 0 && held+need+holder.needs(resource) > most:
			found.KeptFor = holder
		default:
			continue
		}
		if !exceeded || resource < x.Resource {
			x, exceeded = found, true
		}
	}
	return x, exceeded
}

// needs is how much of a resource g's next turn would take.
func (g *Group[T]) needs(resource string) (units int64) {
	for _, part := range g.Parts() {
		units += part.spec().Request().Get(resource) * int64(part.together())
	}
	return units
}

// needsUnderCaps is needs, for each resource that has a cap.
func (g *Group[T]) needsUnderCaps() map[string]int64 {
	needs := make(map[string]int64, len(g.caps))
	for resource := range g.caps {
		needs[resource] = g.needs(resource)
	}
	return needs
}

// MayReplace reports whether count of g's instances may take the place of as many of old's, under g's caps.
func (s *Scheduler[T]) MayReplace(g *Group[T], count int, old *Group[T], oldCount int) bool {
	if g.spec().Preemptible {
		return true
	}
	for resource, most := range g.caps {
		more := g.spec().Request().Get(resource) * int64(count)
		if !old.spec().Preemptible {
			more -= old.spec().Request().Get(resource) * int64(oldCount)
		}
		if more > 0 && g.account.balance(resource).counted+more > most {
			return false
		}
	}
	return true
}

// SetCaps changes a group's caps.
func (s *Scheduler[T]) SetCaps(g *Group[T], caps map[string]int64) {
	if !maps.Equal(g.caps, caps) {
		s.requeue(g, func() { undo.Set(s.journal, &g.caps, caps) })
	}
}

// IsCapped reports whether g was last found to wait for its account's caps.
func (g *Group[T]) IsCapped() bool { return g.class != nil && g.class.key.capped }

// capsKey is equal for equal caps.
func capsKey(caps map[string]int64) (key uint64) {
	for _, resource := range slices.Sorted(maps.Keys(caps)) {
		for _, b := range []byte(resource) {
			key = key*1099511628211 + uint64(b)
		}
		key = key*1099511628211 + uint64(caps[resource]) + 1
	}
	return key
}

// mayHoldCaps reports whether g has waited long enough, and not behind work that will never end.
func (s *Scheduler[T]) mayHoldCaps(g *Group[T]) bool {
	for resource, most := range g.caps {
		need := g.needs(resource)
		if need > 0 && g.account.balance(resource).lasting+need > most {
			return false
		}
	}
	return s.hasWaitedLong(g.since())
}

// deservesCaps reports whether g has a better claim than its account's capHolder.
func (s *Scheduler[T]) deservesCaps(g *Group[T]) bool {
	holder := g.account.capHolder
	isBound := len(g.caps) > 0 && !g.spec().Preemptible
	return isBound && (holder == nil || g.turn.compare(&holder.turn) < 0) && s.mayHoldCaps(g)
}

// claimCaps makes a group its account's capHolder, if it deserves to be.
func (s *Scheduler[T]) claimCaps(g *Group[T]) {
	if s.deservesCaps(g) {
		s.KeepCapsFor(g)
	}
}

// KeepCapsFor makes a waiting group its account's capHolder.
func (s *Scheduler[T]) KeepCapsFor(g *Group[T]) {
	if g.account.capHolder != nil {
		s.queue.wakeCapped(g.account) // it may need less than the last
	}
	undo.Set(s.journal, &g.account.capHolder, g)
	s.noteChanged(g.account)
}

// releaseCaps ends g's claim on its account's caps, if it has one.
func (s *Scheduler[T]) releaseCaps(g *Group[T]) {
	if g.account.capHolder == g {
		undo.Set(s.journal, &g.account.capHolder, nil)
		s.noteChanged(g.account)
		s.queue.wakeCapped(g.account)
	}
}

// reviewCaps gives each account's caps to the group that now deserves them, and says when another next might.
func (s *Scheduler[T]) reviewCaps(next int64) int64 {
	for a := range s.queue.cappedAccounts {
		s.meter.Spend(100 * len(a.capped))
		if a.capHolder != nil && !s.mayHoldCaps(a.capHolder) {
			s.releaseCaps(a.capHolder)
		}
		var first *Group[T]
		for c := range a.capped {
			g := c.groups.First()
			if (first == nil || g.turn.compare(&first.turn) < 0) && s.deservesCaps(g) {
				first = g
			}
			if !s.hasWaitedLong(c.since) {
				next = min(next, after(c.since, s.patience))
			}
		}
		if first != nil {
			s.KeepCapsFor(first)
		}
	}
	return next
}
