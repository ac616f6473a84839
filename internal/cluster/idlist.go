package cluster

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/grow"
)

// idList holds things in order of their ids, which nearly always grow. It appends
// in constant time and pages in order, which a map would not.
type idList[T any] struct {
	entries []idEntry[T]
	holes   int
}

type idEntry[T any] struct {
	id   uint64
	item *T // nil once it is dropped
}

// search is written out, as a comparison through a function would take most of a lookup's time.
func (l *idList[T]) search(id uint64) (at int, found bool) {
	at, end := 0, len(l.entries)
	// It is no further from the end than its id is from the last. With no gap between them, it is just there.
	if end > 0 && l.entries[end-1].id-id < uint64(end) {
		at = end - 1 - int(l.entries[end-1].id-id)
		if l.entries[at].id == id {
			return at, true
		}
	}
	for at < end {
		middle := (at + end) / 2
		if l.entries[middle].id < id {
			at = middle + 1
		} else {
			end = middle
		}
	}
	return at, at < len(l.entries) && l.entries[at].id == id
}

func (l *idList[T]) add(id uint64, item *T) {
	if len(l.entries) == 0 || id > l.entries[len(l.entries)-1].id {
		l.entries = grow.Append(l.entries, idEntry[T]{id, item})
		return
	}
	at, isHole := l.search(id)
	if isHole {
		l.entries[at].item = item
		l.holes--
		return
	}
	l.entries = slices.Insert(l.entries, at, idEntry[T]{id, item})
}

func (l *idList[T]) reserve(count int) { l.entries = slices.Grow(l.entries, count) }

// unadd takes back the latest add, which had the highest id.
func (l *idList[T]) unadd() {
	last := len(l.entries) - 1
	l.entries[last].item = nil
	l.entries = l.entries[:last]
}

func (l *idList[T]) get(id uint64) *T {
	if at, found := l.search(id); found {
		return l.entries[at].item
	}
	return nil
}

// drop leaves a hole, and closes them all in a new list once they are half of it. So a loop under way is not disturbed.
func (l *idList[T]) drop(id uint64) {
	at, _ := l.search(id)
	l.entries[at].item = nil
	if l.holes++; l.holes <= len(l.entries)/2 {
		return
	}
	kept := make([]idEntry[T], 0, 2*l.len())
	for _, e := range l.entries {
		if e.item != nil {
			kept = append(kept, e)
		}
	}
	*l = idList[T]{entries: kept}
}

func (l *idList[T]) len() int { return len(l.entries) - l.holes }

// after yields the items with a greater id, but not those added meanwhile.
func (l *idList[T]) after(id uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		at, _ := l.search(id + 1)
		for _, e := range l.entries[at:] {
			if e.item != nil && !yield(e.item) {
				return
			}
		}
	}
}

// before yields the items with a lesser id, the greatest first. An id of 0 is past them all.
func (l *idList[T]) before(id uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		at := len(l.entries)
		if id != 0 {
			at, _ = l.search(id)
		}
		for _, e := range slices.Backward(l.entries[:at]) {
			if e.item != nil && !yield(e.item) {
				return
			}
		}
	}
}

// from yields the items from the start of a page on, in its order.
func (l *idList[T]) from(page Page) iter.Seq[*T] {
	if page.Newest {
		return l.before(parseID(page.After))
	}
	return l.after(parseID(page.After))
}
