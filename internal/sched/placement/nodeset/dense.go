// Package nodeset holds sets of dense node numbers, and the word-wide algebra
// that placement filters with.
package nodeset

import (
	"iter"
	"math/bits"
)

// Dense has one bit for every node number. Sets that meet in an operation have
// the same length.
type Dense []uint64

// Has reports whether node i is in the set.
func (d Dense) Has(i int) bool { return d[i>>6]&(1<<(i&63)) != 0 }

// Put makes node i a member or not.
func (d Dense) Put(i int, member bool) {
	if member {
		d[i>>6] |= 1 << (i & 63)
	} else {
		d[i>>6] &^= 1 << (i & 63)
	}
}

// A block is a line of the processor's cache. The passes that every placement makes go by
// blocks, and are written out, as the compiler does not unroll loops; that halves their time.
type block = [blockWords]uint64

const blockWords = 8

func (d Dense) blockAt(i int) *block { return (*block)(d[i : i+blockWords]) }

// And keeps the nodes that o has too.
func (d Dense) And(o Dense) {
	i := 0
	for o = o[:len(d)]; i+blockWords <= len(d); i += blockWords {
		x, y := d.blockAt(i), o.blockAt(i)
		x[0], x[1], x[2], x[3] = x[0]&y[0], x[1]&y[1], x[2]&y[2], x[3]&y[3]
		x[4], x[5], x[6], x[7] = x[4]&y[4], x[5]&y[5], x[6]&y[6], x[7]&y[7]
	}
	for ; i < len(d); i++ {
		d[i] &= o[i]
	}
}

// AndNot drops the nodes of o.
func (d Dense) AndNot(o Dense) {
	i := 0
	for o = o[:len(d)]; i+blockWords <= len(d); i += blockWords {
		x, y := d.blockAt(i), o.blockAt(i)
		x[0], x[1], x[2], x[3] = x[0]&^y[0], x[1]&^y[1], x[2]&^y[2], x[3]&^y[3]
		x[4], x[5], x[6], x[7] = x[4]&^y[4], x[5]&^y[5], x[6]&^y[6], x[7]&^y[7]
	}
	for ; i < len(d); i++ {
		d[i] &^= o[i]
	}
}

// Or adds the nodes of o.
func (d Dense) Or(o Dense) {
	for i, w := range o[:len(d)] {
		d[i] |= w
	}
}

// Meets reports whether the sets share a node.
func (d Dense) Meets(o Dense) bool {
	for i, w := range o[:len(d)] {
		if d[i]&w != 0 {
			return true
		}
	}
	return false
}

// Within reports whether o has every node of d.
func (d Dense) Within(o Dense) bool {
	i, outside := 0, uint64(0)
	for o = o[:len(d)]; i+blockWords <= len(d) && outside == 0; i += blockWords {
		x, y := d.blockAt(i), o.blockAt(i)
		outside = x[0]&^y[0] | x[1]&^y[1] | x[2]&^y[2] | x[3]&^y[3] | x[4]&^y[4] | x[5]&^y[5] | x[6]&^y[6] | x[7]&^y[7]
	}
	for ; i < len(d) && outside == 0; i++ {
		outside = d[i] &^ o[i]
	}
	return outside == 0
}

// Empty reports whether the set has no node.
func (d Dense) Empty() bool {
	i, members := 0, uint64(0)
	for ; i+blockWords <= len(d) && members == 0; i += blockWords {
		x := d.blockAt(i)
		members = x[0] | x[1] | x[2] | x[3] | x[4] | x[5] | x[6] | x[7]
	}
	for ; i < len(d) && members == 0; i++ {
		members = d[i]
	}
	return members == 0
}

// Count is the number of nodes.
func (d Dense) Count() int {
	count := 0
	for _, w := range d {
		count += bits.OnesCount64(w)
	}
	return count
}

// From yields the members from start on, in order. The loop may drop the member
// that it is given.
func (d Dense) From(start int) iter.Seq[int] {
	return func(yield func(int) bool) {
		skip := uint64(1)<<(start&63) - 1
		for at := start >> 6; at < len(d); at++ {
			for w := d[at] &^ skip; w != 0; w &= w - 1 {
				if !yield(at<<6 | bits.TrailingZeros64(w)) {
					return
				}
			}
			skip = 0
		}
	}
}

// All yields every member, as From does.
func (d Dense) All() iter.Seq[int] { return d.From(0) }
