package cluster

import (
	"iter"
	"slices"
)

// idList holds things in order of their ids, which nearly always grow. It appends
// in constant time and pages in order, which a map would not.
type idList[T any] struct {
	ids   []uint64
	items []*T // nil where one was dropped
	holes int
}

func (l *idList[T]) add(id uint64, item *T) {
	if len(l.ids) == 0 || id > l.ids[len(l.ids)-1] {
		l.ids, l.items = append(l.ids, id), append(l.items, item)
		return
	}
	at, isHole := slices.BinarySearch(l.ids, id)
	if isHole {
		l.items[at] = item
		l.holes--
		return
	}
	l.ids, l.items = slices.Insert(l.ids, at, id), slices.Insert(l.items, at, item)
}

func (l *idList[T]) grow(count int) {
	l.ids, l.items = slices.Grow(l.ids, count), slices.Grow(l.items, count)
}

// unadd takes back the latest add, which had the highest id.
func (l *idList[T]) unadd() {
	last := len(l.ids) - 1
	l.items[last] = nil
	l.ids, l.items = l.ids[:last], l.items[:last]
}

func (l *idList[T]) get(id uint64) *T {
	if at, found := slices.BinarySearch(l.ids, id); found {
		return l.items[at]
	}
	return nil
}

func (l *idList[T]) drop(id uint64) {
	at, _ := slices.BinarySearch(l.ids, id)
	l.items[at] = nil
	if l.holes++; l.holes <= len(l.items)/2 {
		return
	}
	var kept idList[T]
	for i, item := range l.items {
		if item != nil {
			kept.add(l.ids[i], item)
		}
	}
	*l = kept
}

func (l *idList[T]) len() int { return len(l.items) - l.holes }

// after yields the items with a greater id, but not those added meanwhile.
func (l *idList[T]) after(id uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		at, _ := slices.BinarySearch(l.ids, id+1)
		for _, item := range l.items[at:] {
			if item != nil && !yield(item) {
				return
			}
		}
	}
}

// before yields the items with a lesser id, the greatest first. An id of 0 is past them all.
func (l *idList[T]) before(id uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		at := len(l.ids)
		if id != 0 {
			at, _ = slices.BinarySearch(l.ids, id)
		}
		for _, item := range slices.Backward(l.items[:at]) {
			if item != nil && !yield(item) {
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
