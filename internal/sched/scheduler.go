package sched

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
)

// Scheduler is a queue in front of a placement engine. It is for one goroutine.
type Scheduler[T any] struct {
	engine  *placement.Engine
	journal *undo.Journal
	meter   *effort.Meter

	queue  queue[T]
	news   news
	survey survey[T]
	// surveysInARow counts those since a group last had a turn.
	surveysInARow int
	reservation   reservation

	memberOrder *heap.Order[*Member[T]]
	placed      []*Member[T] // the memory of the last decision
}

// New returns a scheduler with no nodes.
func New[T any]() *Scheduler[T] {
	engine := placement.New()
	return &Scheduler[T]{
		engine: engine, journal: engine.Journal(), meter: engine.Meter(), queue: newQueue[T](engine.Journal()),
		memberOrder: &heap.Order[*Member[T]]{
			Less:  func(a, b *Member[T]) bool { return compareMembers(a, b) < 0 },
			Place: func(m *Member[T]) *int32 { return &m.inGroup },
		},
	}
}

// Engine is for asking. A change made through it wakes nobody, so it must be undone
// before the scheduler is called again, or else be reported with [Scheduler.Added].
func (s *Scheduler[T]) Engine() *placement.Engine { return s.engine }

// Suppose runs trial, and undoes all that it did here and in whatever shares the engine's journal.
func (s *Scheduler[T]) Suppose(trial func()) {
	s.wakeForNews()
	defer s.news.clear()
	defer s.survey.drop()
	s.journal.Suppose(trial)
}

// Init readies a group for a valid job, which must not change while the group is in use.
func (s *Scheduler[T]) Init(g *Group[T], spec *job.Job, by placement.Submitter, turn Turn) {
	g.spec, g.turn = spec, turn
	g.waiting = heap.New(s.memberOrder, g.one[:])
	s.engine.Init(&g.Request, spec, by)
}

// Enqueue has a member of g wait for a node.
func (s *Scheduler[T]) Enqueue(g *Group[T], m *Member[T], ticket Ticket) {
	undo.Set(s.journal, &m.ticket, ticket)
	s.setWaiting(g, m, true)
	s.queue.wake(g)
}

// Dequeue ends a member's wait, if it is waiting.
func (s *Scheduler[T]) Dequeue(g *Group[T], m *Member[T]) {
	if !m.IsWaiting() {
		return
	}
	s.setWaiting(g, m, false)
	if g.Waiting() == 0 {
		s.queue.withdraw(g)
	}
}

func (s *Scheduler[T]) setWaiting(g *Group[T], m *Member[T], waiting bool) {
	if s.journal.Recording() {
		s.journal.OnUndo(func() { s.setWaiting(g, m, !waiting) })
	}
	if waiting {
		g.waiting.Add(m)
	} else {
		g.waiting.Remove(m)
	}
	g.class.noteFirst()
}

// SetPriority moves a group in the queue.
func (s *Scheduler[T]) SetPriority(g *Group[T], priority int) {
	s.CancelReservation() // who is ahead of whom has changed
	s.queue.withdraw(g)
	undo.Set(s.journal, &g.turn.Priority, priority)
	if g.Waiting() > 0 {
		s.queue.wake(g)
	}
}

// Verdict is what came of a group's turn.
type Verdict uint8

// The verdicts. After the last two, the caller must take the group's members out of the queue.
const (
	// Placed means that its first member has a node, or its whole gang.
	Placed Verdict = iota + 1
	// Blocked means that it sleeps until something changes.
	Blocked
	// MayNotWait means that it has no node, and its job says noWait.
	MayNotWait
	// MissesPreference means that only preferredAntiOtherLabels keeps it from a node.
	MissesPreference
)

// Decision is the outcome of one turn.
type Decision[T any] struct {
	Verdict Verdict
	Group   *Group[T]
	// Placed are the members that now hold an allocation and no longer wait. The next call reuses the list.
	Placed []*Member[T]
}

// turnEffort is the cost of a turn, beyond what the engine counts.
const turnEffort = 200

