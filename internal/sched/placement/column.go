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
func (ix *index) column(key string) *column {
	if !ix.byOwner && (strings.HasPrefix(key, fleet.OwnerNode.Prefix()) || strings.HasPrefix(key, fleet.OwnerAdmin.Prefix())) {
		ix.byOwner = true
		ix.meter.Spend(2000 * len(ix.byID))
		for _, n := range ix.nodes {
			if n != nil {
				ix.setAttributes(n)
			}
		}
	}
	return ix.columns[key]
}

func (ix *index) ensureColumn(key string) *column {
	c := ix.columns[key]
	if c == nil {
		c = &column{key: key, typ: fleet.String, values: map[string]*value{}}
		ix.columns[key] = c
	}
	return c
}

func (ix *index) dropIfUnused(c *column) {
	if c.nodes.Empty() && len(c.tallies) == 0 {
		delete(ix.columns, c.key)
	}
}

// visible lists the attributes that rules see on n, by key. The caller must not change the list.
func (ix *index) visible(n *node) []fleet.Attribute {
	if !ix.byOwner && namesRise(n.spec.Attributes) {
		return n.spec.Attributes
	}
	list := slices.Clone(n.spec.Attributes)
	if ix.byOwner {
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

// namesRise reports whether a list is in order of name, and has none twice.
func namesRise(list []fleet.Attribute) bool {
	for i := 1; i < len(list); i++ {
		if list[i-1].Name >= list[i].Name {
			return false
		}
	}
	return true
}

// setAttributes brings the columns in line with n.spec, touching only what differs.
func (ix *index) setAttributes(n *node) {
	wanted, old := ix.visible(n), n.values
	n.values = make([]*value, 0, len(wanted))
	for _, a := range wanted {
		var v *value
		for ; len(old) > 0 && old[0].column.key <= a.Name; old = old[1:] {
			if old[0].column.key == a.Name && old[0].text == a.Value {
				v = old[0]
			} else {
				ix.leave(n, old[0])
			}
		}
		if v == nil {
			v = ix.enter(n, a.Name, a.Value)
		}
		ix.setType(v.column, cmp.Or(a.Type, fleet.String))
		n.values = append(n.values, v)
	}
	for _, v := range old {
		ix.leave(n, v)
	}
}

// setType changes how rules read a column, on every node that has it.
func (ix *index) setType(c *column, typ fleet.Type) {
	if c.typ != typ && c.holders > 1 {
		ix.changes.noteAll()
	}
	c.typ = typ
}

// reorder tells a column's ordered indexes that n has taken the value v, or left it.
func (ix *index) reorder(v *value, n *node, member bool) {
	for _, x := range v.column.orders {
		ix.meter.Spend(parseEffort + len(x.values)/8)
		x.update(v, n.number, member)
	}
}

// thinTallies drops a scope's tallies if they are so many that building the ones
// still wanted again is less work than carrying each changed node through them all.
func (ix *index) thinTallies(c *column) {
	if c != nil && c.key != fleet.NodeID && len(c.tallies) > 64 {
		for t := range c.tallies {
			ix.tallies.evict(t.key)
		}
	}
}

// enter gives n a value, and carries its allocations into that domain's tallies.
func (ix *index) enter(n *node, key, text string) *value {
	ix.thinTallies(ix.columns[key])
	c := ix.ensureColumn(key)
	v := c.values[text]
	if v == nil {
		v = &value{column: c, text: text}
		c.values[text] = v
	}
	v.put(n.number, true)
	c.holders++
	ix.reorder(v, n, true)
	if key != fleet.NodeID { // a node is empty when it comes or goes
		ix.meter.Spend(len(c.tallies) * (100 + 20*len(n.allocations)))
		for t := range c.tallies {
			ix.mark(t, v, n.number, true)
			ix.count(t, v, t.matching(n))
		}
	}
	return v
}

func (ix *index) leave(n *node, v *value) {
	c := v.column
	ix.thinTallies(c)
	if c.key != fleet.NodeID {
		ix.meter.Spend(len(c.tallies) * (100 + 20*len(n.allocations)))
		for t := range c.tallies {
			ix.count(t, v, -t.matching(n))
			ix.mark(t, v, n.number, false)
		}
	}
	v.put(n.number, false)
	c.holders--
	ix.reorder(v, n, false)
	if v.nodes.Empty() {
		delete(c.values, v.text)
	}
	ix.dropIfUnused(c)
}
