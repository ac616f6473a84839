package sched

import (
	"time"

	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// departure is an allocation, and when a forecast ends it.
type departure struct {
	allocation *placement.Allocation
	at         int64
	place      int32
}

var soonestFirst = &heap.Order[*departure]{
	Less:  func(a, b *departure) bool { return a.at < b.at },
	Place: func(d *departure) *int32 { return &d.place },
}

// Start is when a forecast has a group start.
type Start struct {
	At int64
	// Blind is set if the last work that it waits for has no time limit and has never run before, so that At is little more than a default.
	Blind bool
}

// Forecast estimates when each waiting group's next member will start, and changes nothing.
//
// It runs the scheduler itself into the future, in a trial: all work takes its typical
// time, and no more arrives. So an estimate allows for rules, caps, fair share and
// backfill, with no model of its own to go wrong. It stops once only has started, if that
// is not nil, or when the effort is spent. A group that has not started by then is left out.
func (s *Scheduler[T]) Forecast(only *Group[T], effort int64) map[*Group[T]]Start {
	return s.ForecastEach(only, effort, func(*Member[T], Start) {})
}

// ForecastEach is Forecast, and also tells placed of every member that starts, while that has its allocation.
func (s *Scheduler[T]) ForecastEach(only *Group[T], effort int64, placed func(*Member[T], Start)) map[*Group[T]]Start {
	starts := map[*Group[T]]Start{}
	isBlind := false
	limit := s.meter.Spent() + effort
	departures := heap.New(soonestFirst, nil)
	expect := func(a *placement.Allocation) {
		s.meter.Spend(100)
		at := s.likelyEnd(a)
		if at != placement.Never {
			departures.Add(&departure{allocation: a, at: at})
		}
	}
	isOver := func() bool {
		_, hasStarted := starts[only]
		return hasStarted || s.meter.Spent() >= limit || len(s.queue.classes)+len(s.queue.active) == 0
	}
	s.Suppose(func() {
		for a := range s.engine.Allocations() {
			expect(a)
		}
		for !isOver() {
			s.meter.Checkpoint()
			d, ok := s.Next()
			switch {
			case !ok && departures.Len() == 0:
				return
			case !ok:
				isBlind = s.endSoonest(&departures)
			case d.Verdict == Placed:
				start := Start{s.GoneBy(d.Victims), isBlind}
				if _, known := starts[d.Group]; !known {
					starts[d.Group] = start
				}
				for _, victim := range d.Victims {
					s.Release(victim)
				}
				for _, m := range d.Placed {
					expect(&m.Allocation)
					placed(m, start)
				}
			case d.Verdict == MayNotWait, d.Verdict == MissesPreference:
				s.Suspend(d.Group)
			}
		}
	})
	return starts
}

// endSoonest moves the clock on to the next departures, and reports whether nothing was known of one of them.
func (s *Scheduler[T]) endSoonest(departures *heap.Heap[*departure]) (isBlind bool) {
	undo.Set(s.journal, &s.now, departures.First().at)
	for d := departures.First(); d != nil && d.at == s.now; d = departures.First() {
		isBlind = isBlind || s.isBlind(d.allocation)
		departures.Remove(d)
		s.Release(d.allocation)
	}
	return isBlind
}

// isBlind reports whether nothing is known of how long a placed instance will run.
func (s *Scheduler[T]) isBlind(a *placement.Allocation) bool {
	g := groupOf[T](a.Request())
	return !a.IsLeaving() && g.spec().TimeLimit == 0 && g.estimated().guess == 0
}

// ExpectedEnd is when a forecast has a placed instance end, which may be [placement.Never], and whether that is only a default.
func (s *Scheduler[T]) ExpectedEnd(a *placement.Allocation) (at int64, isBlind bool) {
	at = s.likelyEnd(a)
	return at, at != placement.Never && s.isBlind(a)
}

// likelyEnd is the middle of when a placed instance may end, where latestEnd is the far side.
func (s *Scheduler[T]) likelyEnd(a *placement.Allocation) int64 {
	g, latest := groupOf[T](a.Request()), s.latestEnd(a).At
	if g != nil && a.IsLeaving() {
		latest = min(latest, after(s.now, g.grace()))
	}
	if g == nil || g.Request.IsLasting() {
		return latest
	}
	typical := g.estimated().typical
	if time.Duration(s.now-a.Since) < typical {
		return min(latest, after(a.Since, typical))
	}
	return min(latest, s.endAfter(a, typical))
}
