package placement

import (
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// orderedIndex has a column's values in order, as numbers or as versions. It is
// built when a rule first compares the column so, and then follows each change.
//
// A range over thousands of values would still be thousands of unions. So the index
// also keeps prefixes: at about two hundred bounds, the set of all the nodes below.
// A range starts from the nearest, and so costs a few passes over one set, however
// many values it spans. A prefix for every value would save little more, and take
// memory in proportion to the square of the fleet.
type orderedIndex struct {
	as     fleet.Type
	values []*value
	// nodes has those with any of values. It is nil, and there are no prefixes, until a range needs them.
	nodes    nodeset.Dense
	prefixes []prefix

	// unreadable has the values that are not of the type, by text, and unreadableNodes counts their nodes.
	unreadable      []*value
	unreadableNodes int
}

// prefix is the nodes whose value is below a bound. No node need have the bound itself.
type prefix struct {
	bound *reading
	nodes nodeset.Dense
}

// ordered returns the index of c's values as a type.
func (c *column) ordered(as fleet.Type, meter *effort.Meter) *orderedIndex {
	for _, x := range c.orders {
		if x.as == as {
			return x
		}
	}
	x := &orderedIndex{as: as}
	for _, v := range c.values {
		isReadable := v.reading().is(as)
		meter.Spend(v.read.effort(as))
		meter.Checkpoint()
		if isReadable {
			x.values = append(x.values, v)
		} else {
			x.unreadable = append(x.unreadable, v)
			x.unreadableNodes += v.nodes.Count()
		}
	}
	slices.SortFunc(x.values, func(a, b *value) int {
		meter.Spend(compareEffort)
		meter.Checkpoint()
		return x.compare(a, b)
	})
	slices.SortFunc(x.unreadable, compareTexts)
	c.orders = append(c.orders, x)
	return x
}

func compareTexts(a, b *value) int { return strings.Compare(a.text, b.text) }

// compare breaks ties such as 1k and 1000 by text, so that each value has one position.
func (x *orderedIndex) compare(a, b *value) int {
	order := a.read.compare(x.as, b.read)
	if order != 0 {
		return order
	}
	return compareTexts(a, b)
}

// update follows a node that has just taken the value v, or left it.
func (x *orderedIndex) update(v *value, number int, member bool) {
	if !v.reading().is(x.as) {
		x.unreadable = keepListed(x.unreadable, v, compareTexts)
		if member {
			x.unreadableNodes++
		} else {
			x.unreadableNodes--
		}
		return
	}
	x.values = keepListed(x.values, v, x.compare)
	if x.nodes == nil {
		return
	}
	x.nodes.Put(number, member)
	for _, p := range x.prefixes[x.prefixesUpTo(v.read):] {
		p.nodes.Put(number, member)
	}
}

// keepListed makes a sorted list have v exactly if some node has it.
func keepListed(list []*value, v *value, compare func(a, b *value) int) []*value {
	at, listed := slices.BinarySearchFunc(list, v, compare)
	switch {
	case listed && v.nodes.Empty():
		return slices.Delete(list, at, at+1)
	case !listed && !v.nodes.Empty():
		return slices.Insert(list, at, v)
	}
	return list
}

// prefixesUpTo counts the prefixes whose bound is at most r.
func (x *orderedIndex) prefixesUpTo(r *reading) int {
	at, found := slices.BinarySearchFunc(x.prefixes, r, func(p prefix, r *reading) int { return p.bound.compare(x.as, r) })
	if found {
		return at + 1
	}
	return at
}

// span gives the positions of the values that equal r: all before from are less, and all from to on are greater.
func (x *orderedIndex) span(r *reading) (from, to int) {
	from, _ = slices.BinarySearchFunc(x.values, r, func(v *value, r *reading) int { return v.read.compare(x.as, r) })
	to = from
	for to < len(x.values) && x.values[to].read.compare(x.as, r) == 0 {
		to++
	}
	return from, to
}

// addEqual adds the nodes whose value equals r.
func (x *orderedIndex) addEqual(set nodeset.Dense, r *reading) {
	from, to := x.span(r)
	for _, v := range x.values[from:to] {
		v.nodes.AddTo(set)
	}
}

// below gives the nodes whose value is less than r, or with orEqual no greater: those of a set, which may be nil, and those of some values.
func (x *orderedIndex) below(r *reading, orEqual bool, width int, meter *effort.Meter) (set nodeset.Dense, rest []*value) {
	if x.nodes == nil {
		x.drawPrefixes(width, meter)
	}
	start := 0
	if count := x.prefixesUpTo(r); count > 0 {
		nearest := x.prefixes[count-1]
		set = nearest.nodes
		start, _ = x.span(nearest.bound)
	}
	end, pastEqual := x.span(r)
	words := 0
	for _, v := range x.values[start:end] {
		words += v.nodes.Words()
	}
	// So many nodes have come between two bounds that new bounds will pay.
	if words > 4*prefixGap(width) {
		x.drawPrefixes(width, meter)
	}
	meter.Spend(30*compareEffort + 5*words + 2*width)
	if orEqual {
		end = pastEqual
	}
	return set, x.values[start:end]
}

// prefixGap is how many words of sparse sets lie between two bounds, if a dense set has width words.
func prefixGap(width int) int { return 16 + width/4 }

func (x *orderedIndex) drawPrefixes(width int, meter *effort.Meter) {
	x.nodes, x.prefixes = make(nodeset.Dense, width), nil
	words := 0
	for i, v := range x.values {
		if words >= prefixGap(width) && x.values[i-1].read.compare(x.as, v.read) < 0 {
			x.prefixes = append(x.prefixes, prefix{v.read, slices.Clone(x.nodes)})
			meter.Spend(10 * words)
			words = 0
		}
		v.nodes.AddTo(x.nodes)
		words += v.nodes.Words()
	}
}

// forgetNumbers drops all that depends on the nodes' numbers.
func (x *orderedIndex) forgetNumbers() { x.nodes, x.prefixes = nil, nil }
