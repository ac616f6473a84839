package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// A slot is room for some more instances of a request, which a node has now or will have once some work has ended.
type slot struct {
	node   *node
	copies int64
	// distance orders slots, and is 0 for one that is free. It is a wait, or for a mend a shortfall.
	distance int64
	outlook  Outlook
	// kept is set if the request has reserved this room already.
	kept  bool
	place int32 // in a heap
}

// compareSlots breaks a tie in favour of room that has been kept, as it has been freeing up.
func compareSlots(a, b *slot) int {
	switch {
	case a.distance != b.distance:
		return cmp.Compare(a.distance, b.distance)
	case a.kept && !b.kept:
		return -1
	case b.kept && !a.kept:
		return 1
	}
	return strings.Compare(a.node.spec.ID, b.node.spec.ID)
}

// slotSearch looks for the nodes that will first have room for count instances.
type slotSearch struct {
	engine  *Engine
	request *Request
	count   int64
	// forecast is nil for a mend, which may end any work at once.
	forecast *Forecast
	barriers []barrier
	slots    []slot
	endings  []ending // scratch
}

// barrier is a condition that some nodes fail now, and will pass once certain neighbours have ended.
type barrier struct {
	passing  nodeset.Dense
	scope    *column
	exoduses map[*value]*exodus
}

// exodusFrom returns the work that must end before n passes b. It is nil if there is none.
func (b *barrier) exodusFrom(n *node) *exodus {
	if b.passing.Has(n.number) {
		return nil
	}
	return b.exoduses[n.value(b.scope)]
}

// list finds all the slots. The sets that it borrows must outlast the search.
func (s *slotSearch) list() {
	e, req := s.engine, s.request
	nodes := s.candidates()
	if !e.anyCouldHold(nodes, req.shape) {
		return
	}
	capacity := func(n *node) int64 { return n.copies(req.shape) }
	if s.forecast == nil {
		capacity = e.capacityFor(req)
	}
	s.slots = e.slots[:0]
	for i := range nodes.All() {
		n := e.nodes[i]
		e.step(40 + 40*len(n.allocations) + 20*len(s.barriers))
		most := min(capacity(n), s.count)
		switch {
		case most == 0:
		case s.forecast == nil:
			s.addByShortfall(n, most)
		case n.reservedFor == req.lead() || !n.isKeptFrom(s.forecast.Displace):
			s.addByTime(n, most)
		}
	}
	e.slots = s.slots
}

// candidates leaves out the nodes that no instance of the search could use, and finds the barriers.
func (s *slotSearch) candidates() nodeset.Dense {
	e, req := s.engine, s.request
	nodes := e.borrow(e.filter(req))
	conditions := slices.Clone(req.shape.dynamic)
	for _, g := range e.guardsOn(req) {
		conditions = append(conditions, &unguarded{guard: g})
	}
	for _, c := range conditions {
		repulsions := c.repels(req)
		if s.forecast == nil || len(repulsions) == 0 {
			if s.count == 1 || !c.traits().mayRelent {
				e.apply(nodes, req, c)
			}
			continue
		}
		passing := e.borrow(e.all)
		e.apply(passing, req, c)
		for _, r := range repulsions {
			scope, exoduses := e.exoduses(r, s.forecast)
			s.barriers = append(s.barriers, barrier{passing, scope, exoduses})
		}
	}
	return nodes
}

// addByTime follows a node through the ends of its work, and adds a slot whenever it has room for more.
func (s *slotSearch) addByTime(n *node, most int64) {
	f, q := s.forecast, s.request.shape
	var outlook Outlook
	for i := range s.barriers {
		x := s.barriers[i].exodusFrom(n)
		if x != nil {
			outlook = outlook.with(x.outlook)
		}
	}
	if outlook.At == Never {
		return
	}
	kept := int64(0)
	if n.reservedFor == s.request.lead() {
		kept = n.reserved
	}
	// A guess must be much better before it is worth giving up room that has been gathered.
	isGathering := kept > 0 && n.hasSomeOf(q)
	have := int64(0)
	addUpTo := func(copies int64) {
		if copies <= have {
			return
		}
		distance := f.wait(outlook)
		if isGathering && !outlook.IsSure() {
			distance -= distance / 2
		}
		s.slots = append(s.slots, slot{node: n, copies: copies - have, distance: distance, outlook: outlook, kept: kept > have})
		have = copies
	}
	addUpTo(min(n.copiesNow(q), most))
	if have == most {
		return
	}
	s.endings = f.endings(s.endings[:0], n.allocations)
	s.engine.meter.Spend(120 * len(s.endings))
	// Only n's own figures change, and they are put back before anything else reads them.
	taken := 0
	for _, next := range s.endings {
		if s.isRelief(n, next.alloc, have+1) {
			outlook = outlook.with(next.outlook)
		}
		if taken == len(n.allocations)-1 {
			addUpTo(most)
			break
		}
		n.take(next.alloc, -1)
		taken++
		addUpTo(min(n.copiesNow(q), most))
		if have == most {
			break
		}
	}
	for _, gone := range s.endings[:taken] {
		n.take(gone.alloc, 1)
	}
}

// isRelief reports whether alloc holds some resource of which n has too little for so many copies.
func (s *slotSearch) isRelief(n *node, alloc *Allocation, copies int64) bool {
	q, held := s.request.shape, alloc.size()
	if held.cpu > 0 && n.free.cpu < copies*q.need.cpu || held.memory > 0 && n.free.memory < copies*q.need.memory {
		return true
	}
	return slices.ContainsFunc(q.extras, func(a amount) bool { return alloc.holds(a.name) > 0 && n.roomFor(a) < copies })
}

// hasSomeOf reports whether n has some room free in every resource that q asks for.
func (n *node) hasSomeOf(q shape) bool { return n.shortfall(q) <= 1000 }

// addByShortfall adds the room that is free, and then slots by the part of an instance's needs that must be freed.
func (s *slotSearch) addByShortfall(n *node, most int64) {
	const behindLasting = 1 << 40
	q := s.request.shape
	have := min(n.copiesNow(q), most)
	if have > 0 {
		s.slots = append(s.slots, slot{node: n, copies: have})
	}
	// After the first that lacks room, each needs a whole instance's worth.
	for _, copies := range [...]int64{min(1, most-have), most - have - 1} {
		if copies <= 0 {
			return
		}
		next := slot{node: n, copies: copies, kept: n.reservedFor == s.request}
		for _, a := range q.amounts() {
			next.distance = max(next.distance, 1+min(int64(1000*ratio(n.lack(a, have+1), a.units)), 1000))
		}
		have += copies
		if n.isStuck(q, have) {
			next.distance += behindLasting
		}
		s.slots = append(s.slots, next)
	}
}

// isStuck reports whether work that is not expected to end leaves too little for so many copies of q.
func (n *node) isStuck(q shape, copies int64) bool {
	lacks := func(a amount) bool {
		s := n.stock(a.name)
		return s.capacity-s.lasting < copies*a.units
	}
	return !n.capacity().plus(n.lasting, -1).holds(size{}.plus(q.need, copies)) || slices.ContainsFunc(q.extras, lacks)
}
