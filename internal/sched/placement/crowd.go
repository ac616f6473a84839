package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth/berth/internal/sched/heap"
)

// Crowd gives a job's instances back one at a time, the worst placed first, while
// the caller removes or moves them. Worst means in the fullest domain of each
// spread in turn, then on the node with the most of the job, then the highest order.
//
// Each removal lowers the count of a whole domain. In one heap of instances, all of
// that domain's would then be out of date, and emptying it would be quadratic. So
// the crowd is a tree: a level for each spread and one for the nodes, with a heap
// of children in each branch. A removal outdates one entry on each level, and
// entries are corrected only when they come to the top.
//
// It copies the counts when it is made, and never asks the engine again. So it can
// be kept from one slice of work to the next, and an instance that is still
// stopping need not count. It does not see what else comes and goes meanwhile.
type Crowd[T any] struct {
	engine *Engine
	// counters has one for each spread, and last the job's own instances on a node.
	counters []*counter
	root     branch[T]
	order    *heap.Order[*branch[T]]

	// The last member to be given back was of this leaf and request.
	lastLeaf    *branch[T]
	lastRequest *Request
	badness     []int // the memory of worst
}

// CrowdMember is an instance in a Crowd.
type CrowdMember[T any] struct {
	Value      T
	Allocation *Allocation
	Order      int

	request *Request
}

type branch[T any] struct {
	parent   *branch[T]
	children heap.Heap[*branch[T]]
	byDomain map[any]*branch[T]

	// A leaf is a node. It has its members, with the highest order last, and for each
	// counter the count of its domain, which it shares with the domain's other nodes.
	members []CrowdMember[T]
	rank    int
	counts  []*int

	// key is the badness of its worst member, from its own level down, as last seen.
	key   []int
	place int32
}

// NewCrowd judges members, which must all hold a node, by the spreads of req.
// With byRank, a worse affinity rank comes before all else.
func NewCrowd[T any](e *Engine, req *Request, members []CrowdMember[T], byRank bool) *Crowd[T] {
	defer e.end(e.begin())
	c := &Crowd[T]{engine: e, counters: append(slices.Clone(req.counters[req.shape.spreads:]), req.ownPerNode())}
	c.order = &heap.Order[*branch[T]]{
		Less:  func(a, b *branch[T]) bool { return slices.Compare(a.key, b.key) > 0 },
		Place: func(b *branch[T]) *int32 { return &b.place },
	}
	slices.SortFunc(members, func(a, b CrowdMember[T]) int { return cmp.Compare(a.Order, b.Order) })
	e.meter.Spend(200 * len(members))
	leaves, counts := map[*node]*branch[T]{}, map[crowdDomain]*int{}
	for _, m := range members {
		n := m.Allocation.node
		if leaves[n] == nil {
			rank := 0
			if byRank {
				rank = e.merit(req, n)[0]
			}
			leaves[n] = c.addLeaf(n, rank, counts)
		}
		m.request = m.Allocation.Request() // the allocation may be gone by its turn
		leaves[n].members = append(leaves[n].members, m)
	}
	c.fill(&c.root, 0)
	return c
}

type crowdDomain struct {
	counter int
	value   *value
}

func (c *Crowd[T]) addLeaf(n *node, rank int, counts map[crowdDomain]*int) *branch[T] {
	c.engine.meter.Spend(500 * len(c.counters))
	b, own := c.root.child(rank), make([]*int, len(c.counters))
	for i, counter := range c.counters {
		tally := c.engine.tally(counter)
		domain := crowdDomain{i, n.value(tally.scope)}
		switch {
		case domain.value == nil:
			counts[domain] = new(math.MaxInt) // a node outside every domain is the worst
		case counts[domain] == nil:
			counts[domain] = new(tally.counts[domain.value])
		}
		b, own[i] = b.child(domain.value), counts[domain]
	}
	b.rank, b.counts = rank, own
	return b
}

func (b *branch[T]) child(domain any) *branch[T] {
	if b.byDomain == nil {
		b.byDomain = map[any]*branch[T]{}
	}
	if b.byDomain[domain] == nil {
		b.byDomain[domain] = &branch[T]{parent: b}
	}
	return b.byDomain[domain]
}

// fill puts the children of b, which is at a depth, in its heap.
func (c *Crowd[T]) fill(b *branch[T], depth int) {
	b.children = heap.New(c.order, nil)
	for _, child := range b.byDomain {
		c.fill(child, depth+1)
		c.worst(child, depth+1)
		child.key = slices.Clone(c.badness[depth:])
		b.children.Add(child)
	}
	b.byDomain = nil
}

// worst returns the leaf of b's worst member, and leaves that member's badness on every level in c.badness.
func (c *Crowd[T]) worst(b *branch[T], depth int) *branch[T] {
	c.engine.meter.Spend(100)
	if len(b.members) > 0 {
		c.badness = append(c.badness[:0], b.rank)
		for _, count := range b.counts {
			c.badness = append(c.badness, *count)
		}
		c.badness = append(c.badness, b.members[len(b.members)-1].Order)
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
	return last.Value, true
}

// Leaves says that the member which Pop last gave is leaving its node, and so counts no longer.
func (c *Crowd[T]) Leaves() {
	for i, count := range c.lastLeaf.counts {
		if *count != math.MaxInt && c.lastRequest.matches(c.counters[i].match) {
			*count--
		}
	}
}
