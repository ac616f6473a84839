package placement

import (
	"cmp"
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
// of children in each branch. A removal outdates one entry on each level.
//
// Entries are corrected only when they come to the top. That is exact as long as
// counts only fall; where they also rise, the order is near enough.
type Crowd[T any] struct {
	engine  *Engine
	request *Request
	perNode *counter
	// byRank puts the worse affinity rank before all else.
	byRank bool
	root   branch[T]
	order  *heap.Order[*branch[T]]
	leaves map[*node]*branch[T]
}

// CrowdMember is an instance in a Crowd.
type CrowdMember[T any] struct {
	Value      T
	Allocation *Allocation
	Order      int
}

type branch[T any] struct {
	parent   *branch[T]
	children heap.Heap[*branch[T]]
	byDomain map[any]*branch[T]
	// A leaf has a node, and its members with the highest order last.
	node    *node
	members []CrowdMember[T]

	// key is the badness of its worst member, from its own level down, as last seen.
	key   []int
	place int32
}

// NewCrowd judges members, which must all hold a node, by the spreads of req.
func NewCrowd[T any](e *Engine, req *Request, members []CrowdMember[T], byRank bool) *Crowd[T] {
	defer e.end(e.begin())
	c := &Crowd[T]{engine: e, request: req, perNode: req.ownPerNode(), byRank: byRank, leaves: map[*node]*branch[T]{}}
	c.order = &heap.Order[*branch[T]]{
		Less:  func(a, b *branch[T]) bool { return slices.Compare(a.key, b.key) > 0 },
		Place: func(b *branch[T]) *int32 { return &b.place },
	}
	slices.SortFunc(members, func(a, b CrowdMember[T]) int { return cmp.Compare(a.Order, b.Order) })
	e.meter.Spend(200 * len(members))
	for _, m := range members {
		leaf := c.leafOf(m.Allocation.node)
		leaf.members = append(leaf.members, m)
	}
	c.fill(&c.root, 0)
	return c
}

func (c *Crowd[T]) leafOf(n *node) *branch[T] {
	if leaf := c.leaves[n]; leaf != nil {
		return leaf
	}
	req := c.request
	path := []any{c.merit(n)[0]}
	for _, spread := range req.counters[req.shape.spreads:] {
		path = append(path, n.value(c.engine.column(spread.scope)))
	}
	b := &c.root
	for _, domain := range append(path, n) {
		if b.byDomain == nil {
			b.byDomain = map[any]*branch[T]{}
		}
		if b.byDomain[domain] == nil {
			b.byDomain[domain] = &branch[T]{parent: b}
		}
		b = b.byDomain[domain]
	}
	b.node, c.leaves[n] = n, b
	return b
}

// fill puts the children of b, which is at a depth, in its heap.
func (c *Crowd[T]) fill(b *branch[T], depth int) {
	b.children = heap.New(c.order, nil)
	for _, child := range b.byDomain {
		c.fill(child, depth+1)
		_, child.key = c.worst(child, depth+1)
		child.key = child.key[depth:]
		b.children.Add(child)
	}
	b.byDomain = nil
}

func (c *Crowd[T]) merit(n *node) []int {
	defer c.engine.end(c.engine.lent)
	merit := c.engine.merit(c.request, n)
	if !c.byRank {
		merit[0] = 0
	}
	return merit
}

// worst returns the leaf of b's worst member, and that member's badness on every level.
func (c *Crowd[T]) worst(b *branch[T], depth int) (leaf *branch[T], badness []int) {
	if b.node != nil {
		c.engine.meter.Spend(300)
		onNode := c.engine.tally(c.perNode).counts[b.node.self]
		return b, append(c.merit(b.node), onNode, b.members[len(b.members)-1].Order)
	}
	for {
		top := b.children.First()
		leaf, badness = c.worst(top, depth+1)
		if slices.Equal(top.key, badness[depth:]) {
			return leaf, badness
		}
		b.children.Remove(top)
		top.key = badness[depth:]
		b.children.Add(top)
		if b.children.First() == top {
			return leaf, badness
		}
	}
}

// Pop takes out the worst placed member, and reports whether there was one.
func (c *Crowd[T]) Pop() (value T, ok bool) {
	defer c.engine.end(c.engine.begin())
	if c.root.children.Len() == 0 {
		return value, false
	}
	b, _ := c.worst(&c.root, 0)
	last := len(b.members) - 1
	value, b.members = b.members[last].Value, b.members[:last]
	for ; b.parent != nil && len(b.members)+b.children.Len() == 0; b = b.parent {
		b.parent.children.Remove(b)
	}
	return value, true
}
