package placement

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// label is one label of one request. While the request has allocations it is linked
// to the same label of the others.
type label struct {
	key, value string
	request    *Request
	prev, next *label
}

// labelIndex leads from a key and a value to the requests that carry them. A
// label leaves it with its last request.
type labelIndex map[string]map[string]*label

func (x labelIndex) link(l *label) {
	values := x[l.key]
	if values == nil {
		values = map[string]*label{}
		x[l.key] = values
	}
	head := values[l.value]
	if head == nil {
		values[l.value] = l
		return
	}
	l.prev, l.next = head, head.next
	head.next = l
	if l.next != nil {
		l.next.prev = l
	}
}

func (x labelIndex) unlink(l *label) {
	if l.next != nil {
		l.next.prev = l.prev
	}
	switch {
	case l.prev != nil:
		l.prev.next = l.next
	case l.next != nil:
		x[l.key][l.value] = l.next
	default:
		delete(x[l.key], l.value)
		if len(x[l.key]) == 0 {
			delete(x, l.key)
		}
	}
	l.prev, l.next = nil, nil
}

// indexed is the part of req's labels that the index holds. Every job has a name
// of its own, the first label, so names stay out until something asks by name.
func (ix *index) indexed(req *Request) []label {
	if ix.byName || len(req.labels) == 0 {
		return req.labels
	}
	return req.labels[1:]
}

// carriers leads from each value of a key to the requests that carry it.
func (ix *index) carriers(key string) map[string]*label {
	if key == job.NameLabel && !ix.byName {
		ix.byName = true
		ix.meter.Spend(200 * ix.allocations)
		for _, n := range ix.byID {
			for _, alloc := range n.allocations {
				if alloc.inRequest == 0 && len(alloc.request.labels) > 0 {
					ix.labels.link(&alloc.request.labels[0])
				}
			}
		}
	}
	return ix.labels[key]
}

// matching yields, once each, the requests with allocations whose labels match s.
func (ix *index) matching(s affinity.Selector) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		key, values := anchor(s)
		carriers := ix.carriers(key)
		wanted := maps.Keys(carriers)
		if values != nil {
			wanted = slices.Values(slices.Compact(slices.Sorted(slices.Values(values))))
		}
		for value := range wanted {
			ix.meter.Spend(30)
			for l := carriers[value]; l != nil; l = l.next {
				ix.meter.Spend(30 + 20*len(s))
				req := l.request
				if &req.labels[req.firstLabel(key, values)] == l && req.matches(s) && !yield(req) {
					return
				}
			}
		}
	}
}

// NodesOf yields, in no order, the node of each allocation whose own labels match s.
func (ix *index) NodesOf(s affinity.Selector) iter.Seq[string] {
	return func(yield func(string) bool) {
		for req := range ix.matching(s) {
			ix.meter.Spend(30 * len(req.allocations))
			for _, alloc := range req.allocations {
				if !yield(alloc.Node()) {
					return
				}
			}
		}
	}
}

// firstLabel is the position of req's first label with that key and one of those
// values (any, if nil), or -1.
func (req *Request) firstLabel(key string, values []string) int {
	for i := range req.labels {
		l := &req.labels[i]
		switch {
		case l.key == guardKey && key == guardKey:
			return req.guardLabel(i, values[0])
		case l.key == guardKey:
			return -1
		case l.key == key && (values == nil || slices.Contains(values, l.value)):
			return i
		}
	}
	return -1
}

// guardLabel is the position of a guard among req's labels from start on, or -1.
func (req *Request) guardLabel(start int, guard string) int {
	at, found := slices.BinarySearchFunc(req.labels[start:], guard, func(l label, guard string) int { return strings.Compare(l.value, guard) })
	if !found {
		return -1
	}
	return start + at
}

// matches tests s on req's own labels. A lost instance, which has none, matches nothing.
func (req *Request) matches(s affinity.Selector) bool {
	for _, o := range s {
		var holds bool
		switch o.Op {
		case affinity.Exists:
			holds = req.firstLabel(o.Key, nil) >= 0
		case affinity.NotExists:
			holds = req.firstLabel(o.Key, nil) < 0
		case affinity.In:
			holds = req.firstLabel(o.Key, o.Values) >= 0
		case affinity.NotIn:
			holds = req.firstLabel(o.Key, nil) >= 0 && req.firstLabel(o.Key, o.Values) < 0
		case affinity.NoneOf:
			holds = req.firstLabel(o.Key, o.Values) < 0
		}
		if !holds {
			return false
		}
	}
	return len(req.labels) > 0
}

// matchesNothing reports whether s holds on an empty pool of labels.
func matchesNothing(s affinity.Selector) bool {
	return !slices.ContainsFunc(s, func(o affinity.Operator) bool { return !isNegative(o.Op) })
}

func isNegative(op affinity.Op) bool { return op == affinity.NotExists || op == affinity.NoneOf }

func labelIs(key, value string) affinity.Selector {
	return affinity.Selector{{Op: affinity.In, Key: key, Values: []string{value}}}
}
