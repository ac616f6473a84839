package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// sorted reads a batch in order of key, and gives only the last record of each.
//
// A large change puts a million records through here, beside the writer. So they stay where they
// are, and what is sorted has no pointer: a map of them cost the collector more than the change did.
type sorted struct {
	data []byte
	// rest has the records that are yet to be taken.
	rest []position
}

type position struct {
	// prefix is the start of the key, which settles most comparisons.
	prefix uint64
	at     int
}

func (b *Batch) sorted() *sorted {
	count := 0
	for rest := *b; rest.Size() > 0; count++ {
		rest.take()
	}
	s := &sorted{data: b.data, rest: make([]position, count)}
	rest := *b
	for i := range s.rest {
		at := b.Size() - rest.Size()
		var prefix [8]byte
		copy(prefix[:], rest.take().key)
		s.rest[i] = position{binary.BigEndian.Uint64(prefix[:]), at}
	}
	// The latest of each key comes first, and so is the one that stays.
	slices.SortFunc(s.rest, func(p, q position) int { return cmp.Or(s.compareKeys(p, q), q.at-p.at) })
	s.rest = slices.CompactFunc(s.rest, func(p, q position) bool { return s.compareKeys(p, q) == 0 })
	return s
}

func (s *sorted) compareKeys(p, q position) int {
	if p.prefix != q.prefix {
		return cmp.Compare(p.prefix, q.prefix)
	}
	return bytes.Compare(firstEntry(s.data[p.at:]).key, firstEntry(s.data[q.at:]).key)
}

func (s *sorted) isEmpty() bool { return len(s.rest) == 0 }

func (s *sorted) first() entry { return firstEntry(s.data[s.rest[0].at:]) }

// takeWith takes the record with the lowest key from s or from a chunk of the base, of which one at least
// has any. It reports whether that changes the chunk: s replaces or deletes a record, or adds one.
func (s *sorted) takeWith(chunk *Batch) (e entry, changes bool) {
	if s.isEmpty() {
		return chunk.take(), false
	}
	e = s.first()
	order := 1
	if chunk.Size() > 0 {
		order = bytes.Compare(firstEntry(chunk.data).key, e.key)
	}
	if order < 0 {
		return chunk.take(), false
	}
	if order == 0 {
		chunk.take()
	}
	s.rest = s.rest[1:]
	return e, order == 0 || e.value != nil
}
