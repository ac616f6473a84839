package sched

import (
	"maps"
	"slices"
)

// mostSurveys bounds those in a row that a caller may do in steps. Otherwise, with
// news during each, nothing would ever be placed.
const mostSurveys = 4

// poolEffort is the cost of taking news to a pool, whose memory is cold, and later of ending its offer.
const poolEffort = 2000

// A survey takes some news to each pool, and to each class that waits for more than room. There
// may be a hundred thousand, so it can stop between any two. Nobody has a turn until it is over.
type survey[T any] struct {
	news news
	// These have yet to hear it.
	classes []*class[T]
	pools   []*pool[T]
}

func (v *survey[T]) isOver() bool { return len(v.classes)+len(v.pools) == 0 }

func (v *survey[T]) drop() { v.classes, v.pools = nil, nil }

// Prepare does one small step of what [Scheduler.Peek] would otherwise do first, all
// at once, and reports whether there was one. It is for a caller who works in slices.
func (s *Scheduler[T]) Prepare() bool {
	if s.survey.isOver() && s.surveysInARow >= mostSurveys {
		return false
	}
	return s.reviewIfDue() || s.surveyOnce()
}

// HasWork reports whether some group is due a turn, or may be about to be.
func (s *Scheduler[T]) HasWork() bool {
	return len(s.queue.active) > 0 || !s.survey.isOver() || !s.news.isEmpty() && len(s.queue.classes) > 0
}

// spreadNews tells the classes of the changes since its last call.
func (s *Scheduler[T]) spreadNews() {
	for more := true; more; {
		more = s.surveyOnce()
	}
	s.surveysInARow = 0
}

func (s *Scheduler[T]) surveyOnce() bool {
	switch v := &s.survey; {
	case len(v.classes) > 0:
		s.offerChangedNodes(pop(&v.classes))
	case len(v.pools) > 0:
		p := pop(&v.pools)
		s.meter.Spend(poolEffort)
		if p.classes > 0 {
			s.offerRoom(p, v.news.freed)
		}
	case !s.news.isEmpty():
		s.startSurvey()
	default:
		return false
	}
	return true
}

func pop[T any](list *[]T) T {
	last := len(*list) - 1
	item := (*list)[last]
	clear((*list)[last:])
	*list = (*list)[:last]
	return item
}

func (s *Scheduler[T]) startSurvey() {
	v := &s.survey
	v.news, s.news = s.news, v.news
	s.news.clear()
	s.surveysInARow++
	if v.news.anyChange {
		v.classes = slices.AppendSeq(v.classes, maps.Keys(s.queue.forNodes))
	} else {
		v.classes = slices.AppendSeq(v.classes, maps.Keys(s.queue.forAnyRoom))
	}
	v.news.freed = append(v.news.freed, v.news.changed...)
	if len(v.news.freed) > 0 {
		v.pools = append(v.pools, s.queue.poolList...)
		slices.Reverse(v.pools) // so that the oldest is first, and its lanes come to their accounts in turn
	}
	s.meter.Spend(20 * (len(v.classes) + len(v.pools)))
}

func (s *Scheduler[T]) offerChangedNodes(c *class[T]) {
	news := &s.survey.news
	if c.groups.Len() == 0 {
		return
	}
	if !news.anyChange {
		s.offerToParts(c)
		return
	}
	// A gang or a hard spread can be helped even by a node's going, so there is no telling for an obstacle of its own.
	if !c.obstacle.Shared || len(news.changed) > fewNodes || news.domainsChanged && len(c.obstacle.Watch) > 0 {
		s.meter.Spend(turnEffort)
		s.queue.wakeClass(c)
		return
	}
	s.meter.Spend(len(news.changed) * 8 * lookEffort)
	for _, node := range news.changed {
		if !c.obstacle.Room && s.engine.CouldHold(c.request, node) && s.engine.Reaches(c.request, node) {
			s.queue.wakeClass(c) // even if the node is full, as the class must then wait for room there
		}
	}
}
