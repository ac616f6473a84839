// Package indexset reads, holds and writes sets of a job's indexes, such as 3,7,10-20.
package indexset

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// Set has a bit for each index up to its highest. A list of ranges would mostly be smaller,
// but has no useful bound: in a large sweep, every other index may fail.
type Set []byte

// Parse reads indexes, ranges and ranges with a step: 3,7,10-20,100-200:50. None may be above highest, or be given twice.
func Parse(text string, highest int) (set Set, err error) {
	for item := range strings.SplitSeq(text, ",") {
		first, last, step, ok := parseRange(item)
		switch {
		case !ok:
			return nil, fmt.Errorf("%.40q is not an index or a range; write them as 3,7,10-20, or 0-100:5 for every fifth", item)
		case last < first:
			return nil, fmt.Errorf("the range %d-%d runs backwards; write %[2]d-%[1]d", first, last)
		case last > highest:
			return nil, fmt.Errorf("%d is above the highest index, %d", last, highest)
		}
		for index := first; index <= last; index += min(step, highest) {
			if set.Has(index) {
				return nil, fmt.Errorf("%d is given twice; drop one", index)
			}
			set.Add(index)
			// A long range goes on a byte at a time, as a request may hold a thousand of them.
			for step == 1 && index+1 == 8*len(set) && index+8 <= last {
				set, index = append(set, 0xff), index+8
			}
		}
	}
	return set, nil
}

func parseRange(item string) (first, last, step int, ok bool) {
	ok = true
	number := func(text string) int {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		ok = ok && err == nil
		return int(n)
	}
	span, stepText, hasStep := strings.Cut(item, ":")
	from, to, isRange := strings.Cut(span, "-")
	first = number(from)
	last, step = first, 1
	if isRange {
		last = number(to)
	}
	if hasStep {
		step = number(stepText)
	}
	return first, last, step, ok && step > 0 && (isRange || !hasStep)
}

// Has reports whether index is in the set.
func (s Set) Has(index int) bool { return index/8 < len(s) && s[index/8]&(1<<(index%8)) != 0 }

// Add puts an index in. It may write to memory that a copy of s shares.
func (s *Set) Add(index int) {
	for len(*s) <= index/8 {
		*s = append(*s, 0)
	}
	(*s)[index/8] |= 1 << (index % 8)
}

// Remove takes an index out, also from the copies that share its memory.
func (s Set) Remove(index int) {
	if s.Has(index) {
		s[index/8] &^= 1 << (index % 8)
	}
}

// Len counts the indexes.
func (s Set) Len() (count int) {
	for _, b := range s {
		count += bits.OnesCount8(b)
	}
	return count
}

// End is one more than the highest index, or 0.
func (s Set) End() int {
	for i := len(s) - 1; i >= 0; i-- {
		if s[i] != 0 {
			return 8*i + bits.Len8(s[i])
		}
	}
	return 0
}

// Union returns a new set with the indexes of both.
func Union(a, b Set) Set {
	union := make(Set, max(len(a), len(b)))
	copy(union, a)
	for i := range b {
		union[i] |= b[i]
	}
	return union
}

// All yields the indexes in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, b := range s {
			for ; b != 0; b &= b - 1 {
				if !yield(8*i + bits.TrailingZeros8(b)) {
					return
				}
			}
		}
	}
}

// String writes the set as [Parse] reads it. The empty set is "".
func (s Set) String() string {
	var text []byte
	for index := range s.All() {
		follows := index > 0 && s.Has(index-1)
		switch {
		case follows && s.Has(index+1):
			continue
		case follows:
			text = append(text, '-')
		case len(text) > 0:
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(index), 10)
	}
	return string(text)
}
