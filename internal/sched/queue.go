package sched

import (
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// queue holds the groups that have waiting members. Every change to it goes
// through setAwake, setClass or setObstacle, which record their inverses.
type queue[T any] struct {
	journal *undo.Journal
	awake   heap.Heap[*Group[T]]
	classes map[classKey[T]]*class[T]

	// The rest index the classes by what could help them.

	// forRoom has those that freed room could help, by the nodes that they can reach.
	forRoom map[string]map[*class[T]]struct{}
	// forLabels has those that an instance could help by coming or going.
	forLabels placement.Watchlist[*class[T]]
	// singular has those of one group with an obstacle of its own.
	singular map[*class[T]]struct{}
	// attributes counts, for each attribute, the classes whose rules read it.
	attributes map[string]int

	classOrder *heap.Order[*Group[T]]
}

// class is an equivalence class of sleeping groups.
type class[T any] struct {
	key      classKey[T]
	groups   heap.Heap[*Group[T]]
	obstacle placement.Obstacle
	// request is that of any of its groups, as they all ask for the same.
	request *placement.Request
	watches []*placement.Watch[*class[T]]
	// turn and since are those of its first member. A review reads them of every class, and is ten times as fast for the copy.
	turn  Turn
	since int64
}

// noteFirst follows a change to the groups of a class, or to their members. c may be nil.
func (c *class[T]) noteFirst() {
	if c == nil {
		return
	}
	if g := c.groups.First(); g != nil && g.Waiting() > 0 {
		c.turn, c.since = g.turn, g.First().ticket.Since
	}
}

type classKey[T any] struct {
	shape string
	// sole is set instead for a group whose obstacle is its own, such as a limit on its own instances.
	sole *Group[T]
}

func newQueue[T any](journal *undo.Journal) queue[T] {
	comesFirst := func(a, b *Group[T]) bool { return compareGroups(a, b) < 0 }
	return queue[T]{
		journal:    journal,
		awake:      heap.New(&heap.Order[*Group[T]]{Less: comesFirst, Place: func(g *Group[T]) *int32 { return &g.inAwake }}, nil),
		classOrder: &heap.Order[*Group[T]]{Less: comesFirst, Place: func(g *Group[T]) *int32 { return &g.inClass }},
		classes:    map[classKey[T]]*class[T]{},
		forRoom:    map[string]map[*class[T]]struct{}{},
		singular:   map[*class[T]]struct{}{},
		attributes: map[string]int{},
	}
}

// wake has a group tried again.
func (q *queue[T]) wake(g *Group[T]) {
	q.setAwake(g, true)
	g.wokenFor = nil
}

func (q *queue[T]) wakeClass(c *class[T]) { q.wake(c.groups.First()) }

// wakeWatchers follows the coming or going of an instance of request.
func (q *queue[T]) wakeWatchers(request *placement.Request) {
	if len(q.classes) > 0 {
		q.forLabels.Matching(request, q.wakeClass)
	}
}

// wakeForRoom wakes a class because a node has room for it.
func (q *queue[T]) wakeForRoom(c *class[T], node string) {
	const mostNoted = 8
	g := c.groups.First()
	wantsOnlyRoom := c.obstacle.Shared && len(c.obstacle.Watch) == 0
	switch {
	case !wantsOnlyRoom || len(g.wokenFor) == mostNoted:
		q.wake(g)
	case !g.IsAwake():
		q.setAwake(g, true)
		g.wokenFor = []string{node}
	case g.wokenFor != nil:
		g.wokenFor = append(g.wokenFor, node)
	}
}

// withdraw takes a group out of the queue.
func (q *queue[T]) withdraw(g *Group[T]) {
	q.setAwake(g, false)
	q.leaveClass(g)
}

func (q *queue[T]) leaveClass(g *Group[T]) {
	c := g.class
	if c == nil {
		return
	}
	wasFirst := c.groups.First() == g
	q.setClass(g, nil)
	// Those behind it have slept on the strength of its failure.
	if wasFirst && c.groups.Len() > 0 {
		q.wakeClass(c)
	}
}

// park puts a group that has just failed to sleep.
func (q *queue[T]) park(g *Group[T], obstacle placement.Obstacle) {
	q.setAwake(g, false)
	key := classKey[T]{sole: g}
	if obstacle.Shared {
		key = classKey[T]{shape: g.Request.Shape()}
	}
	if g.class == nil || g.class.key != key {
		q.leaveClass(g)
		c := q.classes[key]
		if c == nil {
			q.setClass(g, &class[T]{key: key, groups: heap.New(q.classOrder, nil), obstacle: obstacle, request: &g.Request})
			return
		}
		q.setClass(g, c)
	}
	if g.class.groups.First() == g {
		q.setObstacle(g.class, obstacle)
	}
}

func (q *queue[T]) setAwake(g *Group[T], awake bool) {
	if g.IsAwake() == awake {
		return
	}
	if q.journal.Recording() {
		q.journal.OnUndo(func() { q.setAwake(g, !awake) })
	}
	g.wokenFor = nil
	if awake {
		q.awake.Add(g)
	} else {
		q.awake.Remove(g)
	}
}

// setClass moves a group from one class to another. Either may be nil, and a class exists while it has a group.
func (q *queue[T]) setClass(g *Group[T], to *class[T]) {
	from := g.class
	if q.journal.Recording() {
		q.journal.OnUndo(func() { q.setClass(g, from) })
	}
	g.class = to
	if from != nil {
		from.groups.Remove(g)
		if from.groups.Len() == 0 {
			q.unregister(from)
		}
	}
	if to != nil {
		to.groups.Add(g)
		if to.groups.Len() == 1 {
			q.register(to)
		}
	}
	from.noteFirst()
	to.noteFirst()
}

func (q *queue[T]) setObstacle(c *class[T], obstacle placement.Obstacle) {
	if q.journal.Recording() {
		before := c.obstacle
		q.journal.OnUndo(func() { q.setObstacle(c, before) })
	}
	q.unwatch(c)
	c.obstacle = obstacle
	q.watch(c)
}

func (q *queue[T]) register(c *class[T]) {
	q.classes[c.key] = c
	if c.key.sole != nil {
		q.singular[c] = struct{}{}
	}
	for name := range c.request.Attributes() {
		q.attributes[name]++
	}
	q.watch(c)
}

func (q *queue[T]) unregister(c *class[T]) {
	q.unwatch(c)
	for name := range c.request.Attributes() {
		q.attributes[name]--
		if q.attributes[name] == 0 {
			delete(q.attributes, name)
		}
	}
	delete(q.singular, c)
	delete(q.classes, c.key)
}

func (q *queue[T]) watch(c *class[T]) {
	for _, selector := range c.obstacle.Watch {
		c.watches = append(c.watches, q.forLabels.Add(selector, c))
	}
	if !c.obstacle.Room {
		return
	}
	reach := c.request.Reach()
	if q.forRoom[reach] == nil {
		q.forRoom[reach] = map[*class[T]]struct{}{}
	}
	q.forRoom[reach][c] = struct{}{}
}

func (q *queue[T]) unwatch(c *class[T]) {
	for _, w := range c.watches {
		q.forLabels.Remove(w)
	}
	c.watches = c.watches[:0]
	reach := c.request.Reach()
	delete(q.forRoom[reach], c)
	if len(q.forRoom[reach]) == 0 {
		delete(q.forRoom, reach)
	}
}
