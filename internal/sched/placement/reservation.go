package placement

import (
	"math"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// reservation is the room kept for one waiting job. Each node's share of it is
// in node.reserved.
type reservation struct {
	job     string
	request *request
	ids     []string
	nodes   []*node
}

// Reserve keeps room for one instance of t on each of ids, which may repeat. It
// replaces the last reservation, and no ids means none. A node must be taken
// out of the reservation before it is removed.
func (e *Engine) Reserve(t *Request, ids []string) {
	if before := e.reservation; e.journal.Recording() {
		e.journal.OnUndo(func() { e.reserve(before) })
	}
	if len(ids) == 0 {
		e.reserve(reservation{})
	} else {
		e.reserve(reservation{job: t.job.Name, request: t.request, ids: ids})
	}
}

func (e *Engine) reserve(r reservation) {
	for _, n := range e.reservation.nodes {
		n.reserved = 0
	}
	r.nodes = nil
	for _, id := range r.ids {
		n := e.byID[id]
		if n.reserved++; n.reserved == 1 {
			r.nodes = append(r.nodes, n)
		}
	}
	e.reservation = r
}

// FindReservation finds nodes for count instances of t as if room were no object, but
// for each node's whole capacity. It takes those where the room is closest to
// being free, and returns nil if t waits for anything but room.
func (e *Engine) FindReservation(t *Request, count int) []string {
	defer e.end(e.begin())
	var ids []string
	for _, n := range e.earmark(t, count) {
		ids = append(ids, n.spec.ID)
	}
	return ids
}

func (e *Engine) earmark(t *Request, count int) []*node {
	defer e.end(e.lent)
	m := earmarking{engine: e, tenant: t, distance: make([]int64, len(e.nodes)), taken: map[*node]int64{}}
	untried := e.borrow(e.filter(t))
	for i := range untried.All() {
		m.measure(e.nodes[i])
	}
	if t.job.Together == "" {
		return m.fill(untried, count)
	}
	// A gang waits for its furthest member, so that decides between domains.
	var best []*node
	lowest, scope := int64(math.MaxInt64), e.column(scopeKey(t.job.Together))
	untried.And(e.allowed(t))
	for mark := e.lent; ; e.end(mark) {
		first := m.nearest(untried)
		if first == nil || m.distance[first.number] >= lowest {
			return best
		}
		domain := e.borrow(e.filter(t))
		first.value(scope).nodes.Narrow(domain)
		untried.AndNot(domain)
		if nodes := m.fill(domain, count); nodes != nil && m.furthest < lowest {
			best, lowest = nodes, m.furthest
		}
	}
}

type earmarking struct {
	engine   *Engine
	tenant   *Request
	distance []int64 // by node number: how far it is from having room for one more
	taken    map[*node]int64
	furthest int64
}

// measure runs with the members earmarked so far resident, so n.free allows for them.
func (m *earmarking) measure(n *node) {
	const outOfReach, behindLasting = math.MaxInt64, 1 << 40
	q, taken := m.tenant.request, m.taken[n]
	if n.copies(q) <= taken {
		m.distance[n.number] = outOfReach
		return
	}
	distance := 2 * n.shortfall(q)
	// Room that is already kept has been freeing up, so it wins a tie.
	if n.reserved <= taken {
		distance++
	}
	if !q.lasting {
		taken++
	} else {
		taken = 1
	}
	stuck := !n.capacity().plus(n.lasting, -1).holds(size{}.plus(q.need, taken))
	for _, a := range q.extras {
		s := n.stock(a.name)
		stuck = stuck || s.capacity-s.lasting < taken*a.units
	}
	if stuck {
		distance += behindLasting
	}
	m.distance[n.number] = distance
}

func (m *earmarking) nearest(set nodeset.Dense) (best *node) {
	lowest := int64(math.MaxInt64)
	for i := range set.All() {
		d := m.distance[i]
		if d < lowest || d == lowest && best != nil && i >= m.engine.sorted && m.engine.nodes[i].spec.ID < best.spec.ID {
			best, lowest = m.engine.nodes[i], d
		}
	}
	return best
}

func (m *earmarking) fill(within nodeset.Dense, count int) (nodes []*node) {
	e, t := m.engine, m.tenant
	mark := e.lent
	m.furthest = 0
	clear(m.taken)
	e.Suppose(func() {
		for _, r := range newResidents(count) {
			set := e.allowed(t)
			set.And(within)
			n := m.nearest(set)
			if e.end(mark); n == nil {
				nodes = nil
				return
			}
			m.furthest = max(m.furthest, m.distance[n.number])
			e.add(r, t, n, n.pickDevices(t.request))
			m.taken[n]++
			m.measure(n)
			nodes = append(nodes, n)
		}
	})
	return nodes
}
