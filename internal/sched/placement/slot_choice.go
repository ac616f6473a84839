package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sched/heap"
)

// Prospect is the nodes to reserve for a request, one for each instance, and when they will be ready.
type Prospect struct {
	Nodes []string
	Outlook
	// Idle is set if some of the room that is waited for is free already.
	Idle bool
}

// FindReservation finds the nodes that will first be able to take count instances of req.
// It finds none if the end of running work is not enough, or if that work will not end.
func (e *Engine) FindReservation(req *Request, count int, f *Forecast) Prospect {
	defer e.end(e.begin())
	if req.parts != nil {
		return e.findGroupReservation(req, f)
	}
	return e.findReservation(req, count, f)
}

func (e *Engine) findReservation(req *Request, count int, f *Forecast) (found Prospect) {
	defer e.end(e.lent)
	s := slotSearch{engine: e, request: req, count: int64(count), forecast: f}
	chosen := s.run()
	if chosen != nil {
		found.Nodes = make([]string, 0, count)
	}
	// They come in the order of the nodes' numbers, which a restart changes.
	slices.SortFunc(chosen, func(a, b slot) int { return strings.Compare(a.node.spec.ID, b.node.spec.ID) })
	for _, c := range chosen {
		for range c.copies {
			found.Nodes = append(found.Nodes, c.node.spec.ID)
		}
		found.Outlook = found.with(c.outlook)
		found.Idle = found.Idle || c.distance == 0 || c.node.hasSomeOf(req.shape)
	}
	return found
}

// nearestRoom finds a node for each of count instances, where the least must be freed.
func (e *Engine) nearestRoom(req *Request, count int) (nodes []*node) {
	defer e.end(e.lent)
	s := slotSearch{engine: e, request: req, count: int64(count)}
	for _, c := range s.run() {
		nodes = append(nodes, slices.Repeat([]*node{c.node}, int(c.copies))...)
	}
	return nodes
}

// run returns slots whose copies add up to the count, or nil.
func (s *slotSearch) run() []slot {
	s.list()
	req := s.request
	switch {
	case len(req.shape.dynamic)+len(s.barriers) == 0:
		return s.chooseByRoom()
	case req.job.Together == "":
		all := make([]*slot, len(s.slots))
		for i := range all {
			all[i] = &s.slots[i]
		}
		chosen, _ := s.chooseByRules(all)
		return chosen
	}
	// A gang waits for its furthest member, so that decides between domains.
	var best []slot
	lowest := int64(Never)
	for _, d := range s.domains() {
		if d.nearest.distance >= lowest {
			break
		}
		chosen, furthest := s.chooseByRules(d.slots)
		if chosen != nil && furthest < lowest {
			best, lowest = chosen, furthest
		}
	}
	return best
}

// chooseByRoom is for a request that minds no neighbours, so that any slots will do. It reuses s.slots.
//
// The instances can start once the furthest slot that they need is free. If more room
// than that frees by then, it is taken in place of room that is free now, which others
// can then use for as long as they like. That is done only where the time is to be trusted.
func (s *slotSearch) chooseByRoom() []slot {
	levels := s.levels()
	wanted, last := s.count, -1
	for wanted > 0 && last < len(levels)-1 {
		last++
		wanted -= levels[last].copies
	}
	if wanted > 0 {
		return nil
	}
	// Each level up to last is taken whole, but for the copies that it has to spare.
	spareAtLast, spareFree := -wanted, int64(0)
	var outlook Outlook
	for _, l := range levels[:last+1] {
		outlook = outlook.with(l.outlook)
	}
	if last > 0 && levels[0].distance == 0 && s.forecast != nil && (outlook.IsSure() || outlook.Early == outlook.At) {
		spareFree = min(-wanted, levels[0].copies)
		spareAtLast -= spareFree
	}
	furthest := levels[last].distance
	s.spare(furthest, spareAtLast)
	s.spare(0, spareFree)
	chosen := s.slots[:0]
	for i := range s.slots {
		c := &s.slots[i]
		if c.copies > 0 && c.distance <= furthest {
			chosen = append(chosen, *c)
		}
	}
	return chosen
}

// spare takes some copies out of the slots at one distance, from the last by [compareSlots].
func (s *slotSearch) spare(distance, copies int64) {
	for _, kept := range [...]bool{false, true} {
		if copies == 0 {
			return
		}
		var level []*slot
		isInOrder := true
		for i := range s.slots {
			c := &s.slots[i]
			if c.distance == distance && c.kept == kept {
				level = append(level, c)
				isInOrder = isInOrder && c.node.number < s.engine.sorted
			}
		}
		s.engine.step(5*len(s.slots) + 20*len(level))
		if !isInOrder {
			slices.SortStableFunc(level, compareSlots)
		}
		for _, c := range slices.Backward(level) {
			spared := min(c.copies, copies)
			c.copies -= spared
			copies -= spared
		}
	}
}

