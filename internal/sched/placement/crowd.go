package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth/berth/internal/sched/heap"
)

// Crowd gives a job's instances back one at a time, the worst placed first, while
// the caller removes or moves them. Worst means in the fullest domain of each
// spread in turn, then in the emptiest of each pack, then on the node with the most of the job, then the highest order.
//
// Each removal lowers the count of a whole domain. In one heap of instances, all of
// that domain's would then be out of date, and emptying it would be quadratic. So
// the crowd is a tree: a level for each spread and one for the nodes, with a heap
// of children in each branch. A removal outdates one entry on each level, and
// entries are corrected only when they come to the top.
//
// It copies each count when it first meets the domain, and never asks the engine
// for it again. So it can be built and used over many slices of work, and an instance
// that is still stopping need not count. It does not see what else comes and goes meanwhile.
type Crowd[T any] struct {
	engine  *Engine
	request *Request
	byRank  bool
	// counters has one for each spread and pack, and last the job's own instances on a node.
	counters []*counter
	counts   map[crowdDomain]*int
	root     branch[T]
	leaves   map[*node]*branch[T]
	// unarranged are the leaves that are not yet in their parents' heaps.
	unarranged []*branch[T]
	order      *heap.Order[*branch[T]]

	// The last member to be given back was of this leaf and request.
	lastLeaf    *branch[T]
	lastRequest *Request
	badness     []int // the memory of worst
}

type crowdMember[T any] struct {
	value   T
	order   int
	request *Request
}

type branch[T any] struct {
	parent   *branch[T]
	children heap.Heap[*branch[T]]
	byDomain map[any]*branch[T]

	// A leaf is a node. It has its members, with the highest order last, and for each
	// counter the badness of its domain's count, which it shares with the domain's other nodes.
	members []crowdMember[T]
	rank    int
	counts  []*int

	// key is the badness of its worst member, from its own level down, as last seen.
	key   []int
	place int32
}

// NewCrowd judges by the spreads of req. With byRank, a worse affinity rank comes
// before all else. Add all of its members, and then call [Crowd.Arrange].
func NewCrowd[T any](e *Engine, req *Request, byRank bool) *Crowd[T] {
	c := &Crowd[T]{
		engine: e, request: req, byRank: byRank, counters: append(slices.Clone(req.counters()[req.shape.spreads:]), req.ownPerNode()),
		counts: map[crowdDomain]*int{}, leaves: map[*node]*branch[T]{},
	}
	c.order = &heap.Order[*branch[T]]{
		Less:  func(a, b *branch[T]) bool { return slices.Compare(a.key, b.key) > 0 },
		Place: func(b *branch[T]) *int32 { return &b.place },
	}
	c.root.children = heap.New(c.order, nil)
	return c
}

// Add takes in a member, which must hold a node.
func (c *Crowd[T]) Add(value T, a *Allocation, order int) {
	c.engine.meter.Spend(200)
	leaf := c.leafOf(a.node)
	if leaf.members == nil {
		leaf.members = make([]crowdMember[T], 0, min(len(a.node.allocations), len(a.request.allocations)))
	}
	leaf.members = append(leaf.members, crowdMember[T]{value, order, a.Request()})
}

// Discount takes an allocation that is no member out of the counts.
func (c *Crowd[T]) Discount(a *Allocation) { c.discount(c.leafOf(a.node), a.Request()) }

type crowdDomain struct {
	counter int
	value   *value
}

