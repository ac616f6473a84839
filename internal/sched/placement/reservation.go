package placement

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sched/heap"
)

// reservation is the room kept for one waiting job. Each node's share of it is
// in node.reserved.
type reservation struct {
	job   string
	shape *shape
	ids   []string
	nodes []*node
}

// Reserve keeps room for one instance of req on each of ids, which may repeat. It
// replaces the last reservation, and no ids means none. A node must be taken
// out of the reservation before it is removed.
func (ix *index) Reserve(req *Request, ids []string) {
	before := ix.reservation
	if ix.journal.Recording() {
		ix.journal.OnUndo(func() { ix.reserve(before) })
	}
	if len(ids) == 0 {
		ix.reserve(reservation{})
	} else {
		ix.reserve(reservation{job: req.job.Name, shape: req.shape, ids: ids})
	}
}

func (ix *index) reserve(r reservation) {
	for _, n := range ix.reservation.nodes {
		n.reserved = 0
	}
	ix.meter.Spend(50 * len(r.ids))
	r.nodes = nil
	for _, id := range r.ids {
		n := ix.byID[id]
		n.reserved++
		if n.reserved == 1 {
			r.nodes = append(r.nodes, n)
		}
	}
	ix.reservation = r
}

// FindReservation finds nodes for count instances of req as if room were no object, but
// for each node's whole capacity. It takes those where the room is closest to
// being free, and returns nil if req waits for anything but room.
func (e *Engine) FindReservation(req *Request, count int) []string {
	defer e.end(e.begin())
	var ids []string
	for _, n := range e.findReservation(req, count) {
		ids = append(ids, n.spec.ID)
	}
	return ids
}

func (e *Engine) findReservation(req *Request, count int) []*node {
	defer e.end(e.lent)
	s := reservationSearch{engine: e, request: req, count: count}
	if count == 1 {
		return s.single()
	}
	candidates := s.candidates()
	if req.job.Together == "" {
		nodes, _ := s.fill(candidates)
		return nodes
	}
	// A gang waits for its furthest member, so that decides between domains.
	var best []*node
	lowest := int64(outOfReach)
	for _, d := range s.domains(candidates) {
		if d.nearest.distance >= lowest {
			break
		}
		nodes, furthest := s.fill(d.candidates)
		if nodes != nil && furthest < lowest {
			best, lowest = nodes, furthest
		}
	}
	return best
}

// reservationSearch looks for the nodes on which to keep room for count instances.
type reservationSearch struct {
	engine  *Engine
	request *Request
	count   int
}

// reservationCandidate is a node that is large enough, whatever runs there now.
type reservationCandidate struct {
	node *node
	// taken counts the instances that the search has put there, of at most capacity.
	taken, capacity int64
	// distance is how far it is from having room for one more.
	distance int64
	place    int32
}

const outOfReach = math.MaxInt64

func compareCandidates(a, b *reservationCandidate) int {
	if a.distance != b.distance {
		return cmp.Compare(a.distance, b.distance)
	}
	return strings.Compare(a.node.spec.ID, b.node.spec.ID)
}

var nearestFirst = &heap.Order[*reservationCandidate]{
	Less:  func(a, b *reservationCandidate) bool { return compareCandidates(a, b) < 0 },
	Place: func(c *reservationCandidate) *int32 { return &c.place },
}

// single is the search for one instance, which is the usual one and needs no list.
func (s *reservationSearch) single() []*node {
	e, q := s.engine, s.request.shape
	nodes := e.allowed(s.request)
	if !e.anyCouldHold(nodes, q) {
		return nil
	}
	nearest := reservationCandidate{distance: outOfReach}
	for i := range nodes.All() {
		e.step(50)
		c := reservationCandidate{node: e.nodes[i], capacity: e.nodes[i].copies(q)}
		c.measure(q)
		if c.distance != outOfReach && compareCandidates(&c, &nearest) < 0 {
			nearest = c
		}
	}
	return []*node{nearest.node}
}

// candidates leaves out the nodes that no instance of the search could ever use.
func (s *reservationSearch) candidates() []*reservationCandidate {
	e, req := s.engine, s.request
	nodes := e.borrow(e.filter(req))
	for _, c := range req.shape.dynamic {
		if !c.traits().mayRelent {
			e.apply(nodes, req, c)
		}
	}
	if !e.anyCouldHold(nodes, req.shape) {
		return nil
	}
	capacity := e.capacityFor(req)
	block := make([]reservationCandidate, 0, nodes.Count())
	list := make([]*reservationCandidate, 0, cap(block))
	for i := range nodes.All() {
		e.step(80)
		c := reservationCandidate{node: e.nodes[i], capacity: capacity(e.nodes[i])}
		c.measure(req.shape)
		if c.distance != outOfReach {
			block = append(block, c)
			list = append(list, &block[len(block)-1])
		}
	}
	return list
}

