package placement

import (
	"math"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// keepPacked narrows set to the domains that have the most of req's instances. If none has
// any, a new domain must be opened, and the fewest will do if it is one with room for all the rest.
func (e *Engine) keepPacked(set nodeset.Dense, req *Request, t *tally, pass Pass) {
	for i := len(t.levels) - 1; i >= 0; i-- {
		if set.Meets(t.levels[i].nodes) {
			set.And(t.levels[i].nodes)
			return
		}
	}
	wanted := int64(max(req.job.Count, 1))
	for _, l := range t.levels {
		wanted -= int64(l.count * l.domains)
	}
	switch {
	case wanted == 1: // any node with room is as good as another
	case wanted > 1:
		e.keepRoomiest(set, req, t.scope, wanted, pass)
	default: // the job has been scaled up, and nobody has said how far
		e.keepRoomiest(set, req, t.scope, math.MaxInt64, pass)
	}
}

// keepRoomiest narrows set to the domains whose nodes in it could take the most of
// wanted instances, by their room and the job's limits.
func (e *Engine) keepRoomiest(set nodeset.Dense, req *Request, scope *column, wanted int64, pass Pass) {
	defer e.end(e.lent)
	q := req.shape
	var ceilings []func(*node) int
	for _, c := range q.dynamic {
		limit, ok := c.(*atMost)
		if ok && req.matches(limit.counter(req).match) {
			ceilings = append(ceilings, limit.nodeCeiling(&e.index, req))
		}
	}
	e.keepRoomy(set, q, pass)
	unseen, roomiest, most := e.borrow(set), e.borrow(nil), int64(0)
	for i := range set.All() {
		if !unseen.Has(i) {
			continue
		}
		domain, room := e.nodes[i].value(scope), int64(0)
		for number := range domain.nodes.Among(set) {
			e.step(30 + 40*len(ceilings))
			n := e.nodes[number]
			copies := n.copiesNow(q)
			for _, ceiling := range ceilings {
				copies = min(copies, int64(ceiling(n)))
			}
			room += copies
			if room >= wanted {
				room = wanted
				break
			}
		}
		domain.nodes.DropFrom(unseen)
		if room > most {
			e.meter.Spend(len(roomiest))
			clear(roomiest)
			most = room
		}
		if room == most {
			domain.nodes.AddTo(roomiest)
		}
	}
	set.And(roomiest)
}
