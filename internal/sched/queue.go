package sched

import (
	"time"

	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// queue holds the groups that have waiting members. Every change to it goes
// through setAwake, setClass or setObstacle, which record their inverses.
type queue[T any] struct {
	journal *undo.Journal
	// active has, in no order, the accounts with a group that is awake or a lane that is offered room.
	active  []*Account[T]
	classes map[classKey[T]]*class[T]

	// The rest index the classes by what could help them.

	// pools has those that running work could help by ending, and lanes counts their lanes.
	pools map[poolKey]*pool[T]
	lanes int
	// poolList has the same pools, in about the order in which they lie in memory. A pass over very many is then several times as fast.
	poolList []*pool[T]
	// cappedAccounts have some that wait for their caps.
	cappedAccounts map[*Account[T]]struct{}
	// forLabels has those that an instance could help by coming or going.
	forLabels placement.Watchlist[*class[T]]
	// forNodes has those that a node's change could help by more than its room.
	forNodes map[*class[T]]struct{}
	// forAnyRoom has those of leads, whose other parts may wait for room in any pool.
	forAnyRoom map[*class[T]]struct{}
	// attributes counts, for each attribute, the classes whose rules read it.
	attributes map[string]int

	awakeOrder, classOrder *heap.Order[*Group[T]]
	offerOrder             *heap.Order[*lane[T]]
}

// class is an equivalence class of sleeping groups.
type class[T any] struct {
	// turn and since are those of its first member.
	turn  Turn
	since int64
	treeNode[T]
	lane *lane[T] // nil if it is in none

	key      classKey[T]
	groups   heap.Heap[*Group[T]]
	obstacle placement.Obstacle
	// request is that of any of its groups, as they all ask for the same.
	request  *placement.Request
	watches  []*placement.Watch[*class[T]]
	hopeless hopelessness
}

// classKey has all that decides whether a group can be placed.
type classKey[T any] struct {
	account *Account[T]
	capped  bool
	// sole is set, and the rest is not, for a group whose obstacle is its own, such as a limit on its own instances.
	sole *Group[T]

	shape    placement.Shape
	together int
	caps     uint64
	// underCaps, with caps, is all that counts for a group that is capped.
	underCaps uint64
	// These decide which reserved room it may use.
	lifetime    time.Duration
	program     string
	script      uint8
	preemptible bool
}

func (g *Group[T]) classKey(obstacle placement.Obstacle, capped bool) classKey[T] {
	key := classKey[T]{account: g.account, capped: capped}
	if !obstacle.Shared || g.reservation != nil {
		key.sole = g
		return key
	}
	if capped {
		key.caps, key.underCaps = capsKey(g.caps), capsKey(g.needsUnderCaps())
		return key
	}
	key.shape, key.together, key.preemptible = g.Request.Shape(), g.together(), g.turn.preemptible
	if len(g.caps) > 0 {
		key.caps = capsKey(g.caps)
	}
	if obstacle.Room || obstacle.Neighbours {
		key.lifetime, key.program = g.lifetime(), g.spec().Program()
		if key.lifetime == 0 { // only then does its history decide where it may backfill
			key.script = scriptOf(g.spec().Command)
		}
	}
	return key
}

// noteFirst follows a change to the groups of a class, or to their members. c may be nil.
func (c *class[T]) noteFirst() {
	if c == nil || c.groups.Len() == 0 {
		return
	}
	g := c.groups.First()
	if c.turn == g.turn && c.since == g.since() {
		return
	}
	if c.lane != nil {
		c.lane.root = c.lane.root.without(c)
	}
	c.turn, c.since = g.turn, g.since()
	if c.lane != nil {
		c.enterTree()
	}
}

func newQueue[T any](journal *undo.Journal) queue[T] {
	comesFirst := func(a, b *Group[T]) bool { return a.turn.compare(&b.turn) < 0 }
	return queue[T]{
		journal:    journal,
		awakeOrder: &heap.Order[*Group[T]]{Less: comesFirst, Place: func(g *Group[T]) *int32 { return &g.inAwake }},
		classOrder: &heap.Order[*Group[T]]{Less: comesFirst, Place: func(g *Group[T]) *int32 { return &g.inClass }},
		offerOrder: &heap.Order[*lane[T]]{
			Less:  func(a, b *lane[T]) bool { return a.from.compare(&b.from) < 0 },
			Place: func(l *lane[T]) *int32 { return &l.inOffered },
		},
		classes:        map[classKey[T]]*class[T]{},
		pools:          map[poolKey]*pool[T]{},
		cappedAccounts: map[*Account[T]]struct{}{},
		forNodes:       map[*class[T]]struct{}{},
		forAnyRoom:     map[*class[T]]struct{}{},
		attributes:     map[string]int{},
	}
}

// wake has a group tried again.
func (q *queue[T]) wake(g *Group[T]) { q.setAwake(g, true) }

func (q *queue[T]) wakeClass(c *class[T]) { q.wake(c.groups.First()) }

// wakeWatchers follows the coming or going of an instance of request.
func (q *queue[T]) wakeWatchers(request *placement.Request) {
	if len(q.classes) > 0 {
		q.forLabels.Matching(request, q.wakeClass)
	}
}

func (q *queue[T]) wakeCapped(a *Account[T]) {
	for c := range a.capped {
		q.wakeClass(c)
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
func (q *queue[T]) park(g *Group[T], obstacle placement.Obstacle, capped bool) {
	q.setAwake(g, false)
	key := g.classKey(obstacle, capped)
	if g.class == nil || g.class.key != key {
		q.leaveClass(g)
		c := q.classes[key]
		if c == nil {
			q.setClass(g, &class[T]{key: key, groups: heap.New(q.classOrder, nil), obstacle: obstacle, request: &g.Request})
			return
		}
		q.setClass(g, c)
	}
	c := g.class
	isSame := c.obstacle.Shared == obstacle.Shared && c.obstacle.Room == obstacle.Room &&
		c.obstacle.Neighbours == obstacle.Neighbours && len(c.obstacle.Watch)+len(obstacle.Watch) == 0
	if c.groups.First() == g && !isSame {
		q.setObstacle(c, obstacle)
	}
}

func (q *queue[T]) setAwake(g *Group[T], awake bool) {
	if g.IsAwake() == awake {
		return
	}
	if q.journal.Recording() {
		q.journal.OnUndo(func() { q.setAwake(g, !awake) })
	}
	if awake {
		g.account.awake.Add(g)
	} else {
		g.account.awake.Remove(g)
	}
	q.noteActivity(g.account)
}

// noteActivity keeps q.active true for one account.
func (q *queue[T]) noteActivity(a *Account[T]) {
	isActive := a.awake.Len()+a.offered.Len() > 0
	switch {
	case isActive && a.inActive == 0:
		q.active = append(q.active, a)
		a.inActive = len(q.active)
	case !isActive && a.inActive != 0:
		last := q.active[len(q.active)-1]
		q.active[a.inActive-1], last.inActive = last, a.inActive
		q.active, a.inActive = q.active[:len(q.active)-1], 0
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
		from.noteFirst()
		if from.groups.Len() == 0 {
			q.unregister(from)
		}
	}
	if to != nil {
		to.groups.Add(g)
		to.noteFirst()
		if to.groups.Len() == 1 {
			q.register(to)
		}
	}
}

func (q *queue[T]) setObstacle(c *class[T], obstacle placement.Obstacle) {
	if q.journal.Recording() {
		before := c.obstacle
		q.journal.OnUndo(func() { q.setObstacle(c, before) })
	}
	// It stays in its lane if it can: an empty lane would go, and its offer with it.
	staysInLane := c.lane != nil && (obstacle.Room || obstacle.Neighbours)
	if staysInLane {
		c.lane.root = c.lane.root.without(c)
	} else if c.lane != nil {
		q.leaveLane(c)
	}
	q.unwatch(c)
	c.obstacle = obstacle
	if staysInLane {
		c.enterTree()
	}
	q.watch(c)
}

func (q *queue[T]) register(c *class[T]) {
	q.classes[c.key] = c
	for name := range c.request.Attributes() {
		q.attributes[name]++
	}
	q.watch(c)
	if !c.key.capped {
		return
	}
	a := c.key.account
	if a.capped == nil {
		a.capped = map[*class[T]]struct{}{}
	}
	a.capped[c], q.cappedAccounts[a] = struct{}{}, struct{}{}
}

func (q *queue[T]) unregister(c *class[T]) {
	q.unwatch(c)
	if c.lane != nil {
		q.leaveLane(c)
	}
	for name := range c.request.Attributes() {
		q.attributes[name]--
		if q.attributes[name] == 0 {
			delete(q.attributes, name)
		}
	}
	delete(q.classes, c.key)
	a := c.key.account
	delete(a.capped, c)
	if len(a.capped) == 0 {
		delete(q.cappedAccounts, a)
	}
}

func (q *queue[T]) watch(c *class[T]) {
	o := &c.obstacle
	for _, selector := range o.Watch {
		c.watches = append(c.watches, q.forLabels.Add(selector, c))
	}
	if !c.key.capped && (!o.Room || !o.Shared || len(o.Watch) > 0) {
		q.forNodes[c] = struct{}{}
	}
	if !c.key.capped && c.key.sole != nil && c.key.sole.isPart {
		q.forAnyRoom[c] = struct{}{}
	}
	if c.lane == nil && (o.Room || o.Neighbours) {
		q.joinLane(c)
	}
}

func (q *queue[T]) unwatch(c *class[T]) {
	for _, w := range c.watches {
		q.forLabels.Remove(w)
	}
	c.watches = c.watches[:0]
	delete(q.forNodes, c)
	delete(q.forAnyRoom, c)
}
