package sched

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/sched/placement"
)

// Turn is a group's place among its owner's groups. It changes only if the owner says so.
type Turn struct {
	// Priority orders the work of all owners, and Own only that of one. Higher goes first.
	Priority, Own int32
	// Job grows with each job. A job may have several groups, which Version tells apart.
	Job     uint64
	Version int32

	// preemptible work goes after all other, as it would only have to give way to it.
	preemptible bool
}

func (t *Turn) compare(o *Turn) int {
	order := t.compareTier(o)
	switch {
	case order != 0:
		return order
	case t.Own != o.Own:
		return cmp.Compare(o.Own, t.Own)
	case t.Job != o.Job:
		return cmp.Compare(t.Job, o.Job)
	}
	return cmp.Compare(t.Version, o.Version)
}

func (t *Turn) compareTier(o *Turn) int {
	switch {
	case t.preemptible == o.preemptible:
		return cmp.Compare(o.Priority, t.Priority)
	case t.preemptible:
		return 1
	}
	return -1
}

const (
	// OverdueAfter is the wait after which a job goes first, whatever its owner has used.
	OverdueAfter = 48 * time.Hour
	// floodTimes says when an owner is being served; see [Scheduler.isFlood].
	floodTimes = 2
	// A job counts as the use of the whole fleet for lengthWeight times its length, but for no more than
	// mostLengthCounts times its owner's past use, or than holding half of the fleet does.
	lengthWeight, mostLengthCounts = 3, 100
)

// rank is a group's place among the groups of other owners, at one moment.
//
// Fair share goes by recent use over share: first the team's, then the owner's. The length
// of the job counts too. Between owners whose use is close, the shorter job then goes first,
// and that is most of what cuts the mean wait. It is bounded, so that a job of any length goes
// first if its owner is new, or holds nothing while the other holds most of the fleet.
type rank struct {
	turn *Turn
	// overdue is when it began to wait if that is long ago, or else Never.
	overdue     int64
	team, owner float64
	job         uint64
}

func (r *rank) compare(o *rank) int {
	order := r.turn.compareTier(o.turn)
	switch {
	case order != 0:
		return order
	case r.overdue != o.overdue:
		return cmp.Compare(r.overdue, o.overdue)
	case r.team != o.team:
		return cmp.Compare(r.team, o.team)
	case r.owner != o.owner:
		return cmp.Compare(r.owner, o.owner)
	}
	return cmp.Compare(r.job, o.job)
}

func (s *Scheduler[T]) rankOf(g *Group[T]) rank {
	s.meter.Spend(30)
	standing := s.standingOf(g.account)
	length := 0.0
	if standing.past > 0 {
		length = min(lengthWeight*g.estimated().length, mostLengthCounts*standing.past, chargedAhead.Seconds()/2)
	}
	r := s.rankWith(g.account, &g.turn, g.since(), length)
	if r.overdue != placement.Never && s.isFlood(g) {
		r.overdue = placement.Never
	}
	return r
}

// isFlood reports whether g's owner already holds several times what it asks for. Such a job is not starving, so
// it is never overdue, and its reservation never firm. Otherwise an old sweep would shut everyone else out.
func (s *Scheduler[T]) isFlood(g *Group[T]) bool {
	return s.standingOf(g.account).holding >= floodTimes*size(s.engine, g.spec().Request(), g.together())
}

func (s *Scheduler[T]) rankWith(a *Account[T], turn *Turn, since int64, length float64) rank {
	r := rank{turn: turn, overdue: placement.Never, job: turn.Job}
	if since <= s.now-int64(OverdueAfter) {
		r.overdue = since
	}
	r.owner = (s.standingOf(a).total + length) / float64(a.share)
	r.team = r.owner
	if a.team != nil {
		r.team = s.standingOfTeam(a.team).total / float64(max(a.team.share, 1))
	}
	return r
}

// bestRank is no worse than the rank of any of a's groups from a turn on, if none has waited since before since.
func (s *Scheduler[T]) bestRank(a *Account[T], from *Turn, since int64) rank {
	r := s.rankWith(a, from, since, 0)
	if from.Own > 0 {
		r.job = 0 // older jobs may follow
	}
	return r
}

// compare orders two groups as the queue does now. It is not transitive across
// owners and their own priorities, so sorting goes by turn or by rank alone.
func (s *Scheduler[T]) compare(a, b *Group[T]) int {
	if a.account == b.account {
		return a.turn.compare(&b.turn)
	}
	first, second := s.rankOf(a), s.rankOf(b)
	return first.compare(&second)
}

// Ground is why one group comes before another.
type Ground uint8

// The grounds, from the weightiest.
const (
	NotPreemptible Ground = iota + 1
	HigherPriority
	LongWait
	TeamUsedLess
	OwnerUsedLess
	Shorter
	Older
)

// Ground says why first comes before second.
func (s *Scheduler[T]) Ground(first, second *Group[T]) Ground {
	a, b := s.rankOf(first), s.rankOf(second)
	sameOwner := first.account == second.account
	switch {
	case a.turn.preemptible != b.turn.preemptible:
		return NotPreemptible
	case a.turn.Priority != b.turn.Priority, sameOwner && a.turn.Own != b.turn.Own:
		return HigherPriority
	case sameOwner:
		return Older
	case a.overdue != b.overdue:
		return LongWait
	case a.team == b.team && a.owner == b.owner:
		return Older
	}
	// Without their lengths, the use of their teams or of their owners must decide.
	c, d := s.bestRank(first.account, a.turn, placement.Never), s.bestRank(second.account, b.turn, placement.Never)
	switch {
	case c.team < d.team && (first.account.team != nil || second.account.team != nil):
		return TeamUsedLess
	case c.team <= d.team && c.owner < d.owner:
		return OwnerUsedLess
	}
	return Shorter
}
