package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// A Reservation keeps room for a job that smaller jobs would otherwise starve. It names
// a node for each instance, and a time. Another job may use that room only if it will be
// gone by then: surely, by its time limit, or very probably, by its owner's history.
//
// The time is a little after the work now on those nodes will have ended. Limits are
// loose, and a job whose limit only just misses will nearly always be gone too. Where
// limits make the time a bound, it never moves later.
//
// A guess can be wrong, and nothing is killed for that. But guesses are measured only
// against the work that was there before the reservation, never against each other. Once
// that work has gone none is let in, so the delay is at most one such job's run.
type Reservation struct {
	Nodes []string
	// Made is when the group first reserved.
	Made int64
	// Until is the time, or 0 if nobody may use the room. Sure is set if the group can start by then.
	Until int64
	Sure  bool
	// Firm is set once it has kept room idle. Until then nothing is lost if fair share gives it to another.
	Firm bool
}

// reservation is replaced and never changed.
type reservation[T any] struct {
	Reservation
	group *Group[T]
	// guessUntil is Until for work with no time limit.
	guessUntil int64
	// reviewed is when it was last looked for, in which of the scheduler's sweeps, and after how many learned runs.
	reviewed       int64
	sweep, learned int
}

// Reservation returns g's, if it has one.
func (g *Group[T]) Reservation() (Reservation, bool) {
	if g.reservation == nil {
		return Reservation{}, false
	}
	return g.reservation.Reservation, true
}

// Holders lists the groups that have reservations, oldest first.
func (s *Scheduler[T]) Holders() []*Group[T] {
	var holders []*Group[T]
	for r := range maps.Values(s.reservations) {
		holders = append(holders, r.group)
	}
	slices.SortFunc(holders, func(a, b *Group[T]) int {
		return cmp.Or(cmp.Compare(a.turn.Job, b.turn.Job), cmp.Compare(a.turn.Version, b.turn.Version))
	})
	return holders
}

// Reservations counts them.
func (s *Scheduler[T]) Reservations() int { return len(s.reservations) }

// ReservationsChanged reports whether any has, outside a trial, since it was last called.
func (s *Scheduler[T]) ReservationsChanged() (changed bool) {
	changed, s.reservationsChanged = s.reservationsChanged, false
	return changed
}

// Reserve gives a waiting group a reservation that was made before, in place of any in its way.
func (s *Scheduler[T]) Reserve(g *Group[T], r Reservation) {
	if !g.IsReady() {
		return
	}
	g = g.Lead()
	s.reserve(&reservation[T]{Reservation: r, group: g, sweep: -1})
	s.askForReview()
}

func (s *Scheduler[T]) reserve(r *reservation[T]) {
	g := r.group
	old := s.reservations[g.poolKey()]
	if old != nil && old.group != g {
		s.CancelReservation(old.group)
	}
	if g.reservation != nil && slices.Equal(g.reservation.Nodes, r.Nodes) {
		s.setReservation(g, r)
		return
	}
	if len(s.reservations) > 1 || len(s.reservations) == 1 && g.reservation == nil {
		for _, id := range r.Nodes {
			other := s.engine.ReservedFor(id)
			if other != nil && other != &g.Request {
				s.CancelReservation(groupOf[T](other))
			}
		}
	}
	if g.reservation == nil {
		s.queue.wake(g) // to have a class of its own
	} else {
		s.openReserved(g.reservation)
	}
	s.setReservation(g, r)
	s.engine.Reserve(&g.Request, r.Nodes)
}

// CancelReservation opens the room that was kept for g, if any was.
func (s *Scheduler[T]) CancelReservation(g *Group[T]) {
	if g.reservation == nil {
		return
	}
	s.openReserved(g.reservation)
	s.setReservation(g, nil)
	s.engine.Reserve(&g.Request, nil)
	s.askForReview()
}

// openReserved tells the queue that what r has kept from it may be had.
func (s *Scheduler[T]) openReserved(r *reservation[T]) {
	for _, node := range r.Nodes {
		s.noteRoom(node)
	}
	// Those that it kept out as neighbours have obstacles of their own, and may have waited on other nodes of the domain.
	s.news.anyChange = s.news.anyChange || s.engine.KeepsNeighboursOut(&r.group.Request)
}

func (s *Scheduler[T]) setReservation(g *Group[T], r *reservation[T]) {
	old := g.reservation
	if s.journal.Recording() {
		s.journal.OnUndo(func() { s.setReservation(g, old) })
	}
	if !s.journal.InTrial() {
		s.reservationsChanged = true
	}
	if old != nil {
		g.account.reservations--
	}
	if old != nil && !old.Firm {
		s.loose = slices.DeleteFunc(s.loose, func(other *Group[T]) bool { return other == g })
	}
	if r != nil && !r.Firm {
		s.loose = append(s.loose, g)
	}
	g.reservation = r
	if r == nil {
		delete(s.reservations, g.poolKey())
	} else {
		g.account.reservations++
		s.reservations[g.poolKey()] = r
	}
}

// openLoose follows a charge to an account, after which others may come before its reservations, or its team's.
func (s *Scheduler[T]) openLoose(a *Account[T]) {
	for _, g := range s.loose {
		if g.account == a || a.team != nil && g.account.team == a.team {
			s.openReserved(g.reservation)
		}
	}
}

// checkReservationOn cancels the reservation on a node that its holder can no longer use, so that the next review moves it.
func (s *Scheduler[T]) checkReservationOn(id string) {
	holder := s.engine.ReservedFor(id)
	canUse := func(g *Group[T]) bool { return s.engine.Reaches(&g.Request, id) && s.engine.CouldHold(&g.Request, id) }
	if holder != nil && !slices.ContainsFunc(groupOf[T](holder).Parts(), canUse) {
		s.CancelReservation(groupOf[T](holder))
	}
}

