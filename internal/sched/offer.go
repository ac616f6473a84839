package sched

import (
	"slices"

	"github.com/berth/berth/internal/sched/placement"
)

// An offer is freed room that a pool's lanes have yet to take or refuse. It lasts until each
// lane has got to its end. No class is woken for it: the next to go is found when it is needed.
type offer struct {
	// nodes have the room, and openings sums it up. None of those is within another.
	nodes    []string
	openings []placement.Opening
	// isBlind is set if there are so many nodes that it is cheaper to try every class than to look at them.
	isBlind bool
	// lanes counts those that have yet to finish.
	lanes int
	// epoch is the engine's, and spent the meter's, when openings was worked out.
	epoch uint64
	spent int64
}

const (
	// lookEffort is the cost of looking at one node for one pool, and tryEffort that of a try that fails.
	lookEffort, tryEffort = 60, 3000
	// fewNodes are always worth a look.
	fewNodes = 64
)

// offerRoom tells a pool of room on some nodes.
func (s *Scheduler[T]) offerRoom(p *pool[T], nodes []string) {
	o := &p.offer
	s.meter.Spend(lookEffort)
	if len(nodes) > fewNodes && len(nodes)*lookEffort > p.classes*tryEffort {
		o.isBlind = true
	} else {
		known := len(o.nodes)
		s.look(p, nodes)
		if len(o.nodes) == known {
			return
		}
	}
	s.meter.Spend(40 * len(p.list))
	for _, l := range p.list {
		a := l.account
		if a.offered.Len() == 0 {
			a.offeredSince = placement.Never
		}
		if l.inOffered == 0 {
			o.lanes++
		}
		a.offered.Remove(l)
		l.from, a.offeredSince = l.root.first.turn, min(a.offeredSince, l.root.subtree.since)
		a.offered.Add(l)
		s.queue.noteActivity(a)
	}
	// The holder of the pool's reservation is the one class whose pass a summary does not foresee.
	r := s.reservations[p.key]
	if r != nil {
		s.queue.wake(r.group)
	}
}

// look adds those of nodes that have some room for a pool to its offer.
func (s *Scheduler[T]) look(p *pool[T], nodes []string) {
	o := &p.offer
	s.meter.Spend(lookEffort * len(nodes))
	if len(o.nodes) == 0 {
		o.epoch, o.spent = s.engine.RoomEpoch(), s.meter.Spent()
	}
	for _, id := range nodes {
		opening, ok := s.engine.OpeningOn(p.request, id)
		if ok {
			o.nodes = append(o.nodes, id)
			o.add(opening)
		}
	}
}

func (o *offer) add(fresh placement.Opening) {
	const mostOpenings = 16
	isWithin := func(a, b placement.Opening) bool {
		return a.Holder == b.Holder && b.Open.Holds(a.Open) && b.Whole.Holds(a.Whole)
	}
	if slices.ContainsFunc(o.openings, func(old placement.Opening) bool { return isWithin(fresh, old) }) {
		return
	}
	o.openings = slices.DeleteFunc(o.openings, func(old placement.Opening) bool { return isWithin(old, fresh) })
	at := slices.IndexFunc(o.openings, func(old placement.Opening) bool { return old.Holder == fresh.Holder })
	if at < 0 || len(o.openings) < mostOpenings {
		o.openings = append(o.openings, fresh)
		return
	}
	// Overstating the room costs only a try.
	old := &o.openings[at]
	for i := range old.Open {
		old.Open[i], old.Whole[i] = max(old.Open[i], fresh.Open[i]), max(old.Whole[i], fresh.Whole[i])
	}
}

// refresh takes out of a pool's offer the room that has been taken. With many nodes it does
// so only as often as other work pays for, as an offer that is out of date costs only tries.
func (s *Scheduler[T]) refresh(p *pool[T]) {
	o := &p.offer
	isPaidFor := s.meter.Spent()-o.spent >= int64(len(o.nodes)-fewNodes)*lookEffort
	if o.epoch != s.engine.RoomEpoch() && isPaidFor {
		nodes := o.nodes
		o.nodes, o.openings = o.nodes[:0], o.openings[:0]
		s.look(p, nodes)
	}
}

func (q *queue[T]) endOffer(l *lane[T]) {
	if l.inOffered == 0 {
		return
	}
	l.account.offered.Remove(l)
	q.noteActivity(l.account)
	o := &l.pool.offer
	o.lanes--
	if o.lanes == 0 {
		*o = offer{nodes: o.nodes[:0], openings: o.openings[:0]}
	}
}

// firstOf returns the first of an account's groups that is awake or might take offered room, or nil.
func (s *Scheduler[T]) firstOf(a *Account[T]) *Group[T] {
	awake := a.awake.First()
	for a.offered.Len() > 0 {
		l := a.offered.First()
		if awake != nil && awake.turn.compare(&l.from) < 0 {
			break
		}
		c := s.firstHopeful(l)
		if c == nil {
			s.queue.endOffer(l)
			continue
		}
		l.from = c.turn
		a.offered.Fix(l)
		if a.offered.First() == l && (awake == nil || l.from.compare(&awake.turn) <= 0) {
			return c.groups.First()
		}
	}
	return awake
}

// noteRefusal has a lane's offer go past a group that has had its turn in vain.
func (s *Scheduler[T]) noteRefusal(g *Group[T]) {
	l := g.class.lane
	if l != nil && l.inOffered != 0 && l.from == g.turn {
		l.from.Version++
		g.account.offered.Fix(l)
	}
}

// firstHopeful finds the next class of a lane that the offered room might do for.
func (s *Scheduler[T]) firstHopeful(l *lane[T]) *class[T] {
	s.refresh(l.pool)
	o := &l.pool.offer
	mayUse := func(need *summary, mayPass func(*reservation[T]) bool) bool {
		s.meter.Spend(10 + 5*len(o.openings))
		for i := range o.openings {
			opening := &o.openings[i]
			if opening.Open.Holds(need.need) {
				return true
			}
			if opening.Holder != nil && opening.Whole.Holds(need.need) {
				r := groupOf[T](opening.Holder).reservation
				if r == nil || mayPass(r) {
					return true
				}
			}
		}
		return o.isBlind
	}
	isPromising := func(sum *summary) bool {
		return mayUse(sum, func(r *reservation[T]) bool { return s.mightPass(l, sum, r) })
	}
	return l.root.find(&l.from, isPromising, func(c *class[T]) bool {
		g := c.groups.First()
		if !c.obstacle.Room || !mayUse(&c.own, func(r *reservation[T]) bool { return s.passes(g, r) }) {
			return false
		}
		return g.together() == 1 || s.engine.MightFitByEvicting(&g.Request, g.together(), s.passOf(g))
	})
}

// dropOffers ends every offer, for a caller who is about to undo what led to them.
func (q *queue[T]) dropOffers() {
	for i := len(q.active) - 1; i >= 0; i-- {
		for a := q.active[i]; a.offered.Len() > 0; {
			q.endOffer(a.offered.First())
		}
	}
}

// wakeOffered ends every offer by waking the classes that might take it, as a trial can undo that.
func (s *Scheduler[T]) wakeOffered() {
	for _, a := range slices.Clone(s.queue.active) {
		for a.offered.Len() > 0 {
			l := a.offered.First()
			c := s.firstHopeful(l)
			if c == nil {
				s.queue.endOffer(l)
				continue
			}
			s.queue.wakeClass(c)
			l.from = c.turn
			s.noteRefusal(c.groups.First())
		}
	}
}
