package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/compact"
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
	// now is in nanoseconds.
	now int64

	queue  queue[T]
	news   news
	survey survey[T]
	// surveysInARow counts those since a group last had a turn.
	surveysInARow int
	// failing is the account whose group failed last, while its next may fail too. See [Scheduler.WouldSleep].
	failing *Account[T]

	patience            time.Duration
	reservations        map[poolKey]*reservation[T]
	reservationsChanged bool
	// loose has the holders of those that are not firm.
	loose   []*Group[T]
	reviews reviews
	// prospects changes with whatever could give a reservation to a class for which there was none.
	prospects uint64
	// learned counts the runs that the accounts have been told of.
	learned int

	// anyone is the account of the groups that have none.
	anyone  *Account[T]
	changed []*Account[T]

	memberOrder *heap.Order[*Member[T]]
	placed      []*Member[T] // the memory of the last decision
}

// New returns a scheduler with no nodes.
func New[T any]() *Scheduler[T] {
	engine := placement.New()
	s := &Scheduler[T]{
		engine: engine, journal: engine.Journal(), meter: engine.Meter(), queue: newQueue[T](engine.Journal()),
		reservations: map[poolKey]*reservation[T]{}, prospects: engine.RoomEpoch(), reviews: reviews{next: placement.Never},
		memberOrder: &heap.Order[*Member[T]]{
			Less:  func(a, b *Member[T]) bool { return compareMembers(a, b) < 0 },
			Place: func(m *Member[T]) *int32 { return &m.ticket.inGroup },
		},
	}
	s.anyone = s.NewAccount("")
	return s
}

// Engine is for asking. A change made through it wakes nobody, so it must be undone
// before the scheduler is called again, or else be reported with [Scheduler.Added].
func (s *Scheduler[T]) Engine() *placement.Engine { return s.engine }

// SetTime moves the clock on, to a time in nanoseconds.
func (s *Scheduler[T]) SetTime(now int64) { s.now = now }

// Suppose runs trial, and undoes all that it did here and in whatever shares the engine's journal.
func (s *Scheduler[T]) Suppose(trial func()) {
	s.spreadNews()
	s.wakeOffered()
	defer s.news.clear()
	defer s.survey.drop()
	defer s.queue.dropOffers()
	s.journal.Suppose(trial)
}

// Init readies a group for a valid job.
func (s *Scheduler[T]) Init(g *Group[T], spec *compact.Job, terms Terms[T]) {
	g.turn, g.account, g.caps = terms.Turn, cmp.Or(terms.Account, s.anyone), terms.Caps
	g.turn.preemptible, g.isGang, g.isPart = spec.Preemptible, spec.IsGang(), spec.Group != ""
	g.waiting = heap.New(s.memberOrder, g.one[:])
	s.engine.Init(&g.Request, spec, terms.Submitter)
	g.Request.Tag = g
	s.engine.SetPriority(&g.Request, g.turn.Priority)
}

// Variant is a group on g's terms for another job, to ask questions about.
func (s *Scheduler[T]) Variant(g *Group[T], spec *job.Job) *Group[T] {
	variant := &Group[T]{}
	s.Init(variant, compact.Alone(spec), Terms[T]{g.turn, g.account, g.Request.Submitter(), g.caps})
	return variant
}

// Enqueue has a member of g, which is not waiting yet, wait for a node.
func (s *Scheduler[T]) Enqueue(g *Group[T], m *Member[T], ticket Ticket) {
	undo.Set(s.journal, &m.ticket, ticket.packed())
	s.setWaiting(g, m, true)
	if g.IsReady() {
		s.queue.wake(g.Lead())
	} else {
		s.withdraw(g.Lead())
	}
}

// Dequeue ends a member's wait, if it is waiting.
func (s *Scheduler[T]) Dequeue(g *Group[T], m *Member[T]) {
	if !m.IsWaiting() {
		return
	}
	s.setWaiting(g, m, false)
	switch {
	case !g.IsReady():
		s.withdraw(g.Lead())
	case g.isGang:
		s.wakeIfReady(g) // it is smaller now
	}
}

func (s *Scheduler[T]) withdraw(g *Group[T]) {
	s.queue.withdraw(g)
	s.CancelReservation(g)
	s.releaseCaps(g)
}

func (s *Scheduler[T]) setWaiting(g *Group[T], m *Member[T], waiting bool) {
	if s.journal.Recording() {
		s.journal.OnUndo(func() { s.setWaiting(g, m, !waiting) })
	}
	change := int32(1)
	if waiting {
		g.waiting.Add(m)
	} else {
		g.waiting.Remove(m)
		change = -1
	}
	if m.ticket.wishes != nil && m.ticket.wishes.patient {
		g.patient += change
	}
	g.class.noteFirst()
}

// SetPriority moves a group in the queue; see [Turn].
func (s *Scheduler[T]) SetPriority(g *Group[T], priority, own int32) {
	if g.turn.Priority == priority && g.turn.Own == own {
		return
	}
	s.engine.SetPriority(&g.Request, priority)
	turn := g.turn
	turn.Priority, turn.Own = priority, own
	s.requeue(g, func() { undo.Set(s.journal, &g.turn, turn) })
}

// Avoid replaces the nodes and devices that a group keeps off, and has it tried again.
func (s *Scheduler[T]) Avoid(g *Group[T], spots []placement.Spot) {
	s.CancelReservation(g.Lead())
	s.requeue(g, func() { s.engine.Avoid(&g.Request, spots) })
}