// noteIntrusion has a reservation's time worked out again if a new instance of g may outstay it.
func (s *Scheduler[T]) noteIntrusion(g *Group[T], a *placement.Allocation) {
	if len(s.reservations) == 0 {
		return
	}
	holder := s.engine.ReservedFor(a.Node())
	if holder != nil && !s.endsInTime(g, groupOf[T](holder).reservation) {
		s.askForReview()
	}
}

// endsInTime reports whether an instance of g that starts now will surely be gone by r's time.
func (s *Scheduler[T]) endsInTime(g *Group[T], r *reservation[T]) bool {
	return g.spec().TimeLimit > 0 && after(s.now, g.lifetime()) <= r.Until
}

// passOf says which reserved room g may use now.
func (s *Scheduler[T]) passOf(g *Group[T]) placement.Pass {
	if len(s.reservations) == 0 {
		return nil
	}
	// The engine asks of each reserved node, and nearly always of the same holder.
	var last *placement.Request
	var lets bool
	return func(holder *placement.Request) bool {
		if holder != last {
			r := groupOf[T](holder).reservation // nil if only the trial of a mend has made it
			last, lets = holder, r != nil && s.passes(g, r)
		}
		return lets
	}
}

// passUntil is passOf for a group that is supposed to be gone by a time.
func (s *Scheduler[T]) passUntil(g *Group[T], gone int64) placement.Pass {
	return func(holder *placement.Request) bool {
		r := groupOf[T](holder).reservation
		return r != nil && (r.group == g || gone <= r.Until || s.outranks(g, r))
	}
}

func (s *Scheduler[T]) passes(g *Group[T], r *reservation[T]) bool {
	holder := r.group
	switch {
	case g == holder, g.turn.preemptible && !holder.turn.preemptible, s.endsInTime(g.longest(), r):
		return true
	case g.isPart: // too many guesses would have to come true
	case g.Request.IsLasting() && g.turn.Job < holder.turn.Job && g.turn.Priority >= holder.turn.Priority:
		return true // an older service only restarts or moves, and no reservation counts on its room
	case g.spec().TimeLimit == 0 && r.guessUntil > s.now && !g.Request.IsLasting():
		guess := g.estimated().guess
		if guess > 0 && after(s.now, guess) <= r.guessUntil {
			return true
		}
	}
	return s.outranks(g, r)
}

// outranks reports whether g has the better claim to r's room, however long it runs.
func (s *Scheduler[T]) outranks(g *Group[T], r *reservation[T]) bool {
	if g.account == r.group.account {
		return g.turn.compare(&r.group.turn) < 0
	}
	return s.isOutranked(r, s.rankOf(g))
}

func (s *Scheduler[T]) isOutranked(r *reservation[T], rival rank) bool {
	own := s.rankOf(r.group)
	order := cmp.Or(rival.turn.compareTier(own.turn), cmp.Compare(rival.overdue, own.overdue))
	if order == 0 && !r.Firm {
		order = rival.compare(&own)
	}
	return order < 0
}

// mightPass is passes for the classes of a lane that are still to be offered room, of which some have a summary.
func (s *Scheduler[T]) mightPass(l *lane[T], sum *summary, r *reservation[T]) bool {
	holder, shortest := r.group, l.account.history.shortest
	switch {
	case l.from.preemptible && !holder.turn.preemptible, sum.lifetime <= time.Duration(r.Until-s.now):
		return true
	case sum.unlimited && shortest > 0 && after(s.now, shortest) <= r.guessUntil:
		return true
	case sum.oldestService < holder.turn.Job:
		return true
	case l.account == holder.account:
		return l.from.compare(&holder.turn) < 0
	}
	return s.isOutranked(r, s.bestRank(l.account, &l.from, sum.since))
}

// WouldStart returns the node that g's next member would get now, or "".
func (s *Scheduler[T]) WouldStart(g *Group[T]) string {
	_, isCapped := s.ExceededCap(g)
	if isCapped {
		return ""
	}
	return s.engine.WouldPlace(&g.Request, g.together(), s.Options(g))
}

// LimitToStart finds the longest of some round time limits with which g could use reserved room, and start now.
func (s *Scheduler[T]) LimitToStart(g *Group[T]) (limit time.Duration, node string, ok bool) {
	var limits []time.Duration
	for _, r := range s.reservations {
		longest := roundDown(time.Duration(r.Until-s.now) - g.grace())
		if longest > 0 && (g.spec().TimeLimit == 0 || longest < g.spec().TimeLimit) {
			limits = append(limits, longest)
		}
	}
	slices.Sort(limits)
	_, isCapped := s.ExceededCap(g)
	if isCapped || g.Request.IsLasting() || g.isPart {
		return 0, "", false
	}
	const mostTried = 8
	limits = slices.Compact(limits)
	for _, limit := range slices.Backward(limits[max(0, len(limits)-mostTried):]) {
		options := s.Options(g)
		options.Pass = s.passUntil(g, after(s.now, limit+g.grace()))
		node = s.engine.WouldPlace(&g.Request, g.together(), options)
		if node != "" {
			return limit, node, true
		}
	}
	return 0, "", false
}

// roundDown gives a time that people would write, with some to spare for them to act on it.
func roundDown(d time.Duration) time.Duration {
	d -= min(d/10, 5*time.Minute)
	for _, unit := range [...]time.Duration{time.Hour, 10 * time.Minute, time.Minute, time.Second} {
		if d >= 2*unit {
			return d.Truncate(unit)
		}
	}
	return 0
}

func (s *Scheduler[T]) noteProspects() {
	undo.Set(s.journal, &s.prospects, s.engine.RoomEpoch())
	s.askForReview()
}
