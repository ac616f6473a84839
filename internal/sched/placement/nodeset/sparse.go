package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// Sparse stores only the words that have a member, so a set for each value of
// NODE_ID costs memory in proportion to the nodes, not to their square.
type Sparse struct {
	words []word // by position; none is zero
}

type word struct {
	at   int
	bits uint64
}

func (s *Sparse) find(at int) (int, bool) {
	low, high := 0, len(s.words)
	if high > 0 && s.words[high-1].at <= at {
		low = high - 1 // sets are mostly filled in order
	}
	for low < high {
		if middle := (low + high) >> 1; s.words[middle].at < at {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(s.words) && s.words[low].at == at
}

// Has reports whether node i is in the set.
func (s *Sparse) Has(i int) bool {
	k, found := s.find(i >> 6)
	return found && s.words[k].bits&(1<<(i&63)) != 0
}

// Put makes node i a member or not.
func (s *Sparse) Put(i int, member bool) {
	bit := uint64(1) << (i & 63)
	switch k, found := s.find(i >> 6); {
	case member && found:
		s.words[k].bits |= bit
	case member:
		s.words = slices.Insert(s.words, k, word{i >> 6, bit})
	case found:
		if s.words[k].bits &^= bit; s.words[k].bits == 0 {
			s.words = slices.Delete(s.words, k, k+1)
		}
	}
}

// Clear empties the set and keeps its memory.
func (s *Sparse) Clear() { s.words = s.words[:0] }

// Empty reports whether the set has no node.
func (s *Sparse) Empty() bool { return len(s.words) == 0 }

// Words is the number of stored words: the cost of one pass.
func (s *Sparse) Words() int { return len(s.words) }

// Count is the number of nodes.
func (s *Sparse) Count() int {
	count := 0
	for _, w := range s.words {
		count += bits.OnesCount64(w.bits)
	}
	return count
}

// AddTo adds these nodes to d.
func (s *Sparse) AddTo(d Dense) {
	for _, w := range s.words {
		d[w.at] |= w.bits
	}
}

// DropFrom drops these nodes from d.
func (s *Sparse) DropFrom(d Dense) {
	for _, w := range s.words {
		d[w.at] &^= w.bits
	}
}

// Move drops these nodes from one set and adds them to another, or the same, in one pass.
func (s *Sparse) Move(from, to Dense) {
	to = to[:len(from)]
	for _, w := range s.words {
		from[w.at] &^= w.bits
		to[w.at] |= w.bits
	}
}

// Narrow drops every other node from d.
func (s *Sparse) Narrow(d Dense) {
	next := 0
	for _, w := range s.words {
		if next < w.at {
			clear(d[next:w.at])
		}
		d[w.at] &= w.bits
		next = w.at + 1
	}
	clear(d[next:])
}

// Among yields, in order, the members that d has too.
func (s *Sparse) Among(d Dense) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, w := range s.words {
			for both := w.bits & d[w.at]; both != 0; both &= both - 1 {
				if !yield(w.at<<6 | bits.TrailingZeros64(both)) {
					return
				}
			}
		}
	}
}
