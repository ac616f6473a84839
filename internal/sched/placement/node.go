package placement

import (
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

// node has first the fields that every placement reads, so that they share a few lines of the processor's cache.
type node struct {
	number      int
	free        size
	class       *class
	allocations []*Allocation
	self        *value   // its NODE_ID, which is its domain in the node scope
	values      []*value // its other attributes, by key
	lasting     size     // taken by work that is not expected to end
	// reserved counts the instances of reservedFor that room is kept for here.
	reserved    int64
	reservedFor *Request
	// tag is the caller's; see [index.TagNode].
	tag any

	spec fleet.Node
	// reservedEach is the room for one reserved instance. A group counts as one, with all that its parts need here.
	reservedEach shape
	stocks       []stock
}

// SetNode adds a node or replaces its description; what runs there stays. Every
// attribute has its type, and the engine keeps spec's slices and maps.
func (ix *index) SetNode(spec fleet.Node) {
	n := ix.byID[spec.ID]
	if n == nil {
		n = &node{spec: spec}
		ix.attach(n)
		if ix.journal.Recording() {
			ix.journal.OnUndo(func() { ix.detach(n) })
		}
		return
	}
	before := n.spec
	if ix.journal.Recording() {
		ix.journal.OnUndo(func() { ix.describe(n, before) })
	}
	ix.describe(n, spec)
}

// TagNode keeps something of the caller's with a node, for [Allocation.NodeTag] to give back.
func (ix *index) TagNode(id string, tag any) { ix.byID[id].tag = tag }

// ExpectNodes readies an empty engine for so many nodes. If they then come in
// order of id, no index has to grow or be drawn again.
func (ix *index) ExpectNodes(count int) {
	if count == 0 {
		return
	}
	ix.byID = make(map[string]*node, count)
	ix.nodes = make([]*node, 0, count)
	ix.ensureColumn(fleet.NodeID).values = make(map[string]*value, count)
	ix.renumber(count + count/256) // with room for a few that join later
}

// Node returns a node's description, which is empty if there is no such node, and whether anything runs there.
func (ix *index) Node(id string) (spec fleet.Node, occupied bool) {
	n := ix.byID[id]
	if n != nil {
		return n.spec, len(n.allocations) > 0
	}
	return fleet.Node{}, false
}

// NodeIDs yields every node's id: in order, but for those that were added lately.
func (ix *index) NodeIDs() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, n := range ix.nodes {
			if n != nil && !yield(n.spec.ID) {
				return
			}
		}
	}
}

// RemoveNode forgets a node, which must have no allocations.
func (ix *index) RemoveNode(id string) {
	n := ix.byID[id]
	ix.detach(n)
	if ix.journal.Recording() {
		ix.journal.OnUndo(func() { ix.attach(n) })
	}
}

func (ix *index) attach(n *node) {
	if len(ix.nodes) == 64*len(ix.all) {
		ix.renumber(len(ix.byID) / 4)
	}
	n.number = len(ix.nodes)
	if ix.sorted == n.number && (n.number == 0 || ix.nodes[n.number-1] != nil && ix.nodes[n.number-1].spec.ID < n.spec.ID) {
		ix.sorted++
	}
	ix.nodes = append(ix.nodes, n)
	ix.byID[n.spec.ID] = n
	ix.all.Put(n.number, true)
	n.self = ix.enter(n, fleet.NodeID, n.spec.ID)
	ix.addCapacity(n, 1)
	ix.describe(n, n.spec)
}

func (ix *index) detach(n *node) {
	spec := n.spec
	ix.describe(n, fleet.Node{ID: spec.ID})
	n.spec = spec
	ix.classes.remove(n)
	ix.leave(n, n.self)
	ix.all.Put(n.number, false)
	ix.nodes[n.number] = nil
	delete(ix.byID, spec.ID)
}

func (ix *index) describe(n *node, spec fleet.Node) {
	ix.changes.note(n.number)
	ix.meter.Spend(1000 + 300*len(spec.Attributes) + 30*len(n.allocations))
	ix.markOffered(n, false)
	ix.markImages(n, false)
	ix.addCapacity(n, -1)
	ix.countPreemptibleOn(n, -1)
	n.spec = spec
	ix.countPreemptibleOn(n, 1)
	ix.addCapacity(n, 1)
	ix.markOffered(n, true)
	ix.markImages(n, true)
	ix.flag(n)
	ix.setAttributes(n)
	ix.restock(n)
}