// Peek returns the group whose turn is next, or nil if every waiting group sleeps.
func (s *Scheduler[T]) Peek() *Group[T] {
	s.wakeForNews()
	return s.queue.awake.First()
}

// Next gives the first awake group its turn, and reports whether there was one.
func (s *Scheduler[T]) Next() (Decision[T], bool) {
	g := s.Peek()
	if g == nil {
		return Decision[T]{}, false
	}
	s.meter.Spend(turnEffort)
	if s.roomIsGone(g) {
		s.queue.setAwake(g, false)
		return Decision[T]{Verdict: Blocked, Group: g}, true
	}
	if placed := s.Place(g); placed != nil {
		if g.turn.Job == s.reservation.holder.Job {
			s.CancelReservation()
		}
		return Decision[T]{Verdict: Placed, Group: g, Placed: placed}, true
	}
	obstacle := s.engine.Obstacle(&g.Request, g.Waiting(), s.Options(g))
	switch {
	case obstacle.Preference:
		return Decision[T]{Verdict: MissesPreference, Group: g}, true
	case g.spec.NoWait:
		return Decision[T]{Verdict: MayNotWait, Group: g}, true
	}
	s.queue.park(g, obstacle)
	return Decision[T]{Verdict: Blocked, Group: g}, true
}

// Place tries g's first waiting member, or its whole gang, out of turn. It returns those placed, or nil.
func (s *Scheduler[T]) Place(g *Group[T]) []*Member[T] {
	options := s.Options(g)
	if g.spec.IsGang() {
		s.placed = g.Members()
		if !s.placeGang(g, s.placed, options) {
			return nil
		}
	} else {
		s.placed = append(s.placed[:0], g.First())
		if !s.engine.Place(&g.First().Allocation, &g.Request, options) {
			return nil
		}
	}
	for _, m := range s.placed {
		s.Dequeue(g, m)
	}
	s.queue.wakeWatchers(&g.Request)
	return s.placed
}

func (s *Scheduler[T]) placeGang(g *Group[T], members []*Member[T], options placement.Options) bool {
	allocations := make([]*placement.Allocation, len(members))
	for i, m := range members {
		allocations[i] = &m.Allocation
	}
	if s.engine.PlaceGang(allocations, &g.Request, options) {
		return true
	}
	// Avoiding a node is worth less than starting.
	return len(options.Avoid) > 0 && s.engine.PlaceGang(allocations, &g.Request, placement.Options{Ahead: options.Ahead})
}

// Options are those that g's next member would be placed with.
func (s *Scheduler[T]) Options(g *Group[T]) placement.Options {
	options := placement.Options{Ahead: s.IsAhead(g.turn)}
	if first := g.First(); first != nil {
		options.Avoid = first.ticket.Avoid
	}
	return options
}

// SleepingRequests yields what the sleeping groups ask for, in no order.
func (s *Scheduler[T]) SleepingRequests() iter.Seq[*placement.Request] {
	return func(yield func(*placement.Request) bool) {
		for _, c := range s.queue.classes {
			for _, g := range c.groups.Items() {
				if !yield(&g.Request) {
					return
				}
			}
		}
	}
}

// WaitersBefore gives the groups that would be offered a mend's room before one with
// this turn. Only an explanation that tries a mend pays for the list.
func (s *Scheduler[T]) WaitersBefore(turn Turn) func() []placement.Waiter {
	return func() (waiters []placement.Waiter) {
		var before []*Group[T]
		for _, c := range s.queue.classes {
			s.meter.Spend(turnEffort * c.groups.Len())
			for _, g := range c.groups.Items() {
				if g.turn.Job != turn.Job && g.turn.compare(turn) < 0 {
					before = append(before, g)
				}
			}
		}
		slices.SortFunc(before, compareGroups)
		for _, g := range before {
			waiters = append(waiters, placement.Waiter{Request: &g.Request, Count: g.Waiting(), Priority: g.turn.Priority, Ahead: s.IsAhead(g.turn)})
		}
		return waiters
	}
}