// requeue makes a change to what orders or classes a group, which may be waiting.
func (s *Scheduler[T]) requeue(g *Group[T], change func()) {
	g = g.Lead()
	s.queue.withdraw(g)
	s.releaseCaps(g)
	change()
	s.wakeIfReady(g)
	if g.reservation != nil {
		s.openReserved(g.reservation) // others may outrank it now
	}
	s.askForReview()
}

// Verdict is what came of a group's turn.
type Verdict uint8

// The verdicts. After the last two, the caller must take out of the queue the group's members that are not patient.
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
	// Victims hold the room that they have been given. The caller must end those before it starts them.
	Victims []*placement.Allocation
}

// turnEffort is the cost of a turn, beyond what the engine counts.
const turnEffort = 200

// Next gives the next group its turn, and reports whether there was one.
func (s *Scheduler[T]) Next() (Decision[T], bool) {
	g := s.Peek()
	if g == nil {
		return Decision[T]{}, false
	}
	return s.Try(g), true
}

// Try gives its turn to the group that [Scheduler.Peek] has just returned.
func (s *Scheduler[T]) Try(g *Group[T]) Decision[T] {
	s.meter.Spend(turnEffort)
	s.queue.wake(g)
	obstacle := placement.Obstacle{Shared: true}
	_, isCapped := s.ExceededCap(g)
	if !isCapped {
		placed := s.Place(g)
		if placed != nil {
			return Decision[T]{Verdict: Placed, Group: g, Placed: placed}
		}
		if d, ok := s.placeByEvicting(g); ok {
			return d
		}
		obstacle = s.engine.Obstacle(&g.Request, g.Waiting(), s.Options(g))
	}
	mayGiveUp := g.Waiting() > int(g.patient)
	switch {
	case obstacle.Preference && mayGiveUp:
		return Decision[T]{Verdict: MissesPreference, Group: g}
	case g.spec().NoWait && mayGiveUp:
		return Decision[T]{Verdict: MayNotWait, Group: g}
	case isCapped:
		s.CancelReservation(g)
		s.claimCaps(g)
	case !obstacle.Room && !obstacle.Neighbours:
		s.releaseCaps(g)
	}
	// A review may wake a group. If its failing again then asked for another, they would never end.
	before, wasKnown := g.class, (g.IsCapped() || g.WaitsForOthers()) && s.hasWaitedLong(g.since())
	s.queue.park(g, obstacle, isCapped)
	s.noteRefusal(g)
	undo.Set(s.journal, &s.failing, g.account)
	isNews := !wasKnown || g.class != before
	if g.reservation == nil && (isCapped || g.WaitsForOthers()) && isNews {
		s.reviewBy(after(g.since(), s.patience))
	}
	return Decision[T]{Verdict: Blocked, Group: g}
}

// Place tries g's first waiting member, or its whole gang, out of turn and whatever its caps. It returns those placed, or nil.
func (s *Scheduler[T]) Place(g *Group[T]) []*Member[T] {
	options := s.Options(g)
	var isPlaced bool
	switch {
	case g.isPart:
		isPlaced = g.IsReady() && s.placeParts(g, options)
	case g.isGang:
		isPlaced = s.placeGang(g, options)
	default:
		s.placed = append(s.placed[:0], g.First())
		isPlaced = s.engine.Place(&g.First().Allocation, &g.Request, options)
	}
	if !isPlaced {
		return nil
	}
	s.notePlaced(g, s.now)
	return s.placed
}

// notePlaced follows the allocations that the members in s.placed have just been given, from a time on.
func (s *Scheduler[T]) notePlaced(g *Group[T], since int64) {
	s.CancelReservation(g)
	s.releaseCaps(g)
	if !g.isPart {
		s.noteMembersPlaced(g, s.placed, since)
		return
	}
	for _, part := range g.Parts() {
		s.noteMembersPlaced(part, part.Members(), since)
	}
}

func (s *Scheduler[T]) noteMembersPlaced(g *Group[T], members []*Member[T], since int64) {
	// Backwards, as the last of a heap is the cheapest to take out.
	for _, m := range slices.Backward(members) {
		m.Allocation.Since = since
		s.Dequeue(g, m)
		s.noteIntrusion(g, &m.Allocation)
	}
	s.charge(g, int64(len(members)))
	s.openLoose(g.account)
	s.queue.wakeWatchers(&g.Request)
}

func (s *Scheduler[T]) placeGang(g *Group[T], options placement.Options) bool {
	if !s.engine.MightFit(&g.Request, g.Waiting(), options.Pass) {
		return false
	}
	return s.placeTogether(g, g.Members(), options, s.engine.PlaceGang)
}

// placeTogether has the engine place members all or none, as a gang or as a group.
func (s *Scheduler[T]) placeTogether(
	g *Group[T], members []*Member[T], options placement.Options, place func([]*placement.Allocation, *placement.Request, placement.Options) bool,
) bool {
	s.placed = members
	allocations := make([]*placement.Allocation, len(members))
	for i, m := range members {
		allocations[i] = &m.Allocation
	}
	if place(allocations, &g.Request, options) {
		return true
	}
	// Avoiding a node is worth less than starting.
	return len(options.Avoid) > 0 && place(allocations, &g.Request, placement.Options{Pass: options.Pass})
}

// Options are those that g's next member would be placed with.
func (s *Scheduler[T]) Options(g *Group[T]) placement.Options {
	options := placement.Options{Pass: s.passOf(g.Lead())}
	first := g.First()
	if first == nil || first.ticket.wishes == nil {
		return options
	}
	options.Avoid = first.ticket.wishes.avoid
	if devices := first.ticket.wishes.avoidDevices; devices != nil {
		options.AvoidDevices = *devices
	}
	return options
}
