package sched

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
)

// waitingGroups yields the groups in the queue, in no order.
func (s *Scheduler[T]) waitingGroups() iter.Seq[*Group[T]] {
	return func(yield func(*Group[T]) bool) {
		for _, c := range s.queue.classes {
			s.meter.Spend(50 * c.groups.Len())
			for _, g := range c.groups.Items() {
				if !yield(g) {
					return
				}
			}
		}
		for _, a := range s.queue.active {
			for _, g := range a.awake.Items() {
				if g.class == nil && !yield(g) {
					return
				}
			}
		}
	}
}

// WaitingRequests yields what the groups that have failed ask for, in no order.
func (s *Scheduler[T]) WaitingRequests() iter.Seq[*placement.Request] {
	return func(yield func(*placement.Request) bool) {
		for g := range s.waitingGroups() {
			if g.class != nil && !yield(&g.Request) {
				return
			}
		}
	}
}

// line is the rest of one account's groups, while they are merged with others'.
type line[T any] struct {
	groups []*Group[T]
	rank   rank
	place  int32
}

// Lineup remembers, for one question, each account's waiting groups in their
// order. It is filled on first use, so its zero value is ready.
type Lineup[T any] struct{ byAccount map[*Account[T]][]*Group[T] }

func (s *Scheduler[T]) lineUp(known *Lineup[T]) map[*Account[T]][]*Group[T] {
	if known.byAccount != nil {
		return known.byAccount
	}
	// This is paid first, so that a question about a long queue leaves the writer at once.
	s.meter.Spend(2000 * len(s.queue.classes))
	s.meter.Checkpoint()
	byAccount := map[*Account[T]][]*Group[T]{}
	for g := range s.waitingGroups() {
		s.meter.Spend(500)
		s.meter.Checkpoint()
		byAccount[g.account] = append(byAccount[g.account], g)
	}
	for _, groups := range byAccount {
		s.meter.Spend(400 * len(groups))
		s.meter.Checkpoint()
		slices.SortFunc(groups, func(a, b *Group[T]) int { return a.turn.compare(&b.turn) })
	}
	known.byAccount = byAccount
	return byAccount
}

// Order lists the waiting groups as they would go if room were no object: each is
// charged to its owner before the next is chosen, so two floods take turns.
func (s *Scheduler[T]) Order(known *Lineup[T]) []*Group[T] { return s.merge(s.lineUp(known), true) }

func (s *Scheduler[T]) merge(byAccount map[*Account[T]][]*Group[T], charging bool) (order []*Group[T]) {
	lines := heap.New(&heap.Order[*line[T]]{
		Less:  func(a, b *line[T]) bool { return a.rank.compare(&b.rank) < 0 },
		Place: func(l *line[T]) *int32 { return &l.place },
	}, nil)
	for _, groups := range byAccount {
		lines.Add(&line[T]{groups: groups, rank: s.rankOf(groups[0])})
	}
	s.journal.Suppose(func() {
		for lines.Len() > 1 {
			s.meter.Spend(300)
			s.meter.Checkpoint()
			l := lines.First()
			g := l.groups[0]
			// A charge to a team mate only ever puts a line further back.
			rank := s.rankOf(g)
			if rank != l.rank {
				l.rank = rank
				lines.Fix(l)
				continue
			}
			order, l.groups = append(order, g), l.groups[1:]
			if charging {
				s.charge(g, int64(g.Waiting()))
			}
			if len(l.groups) == 0 {
				lines.Remove(l)
				continue
			}
			l.rank = s.rankOf(l.groups[0])
			lines.Fix(l)
		}
	})
	if lines.Len() > 0 {
		order = append(order, lines.First().groups...)
	}
	return order
}

// IsUnreservable reports whether a review has looked for room to reserve for g, and found that none will come free.
func (s *Scheduler[T]) IsUnreservable(g *Group[T]) bool {
	return g.WaitsForOthers() && g.reservation == nil && s.isHopeless(g.class)
}

// Rival returns the first group that is ahead of g for the same room, or nil.
func (s *Scheduler[T]) Rival(g *Group[T], known Leaders[T]) *Group[T] {
	first := s.rivalInPool(g, known)
	if first == nil {
		return s.rivalHolder(g)
	}
	return first
}