// reservationDomain is the candidates in one domain of a gang's scope.
type reservationDomain struct {
	candidates []*reservationCandidate
	// nearest is the best of those that the first member may use.
	nearest *reservationCandidate
	// capacity is how many members they could hold if they were empty.
	capacity int64
}

// domains groups the candidates, and lists the domains that might do, nearest first.
func (s *reservationSearch) domains(candidates []*reservationCandidate) (list []*reservationDomain) {
	e, req := s.engine, s.request
	scope, allowed := e.gangScope(req), e.allowed(req)
	byValue := map[*value]*reservationDomain{}
	for _, c := range candidates {
		e.step(80)
		d := byValue[c.node.value(scope)]
		if d == nil {
			d = &reservationDomain{}
			byValue[c.node.value(scope)] = d
			list = append(list, d)
		}
		d.candidates = append(d.candidates, c)
		d.capacity += c.capacity
		if allowed.Has(c.node.number) && (d.nearest == nil || compareCandidates(c, d.nearest) < 0) {
			d.nearest = c
		}
	}
	list = slices.DeleteFunc(list, func(d *reservationDomain) bool { return d.nearest == nil || d.capacity < int64(s.count) })
	slices.SortFunc(list, func(a, b *reservationDomain) int { return compareCandidates(a.nearest, b.nearest) })
	return list
}

// measure runs with the instances taken so far on the node, so its free room allows for them.
func (c *reservationCandidate) measure(q *shape) {
	const behindLasting = 1 << 40
	n := c.node
	if c.capacity <= c.taken {
		c.distance = outOfReach
		return
	}
	c.distance = 2 * n.shortfall(q)
	// Room that is already kept has been freeing up, so it wins a tie.
	if n.reserved <= c.taken {
		c.distance++
	}
	wanted := c.taken + 1
	if q.lasting {
		wanted = 1 // those taken are in n.lasting
	}
	stuck := !n.capacity().plus(n.lasting, -1).holds(size{}.plus(q.need, wanted))
	for _, a := range q.extras {
		s := n.stock(a.name)
		stuck = stuck || s.capacity-s.lasting < wanted*a.units
	}
	if stuck {
		c.distance += behindLasting
	}
}

// fill gives each instance in turn the nearest candidate that the rules allow, and
// says how far the furthest was. It returns nil if one finds none.
func (s *reservationSearch) fill(candidates []*reservationCandidate) (nodes []*node, furthest int64) {
	e, req := s.engine, s.request
	open := heap.New(nearestFirst, make([]*reservationCandidate, 0, len(candidates)))
	for _, c := range candidates {
		e.step(30)
		open.Add(c)
	}
	e.Suppose(func() {
		for range s.count {
			c := s.takeNearest(&open)
			if c == nil {
				nodes = nil
				return
			}
			nodes = append(nodes, c.node)
			furthest = max(furthest, c.distance)
			e.add(&Allocation{}, req, c.node, c.node.pickDevices(req.shape))
			c.taken++
			c.measure(req.shape)
			if c.distance != outOfReach {
				open.Add(c)
			}
		}
	})
	return nodes, furthest
}

// takeNearest takes out the nearest candidate that the rules allow now, if there is one.
func (s *reservationSearch) takeNearest(open *heap.Heap[*reservationCandidate]) *reservationCandidate {
	e, req := s.engine, s.request
	for open.Len() > 0 {
		e.step(300)
		c := open.First()
		allowed, mayRelent := s.judge(c.node)
		if !allowed && mayRelent {
			break
		}
		open.Remove(c)
		if allowed {
			return c
		}
	}
	// The nearest must stay in the heap for a later instance, so look past it.
	defer e.end(e.lent)
	var nearest *reservationCandidate
	allowed := e.allowed(req)
	e.step(10 * open.Len())
	for _, c := range open.Items() {
		if allowed.Has(c.node.number) && (nearest == nil || compareCandidates(c, nearest) < 0) {
			nearest = c
		}
	}
	if nearest != nil {
		open.Remove(nearest)
	}
	return nearest
}

// judge reports whether the rules let the next instance use n and, if not, whether a later one might.
func (s *reservationSearch) judge(n *node) (allowed, mayRelent bool) {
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
