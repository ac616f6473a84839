package placement

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// mostTables bounds the sizes of request whose clearings are remembered.
const mostTables = 32

// clearings remembers each node's [clearing] for the sizes that were lately asked about.
// Without it, each instance of a sweep would look at every preemptible instance in the fleet.
//
// Nodes are taken in blocks of 64, which is one word of a set. A search reads the best of each
// block, and looks into only those that have changed, or whose best it may not use.
type clearings struct {
	tables map[string]*clearingTable
	// clock grows with each change. By node number and by block, changed has the time of the last.
	clock                     uint64
	nodeChanged, blockChanged []uint64
}

type clearingTable struct {
	shape shape
	// perCopy orders nodes by the instances stopped for each that gets room, as suits a gang.
	perCopy bool
	blocks  []*clearingBlock
}

type clearingBlock struct {
	asOf  uint64
	nodes [64]clearing
	// possible has the nodes that have a clearing, and best is the position of the cheapest.
	possible uint64
	best     int
}

func (c *clearings) touch(n *node) {
	if c.tables != nil {
		c.clock++
		c.nodeChanged[n.number], c.blockChanged[n.number/64] = c.clock, c.clock
	}
}

func (c *clearings) forget() { c.tables = nil }

// clearingTable must not be kept past a change to a node or an allocation, which may drop it.
func (ix *index) clearingTable(q shape, perCopy bool) *clearingTable {
	c := &ix.clearings
	if c.tables == nil {
		*c = clearings{tables: map[string]*clearingTable{}, nodeChanged: make([]uint64, 64*ix.width), blockChanged: make([]uint64, ix.width)}
	}
	ix.meter.Spend(300)
	key := fmt.Sprint(q.need, q.extras, perCopy) + string(appendSpots(nil, q.avoids))
	t := c.tables[key]
	if t == nil {
		if len(c.tables) == mostTables {
			clear(c.tables)
		}
		t = &clearingTable{shape: q, perCopy: perCopy, blocks: make([]*clearingBlock, ix.width)}
		c.tables[key] = t
	}
	return t
}

// block brings one of t's blocks up to date.
func (ix *index) block(t *clearingTable, word int) *clearingBlock {
	b, isNew := t.blocks[word], t.blocks[word] == nil
	if !isNew && b.asOf >= ix.clearings.blockChanged[word] {
		return b
	}
	ix.step(300)
	if isNew {
		b = &clearingBlock{}
		t.blocks[word] = b
	}
	b.possible = 0
	for left := ix.all[word]; left != 0; left &= left - 1 {
		at := bits.TrailingZeros64(left)
		if isNew || ix.clearings.nodeChanged[64*word+at] > b.asOf {
			b.nodes[at], _ = ix.clear(ix.nodes[64*word+at], t.shape)
		}
		if b.nodes[at].most > 0 {
			b.possible |= 1 << at
		}
	}
	b.best, b.asOf = ix.bestIn(t, word, b.possible), ix.clearings.clock
	return b
}

// bestIn is the position of the cheapest among some nodes of a block, or -1.
func (ix *index) bestIn(t *clearingTable, word int, among uint64) int {
	best := -1
	for ; among != 0; among &= among - 1 {
		ix.meter.Spend(10)
		at := bits.TrailingZeros64(among)
		if best < 0 || ix.isCheaper(t, 64*word+at, 64*word+best) {
			best = at
		}
	}
	return best
}

func (t *clearingTable) of(number int) *clearing { return &t.blocks[number/64].nodes[number%64] }

func (ix *index) isCheaper(t *clearingTable, first, second int) bool {
	a, b := t.of(first), t.of(second)
	order := 0
	if t.perCopy {
		order = cmp.Compare(int64(a.loss.instances)*b.copies, int64(b.loss.instances)*a.copies)
	}
	order = cmp.Or(order, a.loss.compare(b.loss))
	if order == 0 {
		order = strings.Compare(ix.nodes[first].spec.ID, ix.nodes[second].spec.ID)
	}
	return order < 0
}

// cheapest returns the node of set with the cheapest clearing, or nil.
func (ix *index) cheapest(t *clearingTable, set nodeset.Dense) *node {
	best := -1
	for word, among := range set {
		if among == 0 {
			continue
		}
		ix.meter.Spend(15)
		b := ix.block(t, word)
		among &= b.possible
		if among == 0 {
			continue
		}
		at := b.best
		if among&(1<<at) == 0 {
			at = ix.bestIn(t, word, among)
		}
		if best < 0 || ix.isCheaper(t, 64*word+at, best) {
			best = 64*word + at
		}
	}
	if best < 0 {
		return nil
	}
	return ix.nodes[best]
}

// hasUnreservedRoom reports whether evictions could leave room on n for q beside what pass does not open.
// Preemptible work may stay in reserved room, so it is enough that the room would be there without it.
func (ix *index) hasUnreservedRoom(n *node, q shape, pass Pass) (has bool) {
	if !n.isKeptFrom(pass) {
		return true
	}
	ix.withoutEvictable(n, func() { has = ix.fits(n, q, pass) })
	return has
}

// keepClearable drops the nodes that no evictions would leave room for q, and says how many instances the rest could take.
func (ix *index) keepClearable(set nodeset.Dense, q shape, pass Pass) (most int64) {
	t := ix.clearingTable(q, false)
	for word := range set {
		if set[word] != 0 {
			set[word] &= ix.block(t, word).possible
		}
	}
	for i := range set.All() {
		ix.meter.Spend(10)
		if ix.hasUnreservedRoom(ix.nodes[i], q, pass) {
			most += t.of(i).most
		} else {
			set.Put(i, false)
		}
	}
	return most
}
