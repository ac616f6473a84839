package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// attributeTest is one operator of a selector on nodes, with its operands ready to be compared.
type attributeTest struct {
	affinity.Operator
	operands []reading // nil until a comparison or a typed column needs them
}

func newAttributeTests(selector affinity.Selector) []attributeTest {
	tests := make([]attributeTest, len(selector))
	for i, o := range selector {
		tests[i].Operator = o
	}
	return tests
}

func (o *attributeTest) operand(i int) *reading {
	if o.operands == nil {
		o.operands = make([]reading, len(o.Values))
		for k, text := range o.Values {
			o.operands[k].text = text
		}
	}
	return &o.operands[i]
}

func isComparison(op affinity.Op) bool {
	return op == affinity.GT || op == affinity.GE || op == affinity.LT || op == affinity.LE
}

// Select lists, by id, the nodes whose attributes match.
func (ix *index) Select(selector affinity.Selector) []string {
	defer ix.end(ix.begin())
	set := ix.borrow(ix.all)
	ix.keepSelected(set, newAttributeTests(selector))
	return ix.ids(set)
}

// keepSelected drops the nodes that fail any of tests.
func (ix *index) keepSelected(set nodeset.Dense, tests []attributeTest) {
	for i := range tests {
		ix.step(50 + len(set))
		o := &tests[i]
		c := ix.column(o.Key)
		switch {
		case c == nil && isNegative(o.Op):
		case c == nil:
			clear(set)
		case o.Op == affinity.Exists:
			c.nodes.Narrow(set)
		case o.Op == affinity.NotExists:
			c.nodes.DropFrom(set)
		case isComparison(o.Op):
			ix.keepInRange(set, c, o)
		default:
			ix.keepByValue(set, c, o)
		}
	}
}

func (ix *index) keepInRange(set nodeset.Dense, c *column, o *attributeTest) {
	defer ix.end(ix.lent)
	operand := o.operand(0)
	as := operand.comparedAs(c.typ)
	if !operand.is(as) {
		clear(set)
		return
	}
	index := c.ordered(as, &ix.meter)
	prefix, rest := index.below(operand, o.Op == affinity.LE || o.Op == affinity.GT, len(set), &ix.meter)
	if o.Op == affinity.LT || o.Op == affinity.LE {
		lower := ix.borrow(prefix)
		for _, v := range rest {
			v.nodes.AddTo(lower)
		}
		set.And(lower)
		return
	}
	if index.unreadableNodes > 0 || !ix.coversFleet(c) {
		set.And(index.nodes)
	}
	if prefix != nil {
		set.AndNot(prefix)
	}
	for _, v := range rest {
		v.nodes.DropFrom(set)
	}
}

func (ix *index) keepByValue(set nodeset.Dense, c *column, o *attributeTest) {
	defer ix.end(ix.lent)
	equal := ix.borrow(nil)
	for i, text := range o.Values {
		ix.step(50)
		if c.typ != fleet.String && o.operand(i).is(c.typ) {
			ix.meter.Spend(parseEffort)
			c.ordered(c.typ, &ix.meter).addEqual(equal, o.operand(i))
		} else if v, ok := c.values[text]; ok {
			v.nodes.AddTo(equal)
		}
	}
	switch o.Op {
	case affinity.NotIn:
		c.nodes.Narrow(set)
		set.AndNot(equal)
	case affinity.NoneOf:
		set.AndNot(equal)
	default:
		set.And(equal)
	}
}

// isSelected is keepSelected for one node. Its cost does not depend on the fleet.
func (ix *index) isSelected(n *node, tests []attributeTest) bool {
	for i := range tests {
		o := &tests[i]
		ix.meter.Spend(50 + 5*len(o.Values))
		if !o.accepts(n.value(ix.column(o.Key))) {
			return false
		}
	}
	return true
}

// accepts reports whether a node passes with the value v, which is nil if it lacks the key.
func (o *attributeTest) accepts(v *value) bool {
	switch {
	case v == nil:
		return isNegative(o.Op)
	case o.Op == affinity.Exists || o.Op == affinity.NotExists:
		return o.Op == affinity.Exists
	case isComparison(o.Op):
		return o.spans(v)
	default:
		return o.lists(v) == (o.Op == affinity.In)
	}
}

func (o *attributeTest) spans(v *value) bool {
	operand := o.operand(0)
	as := operand.comparedAs(v.column.typ)
	if !operand.is(as) || !v.reading().is(as) {
		return false
	}
	order := v.reading().compare(as, operand)
	switch {
	case order < 0:
		return o.Op == affinity.LT || o.Op == affinity.LE
	case order > 0:
		return o.Op == affinity.GT || o.Op == affinity.GE
	default:
		return o.Op == affinity.LE || o.Op == affinity.GE
	}
}

func (o *attributeTest) lists(v *value) bool {
	as := v.column.typ
	if as == fleet.String || !v.reading().is(as) {
		return slices.Contains(o.Values, v.text)
	}
	for i := range o.Values {
		if o.operand(i).is(as) && o.operand(i).compare(as, v.reading()) == 0 {
			return true
		}
	}
	return false
}
