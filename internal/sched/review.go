package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

const (
	// DefaultPatience is how long a group waits before room is reserved for it, unless an admin says otherwise.
	DefaultPatience = time.Minute
	// reviewEvery bounds the time between reviews, as guesses and standings change with the clock.
	reviewEvery = 10 * time.Minute
	// mostReservations bounds what each placement must consider, and mostOfAccount keeps one owner from having them all.
	mostReservations, mostOfAccount = 256, 64
	// reviewEffort bounds one review. The next goes on where it stopped.
	reviewEffort = 20 * effort.Millisecond
	// Reviews take about one part in reviewDuty of the clock, after a burst of reviewBurst.
	reviewDuty, reviewBurst = 50, 100 * time.Millisecond
	// A reservation's time is later than it need be by one part in slackPart of its holder's whole wait, up to mostSlack.
	slackPart, mostSlack = 4, 4 * time.Hour
)

// reviews is what the scheduler remembers of them. A trial puts it back whole.
type reviews struct {
	// paidUntil is the time up to which their cost has been spent.
	paidUntil int64
	// sweep counts those that got to the end.
	sweep int
	// next is when one could make a difference, or Never.
	next int64
}

// SetPatience sets how long a group must wait before room is reserved for it. Until it is called, none is.
func (s *Scheduler[T]) SetPatience(patience time.Duration) {
	s.patience = patience
	s.askForReview()
}

func (s *Scheduler[T]) hasWaitedLong(since int64) bool {
	return s.patience > 0 && since <= s.now-int64(s.patience)
}

func (s *Scheduler[T]) hasClaims() bool {
	return s.patience > 0 && len(s.queue.pools)+len(s.reservations)+len(s.queue.cappedAccounts) > 0
}

// reviewBy asks for a review no later than a time.
func (s *Scheduler[T]) reviewBy(at int64) {
	if at < s.reviews.next && s.hasClaims() {
		undo.Set(s.journal, &s.reviews.next, at)
	}
}

func (s *Scheduler[T]) askForReview() { s.reviewBy(s.now) }

// NextReview is the time from which [Scheduler.Next] may decide something though nothing else has changed, or 0.
func (s *Scheduler[T]) NextReview() int64 {
	if s.reviews.next == placement.Never {
		return 0
	}
	return max(s.reviews.next, s.reviews.paidUntil)
}

// reviewIfDue reviews before any more room is given out, and reports whether it did: freed
// room may be just what a reservation should move to. But a review reads the whole fleet,
// so a large and busy cluster has one only now and then.
func (s *Scheduler[T]) reviewIfDue() bool {
	isDue := s.reviews.next <= s.now && s.reviews.paidUntil <= s.now
	if isDue {
		s.review()
	}
	return isDue
}

// claim is a group that may get its pool's reservation.
type claim[T any] struct {
	group *Group[T]
	rank  rank
	// pool is nil if the group is awake, and nothing sleeps there.
	pool *pool[T]
}

// reviewer is the state of one review.
type reviewer[T any] struct {
	*Scheduler[T]
	next int64
	// crowdedOut are the classes that other pools' reservations leave no nodes.
	crowdedOut []*class[T]
}

// review gives each pool's reservation to the group that now deserves it, on the nodes that will first be ready.
func (s *Scheduler[T]) review() {
	r := reviewer[T]{Scheduler: s, next: placement.Never}
	state := s.reviews
	if s.hasClaims() {
		r.next = s.reviewCaps(after(s.now, reviewEvery))
	}
	claims, limit := r.firstClaims(), s.meter.Spent()+reviewEffort
	searches := len(claims)
	for len(claims) > 0 && s.meter.Spent() < limit {
		c := claims[0]
		claims = claims[1:]
		// A pool whose claims keep failing goes to the back, so that it cannot use up every review.
		if !r.grant(c) {
			claims = r.appendClaim(claims, c.pool, s.reservations[c.group.poolKey()])
		}
	}
	if len(claims) > 0 {
		r.next = min(r.next, after(s.now, time.Second))
	} else {
		state.sweep++
	}
	// The cost is reckoned from sizes and not from the meter, which also counts the filling of caches.
	cost := int64(1000 + 30*s.queue.lanes + 300*s.engine.Size()*searches)
	state.paidUntil = max(state.paidUntil, s.now-int64(reviewBurst)) + reviewDuty*min(cost, reviewEffort)
	state.next = r.next
	undo.Set(s.journal, &s.reviews, state)
}

// firstClaims has one for each pool that needs a reservation, in order.
func (r *reviewer[T]) firstClaims() (claims []claim[T]) {
	for _, p := range r.queue.poolList {
		claims = r.appendClaim(claims, p, r.reservations[p.key])
	}
	for key, held := range r.reservations {
		if r.queue.pools[key] == nil {
			claims = r.appendClaim(claims, nil, held)
		}
	}
	r.meter.Spend(300 * len(claims))
	slices.SortFunc(claims, func(a, b claim[T]) int {
		return cmp.Or(a.rank.compare(&b.rank), cmp.Compare(a.group.turn.Version, b.group.turn.Version))
	})
	return claims
}

// appendClaim adds the best claim in a pool, which may be nil, given the reservation there, which may be too.
func (r *reviewer[T]) appendClaim(claims []claim[T], p *pool[T], held *reservation[T]) []claim[T] {
	best := claim[T]{pool: p}
	if p != nil && (held != nil || len(r.reservations) < mostReservations) {
		for _, l := range p.list {
			if l.account.reservations < mostOfAccount || held != nil && held.group.account == l.account {
				r.consider(l, &best)
			}
		}
	}
	switch {
	case held != nil && (best.group == nil || !r.outranks(best.group, held)):
		if held.sweep == r.reviews.sweep {
			return claims
		}
		best.group, best.rank = held.group, r.rankOf(held.group)
	case best.group == nil:
		return claims
	}
	return append(claims, best)
}

// consider lets the first class of a lane that has waited long enough take the place of best.
func (r *reviewer[T]) consider(l *lane[T], best *claim[T]) {
	isOldEnough := func(sum *summary) bool {
		r.meter.Spend(15)
		if r.hasWaitedLong(sum.since) {
			return true
		}
		r.next = min(r.next, after(sum.since, r.patience))
		return false
	}
	if best.group != nil {
		bound := r.bestRank(l.account, &l.root.first.turn, l.root.subtree.since)
		if bound.compare(&best.rank) > 0 {
			return
		}
	}
	c := l.root.find(nil, isOldEnough, func(c *class[T]) bool {
		_, isCapped := r.ExceededCap(c.groups.First())
		return !r.isHopeless(c) && (!isCapped || r.deservesCaps(c.groups.First())) && !slices.Contains(r.crowdedOut, c)
	})
	if c == nil {
		return
	}
	g := c.groups.First()
	rank := r.rankOf(g)
	if best.group == nil || rank.compare(&best.rank) < 0 {
		best.group, best.rank = g, rank
	}
}
