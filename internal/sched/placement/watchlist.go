package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// Watchlist finds, among many selectors, those that an instance's own labels
// match. Each is filed under a label that any match must carry, so the cost
// follows the instance's labels and not the length of the list.
type Watchlist[T any] struct {
	keys map[string]*keyWatches[T]
}

type keyWatches[T any] struct {
	anyValue []*Watch[T]
	byValue  map[string][]*Watch[T]
}

// Watch is one selector on a Watchlist.
type Watch[T any] struct {
	item     T
	selector affinity.Selector
	key      string
	values   []string // nil for any
	places   []int    // its position in each of its lists
}

// anchor is a label that every instance matching s has; no values means any.
func anchor(s affinity.Selector) (key string, values []string) {
	key = job.NameLabel
	for _, o := range s {
		switch o.Op {
		case affinity.In:
			return o.Key, o.Values
		case affinity.Exists, affinity.NotIn:
			key = o.Key
		}
	}
	return key, nil
}

// Add files item under selector.
func (l *Watchlist[T]) Add(selector affinity.Selector, item T) *Watch[T] {
	key, values := anchor(selector)
	w := &Watch[T]{item: item, selector: selector, key: key, values: slices.Compact(slices.Sorted(slices.Values(values)))}
	k := l.keys[key]
	if k == nil {
		if l.keys == nil {
			l.keys = map[string]*keyWatches[T]{}
		}
		k = &keyWatches[T]{byValue: map[string][]*Watch[T]{}}
		l.keys[key] = k
	}
	if w.values == nil {
		w.places = []int{len(k.anyValue)}
		k.anyValue = append(k.anyValue, w)
	}
	for _, value := range w.values {
		w.places = append(w.places, len(k.byValue[value]))
		k.byValue[value] = append(k.byValue[value], w)
	}
	return w
}

// Remove takes a watch off the list.
func (l *Watchlist[T]) Remove(w *Watch[T]) {
	k := l.keys[w.key]
	if w.values == nil {
		k.anyValue = cut(k.anyValue, w.places[0], func(moved *Watch[T], to int) { moved.places[0] = to })
	}
	for i, value := range w.values {
		k.byValue[value] = cut(k.byValue[value], w.places[i], func(moved *Watch[T], to int) {
			at, _ := slices.BinarySearch(moved.values, value)
			moved.places[at] = to
		})
		if len(k.byValue[value]) == 0 {
			delete(k.byValue, value)
		}
	}
	if len(k.anyValue) == 0 && len(k.byValue) == 0 {
		delete(l.keys, w.key)
	}
}

// cut removes list[at] by moving the last item into its place.
func cut[T any](list []*T, at int, moved func(item *T, to int)) []*T {
	last := len(list) - 1
	list[at] = list[last]
	moved(list[at], at)
	list[last] = nil
	return list[:last]
}

// Matching calls visit once for each watch whose selector req's labels match.
// visit must not change the list. It returns how many watches it tested, as a measure of effort.
func (l *Watchlist[T]) Matching(req *Request, visit func(T)) (tested int) {
	if len(l.keys) == 0 || req.labels == nil {
		return 0
	}
	try := func(key, value string, isFirst func(*Watch[T]) bool) {
		k := l.keys[key]
		if k == nil {
			return
		}
		for _, list := range [...][]*Watch[T]{k.anyValue, k.byValue[value]} {
			tested += len(list)
			for _, w := range list {
				if isFirst(w) && req.matches(w.selector) {
					visit(w.item)
				}
			}
		}
	}
	try(job.NameLabel, req.job.Name, func(*Watch[T]) bool { return true })
	for i := range req.labels.labels {
		label := &req.labels.labels[i]
		try(label.key, label.value, func(w *Watch[T]) bool { return req.labels.first(w.key, w.values) == i })
	}
	return tested
}
