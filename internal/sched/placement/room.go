package placement

import (
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

// size is CPU and memory, the two resources that every node and strategy has.
type size struct{ cpu, memory int64 }

// holds reports whether s has room for need. Asking for none of a resource
// succeeds even where it is overdrawn.
func (s size) holds(need size) bool {
	return (need.cpu == 0 || s.cpu >= need.cpu) && (need.memory == 0 || s.memory >= need.memory)
}

func (s size) plus(o size, times int64) size {
	return size{s.cpu + times*o.cpu, s.memory + times*o.memory}
}

func (n *node) capacity() size { return size{n.spec.Resources.CPU, n.spec.Resources.Memory} }

// restock works out n's room from its description and its allocations.
func (ix *index) restock(n *node) {
	for _, s := range n.stocks {
		putMember(ix.spare, s.name, n, false)
	}
	putMember(ix.spare, idleGPU, n, false)
	ix.usingGPUs.Put(n.number, false)
	n.recount()
	ix.roomChanged(n)
	ix.markSpare(n)
}

// recount leaves the cordoned devices out of the stocks, so that no strategy and no reservation counts on them.
func (n *node) recount() {
	n.stocks = nil
	offered := DeviceNames(n.spec.Resources, n.spec.Devices)
	for name, devices := range offered {
		if len(n.spec.CordonedDevices[name]) > 0 {
			devices = slices.DeleteFunc(slices.Clone(devices), func(device string) bool { return n.isCordoned(name, device) })
		}
		if len(devices) > 0 {
			n.stocks = append(n.stocks, stock{name: name, capacity: int64(len(devices)) * unitOf(name), devices: devices, load: make([]int64, len(devices))})
		}
	}
	for name, units := range n.spec.Resources.Named {
		if len(offered[name]) == 0 {
			n.stocks = append(n.stocks, stock{name: name, capacity: units})
		}
	}
	n.free, n.lasting = n.capacity(), size{}
	for _, alloc := range n.allocations {
		n.take(alloc, 1)
	}
}

// take charges alloc's request to n (sign 1) or refunds it (-1). What alloc holds on a
// device that has left or is cordoned takes nothing from the others. What it
// holds under no name is charged to the total, as it may be on any of them.
func (n *node) take(alloc *Allocation, sign int64) {
	q := alloc.request.shape
	lasting := int64(0)
	if q.lasting {
		lasting = sign
	}
	held := alloc.size()
	n.free, n.lasting = n.free.plus(held, -sign), n.lasting.plus(held, lasting)
	for _, a := range q.extras {
		s := n.stock(a.name)
		if s == nil {
			continue
		}
		units := a.units
		_, each := a.split()
		for _, d := range alloc.Devices() {
			if d.Resource != a.name {
				continue
			}
			i := slices.Index(s.devices, d.Name)
			if i >= 0 {
				s.load[i] += sign * each
			} else if !s.wasRenamed(d.Name) || n.isCordoned(a.name, d.Name) {
				units = max(0, units-each)
			}
		}
		s.used += sign * units
		s.lasting += lasting * units
	}
}

func (ix *index) markSpare(n *node) {
	for i := range n.stocks {
		s := &n.stocks[i]
		putMember(ix.spare, s.name, n, s.open(amount{s.name, 1}) > 0)
		if s.name == gpu {
			putMember(ix.spare, idleGPU, n, s.open(amount{gpu, 1000}) > 0)
			ix.usingGPUs.Put(n.number, s.used > 0)
			ix.freeGPU[n.number] = s.gaps()
		}
	}
}

// markOffered puts n into the sets of the resources in its description, or takes it out.
func (ix *index) markOffered(n *node, member bool) {
	if n.spec.Resources.GPU > 0 {
		putMember(ix.offering, gpu, n, member)
	}
	for name := range n.spec.Resources.Named {
		putMember(ix.offering, name, n, member)
	}
	for name, devices := range n.spec.Devices {
		if len(devices) > 0 {
			putMember(ix.offering, name, n, member)
		}
	}
}

// putMember changes one of sets, which has no empty ones.
func putMember(sets map[string]*nodeset.Sparse, key string, n *node, member bool) {
	set := sets[key]
	if set == nil && !member {
		return
	}
	if set == nil {
		set = &nodeset.Sparse{}
		sets[key] = set
	}
	set.Put(n.number, member)
	if set.Empty() {
		delete(sets, key)
	}
}

// keepSpare drops the nodes that have run out of something that q needs.
func (ix *index) keepSpare(set nodeset.Dense, q shape) {
	for _, a := range q.extras {
		key := a.name
		if key == gpu && a.units >= 1000 {
			key = idleGPU
		}
		spare := ix.spare[key]
		if spare != nil {
			spare.Narrow(set)
		} else {
			clear(set)
		}
	}
}

// fits reports whether n has room for q. Reserved room counts only with a pass:
// for devices, that is the least loaded ones.
func (ix *index) fits(n *node, q shape, pass Pass) bool {
	n = n.seenBy(q)
	free, kept := n.free, int64(0)
	if n.isKeptFrom(pass) {
		kept = n.reserved
		free = free.plus(n.reservedEach.need, -kept)
	}
	if !free.holds(q.need) {
		return false
	}
	for _, a := range q.extras {
		s := n.stock(a.name)
		want, _ := a.split()
		if kept > 0 {
			each, _ := n.reservedEach.extra(a.name).split()
			want += kept * each
		}
		// The totals matter too, for what was placed before its devices had names.
		if s.open(a) < want || s.capacity-s.used < a.units {
			return false
		}
	}
	return true
}

// keepRoomy drops the nodes without room for q.
func (ix *index) keepRoomy(set nodeset.Dense, q shape, pass Pass) {
	if !ix.classes.mayHold(q.need) {
		clear(set)
		return
	}
	defer ix.end(ix.lent)
	roomy := ix.borrow(nil)
	ix.step(ix.classes.addHolding(roomy, q.need))
	set.And(roomy)
	if len(q.extras) > 0 {
		ix.keepSpare(set, q)
		for i := range set.All() {
			ix.step(40)
			set.Put(i, ix.fits(ix.nodes[i], q, pass))
		}
		return
	}
	for _, r := range ix.reservations {
		ix.step(30 + 10*len(r.nodes))
		for _, n := range r.nodes {
			// The pass comes last, as it may have to rank two owners.
			if set.Has(n.number) && !ix.fits(n, q, nil) && !pass.Lets(r.holder) {
				set.Put(n.number, false)
			}
		}
	}
}

func setAmount(r *job.Resources, name string, units int64) {
	switch name {
	case "cpu":
		r.CPU = units
	case "memory":
		r.Memory = units
	case gpu:
		r.GPU = units
	default:
		if r.Named == nil {
			r.Named = map[string]int64{}
		}
		r.Named[name] = units
	}
}

// room is a node's CPU and memory again, laid out for reading many in a row.
type room struct {
	free              size
	perCPU, perMemory float64 // the share that one unit is
}

func (ix *index) noteRoom(n *node) {
	capacity := n.capacity()
	ix.rooms[n.number] = room{n.free, ratio(1, capacity.cpu), ratio(1, capacity.memory)}
}

func (ix *index) roomChanged(n *node) {
	ix.roomEpoch++
	ix.clearings.touch(n)
	ix.noteRoom(n)
	ix.classes.update(n)
	ix.roomTouched.Put(n.number, true)
}

// anyCouldHold reports whether any node of set would have room for q if it were empty.
func (ix *index) anyCouldHold(set nodeset.Dense, q shape) bool {
	defer ix.end(ix.lent)
	if len(q.extras) > 0 {
		set = ix.borrow(set)
		keepHaving(set, ix.offering, q.extras)
	}
	for _, f := range ix.classes.families {
		if !f.most.holds(q.need) {
			continue
		}
		ix.step(f.nodes.Words())
		for i := range f.nodes.Among(set) {
			ix.step(30)
			if ix.nodes[i].copies(q) > 0 {
				return true
			}
		}
	}
	return false
}

// keepHaving drops the nodes that are not in the set of each of amounts.
func keepHaving(set nodeset.Dense, byResource map[string]*nodeset.Sparse, amounts []amount) {
	for _, a := range amounts {
		having := byResource[a.name]
		if having == nil {
			clear(set)
			return
		}
		having.Narrow(set)
	}
}
