package placement

import (
	"math"
	"slices"
)

// copies is how many instances of q the node could hold if it were empty.
func (n *node) copies(q shape) int64 {
	n = n.seenBy(q)
	most := int64(math.MaxInt32)
	if q.need.cpu > 0 {
		most = min(most, n.spec.Resources.CPU/q.need.cpu)
	}
	if q.need.memory > 0 {
		most = min(most, n.spec.Resources.Memory/q.need.memory)
	}
	for _, a := range q.extras {
		s := n.stock(a.name)
		switch {
		case s == nil:
			return 0
		case a.units < s.unit():
			most = min(most, int64(len(s.devices))*(s.unit()/a.units))
		default:
			most = min(most, s.capacity/a.units)
		}
	}
	return most
}

// supply is the node's capacity in a resource, and the most of it that one
// instance asking as a does could get now.
func (n *node) supply(a amount) (capacity, free int64) {
	switch a.name {
	case "cpu":
		return n.spec.Resources.CPU, n.free.cpu
	case "memory":
		return n.spec.Resources.Memory, n.free.memory
	}
	s := n.stock(a.name)
	switch {
	case s == nil:
		return 0, 0
	case a.units < s.unit():
		return s.capacity, min(s.unit()-slices.Min(s.load), s.capacity-s.used)
	default:
		return s.capacity, min(s.open(a)*s.unit(), s.capacity-s.used)
	}
}

// roomFor is how many times n could give a now.
func (n *node) roomFor(a amount) int64 {
	s := n.stock(a.name)
	if s == nil || a.units >= s.unit() {
		_, free := n.supply(a)
		return max(free, 0) / a.units
	}
	shares := int64(0)
	for _, load := range s.load {
		shares += max(s.unit()-load, 0) / a.units
	}
	return min(shares, max(s.capacity-s.used, 0)/a.units)
}

// lack is how much must be freed before n could give a count times. GPUs count in whole cards.
func (n *node) lack(a amount, count int64) int64 {
	want := amount{a.name, count * a.units}
	unit := unitOf(a.name)
	if a.units < unit {
		perDevice := unit / a.units
		want.units = (count + perDevice - 1) / perDevice * unit
	}
	_, free := n.supply(want)
	return want.units - free
}

// shortfall is the largest part of any of q's needs that n lacks, in thousandths.
func (n *node) shortfall(q shape) int64 {
	lack := func(a amount) int64 {
		_, free := n.supply(a)
		if a.units == 0 || free >= a.units {
			return 0
		}
		return min(int64(1000*ratio(a.units-free, a.units))+1, 1<<30)
	}
	worst := max(lack(q.amount("cpu")), lack(q.amount("memory")))
	for _, a := range q.extras {
		worst = max(worst, lack(a))
	}
	return worst
}
