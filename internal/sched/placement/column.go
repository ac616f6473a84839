package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// column is one attribute key across the fleet. As a scope, its values are the domains.
type column struct {
	key     string
	typ     fleet.Type
	nodes   nodeset.Sparse
	holders int // how many nodes
	values  map[string]*value
	tallies map[*tally]struct{} // those that count by this scope
	orders  []*orderedIndex     // by each type that it has been compared as
}

type value struct {
	column *column
	text   string
	nodes  nodeset.Sparse
	read   *reading // nil until something compares with it
}

func (v *value) put(number int, member bool) {
	v.nodes.Put(number, member)
	v.column.nodes.Put(number, member)
}

// value returns n's value in c, which is its domain in that scope, or nil.
func (n *node) value(c *column) *value {
	if n.self.column == c {
		return n.self
	}
	for _, v := range n.values {
		if v.column == c {
			return v
		}
	}
	return nil
}

func scopeKey(scope string) string {
	if scope == "" || scope == affinity.NodeScope {
		return fleet.NodeID
	}
	return scope
}

// column returns the column of a key, or nil if nothing has or counts by it.
func (e *Engine) column(key string) *column {
	if !e.byOwner && (strings.HasPrefix(key, fleet.OwnerNode.Prefix()) || strings.HasPrefix(key, fleet.OwnerAdmin.Prefix())) {
		e.byOwner = true
		e.meter.Spend(2000 * len(e.byID))
		for _, n := range e.nodes {
			if n != nil {
				e.setAttributes(n)
			}
		}
	}
	return e.columns[key]
}

func (e *Engine) ensureColumn(key string) *column {
	c := e.columns[key]
	if c == nil {
		c = &column{key: key, typ: fleet.String, values: map[string]*value{}}
		e.columns[key] = c
	}
	return c
}

func (e *Engine) dropIfUnused(c *column) {
	if c.nodes.Empty() && len(c.tallies) == 0 {
		delete(e.columns, c.key)
	}
}

// visible lists the attributes that rules see on n, by key.
func (e *Engine) visible(n *node) []fleet.Attribute {
	list := slices.Clone(n.spec.Attributes)
	if e.byOwner {
		for _, a := range n.spec.Attributes {
			a.Name = a.Owner.Prefix() + a.Name
			list = append(list, a)
		}
	}
	// The admin's sorts first, and so is the one that stays.
	slices.SortFunc(list, func(a, b fleet.Attribute) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(string(a.Owner), string(b.Owner)))
	})
	return slices.CompactFunc(list, func(a, b fleet.Attribute) bool { return a.Name == b.Name })
}

// setAttributes brings the columns in line with n.spec, touching only what differs.
func (e *Engine) setAttributes(n *node) {
	wanted, old := e.visible(n), n.values
	n.values = make([]*value, 0, len(wanted))
	for _, a := range wanted {
		var v *value
		for ; len(old) > 0 && old[0].column.key <= a.Name; old = old[1:] {
			if old[0].column.key == a.Name && old[0].text == a.Value {
				v = old[0]
			} else {
				e.leave(n, old[0])
			}
		}
		if v == nil {
			v = e.enter(n, a.Name, a.Value)
		}
		e.setType(v.column, cmp.Or(a.Type, fleet.String))
		n.values = append(n.values, v)
	}
	for _, v := range old {
		e.leave(n, v)
	}
}

// setType changes how rules read a column, on every node that has it.
func (e *Engine) setType(c *column, typ fleet.Type) {
	if c.typ != typ && c.holders > 1 {
		e.changes.noteAll()
	}
	c.typ = typ
}

// reorder tells a column's ordered indexes that n has taken the value v, or left it.
func (e *Engine) reorder(v *value, n *node, member bool) {
	for _, x := range v.column.orders {
		e.meter.Spend(parseEffort + len(x.values)/8)
		x.update(v, n.number, member)
	}
}

// thinTallies drops a scope's tallies if they are so many that building the ones
// still wanted again is less work than carrying each changed node through them all.
func (e *Engine) thinTallies(c *column) {
	if c != nil && c.key != fleet.NodeID && len(c.tallies) > 64 {
		for t := range c.tallies {
			e.tallies.evict(t.key)
		}
	}
}

// enter gives n a value, and carries its allocations into that domain's tallies.
func (e *Engine) enter(n *node, key, text string) *value {
	e.thinTallies(e.columns[key])
	c := e.ensureColumn(key)
	v := c.values[text]
	if v == nil {
		v = &value{column: c, text: text}
		c.values[text] = v
	}
	v.put(n.number, true)
	c.holders++
	e.reorder(v, n, true)
	if key != fleet.NodeID { // a node is empty when it comes or goes
		e.meter.Spend(len(c.tallies) * (100 + 20*len(n.allocations)))
		for t := range c.tallies {
			t.mark(v, n.number, true)
			e.count(t, v, t.matching(n))
		}
	}
	return v
}

func (e *Engine) leave(n *node, v *value) {
	c := v.column
	e.thinTallies(c)
	if c.key != fleet.NodeID {
		e.meter.Spend(len(c.tallies) * (100 + 20*len(n.allocations)))
		for t := range c.tallies {
			e.count(t, v, -t.matching(n))
			t.mark(v, n.number, false)
		}
	}
	v.put(n.number, false)
	c.holders--
	e.reorder(v, n, false)
	if v.nodes.Empty() {
		delete(c.values, v.text)
	}
	e.dropIfUnused(c)
}