// levels adds up the slots at each distance, nearest first. There are far fewer of those to sort.
func (s *slotSearch) levels() (levels []slot) {
	s.engine.step(20 * len(s.slots))
	places, at := make(map[int64]int, 128), -1
	for i := range s.slots {
		c := &s.slots[i]
		if at < 0 || levels[at].distance != c.distance {
			var known bool
			if at, known = places[c.distance]; !known {
				at, places[c.distance] = len(levels), len(levels)
				levels = append(levels, slot{distance: c.distance})
			}
		}
		levels[at].copies += c.copies
		levels[at].outlook = levels[at].outlook.with(c.outlook)
	}
	s.engine.step(150 * len(levels))
	slices.SortFunc(levels, func(a, b slot) int { return cmp.Compare(a.distance, b.distance) })
	return levels
}

// slotDomain is the slots in one domain of a gang's scope.
type slotDomain struct {
	slots   []*slot
	nearest *slot
	copies  int64
}

// domains lists those that might do, nearest first.
func (s *slotSearch) domains() []*slotDomain {
	scope := s.engine.gangScope(s.request)
	byValue := map[*value]*slotDomain{}
	for i := range s.slots {
		s.engine.step(80)
		c := &s.slots[i]
		d := byValue[c.node.value(scope)]
		if d == nil {
			d = &slotDomain{nearest: c}
			byValue[c.node.value(scope)] = d
		}
		d.slots, d.copies = append(d.slots, c), d.copies+c.copies
		if compareSlots(c, d.nearest) < 0 {
			d.nearest = c
		}
	}
	list := slices.DeleteFunc(slices.Collect(maps.Values(byValue)), func(d *slotDomain) bool { return d.copies < s.count })
	slices.SortFunc(list, func(a, b *slotDomain) int { return compareSlots(a.nearest, b.nearest) })
	return list
}

var nearestFirst = &heap.Order[*slot]{
	Less:  func(a, b *slot) bool { return compareSlots(a, b) < 0 },
	Place: func(c *slot) *int32 { return &c.place },
}

// chooseByRules gives each instance in turn the nearest slot that the rules allow, and
// says how far the furthest was. It returns nil if one finds none.
func (s *slotSearch) chooseByRules(slots []*slot) (chosen []slot, furthest int64) {
	e, req := s.engine, s.request
	open := heap.New(nearestFirst, make([]*slot, 0, len(slots)))
	for _, c := range slots {
		e.step(30)
		open.Add(c)
	}
	e.Suppose(func() {
		for range s.count {
			c := s.takeNearest(&open)
			if c == nil {
				chosen = nil
				return
			}
			chosen = append(chosen, slot{node: c.node, copies: 1, distance: c.distance, outlook: c.outlook})
			furthest = max(furthest, c.distance)
			e.add(&Allocation{}, req, c.node, c.node.pickDevices(req.shape), NodeShare{})
			c.copies--
			if c.copies > 0 {
				open.Add(c)
			}
		}
	})
	return chosen, furthest
}

// takeNearest takes out the nearest slot that the rules allow now, if there is one.
func (s *slotSearch) takeNearest(open *heap.Heap[*slot]) *slot {
	e, req := s.engine, s.request
	for open.Len() > 0 {
		e.step(300)
		c := open.First()
		s.supposeExodus(c.node)
		allowed, mayRelent := s.judge(c.node)
		if !allowed && mayRelent && s.count > 1 {
			break
		}
		open.Remove(c)
		if allowed {
			return c
		}
	}
	// The nearest must stay in the heap for a later instance, so look past it.
	defer e.end(e.lent)
	var nearest *slot
	allowed := e.allowed(req)
	e.step(10 * open.Len())
	for _, c := range open.Items() {
		if allowed.Has(c.node.number) && (nearest == nil || compareSlots(c, nearest) < 0) {
			nearest = c
		}
	}
	if nearest != nil {
		open.Remove(nearest)
	}
	return nearest
}

// supposeExodus takes away the neighbours whose end n's slots wait for.
func (s *slotSearch) supposeExodus(n *node) {
	for i := range s.barriers {
		x := s.barriers[i].exodusFrom(n)
		if x == nil {
			continue
		}
		for _, alloc := range x.leaving {
			if alloc.Placed() {
				s.engine.Remove(alloc)
			}
		}
	}
}

// judge reports whether the rules let the next instance use n and, if not, whether a later one might.
func (s *slotSearch) judge(n *node) (allowed, mayRelent bool) {
	e, req := s.engine, s.request
	if slices.ContainsFunc(e.guardsOn(req), func(g *guard) bool { return e.isGuarded(n, g) }) {
		return false, false
	}
	for _, c := range req.shape.dynamic {
		if !c.admits(&e.index, req, n) {
			return false, c.traits().mayRelent
		}
	}
	return true, false
}
