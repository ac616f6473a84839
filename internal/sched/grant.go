package sched

import (
	"time"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// hopelessness remembers that no reservation was found for a class, so that the search is not repeated at every review.
// It holds while the scheduler's prospects stay the same, and no longer than until.
type hopelessness struct {
	prospects uint64
	until     int64
}

func (s *Scheduler[T]) isHopeless(c *class[T]) bool {
	return c.hopeless.prospects == s.prospects && s.now < c.hopeless.until
}

func (s *Scheduler[T]) noteHopeless(g *Group[T]) {
	found := hopelessness{s.prospects, placement.Never}
	if g.Request.DependsOnInstances() || g.isPart {
		found.until = after(s.now, time.Minute) // any placement could bring the neighbour that it needs
	}
	undo.Set(s.journal, &g.class.hopeless, found)
}

// forecastFor is what a search for g's reservation goes by.
func (s *Scheduler[T]) forecastFor(g *Group[T]) *placement.Forecast {
	forecast := &placement.Forecast{Now: s.now, Made: s.now, End: s.endFor(g)}
	if g.reservation != nil {
		forecast.Made = g.reservation.Made
	}
	forecast.Displace = func(holder *placement.Request) bool {
		other := groupOf[T](holder).reservation
		return other != nil && s.outranks(g, other)
	}
	return forecast
}

// grant looks for a claim's nodes, and reports whether it has now been dealt with.
func (r *reviewer[T]) grant(c claim[T]) bool {
	g := c.group
	old := g.reservation
	if old == nil && r.reservations[g.poolKey()] == nil && (len(r.reservations) >= mostReservations || g.account.reservations >= mostOfAccount) {
		return true
	}
	forecast, isCrowded := r.forecastFor(g), false
	displace := forecast.Displace
	forecast.Displace = func(holder *placement.Request) bool {
		yields := displace(holder)
		isCrowded = isCrowded || !yields
		return yields
	}
	var found placement.Prospect
	_, isCapped := r.ExceededCap(g)
	if !isCapped {
		found = r.findNodes(g, forecast)
	}
	switch {
	case found.Nodes != nil:
		r.renew(g, found, forecast.Made)
		r.claimCaps(g)
		return true
	case isCapped:
		// Its owner's other jobs have filled the caps while it slept, and it must stop them doing so for ever.
		r.claimCaps(g)
		r.queue.wake(g)
	case g.class == nil:
	case isCrowded:
		r.crowdedOut = append(r.crowdedOut, g.class)
	default:
		r.noteHopeless(g)
		r.releaseCaps(g)
	}
	r.CancelReservation(g)
	return false
}

// findNodes searches for g's reservation. One whose time is a bound stays with
// nodes that keep the bound, however soon a guess says that others will be ready.
func (s *Scheduler[T]) findNodes(g *Group[T], forecast *placement.Forecast) placement.Prospect {
	old := g.reservation
	if old != nil && old.Sure {
		sure := *forecast
		sure.End = func(a *placement.Allocation) placement.End {
			end := forecast.End(a)
			if !end.Sure {
				end.At = placement.Never
			}
			return end
		}
		found := s.engine.FindReservation(&g.Request, g.together(), &sure)
		if found.Nodes != nil && found.At <= old.Until {
			return found
		}
	}
	return s.engine.FindReservation(&g.Request, g.together(), forecast)
}

// renew gives g the nodes that have been found for it, and works out the reservation's time.
func (r *reviewer[T]) renew(g *Group[T], found placement.Prospect, made int64) {
	old := g.reservation
	withSlack := func(at int64) int64 {
		if at == 0 {
			return 0
		}
		return after(at, min(time.Duration(at-g.since())/slackPart, mostSlack))
	}
	// Room that is all free has not been kept idle. It goes to whoever is first, though they have only just come.
	isGathering := found.Idle && found.At != 0
	isFirm := (isGathering || old != nil && old.Firm) && !r.isFlood(g)
	fresh := &reservation[T]{
		Reservation: Reservation{Nodes: found.Nodes, Made: made, Sure: found.IsSure(), Firm: isFirm},
		group:       g, guessUntil: withSlack(found.Early), reviewed: r.now, sweep: r.reviews.sweep, learned: r.learned,
	}
	fresh.Until = fresh.guessUntil
	if fresh.Sure {
		fresh.Until = withSlack(found.At)
		if old != nil && old.Sure {
			fresh.Until = max(found.At, min(fresh.Until, old.Until))
		}
		fresh.guessUntil = min(fresh.guessUntil, fresh.Until)
	}
	r.reserve(fresh)
	if old != nil && found.Idle && fresh.mayAdmitMoreThan(old) {
		r.openReserved(fresh)
	}
}

// mayAdmitMoreThan reports whether a group that an earlier form of r has kept out may now pass.
func (r *reservation[T]) mayAdmitMoreThan(old *reservation[T]) bool {
	isLonger := r.Until-r.reviewed > old.Until-old.reviewed || r.guessUntil-r.reviewed > old.guessUntil-old.reviewed
	return isLonger || old.Firm && !r.Firm || r.learned != old.learned && r.guessUntil > r.reviewed || r.reviewed/int64(standingStep) != old.reviewed/int64(standingStep)
}
