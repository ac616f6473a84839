package placement

import (
	"math/big"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// reading is a text as a number and as a version, where it can be either.
type reading struct {
	number    *big.Rat
	version   scalar.Version
	isVersion bool
}

func read(text string) *reading {
	r := &reading{}
	r.number, _ = scalar.Number(text)
	r.version, r.isVersion = scalar.ParseVersion(text)
	return r
}

func (v *value) reading() *reading {
	if v.read == nil {
		v.read = read(v.text)
	}
	return v.read
}

func (r *reading) is(t fleet.Type) bool {
	return t == fleet.Number && r.number != nil || t == fleet.Version && r.isVersion
}

// compare orders two readings that both are of type t.
func (r *reading) compare(t fleet.Type, o *reading) int {
	if t == fleet.Number {
		return r.number.Cmp(o.number)
	}
	return r.version.Compare(o.version)
}

// comparedAs is the type in which a column is compared with an operand. On a
// STRING column the operand decides; "" means that it could be either, as 3.9.
func comparedAs(column fleet.Type, operand string) fleet.Type {
	r := read(operand)
	switch {
	case column != fleet.String:
		return column
	case r.number == nil:
		return fleet.Version
	case r.isVersion && strings.Contains(operand, ".") && !strings.ContainsAny(operand, "mBkKMGTPE"):
		return ""
	default:
		return fleet.Number
	}
}

func isComparison(op affinity.Op) bool {
	return op == affinity.GT || op == affinity.GE || op == affinity.LT || op == affinity.LE
}

// cachedSet is a set that depends on the nodes alone.
type cachedSet struct {
	nodes nodeset.Dense
	epoch uint64
}

// cached returns r's set, and whether the caller must fill it in.
func (e *Engine) cached(r *ref[cachedSet]) (set nodeset.Dense, stale bool) {
	c, _ := e.sets.get(r)
	if c.epoch == e.epoch {
		return c.nodes, false
	}
	if len(c.nodes) != len(e.all) {
		c.nodes = e.newSet()
	}
	c.epoch = e.epoch
	copy(c.nodes, e.all)
	return c.nodes, true
}

// Select lists, by id, the nodes whose attributes match.
func (e *Engine) Select(selector affinity.Selector) []string {
	defer e.end(e.begin())
	set := e.borrow(e.all)
	e.keepSelected(set, selector)
	return e.ids(set)
}

func (e *Engine) keepSelected(set nodeset.Dense, selector affinity.Selector) {
	for _, o := range selector {
		c := e.column(o.Key)
		switch {
		case c == nil && (o.Op == affinity.NotExists || o.Op == affinity.NoneOf):
		case c == nil:
			clear(set)
		case o.Op == affinity.Exists:
			c.nodes.Narrow(set)
		case o.Op == affinity.NotExists:
			c.nodes.DropFrom(set)
		default:
			e.keepByValue(set, c, o)
		}
	}
}

func (e *Engine) keepByValue(set nodeset.Dense, c *column, o affinity.Operator) {
	defer e.end(e.lent)
	hits := e.borrow(nil)
	if isComparison(o.Op) {
		c.addOrdered(hits, o.Op, o.Values[0])
	} else {
		c.addEqual(hits, o.Values)
	}
	switch o.Op {
	case affinity.NotIn:
		c.nodes.Narrow(set)
		set.AndNot(hits)
	case affinity.NoneOf:
		set.AndNot(hits)
	default:
		set.And(hits)
	}
}

func (c *column) addEqual(set nodeset.Dense, texts []string) {
	equal := map[string]bool{}
	for _, text := range texts {
		if v := c.values[text]; v != nil {
			v.nodes.AddTo(set)
		}
		if c.typ != fleet.String {
			if r := read(text); r.is(c.typ) {
				equal[r.canonical(c.typ)] = true
			}
		}
	}
	if len(equal) == 0 {
		return
	}
	for _, v := range c.values {
		if r := v.reading(); r.is(c.typ) && equal[r.canonical(c.typ)] {
			v.nodes.AddTo(set)
		}
	}
}

// canonical is the same text for readings that are equal as type t.
func (r *reading) canonical(t fleet.Type) string {
	if t == fleet.Number {
		return r.number.String()
	}
	return r.version.Key()
}

func (c *column) addOrdered(set nodeset.Dense, op affinity.Op, text string) {
	as, operand := comparedAs(c.typ, text), read(text)
	if !operand.is(as) {
		return
	}
	for _, v := range c.values {
		if !v.reading().is(as) {
			continue
		}
		order := v.reading().compare(as, operand)
		if order > 0 && (op == affinity.GT || op == affinity.GE) ||
			order < 0 && (op == affinity.LT || op == affinity.LE) ||
			order == 0 && (op == affinity.GE || op == affinity.LE) {
			v.nodes.AddTo(set)
		}
	}
}
