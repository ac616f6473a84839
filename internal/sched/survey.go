package sched

import (
	"maps"
	"slices"
)

const (
	// Past manyNodes, trying a class is cheaper than asking about each node.
	manyNodes = 64
	// lookEffort is the cost of asking whether one node could help one class.
	lookEffort = 500
	// mostSurveys bounds those in a row that a caller may do in steps. Otherwise, with
	// news during each, nothing would ever be placed.
	mostSurveys = 4
)

// A survey asks of each sleeping class whether some news could help it. There may be
// a hundred thousand, so it can stop between any two. Nobody has a turn until it is over.
type survey[T any] struct {
	news news
	// forChange has yet to hear of the changed nodes.
	forChange []*class[T]
	// reaches have yet to hear of the freed room. forRoom is what is left of the classes
	// of the last one, and reached has the freed nodes that those can use.
	reaches []string
	forRoom []*class[T]
	reached []string
}

func (v *survey[T]) isOver() bool { return len(v.forChange)+len(v.reaches)+len(v.forRoom) == 0 }

func (v *survey[T]) drop() {
	v.forChange, v.reaches, v.forRoom = nil, nil, nil
}

// Prepare does one small step of what [Scheduler.Next] would otherwise do first, all
// at once, and reports whether there was one. It is for a caller who works in slices.
func (s *Scheduler[T]) Prepare() bool {
	if s.survey.isOver() && s.surveysInARow >= mostSurveys {
		return false
	}
	return s.surveyOnce()
}

// HasWork reports whether some group is awake, or may be about to wake.
func (s *Scheduler[T]) HasWork() bool {
	return s.queue.awake.Len() > 0 || !s.survey.isOver() || !s.news.isEmpty() && len(s.queue.classes) > 0
}

// wakeForNews wakes the classes that the changes since its last call could help.
func (s *Scheduler[T]) wakeForNews() {
	for more := true; more; {
		more = s.surveyOnce()
	}
	s.surveysInARow = 0
}

func (s *Scheduler[T]) surveyOnce() bool {
	switch v := &s.survey; {
	case len(v.forChange) > 0:
		s.offerChangedNodes(pop(&v.forChange))
	case len(v.forRoom) > 0:
		s.offerRoom(pop(&v.forRoom))
	case len(v.reaches) > 0:
		s.findReached(s.queue.forRoom[pop(&v.reaches)])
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
	// A gang or a hard spread can be helped even by a node's going, so there is no telling for these.
	if v.news.anyChange {
		s.meter.Spend(len(s.queue.singular) * turnEffort)
		for c := range s.queue.singular {
			s.queue.wakeClass(c)
		}
	}
	if len(v.news.changed) > 0 {
		v.forChange = slices.AppendSeq(v.forChange, maps.Values(s.queue.classes))
	}
	if len(v.news.freed) > 0 {
		v.reaches = slices.AppendSeq(v.reaches, maps.Keys(s.queue.forRoom))
	}
}

func (s *Scheduler[T]) offerChangedNodes(c *class[T]) {
	news := &s.survey.news
	if c.groups.Len() == 0 {
		return
	}
	if len(news.changed) > manyNodes || news.domainsChanged && len(c.obstacle.Watch) > 0 {
		s.meter.Spend(turnEffort)
		s.queue.wakeClass(c)
		return
	}
	s.meter.Spend(len(news.changed) * lookEffort)
	for _, node := range news.changed {
		switch {
		case c.obstacle.Room && s.engine.HasRoom(c.request, node) && s.engine.Reaches(c.request, node):
			s.queue.wakeForRoom(c, node)
		case !c.obstacle.Room && s.engine.CouldHold(c.request, node) && s.engine.Reaches(c.request, node):
			s.queue.wakeClass(c) // even if the node is full, as the class must then wait for room there
		}
	}
}

// findReached asks, once for some classes that all reach the same nodes, which of the freed ones those are.
func (s *Scheduler[T]) findReached(classes map[*class[T]]struct{}) {
	v := &s.survey
	if len(classes) == 0 {
		return
	}
	if len(v.news.freed) <= manyNodes {
		s.meter.Spend(len(v.news.freed) * lookEffort)
		request := anyOf(classes).request
		v.reached = slices.DeleteFunc(append(v.reached[:0], v.news.freed...), func(node string) bool { return !s.engine.Reaches(request, node) })
		if len(v.reached) == 0 {
			return
		}
	}
	v.forRoom = slices.AppendSeq(v.forRoom, maps.Keys(classes))
}

func anyOf[T any](classes map[*class[T]]struct{}) *class[T] {
	for c := range classes {
		return c
	}
	return nil
}

func (s *Scheduler[T]) offerRoom(c *class[T]) {
	if c.groups.Len() == 0 {
		return
	}
	if len(s.survey.news.freed) > manyNodes {
		s.meter.Spend(turnEffort)
		s.queue.wakeClass(c)
		return
	}
	s.meter.Spend(len(s.survey.reached) * lookEffort)
	for _, node := range s.survey.reached {
		if s.engine.HasRoom(c.request, node) {
			s.queue.wakeForRoom(c, node)
		}
	}
}

// roomIsGone reports whether g was woken only for room that others have taken since.
func (s *Scheduler[T]) roomIsGone(g *Group[T]) bool {
	hasRoom := func(node string) bool { return s.engine.HasRoom(&g.Request, node) }
	return g.wokenFor != nil && !slices.ContainsFunc(g.wokenFor, hasRoom)
}
