// Package heap is a binary min-heap whose items know their place, so that any can
// be removed. It is on the path of every placement, where the interface calls and
// the boxing of container/heap would show.
package heap

// Heap keeps its least item first.
type Heap[T comparable] struct {
	items []T
	order *Order[T]
}

// Order says how the items of a heap compare. Many heaps can share one.
type Order[T any] struct {
	Less func(a, b T) bool
	// Place is where an item keeps its position plus one; 0 means outside the heap.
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
	if *h.order.Place(item) == 0 {
		h.items = append(h.items, item)
		h.sift(len(h.items)-1, item)
	}
}

// Remove does nothing if item is not there.
func (h *Heap[T]) Remove(item T) {
	place := h.order.Place(item)
	if *place == 0 {
		return
	}
	var none T
	at, last := int(*place)-1, len(h.items)-1
	moved := h.items[last]
	*place, h.items[last], h.items = 0, none, h.items[:last]
	if at < last {
		h.sift(at, moved)
	}
}

// Fix follows a change to how item compares.
func (h *Heap[T]) Fix(item T) { h.sift(int(*h.order.Place(item))-1, item) }

// Clear removes every item.
func (h *Heap[T]) Clear() {
	for _, item := range h.items {
		*h.order.Place(item) = 0
	}
	clear(h.items)
	h.items = h.items[:0]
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
	*h.order.Place(item) = int32(at + 1)
}
