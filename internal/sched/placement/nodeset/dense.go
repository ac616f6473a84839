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

// And keeps the nodes that o has too.
func (d Dense) And(o Dense) {
	o = o[:len(d)]
	for len(d) >= 4 && len(o) >= 4 {
		d[0], d[1], d[2], d[3] = d[0]&o[0], d[1]&o[1], d[2]&o[2], d[3]&o[3]
		d, o = d[4:], o[4:]
	}
	for i, w := range o {
		d[i] &= w
	}
}

// AndNot drops the nodes of o. It is quickest if those are few, as the nodes that are down or cordoned usually are.
func (d Dense) AndNot(o Dense) {
	skip := o.leadingZeros()
	d, o = d[skip:], o[skip:len(d)]
	for i, w := range o {
		d[i] &^= w
	}
}

// leadingZeros counts the empty words at the start, in eights.
func (d Dense) leadingZeros() int {
	rest := d
	for len(rest) >= 8 && rest[0]|rest[1]|rest[2]|rest[3]|rest[4]|rest[5]|rest[6]|rest[7] == 0 {
		rest = rest[8:]
	}
	return len(d) - len(rest)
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
	for i, w := range o[:len(d)] {
		if d[i]&^w != 0 {
			return false
		}
	}
	return true
}

// Empty reports whether the set has no node.
func (d Dense) Empty() bool {
	d = d[d.leadingZeros():]
	for _, w := range d {
		if w != 0 {
			return false
		}
	}
	return true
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
