package placement

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// labelSet is the labels of like requests, all but their names. The index leads to
// sets, so a request that joins others of its set changes nothing there.
type labelSet struct {
	// labels ends with those of guards, in order, as a job may have thousands.
	labels []label
	// carriers are its requests that have allocations.
	carriers []*Request
}

// label is one of a set. While the set has carriers it is linked to the same label of other sets.
type label struct {
	key, value string
	set        *labelSet
	prev, next *label
}

func (c *compiler) labelsOf(req *Request) *labelSet {
	j := req.job
	var guards []string
	for _, g := range req.shape.guards {
		guards = append(guards, g.bind(req).key)
	}
	c.key = appendTexts(appendPorts(appendTexts(c.key[:0], j.Labels), j), guards)
	c.meter.Spend(100 + len(j.Labels)*(50+len(j.Labels)) + 300*len(guards))
	set, key := c.labels.named(c.key)
	if key == "" {
		return set
	}
	for _, text := range j.Labels {
		set.add(job.SplitLabel(text))
	}
	for _, number := range j.FixedPorts() {
		set.add(portKey, strconv.Itoa(number))
	}
	for _, guard := range slices.Compact(slices.Sorted(slices.Values(guards))) {
		set.labels = append(set.labels, label{key: guardKey, value: guard, set: set})
	}
	return set
}

func (set *labelSet) add(key, value string) {
	if !slices.ContainsFunc(set.labels, func(l label) bool { return l.key == key && l.value == value }) {
		set.labels = append(set.labels, label{key: key, value: value, set: set})
	}
}

// labelIndex leads from a key and a value to the sets that have them. A
// label leaves it with its last carrier.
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

// carry follows req's first allocation.
func (ix *index) carry(req *Request) {
	set := req.labels
	if set == nil {
		return
	}
	if len(set.carriers) == 0 {
		for i := range set.labels {
			ix.labels.link(&set.labels[i])
		}
	}
	req.inLabels, set.carriers = int32(len(set.carriers)), append(set.carriers, req)
	if ix.byName {
		ix.linkName(req)
	}
}

// ceaseToCarry follows the end of req's last allocation.
func (ix *index) ceaseToCarry(req *Request) {
	set := req.labels
	if set == nil {
		return
	}
	set.carriers = cut(set.carriers, int(req.inLabels), func(moved *Request, to int) { moved.inLabels = int32(to) })
	if len(set.carriers) == 0 {
		for i := range set.labels {
			ix.labels.unlink(&set.labels[i])
		}
	}
	if req.name != nil {
		ix.labels.unlink(req.name)
		req.name = nil
	}
}

// linkName gives req's name a set of its own.
func (ix *index) linkName(req *Request) {
	own := &struct {
		labelSet
		name    [1]label
		carrier [1]*Request
	}{carrier: [1]*Request{req}}
	own.name[0] = label{key: job.NameLabel, value: req.job.Name, set: &own.labelSet}
	own.labels, own.carriers = own.name[:], own.carrier[:]
	req.name = &own.name[0]
	ix.labels.link(req.name)
}

// labelled leads from each value of a key to the sets that have it. Every
// job has a name of its own, so names stay out until something asks by name.
func (ix *index) labelled(key string) map[string]*label {
	if key == job.NameLabel && !ix.byName {
		ix.byName = true
		ix.meter.Spend(200 * ix.allocations)
		for _, n := range ix.byID {
			for _, alloc := range n.allocations {
				if alloc.inRequest == 0 && alloc.request.labels != nil {
					ix.linkName(alloc.request)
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
		labelled := ix.labelled(key)
		wanted := maps.Keys(labelled)
		if values != nil {
			wanted = slices.Values(slices.Compact(slices.Sorted(slices.Values(values))))
		}
		for value := range wanted {
			ix.meter.Spend(30)
			for l := labelled[value]; l != nil; l = l.next {
				ix.meter.Spend(30)
				if &l.set.labels[l.set.first(key, values)] != l {
					continue // its set is reached by another of its labels
				}
				for _, req := range l.set.carriers {
					ix.meter.Spend(30 + 20*len(s))
					if req.matches(s) && !yield(req) {
						return
					}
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

// first is the position of the first label with that key and one of those values (any, if nil), or -1.
func (set *labelSet) first(key string, values []string) int {
	for i := range set.labels {
		l := &set.labels[i]
		switch {
		case l.key == guardKey && key == guardKey:
			return set.guard(i, values[0])
		case l.key == guardKey:
			return -1
		case l.key == key && (values == nil || slices.Contains(values, l.value)):
			return i
		}
	}
	return -1
}

// guard is the position of a guard among the labels from start on, or -1.
func (set *labelSet) guard(start int, guard string) int {
	at, found := slices.BinarySearchFunc(set.labels[start:], guard, func(l label, guard string) int { return strings.Compare(l.value, guard) })
	if !found {
		return -1
	}
	return start + at
}

// hasLabel reports whether req has that key with one of those values (any, if nil).
func (req *Request) hasLabel(key string, values []string) bool {
	if key == job.NameLabel {
		return values == nil || slices.Contains(values, req.job.Name)
	}
	return req.labels.first(key, values) >= 0
}

// matches tests s on req's own labels. A lost instance, which has none, matches nothing.
func (req *Request) matches(s affinity.Selector) bool {
	if req.labels == nil {
		return false
	}
	for _, o := range s {
		var holds bool
		switch o.Op {
		case affinity.Exists:
			holds = req.hasLabel(o.Key, nil)
		case affinity.NotExists:
			holds = !req.hasLabel(o.Key, nil)
		case affinity.In:
			holds = req.hasLabel(o.Key, o.Values)
		case affinity.NotIn:
			holds = req.hasLabel(o.Key, nil) && !req.hasLabel(o.Key, o.Values)
		case affinity.NoneOf:
			holds = !req.hasLabel(o.Key, o.Values)
		}
		if !holds {
			return false
		}
	}
	return true
}

// matchesNothing reports whether s holds on an empty pool of labels.
func matchesNothing(s affinity.Selector) bool {
	return !slices.ContainsFunc(s, func(o affinity.Operator) bool { return !isNegative(o.Op) })
}

func isNegative(op affinity.Op) bool { return op == affinity.NotExists || op == affinity.NoneOf }

func labelIs(key, value string) affinity.Selector {
	return affinity.Selector{{Op: affinity.In, Key: key, Values: []string{value}}}
}
