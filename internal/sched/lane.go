package sched

import (
	"time"

	"github.com/berth/berth/internal/sched/placement"
)

// A pool is the classes that wait for the same kinds of room on the same nodes. It has at most one reservation.
type pool[T any] struct {
	key   poolKey
	lanes map[*Account[T]]*lane[T]
	// list has the same lanes in no order, and is faster to go through.
	list    []*lane[T]
	classes int
	// request is that of some group that has been in the pool.
	request *placement.Request
	offer   offer
	inList  int
}

type poolKey struct {
	reach, kinds string
	// Work that minds its neighbours waits for other things than work that does not.
	mindsNeighbours, preemptible bool
}

func (g *Group[T]) poolKey() poolKey {
	return poolKey{g.Request.Reach(), g.Request.Kinds(), g.Request.MindsNeighbours(), g.turn.preemptible}
}

// A lane is one account's classes in one pool, in turn.
//
// It is a treap, in which each class also has a summary of all those under it. A search
// for the first class that fits some room can then pass over a whole subtree. The order
// among accounts changes with every placement, but the order within one does not, which
// is why there is a tree for each and not one for the pool.
type lane[T any] struct {
	pool    *pool[T]
	account *Account[T]
	root    *class[T]
	inPool  int

	// While the lane is offered room, from is the turn of the first class that has yet to refuse it.
	from      Turn
	inOffered int32
}

// summary is the least that any of some classes asks for, in each respect.
type summary struct {
	need placement.Amounts
	// lifetime is the shortest among those with a time limit, and unlimited says if any has none.
	lifetime  time.Duration
	unlimited bool
	since     int64
	// oldestService is the lowest Job of those that are not expected to end.
	oldestService uint64
}

func (a *summary) add(b *summary) {
	for i := range a.need {
		a.need[i] = min(a.need[i], b.need[i])
	}
	a.lifetime, a.unlimited, a.since = min(a.lifetime, b.lifetime), a.unlimited || b.unlimited, min(a.since, b.since)
	a.oldestService = min(a.oldestService, b.oldestService)
}

// treeNode is a class's part in its lane.
type treeNode[T any] struct {
	left, right *class[T]
	// first is the leftmost class under it, or itself.
	first        *class[T]
	own, subtree summary
}

// weight is a class's priority in the treap. It is a hash, so that a lane's shape depends only on what is in it.
func (c *class[T]) weight() uint64 {
	x := (c.turn.Job + uint64(c.turn.Version)<<40) * 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0xbf58476d1ce4e5b9
}

func (c *class[T]) summed() *class[T] {
	c.subtree, c.first = c.own, c
	if c.left != nil {
		c.first = c.left.first
		c.subtree.add(&c.left.subtree)
	}
	if c.right != nil {
		c.subtree.add(&c.right.subtree)
	}
	return c
}

// with returns the root of the tree under c once leaf is in it.
func (c *class[T]) with(leaf *class[T]) *class[T] {
	switch {
	case c == nil || leaf.weight() > c.weight():
		leaf.left, leaf.right = c.split(&leaf.turn)
		return leaf.summed()
	case leaf.turn.compare(&c.turn) < 0:
		c.left = c.left.with(leaf)
	default:
		c.right = c.right.with(leaf)
	}
	return c.summed()
}

func (c *class[T]) split(at *Turn) (before, rest *class[T]) {
	switch {
	case c == nil:
		return nil, nil
	case c.turn.compare(at) < 0:
		c.right, rest = c.right.split(at)
		return c.summed(), rest
	}
	before, c.left = c.left.split(at)
	return before, c.summed()
}

// without returns the root of the tree under c once target is out of it.
func (c *class[T]) without(target *class[T]) *class[T] {
	switch {
	case c == target:
		return c.left.join(c.right)
	case target.turn.compare(&c.turn) < 0:
		c.left = c.left.without(target)
	default:
		c.right = c.right.without(target)
	}
	return c.summed()
}

func (c *class[T]) join(later *class[T]) *class[T] {
	switch {
	case c == nil:
		return later
	case later == nil:
		return c
	case c.weight() > later.weight():
		c.right = c.right.join(later)
		return c.summed()
	}
	later.left = c.join(later.left)
	return later.summed()
}

// find returns the first class under c, from a turn on, that is wanted. It looks only
// where a summary is promising, which it must be for a wanted class and for all above it.
func (c *class[T]) find(from *Turn, isPromising func(*summary) bool, isWanted func(*class[T]) bool) *class[T] {
	for ; c != nil && isPromising(&c.subtree); c = c.right {
		if from != nil && c.turn.compare(from) < 0 {
			continue
		}
		found := c.left.find(from, isPromising, isWanted)
		if found != nil {
			return found
		}
		if isPromising(&c.own) && isWanted(c) {
			return c
		}
	}
	return nil
}

// joinLane files a class that waits for room, or for neighbours to leave.
func (q *queue[T]) joinLane(c *class[T]) {
	g := c.groups.First()
	key := g.poolKey()
	p := q.pools[key]
	if p == nil {
		p = &pool[T]{key: key, lanes: map[*Account[T]]*lane[T]{}, request: new(g.Request.Sample()), inList: len(q.poolList)}
		q.pools[key], q.poolList = p, append(q.poolList, p)
	}
	l := p.lanes[g.account]
	if l == nil {
		l = &lane[T]{pool: p, account: g.account, inPool: len(p.list)}
		p.lanes[g.account], p.list = l, append(p.list, l)
		q.lanes++
	}
	p.classes++
	c.lane = l
	c.enterTree()
}

func (c *class[T]) enterTree() {
	const none = placement.Never
	g := c.groups.First()
	c.own = summary{need: g.Request.Need(), lifetime: g.lifetime(), since: c.since, oldestService: none}
	if g.Request.IsLasting() {
		c.own.oldestService = c.turn.Job
	}
	if c.own.lifetime == 0 {
		c.own.lifetime, c.own.unlimited = none, true
	}
	if !c.obstacle.Room {
		c.own.need = placement.Amounts{none, none, none}
	}
	c.lane.root = c.lane.root.with(c)
}

func (q *queue[T]) leaveLane(c *class[T]) {
	l, p := c.lane, c.lane.pool
	l.root, c.lane = l.root.without(c), nil
	p.classes--
	if l.root != nil {
		return
	}
	q.endOffer(l)
	q.lanes--
	last := len(p.list) - 1
	p.list[l.inPool], p.list[last].inPool = p.list[last], l.inPool
	p.list[last], p.list = nil, p.list[:last]
	delete(p.lanes, l.account)
	if last == 0 {
		q.dropPool(p)
	}
}

func (q *queue[T]) dropPool(p *pool[T]) {
	delete(q.pools, p.key)
	last := pop(&q.poolList)
	if last != p {
		q.poolList[p.inList], last.inList = last, p.inList
	}
}