func (ix *index) addCapacity(n *node, sign int64) {
	ix.fleetEpoch++
	total, own := &ix.capacity, &n.spec.Resources
	total.CPU += sign * own.CPU
	total.Memory += sign * own.Memory
	total.GPU += sign * own.GPU
	for name, units := range own.Named {
		setAmount(total, name, total.Named[name]+sign*units)
	}
}

// Capacity is how much of a resource all the nodes have.
func (ix *index) Capacity(resource string) int64 { return ix.capacity.Get(resource) }

// FleetEpoch grows with every change to a node.
func (ix *index) FleetEpoch() uint64 { return ix.fleetEpoch }

func (ix *index) flag(n *node) {
	ix.down.Put(n.number, n.spec.Down)
	ix.cordoned.Put(n.number, n.spec.Cordoned)
	ix.faulty.Put(n.number, n.spec.Fault != "")
	ix.external.Put(n.number, n.spec.External)
	ix.exclusive.Put(n.number, len(n.spec.Accounts) > 0)
	ix.withTakenPorts.Put(n.number, len(n.spec.TakenPorts) > 0)
	ix.withoutImages.Put(n.number, n.spec.NoImages != "")
	ix.withGPUs.Put(n.number, n.spec.Resources.GPU > 0 || len(n.spec.Devices[gpu]) > 0)
	ix.partlyCordoned.Put(n.number, len(n.spec.CordonedDevices) > 0)
}

// tallyBytes is about the memory that tallies may take before the unused ones go.
const tallyBytes = 32 << 20

// tailLimit is how many nodes may be out of order. Each placement looks at
// those one by one, and putting them in order costs a pass over the index.
func (ix *index) tailLimit() int { return 32 + len(ix.byID)/256 }

// renumber puts the nodes in order of id, leaves room for spare more, and
// redraws every set.
func (ix *index) renumber(spare int) {
	ix.nodes = slices.DeleteFunc(ix.nodes, func(n *node) bool { return n == nil })
	slices.SortFunc(ix.nodes, func(a, b *node) int { return strings.Compare(a.spec.ID, b.spec.ID) })
	ix.sorted = len(ix.nodes)
	ix.changes.noteAll()
	ix.clearings.forget()
	ix.meter.Spend(1000 * len(ix.nodes))
	ix.resize(len(ix.nodes) + spare)
	ix.all, ix.roomTouched = ix.newSet(), ix.newSet()
	ix.down, ix.cordoned, ix.faulty, ix.external = nodeset.Sparse{}, nodeset.Sparse{}, nodeset.Sparse{}, nodeset.Sparse{}
	ix.exclusive, ix.partlyCordoned = ix.newSet(), nodeset.Sparse{}
	ix.withTakenPorts, ix.withoutImages = ix.newSet(), ix.newSet()
	ix.withGPUs, ix.usingGPUs = ix.newSet(), ix.newSet()
	ix.rooms, ix.freeGPU = make([]room, 64*len(ix.all)), make([]int64, 64*len(ix.all))
	ix.tallies.slack = tallyBytes / (1024 + 3*8*len(ix.all))
	clear(ix.spare)
	clear(ix.offering)
	clear(ix.platforms)
	clear(ix.holding)
	for _, f := range ix.classes.families {
		f.nodes.Clear()
	}
	for _, c := range ix.columns {
		c.nodes.Clear()
		for _, x := range c.orders {
			x.forgetNumbers()
		}
	}
	for _, n := range ix.nodes {
		n.class.nodes.Clear()
		n.self.nodes.Clear()
		for _, v := range n.values {
			v.nodes.Clear()
		}
	}
	for number, n := range ix.nodes {
		n.number = number
		ix.all.Put(number, true)
		ix.flag(n)
		ix.noteRoom(n)
		n.class.nodes.Put(number, true)
		n.class.family.nodes.Put(number, true)
		ix.markOffered(n, true)
		ix.markImages(n, true)
		n.self.put(number, true)
		for _, v := range n.values {
			v.put(number, true)
		}
		ix.markSpare(n)
	}
	for _, entry := range ix.tallies.entries {
		ix.redraw(&entry.value)
	}
}

// Usage is what a node's allocations take.
type Usage struct {
	Resources job.Resources
	// Load has, for each resource with devices, the thousandths in use of each.
	Load map[string]map[string]int
}

// Usage reports what is taken on a node, on its cordoned devices too.
func (ix *index) Usage(id string) Usage {
	n := ix.byID[id].uncordoned()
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
