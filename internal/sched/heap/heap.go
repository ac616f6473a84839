// Package heap is a binary min-heap whose items know their place, so that any can
// be removed. It is on the path of every placement, where the interface calls and
// the boxing of container/heap would show.
package heap

// Heap keeps its least item first.
//
// Most heaps here are queues in all but name: items come in order, and leave from the front. For as long as that
// holds the list is sorted, and the first item is simply cut off. Sifting would visit a dozen cold records for each.
type Heap[T comparable] struct {
	items []T
	order *Order[T]
	// cut counts the items that were cut off since it was empty. Places count them too.
	cut      int32
	unsorted bool
}

// mostCut keeps places from overflowing.
const mostCut = 1 << 30

// Order says how the items of a heap compare. Many heaps can share one.
type Order[T any] struct {
	Less func(a, b T) bool
	// Place is where an item keeps what the heap needs to find it; 0 means outside the heap.
	Place func(T) *int32
}

// New returns an empty heap. It uses the memory of space, which may be nil, until it outgrows that.
func New[T comparable](order *Order[T], space []T) Heap[T] {
	return Heap[T]{items: space[:0], order: order}
}

// Len counts the items.
func (h *Heap[T]) Len() int { return len(h.items) }

// Items lists the items in no order. The caller must not change or keep the list.
func (h *Heap[T]) Items() []T { return h.items }

// First returns the least item, or the zero T.
func (h *Heap[T]) First() (item T) {
	if len(h.items) > 0 {
		item = h.items[0]
	}
	return item
}

// Add does nothing if item is there.
func (h *Heap[T]) Add(item T) {
	place := h.order.Place(item)
	if *place != 0 {
		return
	}
	h.items = append(h.items, item)
	if len(h.items) == 1 {
		*place = 1
	} else {
		h.settle(len(h.items)-1, item)
	}
}

// Remove does nothing if item is not there.
func (h *Heap[T]) Remove(item T) {
	place := h.order.Place(item)
	if *place == 0 {
		return
	}
	var none T
	at, last := h.position(*place), len(h.items)-1
	*place = 0
	if at == 0 && last > 0 && !h.unsorted && h.cut < mostCut {
		h.items[0], h.items = none, h.items[1:]
		h.cut++
		return
	}
	moved := h.items[last]
	h.items[last], h.items = none, h.items[:last]
	switch {
	case at < last:
		h.settle(at, moved)
	case last == 0:
		h.cut, h.unsorted = 0, false
	}
}

// Fix follows a change to how item compares.
func (h *Heap[T]) Fix(item T) { h.settle(h.position(*h.order.Place(item)), item) }

// Clear removes every item.
func (h *Heap[T]) Clear() {
	for _, item := range h.items {
		*h.order.Place(item) = 0
	}
	clear(h.items)
	*h = New(h.order, h.items)
}

func (h *Heap[T]) position(place int32) int { return int(place - h.cut - 1) }

// settle puts item into the hole at if the list is then still sorted, and otherwise sifts it.
func (h *Heap[T]) settle(at int, item T) {
	h.unsorted = h.unsorted || at > 0 && h.order.Less(item, h.items[at-1]) || at+1 < len(h.items) && h.order.Less(h.items[at+1], item)
	if h.unsorted {
		h.sift(at, item)
	} else {
		h.put(at, item)
	}
}

// sift finds the place of item, starting from the hole at.
func (h *Heap[T]) sift(at int, item T) {
	for at > 0 && h.order.Less(item, h.items[(at-1)/2]) {
		h.put(at, h.items[(at-1)/2])
		at = (at - 1) / 2
	}
	for child := 2*at + 1; child < len(h.items); child = 2*at + 1 {
		if child+1 < len(h.items) && h.order.Less(h.items[child+1], h.items[child]) {
			child++
		}
		if !h.order.Less(h.items[child], item) {
			break
		}
		h.put(at, h.items[child])
		at = child
	}
	h.put(at, item)
}

func (h *Heap[T]) put(at int, item T) {
	h.items[at] = item
	*h.order.Place(item) = h.cut + int32(at) + 1
}
