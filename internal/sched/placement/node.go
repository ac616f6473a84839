package placement

import (
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

type node struct {
	number int
	free   size
	class  *class
	// reserved counts the reserving job's instances that room is kept for here.
	reserved int64
	stocks   []stock
	lasting  size // taken by work that is not expected to end

	spec        fleet.Node
	self        *value   // its NODE_ID, which is its domain in the node scope
	values      []*value // its other attributes, by key
	allocations []*Allocation
}

// SetNode adds a node or replaces its description; what runs there stays. Every
// attribute has its type, and the engine keeps spec's slices and maps.
func (e *Engine) SetNode(spec fleet.Node) {
	n := e.byID[spec.ID]
	if n == nil {
		n = &node{spec: spec}
		e.attach(n)
		if e.journal.Recording() {
			e.journal.OnUndo(func() { e.detach(n) })
		}
		return
	}
	if before := n.spec; e.journal.Recording() {
		e.journal.OnUndo(func() { e.describe(n, before) })
	}
	e.describe(n, spec)
}

// Node returns a node's description, which is empty if there is no such node, and whether anything runs there.
func (e *Engine) Node(id string) (spec fleet.Node, occupied bool) {
	if n := e.byID[id]; n != nil {
		return n.spec, len(n.allocations) > 0
	}
	return fleet.Node{}, false
}

// RemoveNode forgets a node, which must have no allocations.
func (e *Engine) RemoveNode(id string) {
	n := e.byID[id]
	e.detach(n)
	if e.journal.Recording() {
		e.journal.OnUndo(func() { e.attach(n) })
	}
}

func (e *Engine) attach(n *node) {
	if len(e.nodes) == 64*len(e.all) {
		e.renumber(len(e.byID) / 4)
	}
	n.number = len(e.nodes)
	if e.sorted == n.number && (n.number == 0 || e.nodes[n.number-1] != nil && e.nodes[n.number-1].spec.ID < n.spec.ID) {
		e.sorted++
	}
	e.nodes = append(e.nodes, n)
	e.byID[n.spec.ID] = n
	e.all.Put(n.number, true)
	n.self = e.enter(n, fleet.NodeID, n.spec.ID)
	e.describe(n, n.spec)
}

func (e *Engine) detach(n *node) {
	spec := n.spec
	e.describe(n, fleet.Node{ID: spec.ID})
	n.spec = spec
	e.classes.remove(n)
	e.leave(n, n.self)
	e.all.Put(n.number, false)
	e.nodes[n.number] = nil
	delete(e.byID, spec.ID)
}

func (e *Engine) describe(n *node, spec fleet.Node) {
	e.changes.note(n.number)
	e.meter.Spend(1000 + 300*len(spec.Attributes) + 30*len(n.allocations))
	e.markOffered(n, false)
	n.spec = spec
	e.markOffered(n, true)
	e.flag(n)
	e.setAttributes(n)
	e.restock(n)
}

func (e *Engine) flag(n *node) {
	e.down.Put(n.number, n.spec.Down)
	e.cordoned.Put(n.number, n.spec.Cordoned)
	e.faulty.Put(n.number, n.spec.Fault != "")
	e.external.Put(n.number, n.spec.External)
	e.exclusive.Put(n.number, len(n.spec.Accounts) > 0)
	e.partlyCordoned.Put(n.number, len(n.spec.CordonedDevices) > 0)
}

// tallyBytes is about the memory that tallies may take before the unused ones go.
const tallyBytes = 32 << 20

// tailLimit is how many nodes may be out of order. Each placement looks at
// those one by one, and putting them in order costs a pass over the index.
func (e *Engine) tailLimit() int { return 32 + len(e.byID)/256 }

// renumber puts the nodes in order of id, leaves room for spare more, and
// redraws every set.
func (e *Engine) renumber(spare int) {
	e.nodes = slices.DeleteFunc(e.nodes, func(n *node) bool { return n == nil })
	slices.SortFunc(e.nodes, func(a, b *node) int { return strings.Compare(a.spec.ID, b.spec.ID) })
	e.sorted = len(e.nodes)
	e.changes.noteAll()
	e.meter.Spend(1000 * len(e.nodes))
	e.all = make(nodeset.Dense, (len(e.nodes)+spare)/64+1)
	e.down, e.cordoned, e.faulty = e.newSet(), e.newSet(), e.newSet()
	e.external, e.exclusive, e.partlyCordoned = e.newSet(), e.newSet(), e.newSet()
	e.scratch, e.blank = nil, nil
	e.rooms = make([]room, 64*len(e.all))
	e.tallies.slack = tallyBytes / (1024 + 3*8*len(e.all))
	clear(e.spare)
	clear(e.offering)
	for _, f := range e.classes.families {
		f.nodes.Clear()
	}
	for _, c := range e.columns {
		c.nodes.Clear()
		for _, x := range c.orders {
			x.forgetNumbers()
		}
	}
	for _, n := range e.nodes {
		n.class.nodes.Clear()
		n.self.nodes.Clear()
		for _, v := range n.values {
			v.nodes.Clear()
		}
	}
	for number, n := range e.nodes {
		n.number = number
		e.all.Put(number, true)
		e.flag(n)
		e.noteRoom(n)
		n.class.nodes.Put(number, true)
		n.class.family.nodes.Put(number, true)
		e.markOffered(n, true)
		n.self.put(number, true)
		for _, v := range n.values {
			v.put(number, true)
		}
		e.markSpare(n)
	}
	for _, entry := range e.tallies.entries {
		e.redraw(&entry.value)
	}
}

// Usage is what a node's allocations take.
type Usage struct {
	Resources job.Resources
	// Load has, for each resource with devices, the thousandths in use of each.
	Load map[string]map[string]int
}

// Usage reports what is taken on a node, on its cordoned devices too.
func (e *Engine) Usage(id string) Usage {
	n := e.byID[id].uncordoned()
	usage := Usage{Resources: job.Resources{CPU: n.spec.Resources.CPU - n.free.cpu, Memory: n.spec.Resources.Memory - n.free.memory}}
	for _, s := range n.stocks {
		setAmount(&usage.Resources, s.name, s.used)
		for i, device := range s.devices {
			if s.load[i] == 0 {
				continue
			}
			if usage.Load == nil {
				usage.Load = map[string]map[string]int{}
			}
			if usage.Load[s.name] == nil {
				usage.Load[s.name] = map[string]int{}
			}
			usage.Load[s.name][device] = int(s.load[i] * 1000 / s.unit())
		}
	}
	return usage
}
