package placement

import (
	"math"
)

// The queue asks these questions of many waiting requests for each one that it
// tries. They count room alone, so a yes is only a maybe, and a no is sure.

// Amounts is CPU, memory, and the first other resource that some request asks for.
type Amounts [3]int64

// Holds reports whether a has enough for need.
func (a Amounts) Holds(need Amounts) bool {
	return a[0] >= need[0] && a[1] >= need[1] && a[2] >= need[2]
}

// Need is what one instance of req asks for.
func (req *Request) Need() Amounts {
	need := Amounts{req.shape.need.cpu, req.shape.need.memory}
	if len(req.shape.extras) > 0 {
		need[2] = req.shape.extras[0].units
	}
	return need
}

// Kinds is equal for requests that ask for the same resources, in whatever amounts.
func (req *Request) Kinds() (kinds string) {
	for _, a := range req.shape.extras {
		kinds += a.name + ","
		if a.isShare() {
			kinds += "share,"
		}
	}
	return kinds
}

// Sample is a request like req, with no labels and no allocations, that keeps nothing of its caller's in memory.
func (req *Request) Sample() Request {
	return Request{job: req.job, shape: req.shape, requestExtras: &noExtras}
}

// RoomEpoch grows with every change to a node, its room or a reservation.
func (ix *index) RoomEpoch() uint64 { return ix.roomEpoch }

// Opening is the free room of a node, in the resources of some request.
type Opening struct {
	// Open is for everyone. With a pass for Holder, which may be nil, there is Whole.
	Open, Whole Amounts
	Holder      *Request
}

// OpeningOn describes a node's room for requests of req's Reach and Kinds. It reports false if they can use none of it.
// The room of work that req may evict counts as free.
func (ix *index) OpeningOn(req *Request, id string) (o Opening, ok bool) {
	n := ix.byID[id]
	switch {
	case n == nil || !ix.reaches(req, n):
	case ix.MayEvict(req):
		ix.withoutEvictable(n, func() { o, ok = n.openingFor(req) })
	default:
		o, ok = n.openingFor(req)
	}
	return o, ok
}

func (n *node) openingFor(req *Request) (o Opening, ok bool) {
	o.Whole = Amounts{n.free.cpu, n.free.memory}
	var kept Amounts
	if n.reserved > 0 {
		o.Holder = n.reservedFor
		kept = Amounts{n.reservedEach.need.cpu, n.reservedEach.need.memory}
	}
	for i, a := range req.shape.extras {
		s := n.stock(a.name)
		if s == nil || s.used >= s.capacity {
			return o, false
		}
		if i > 0 {
			continue
		}
		o.Whole[2] = s.capacity - s.used
		// A reservation keeps whole devices, which says little of the room for a share.
		if n.reserved > 0 && !a.isShare() {
			kept[2] = n.reservedEach.extra(a.name).units
		}
	}
	for i := range o.Whole {
		o.Open[i] = max(0, o.Whole[i]-n.reserved*kept[i])
		o.Whole[i] = max(0, o.Whole[i])
	}
	return o, true
}

// vacancies counts how many instances of a shape the nodes that it reaches have room for.
type vacancies struct {
	// open is on nodes where it needs no pass. Counting stops once that is enough, and complete says if it did not.
	open     int64
	complete bool
	kept     []keptVacancies
}

type keptVacancies struct {
	holder *Request
	count  int64
}

// MightFit reports whether there is room for count instances of req, whatever its instance rules say.
// Until some room changes, one count answers for every request of the same shape.
func (e *Engine) MightFit(req *Request, count int, pass Pass) bool {
	if e.vacanciesEpoch != e.roomEpoch {
		e.vacancies, e.vacanciesEpoch = map[shape]vacancies{}, e.roomEpoch
	}
	v, isKnown := e.vacancies[req.shape]
	if !isKnown || !v.complete && v.open < int64(count) {
		v = e.countVacancies(req, int64(count))
		e.vacancies[req.shape] = v
	}
	total := v.open
	for _, k := range v.kept {
		if total < int64(count) && pass.Lets(k.holder) {
			total += k.count
		}
	}
	return total >= int64(count)
}

func (e *Engine) countVacancies(req *Request, enough int64) vacancies {
	defer e.end(e.begin())
	q := req.shape
	nodes := e.borrow(e.filter(req))
	e.keepRoomy(nodes, q, PassAll)
	var v vacancies
	for i := range nodes.All() {
		e.step(25)
		n := e.nodes[i]
		copies := n.copiesNow(q)
		if n.reserved > 0 {
			open := min(copies, e.copiesBesideReservation(req, n))
			v.addKept(n.reservedFor, copies-open)
			copies = open
		}
		v.open += copies
		if v.open >= enough {
			return v
		}
	}
	v.complete = true
	return v
}

// copiesBesideReservation is no fewer than the instances of req that a node has room for without a pass.
func (e *Engine) copiesBesideReservation(req *Request, n *node) int64 {
	if !e.fits(n, req.shape, nil) {
		return 0
	}
	opening, _ := e.OpeningOn(req, n.spec.ID)
	most := int64(math.MaxInt32)
	for i, need := range req.Need() {
		if need > 0 {
			most = min(most, opening.Open[i]/need)
		}
	}
	return max(most, 1)
}

func (v *vacancies) addKept(holder *Request, count int64) {
	for i := range v.kept {
		if v.kept[i].holder == holder {
			v.kept[i].count += count
			return
		}
	}
	v.kept = append(v.kept, keptVacancies{holder, count})
}

// copiesNow is how many instances of q the node has room for, reserved or not.
func (n *node) copiesNow(q shape) int64 {
	n = n.seenBy(q)
	if !n.free.holds(q.need) {
		return 0
	}
	most := int64(math.MaxInt32)
	if q.need.cpu > 0 {
		most = min(most, n.free.cpu/q.need.cpu)
	}
	if q.need.memory > 0 {
		most = min(most, n.free.memory/q.need.memory)
	}
	for _, a := range q.extras {
		most = min(most, n.roomFor(a))
	}
	return most
}
