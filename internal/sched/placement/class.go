package placement

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// classes orders the nodes by free room, for the strategies to walk.
//
// Nodes with the same capacity and the same room free form a class, and one
// evaluation serves them all. How much a request lowers a node's free share
// depends on its capacity, so no one order suits every request; but among nodes
// of nearly the same capacity, a family, it nearly does. Each family is a
// treap by free share, and knows enough to bound what the rest of a walk could find.
type classes struct {
	families []*family
	unused   *class // emptied classes, chained through left
	seed     uint64
}

type family struct {
	key  size
	root *class
	// highest is the largest share in the treap.
	highest float64
	// least and most bound the members' capacities. They only ever widen.
	least, most size
	nodes       nodeset.Sparse
}

type class struct {
	share       float64 // the sum of the free shares of CPU and memory
	free        size
	left, right *class
	roomiest    size // the most of each that is free in this subtree
	capacity    size
	nodes       nodeset.Sparse
	priority    uint64
	family      *family
}

func ratio(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func (s size) shareOf(capacity size) float64 {
	return ratio(s.cpu, capacity.cpu) + ratio(s.memory, capacity.memory)
}

// coarse keeps the top four bits, so a family's capacities differ by an eighth at most.
func coarse(x int64) int64 {
	drop := max(bits.Len64(uint64(x))-4, 0)
	return x >> drop << drop
}

func (x *classes) family(capacity size) *family {
	key := size{coarse(capacity.cpu), coarse(capacity.memory)}
	at := slices.IndexFunc(x.families, func(f *family) bool { return f.key == key })
	if at < 0 {
		at = len(x.families)
		x.families = append(x.families, &family{key: key, least: capacity, most: capacity})
	}
	f := x.families[at]
	f.least = size{min(f.least.cpu, capacity.cpu), min(f.least.memory, capacity.memory)}
	f.most = size{max(f.most.cpu, capacity.cpu), max(f.most.memory, capacity.memory)}
	return f
}

// update moves n to the class of its present room.
func (x *classes) update(n *node) {
	old, capacity := n.class, n.capacity()
	var f *family
	switch {
	case old == nil || old.capacity != capacity:
		f = x.family(capacity)
		if old != nil {
			old.family.nodes.Put(n.number, false)
		}
		f.nodes.Put(n.number, true)
	case old.free == n.free:
		return
	default:
		f = old.family
	}
	want := class{share: n.free.shareOf(capacity), free: n.free, capacity: capacity}
	c := f.root
	for c != nil {
		order := want.compare(c)
		if order == 0 {
			break
		}
		c = *c.child(order)
	}
	if c == nil {
		c = x.unused
		if c == nil {
			c = &class{}
		}
		x.unused = c.left
		x.seed = x.seed*6364136223846793005 + 1442695040888963407
		want.nodes, want.priority, want.family = c.nodes, x.seed, f
		*c = want
		if f.root == nil || c.share > f.highest {
			f.highest = c.share
		}
		f.root = f.root.insert(c)
	}
	c.nodes.Put(n.number, true)
	x.leave(n)
	n.class = c
}

// remove forgets a node that has left the fleet.
func (x *classes) remove(n *node) {
	n.class.family.nodes.Put(n.number, false)
	x.leave(n)
}

func (x *classes) leave(n *node) {
	c := n.class
	n.class = nil
	if c == nil {
		return
	}
	c.nodes.Put(n.number, false)
	if !c.nodes.Empty() {
		return
	}
	f := c.family
	f.root = f.root.remove(c)
	if f.root == nil {
		x.families = slices.DeleteFunc(x.families, func(g *family) bool { return g == f })
	} else if c.share == f.highest {
		for top := f.root; top != nil; top = top.right {
			f.highest = top.share
		}
	}
	c.left, c.right, x.unused = x.unused, nil, c
}

// mayHold is false only if no node has need free.
func (x *classes) mayHold(need size) bool {
	return slices.ContainsFunc(x.families, func(f *family) bool { return f.root.roomiest.holds(need) })
}

// addHolding adds the nodes that have need free, and returns the effort that this took.
func (x *classes) addHolding(set nodeset.Dense, need size) (effort int) {
	for _, f := range x.families {
		effort += 5 + f.root.addHolding(set, need)
	}
	return effort
}

func (c *class) addHolding(set nodeset.Dense, need size) (effort int) {
	for ; c != nil && c.roomiest.holds(need); c = c.right {
		if c.free.holds(need) {
			c.nodes.AddTo(set)
			effort += c.nodes.Words()
		}
		effort += 15 + c.left.addHolding(set, need)
	}
	return effort
}

func (c *class) compare(o *class) int {
	if c.share != o.share {
		return cmp.Compare(c.share, o.share)
	}
	return cmp.Or(cmp.Compare(c.free.cpu, o.free.cpu), cmp.Compare(c.free.memory, o.free.memory),
		cmp.Compare(c.capacity.cpu, o.capacity.cpu), cmp.Compare(c.capacity.memory, o.capacity.memory))
}

func (c *class) child(order int) **class {
	if order < 0 {
		return &c.left
	}
	return &c.right
}

func (c *class) refresh() *class {
	c.roomiest = c.free
	for _, child := range [...]*class{c.left, c.right} {
		if child != nil {
			c.roomiest = size{max(c.roomiest.cpu, child.roomiest.cpu), max(c.roomiest.memory, child.roomiest.memory)}
		}
	}
	return c
}

func (c *class) insert(leaf *class) *class {
	if c == nil {
		return leaf.refresh()
	}
	side := leaf.compare(c)
	child := (*c.child(side)).insert(leaf)
	if child.priority <= c.priority {
		*c.child(side) = child
		return c.refresh()
	}
	*c.child(side) = *child.child(-side)
	*child.child(-side) = c.refresh()
	return child.refresh()
}

func (c *class) remove(target *class) *class {
	if c == target {
		return join(c.left, c.right)
	}
	child := c.child(target.compare(c))
	*child = (*child).remove(target)
	return c.refresh()
}

func join(low, high *class) *class {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority > high.priority:
		low.right = join(low.right, high)
		return low.refresh()
	default:
		high.left = join(low, high.left)
		return high.refresh()
	}
}