// rivalHolder finds one in another pool, by its reservation on a node that g could use.
func (s *Scheduler[T]) rivalHolder(g *Group[T]) (first *Group[T]) {
	couldUse := func(node string) bool {
		s.meter.Spend(lookEffort)
		return s.engine.Reaches(&g.Request, node) && s.engine.CouldHold(&g.Request, node)
	}
	for _, r := range s.reservations {
		isAhead := r.group.turn.Job != g.turn.Job && s.compare(r.group, g) < 0
		if !isAhead || !slices.ContainsFunc(r.Nodes, couldUse) {
			continue
		}
		if first == nil || s.compare(r.group, first) < 0 {
			first = r.group
		}
	}
	return first
}

// Leaders remembers, for one listing, the first groups of each pool's two foremost owners.
// Finding them takes a look at every owner, which is too much for each job. It may be nil.
type Leaders[T any] map[*pool[T]][2]*Group[T]

func (s *Scheduler[T]) leadersOf(p *pool[T], known Leaders[T]) [2]*Group[T] {
	leaders, isKnown := known[p]
	if isKnown {
		return leaders
	}
	var ranks [2]rank
	for _, l := range p.list {
		g := l.root.first.groups.First()
		rank := s.rankOf(g)
		switch {
		case leaders[0] == nil || rank.compare(&ranks[0]) < 0:
			leaders[1], ranks[1] = leaders[0], ranks[0]
			leaders[0], ranks[0] = g, rank
		case leaders[1] == nil || rank.compare(&ranks[1]) < 0:
			leaders[1], ranks[1] = g, rank
		}
	}
	if known != nil {
		known[p] = leaders
	}
	return leaders
}

func (s *Scheduler[T]) rivalInPool(g *Group[T], known Leaders[T]) *Group[T] {
	p := s.queue.pools[g.poolKey()]
	if p == nil {
		return nil
	}
	leaders := s.leadersOf(p, known)
	var own *Group[T]
	if p.lanes[g.account] != nil {
		own = p.lanes[g.account].root.first.groups.First()
	}
	for _, other := range [...]*Group[T]{leaders[0], leaders[1], own} {
		if other != nil && other.turn.Job != g.turn.Job && s.compare(other, g) <= 0 {
			return other
		}
	}
	return nil
}

// IsOvertaken reports whether a waiting group has the better claim to the room that is reserved for g.
// A review would give it the reservation, once it has waited long enough.
func (s *Scheduler[T]) IsOvertaken(g *Group[T]) bool {
	rival := s.rivalInPool(g, nil)
	return rival != nil && !s.isHopeless(rival.class) && s.outranks(rival, g.reservation)
}

// WaitersBefore gives the groups that would be offered a mend's room before g, and those
// that hold reservations. With isOwn, a priority that g's owner sets orders only their own
// work. Only an explanation that tries a mend pays for the list.
func (s *Scheduler[T]) WaitersBefore(g *Group[T], isOwn bool, known *Lineup[T]) func() []placement.Waiter {
	isBefore := func(other *Group[T]) bool {
		isFirst := s.compare(other, g) < 0 || other.reservation != nil && !s.passes(g, other.reservation)
		return other.turn.Job != g.turn.Job && !other.IsCapped() && isFirst
	}
	return func() (waiters []placement.Waiter) {
		before := map[*Account[T]][]*Group[T]{}
		for account, groups := range s.lineUp(known) {
			s.meter.Spend(50 * len(groups))
			for _, other := range groups {
				if isBefore(other) {
					before[account] = append(before[account], other)
				}
			}
		}
		for _, other := range s.merge(before, false) {
			w := placement.Waiter{Request: &other.Request, Count: other.Waiting(), Priority: int(other.turn.Priority), Pass: s.passOf(other)}
			if s.hasWaitedLong(other.since()) {
				w.Forecast, w.Pool = s.forecastFor(other), other.poolKey()
			}
			switch {
			case g.turn.preemptible && !other.turn.preemptible:
				w.Fixed = true
			case !isOwn:
			case other.account == g.account && other.turn.Priority == 0:
				w.Priority = int(other.turn.Own)
			default:
				w.Fixed = other.turn.Priority >= 0
			}
			waiters = append(waiters, w)
		}
		return waiters
	}
}
