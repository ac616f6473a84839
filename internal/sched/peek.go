package sched

import (
	"slices"

	"github.com/berth/berth/internal/sched/undo"
)

// Peek returns the group whose turn is next, or nil if every waiting group sleeps.
func (s *Scheduler[T]) Peek() (next *Group[T]) {
	s.reviewIfDue()
	s.spreadNews()
	if s.failing != nil {
		g := s.firstOf(s.failing)
		if g != nil && mayFail(g) && s.WouldSleep(g) {
			return g
		}
		undo.Set(s.journal, &s.failing, nil)
	}
	switch len(s.queue.active) {
	case 0:
		return nil
	case 1:
		return s.firstOf(s.queue.active[0])
	}
	next, best, unproven := s.firstOfAll()
	if len(unproven) == 0 || mayFail(next) && s.WouldSleep(next) {
		return next
	}
	// The accounts are in no order, and a failure may bring a review forward.
	unproven = slices.DeleteFunc(unproven, func(g *Group[T]) bool { return g == next || !s.mayPrecede(g.account, &best) })
	slices.SortFunc(unproven, func(a, b *Group[T]) int { return a.turn.compare(&b.turn) })
	at := slices.IndexFunc(unproven, s.WouldSleep)
	if at >= 0 {
		return unproven[at]
	}
	return next
}

// firstOfAll finds the best of the accounts' first groups. It also lists those that it passed which may hide a better one.
func (s *Scheduler[T]) firstOfAll() (next *Group[T], best rank, unproven []*Group[T]) {
	s.meter.Spend(20 * len(s.queue.active))
	// Backwards, as an account with nothing left to try gives its place to the last.
	for i := len(s.queue.active) - 1; i >= 0; i-- {
		a := s.queue.active[i]
		if next != nil && !s.mayPrecede(a, &best) {
			continue
		}
		g := s.firstOf(a)
		if g == nil {
			continue
		}
		if mayFail(g) {
			unproven = append(unproven, g)
		}
		rank := s.rankOf(g)
		if next == nil || rank.compare(&best) < 0 {
			next, best = g, rank
		}
	}
	return next, best, unproven
}

// mayFail is for the result of firstOf. A search has found room for one that sleeps, so only its caps or its neighbours could be in its way.
func mayFail[T any](g *Group[T]) bool {
	return g.IsAwake() || len(g.caps) > 0 || !g.class.obstacle.Shared || g.Request.DependsOnInstances()
}

// WouldSleep reports whether g's turn would surely end with its going to sleep.
//
// Such a group may have its turn early. It takes nothing from anyone, so there is no need to compare
// a thousand owners for each of one owner's that fail in a row. And each owner must be ranked by the
// first job of theirs that can start, or the order would depend on which of the others happen to be awake.
func (s *Scheduler[T]) WouldSleep(g *Group[T]) bool {
	if g.spec().NoWait || g.spec().PreferredAntiOtherLabels {
		return false
	}
	_, isCapped := s.ExceededCap(g)
	if g.isPart && !isCapped {
		return !s.engine.GroupMightFit(&g.Request, s.passOf(g))
	}
	const smallGang = 16
	isPlain := g.spec().Together == "" && !g.Request.DependsOnInstances() && len(g.spec().Labels) == 0
	if !isCapped && (g.together() > smallGang || g.together() > 1 && isPlain) {
		return !s.engine.MightFit(&g.Request, g.together(), s.passOf(g))
	}
	return isCapped || s.engine.WouldPlace(&g.Request, g.together(), s.Options(g)) == ""
}

// mayPrecede reports, without a search, whether any group that an account has to try could come before a rank.
func (s *Scheduler[T]) mayPrecede(a *Account[T], best *rank) bool {
	if a.awake.Len() > 0 {
		g := a.awake.First()
		bound := s.bestRank(a, &g.turn, g.since())
		if g.turn.Own > 0 && a.awake.Len() > 1 {
			bound.overdue = 0 // one that is overdue may follow
		}
		if bound.compare(best) < 0 {
			return true
		}
	}
	if a.offered.Len() == 0 {
		return false
	}
	bound := s.bestRank(a, &a.offered.First().from, a.offeredSince)
	return bound.compare(best) < 0
}
