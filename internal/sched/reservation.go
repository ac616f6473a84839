package sched

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/undo"
)

// A reservation keeps room for a job that smaller jobs would otherwise starve. It
// names a node for each instance. As work ends there, only the holder and those
// ahead of it in the queue may take the room. There is at most one.
type reservation struct {
	// holder has the Job 0 if there is no reservation.
	holder Turn
	nodes  []string
}

// Reservation returns the job that room is kept for, or 0, and a node for each of its instances.
func (s *Scheduler[T]) Reservation() (job uint64, nodes []string) {
	return s.reservation.holder.Job, s.reservation.nodes
}

// IsAhead reports whether a job with this turn may use reserved room.
func (s *Scheduler[T]) IsAhead(turn Turn) bool {
	holder := s.reservation.holder
	turn.Version = holder.Version // all of a job's groups share its reservation
	return holder.Job == 0 || turn.compare(holder) <= 0
}

// Reserve keeps room for g on nodes, in place of what was kept.
func (s *Scheduler[T]) Reserve(g *Group[T], nodes []string) {
	s.setReservation(reservation{g.turn, nodes})
	s.engine.Reserve(&g.Request, nodes)
}

// CancelReservation opens the room that was kept, if any was.
func (s *Scheduler[T]) CancelReservation() {
	if s.reservation.holder.Job != 0 {
		s.setReservation(reservation{})
		s.engine.Reserve(nil, nil)
	}
}

func (s *Scheduler[T]) setReservation(r reservation) {
	for _, node := range s.reservation.nodes {
		s.noteRoom(node)
	}
	undo.Set(s.journal, &s.reservation, r)
}

// NeedsReview reports whether [Scheduler.Review] could have anything to do.
func (s *Scheduler[T]) NeedsReview() bool {
	return len(s.queue.forRoom) > 0 || s.reservation.holder.Job != 0
}

// reviewEffort bounds a review's search past the groups that no reservation could help.
const reviewEffort = 20 * effort.Millisecond

// Review gives the reservation to the first group that has waited for room alone
// for longer than patience, on the nodes where that room is nearest to being free.
// It returns when the next group will have waited that long, or 0.
func (s *Scheduler[T]) Review(now int64, patience time.Duration) (next int64) {
	overdue, next := s.overdueClasses(now, patience)
	limit := s.meter.Spent() + reviewEffort
	for c := range inTurn(overdue) {
		g := c.groups.First()
		count := 1
		if g.spec.IsGang() {
			count = g.Waiting()
		}
		// Gangs that can never fit are slow to rule out, and must not keep the turn from other jobs.
		if s.meter.Spent() > limit && count > 1 {
			continue
		}
		if s.meter.Spent() > limit+reviewEffort {
			return next
		}
		nodes := s.engine.FindReservation(&g.Request, count)
		if nodes == nil {
			continue
		}
		if g.turn.Job != s.reservation.holder.Job || !slices.Equal(nodes, s.reservation.nodes) {
			s.Reserve(g, nodes)
		}
		return next
	}
	s.CancelReservation()
	return next
}

func (s *Scheduler[T]) overdueClasses(now int64, patience time.Duration) (overdue []*class[T], next int64) {
	s.meter.Spend(len(s.queue.classes) * 100)
	for _, c := range s.queue.classes {
		switch reserveAt := c.since + min(int64(patience), math.MaxInt64-c.since); {
		case !c.obstacle.Room:
		case reserveAt <= now:
			overdue = append(overdue, c)
		case next == 0 || reserveAt < next:
			next = reserveAt
		}
	}
	return overdue, next
}

// inTurn sorts classes only if the first is not enough, as that nearly always gets the reservation.
func inTurn[T any](classes []*class[T]) iter.Seq[*class[T]] {
	byTurn := func(a, b *class[T]) int { return a.turn.compare(b.turn) }
	return func(yield func(*class[T]) bool) {
		if len(classes) == 0 || !yield(slices.MinFunc(classes, byTurn)) {
			return
		}
		slices.SortFunc(classes, byTurn)
		slices.Values(classes[1:])(yield)
	}
}