func (c *Crowd[T]) leafOf(n *node) *branch[T] {
	if leaf, ok := c.leaves[n]; ok {
		return leaf
	}
	e := c.engine
	defer e.end(e.begin())
	e.meter.Spend(500 * len(c.counters))
	rank := 0
	if c.byRank {
		rank = e.merit(c.request, n)[0]
	}
	b, own := c.child(&c.root, rank), make([]*int, len(c.counters))
	for i, counter := range c.counters {
		tally := e.tally(counter)
		domain := crowdDomain{i, n.value(tally.scope)}
		switch {
		case domain.value == nil:
			c.counts[domain] = new(math.MaxInt) // a node outside every domain is the worst
		case c.counts[domain] == nil:
			c.counts[domain] = new(c.request.shape.badness(i, tally.counts[domain.value]))
		}
		b, own[i] = c.child(b, domain.value), c.counts[domain]
	}
	b.rank, b.counts = rank, own
	c.leaves[n], c.unarranged = b, append(c.unarranged, b)
	return b
}

func (c *Crowd[T]) child(b *branch[T], domain any) *branch[T] {
	if b.byDomain == nil {
		b.byDomain = map[any]*branch[T]{}
	}
	if b.byDomain[domain] == nil {
		b.byDomain[domain] = &branch[T]{parent: b, children: heap.New(c.order, nil)}
	}
	return b.byDomain[domain]
}

// Arrange readies the crowd for Pop, and reports whether it has finished. It
// does one node at least, and then stops if shouldPause says so.
func (c *Crowd[T]) Arrange(shouldPause func() bool) bool {
	for len(c.unarranged) > 0 {
		c.arrange(c.unarranged[0])
		c.unarranged = c.unarranged[1:]
		if shouldPause() {
			break
		}
	}
	return len(c.unarranged) == 0
}

// arrange raises the key of each branch above a leaf to the badness of the leaf's worst member.
func (c *Crowd[T]) arrange(leaf *branch[T]) {
	if len(leaf.members) == 0 {
		return
	}
	c.engine.meter.Spend(500 + 20*len(leaf.members))
	slices.SortFunc(leaf.members, func(a, b crowdMember[T]) int { return cmp.Compare(a.order, b.order) })
	level := len(c.counters)
	c.worst(leaf, level+1)
	for b := leaf; b.parent != nil && slices.Compare(c.badness[level:], b.key) > 0; b = b.parent {
		if b.key != nil {
			b.parent.children.Remove(b)
		}
		b.key = append(b.key[:0], c.badness[level:]...)
		b.parent.children.Add(b)
		level = max(level-1, 0)
	}
}

// worst returns the leaf of b's worst member, and leaves that member's badness on every level in c.badness.
func (c *Crowd[T]) worst(b *branch[T], depth int) *branch[T] {
	c.engine.meter.Spend(100)
	if len(b.members) > 0 {
		c.badness = append(c.badness[:0], b.rank)
		for _, count := range b.counts {
			c.badness = append(c.badness, *count)
		}
		c.badness = append(c.badness, b.members[len(b.members)-1].order)
		return b
	}
	for {
		top := b.children.First()
		leaf := c.worst(top, depth+1)
		if slices.Equal(top.key, c.badness[depth:]) {
			return leaf
		}
		b.children.Remove(top)
		copy(top.key, c.badness[depth:])
		b.children.Add(top)
		if b.children.First() == top {
			return leaf
		}
	}
}

// Pop takes out the worst placed member, and reports whether there was one.
func (c *Crowd[T]) Pop() (value T, ok bool) {
	if c.root.children.Len() == 0 {
		return value, false
	}
	b := c.worst(&c.root, 0)
	last := b.members[len(b.members)-1]
	b.members = b.members[:len(b.members)-1]
	c.lastLeaf, c.lastRequest = b, last.request
	for ; b.parent != nil && len(b.members)+b.children.Len() == 0; b = b.parent {
		b.parent.children.Remove(b)
	}
	return last.value, true
}

// Leaves says that the member which Pop last gave is leaving its node, and so counts no longer.
func (c *Crowd[T]) Leaves() { c.discount(c.lastLeaf, c.lastRequest) }

func (c *Crowd[T]) discount(leaf *branch[T], req *Request) {
	for i, count := range leaf.counts {
		if *count != math.MaxInt && req.matches(c.counters[i].match) {
			*count -= c.request.shape.badness(i, 1)
		}
	}
}
