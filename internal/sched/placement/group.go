package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/undo"
)

// A group is gangs that differ, and are placed all or none. Its requests are its parts, and
// the first, the lead, stands for it: given the lead, the engine places, evicts and reserves
// for every part. A list with an entry for each instance has the parts' in their order.
//
// Each of those searches is a gang's, run for one part after another in a trial. So a part
// sees the earlier ones as it would any neighbour, and every rule holds between them. Like
// a gang's, the search does not backtrack, but it starts again with the part that failed.

// mostOrders bounds the orders in which the parts are tried.
const mostOrders = 3

// Link makes a group of some requests, none of which may hold a reservation. Put the largest first.
func (ix *index) Link(parts []*Request) {
	for _, part := range parts {
		undo.Set(&ix.journal, &part.more().parts, &parts)
	}
}

// group lists the parts of req's group, or else req alone.
func (req *Request) group() []*Request {
	if req.parts == nil {
		return []*Request{req}
	}
	return *req.parts
}

func (req *Request) lead() *Request {
	if req.parts == nil {
		return req
	}
	return (*req.parts)[0]
}

func (req *Request) groupMatches(s affinity.Selector) bool {
	return slices.ContainsFunc(req.group(), func(part *Request) bool { return part.matches(s) })
}

func (req *Request) size() int { return max(req.job.Count, 1) }

func (req *Request) groupSize() (size int) {
	for _, part := range req.group() {
		size += part.size()
	}
	return size
}

// byPart splits a list that has an entry for each instance of req's group.
func byPart[T any](req *Request, list []T) map[*Request][]T {
	split := map[*Request][]T{}
	for _, part := range req.group() {
		count := min(part.size(), len(list))
		split[part], list = list[:count], list[count:]
	}
	return split
}

// inTurn calls place for each part, and returns those for which it failed. One
// that counts its neighbours is tried again once a later part has been placed.
func inTurn(parts []*Request, place func(part *Request) bool) (misfits []*Request) {
	misfits = slices.DeleteFunc(slices.Clone(parts), place)
	for before := len(parts); len(misfits) < before; {
		before = len(misfits)
		misfits = slices.DeleteFunc(misfits, func(part *Request) bool { return part.DependsOnInstances() && place(part) })
	}
	return misfits
}

// inSomeOrder repeats attempt, which returns its misfits, with the first of those ahead of the rest. It reports whether one left none.
func inSomeOrder(req *Request, attempt func(order []*Request) (misfits []*Request)) bool {
	order := slices.Clone(req.group())
	for range mostOrders {
		misfits := attempt(order)
		if len(misfits) == 0 {
			return true
		}
		at := slices.Index(order, misfits[0])
		if at == 0 {
			break
		}
		order = slices.Insert(slices.Delete(order, at, at+1), 0, misfits[0])
	}
	return false
}

// GroupMightFit is [Engine.MightFitByEvicting] for each part by itself.
func (e *Engine) GroupMightFit(req *Request, pass Pass) bool {
	return !slices.ContainsFunc(req.group(), func(part *Request) bool { return !e.MightFitByEvicting(part, part.size(), pass) })
}

// PlaceGroup places all of members, which are those of req's group, or none.
func (e *Engine) PlaceGroup(members []*Allocation, req *Request, o Options) bool {
	if !e.GroupMightFit(req, o.Pass) {
		return false
	}
	own := byPart(req, members)
	all := func(order []*Request, place func(*Request) bool) (misfits []*Request) {
		e.journal.Try(func() bool {
			misfits = inTurn(order, place)
			return len(misfits) == 0
		})
		return misfits
	}
	anywhere := func(part *Request) bool { return e.PlaceGang(own[part], part, o) }
	if inSomeOrder(req, func(order []*Request) []*Request { return all(order, anywhere) }) {
		return true
	}
	// The search for a reservation may have found an arrangement that placing does not.
	at := slices.IndexFunc(e.reservations, func(r *reservation) bool { return r.holder == req.lead() })
	if at < 0 || len(e.reservations[at].ids) != len(members) {
		return false
	}
	reserved := byPart(req, e.reservations[at].ids)
	return len(all(req.group(), func(part *Request) bool { return e.placeAllOn(own[part], part, reserved[part], o) })) == 0
}

func (e *Engine) placeAllOn(members []*Allocation, req *Request, ids []string, o Options) bool {
	return e.journal.Try(func() bool {
		for i, alloc := range members {
			if !e.PlaceOn(alloc, req, ids[i], o) {
				return false
			}
			if req.job.Together != "" && alloc.node.value(e.gangScope(req)) != members[0].node.value(e.gangScope(req)) {
				return false
			}
		}
		return true
	})
}

func (e *Engine) wouldPlaceGroup(req *Request, o Options) (node string) {
	e.Suppose(func() {
		members := newAllocations(req.groupSize())
		if e.PlaceGroup(members, req, o) {
			node = members[0].Node()
		}
	})
	return node
}

// groupObstacle is all that could help any part, as more room for one may let another have what it would have taken.
func (e *Engine) groupObstacle(req *Request, o Options) Obstacle {
	obstacle := Obstacle{Room: true}
	for _, part := range req.group() {
		obstacle.Watch = append(obstacle.Watch, e.watches(part, true)...)
		obstacle.Neighbours = obstacle.Neighbours || e.isRepelled(part)
	}
	if slices.ContainsFunc(req.group(), func(part *Request) bool { return part.shape.hardened }) {
		e.supposeRestPlaced(req, o, func(misfits []*Request) {
			part := misfits[0]
			obstacle.Preference = part.shape.hardened && e.blamesPreference(part, part.size(), o)
		})
	}
	return obstacle
}

func (e *Engine) findGroupEviction(req *Request, o Options) (x Eviction, found bool) {
	var own map[*Request]Eviction
	evictFor := func(part *Request) bool {
		members := newAllocations(part.size())
		if e.PlaceGang(members, part, o) {
			var free Eviction
			for _, alloc := range members {
				free.Places = append(free.Places, Place{alloc.Node(), alloc.Devices(), alloc.Share(), alloc.Standing})
			}
			own[part] = free
			return true
		}
		if !e.MayEvict(part) {
			return false
		}
		eviction, ok := e.findEviction(part, part.size(), o)
		if !ok {
			return false
		}
		e.removeAll(eviction.Victims)
		for i, place := range eviction.Places {
			e.RestoreWithShare(members[i], part, place.Node, place.Devices, place.Share)
		}
		own[part] = eviction
		return true
	}
	found = inSomeOrder(req, func(order []*Request) (misfits []*Request) {
		own = map[*Request]Eviction{}
		e.Suppose(func() { misfits = inTurn(order, evictFor) })
		return misfits
	})
	if !found {
		return x, false
	}
	for _, part := range req.group() {
		x.Places, x.Victims = append(x.Places, own[part].Places...), append(x.Victims, own[part].Victims...)
	}
	slices.SortStableFunc(x.Victims, func(a, b *Allocation) int { return cmp.Compare(a.ID, b.ID) })
	return x, true
}

func (e *Engine) findGroupReservation(req *Request, f *Forecast) (found Prospect) {
	// To a later part, the earlier ones are work that never ends.
	forecast := Forecast{Now: f.Now, Made: f.Made, Displace: f.Displace, End: func(alloc *Allocation) End {
		if alloc.request.lead() == req.lead() {
			return End{At: Never}
		}
		return f.End(alloc)
	}}
	var own map[*Request]Prospect
	reserveFor := func(part *Request) bool {
		own[part] = e.findReservation(part, part.size(), &forecast)
		for _, id := range own[part].Nodes {
			e.Restore(&Allocation{}, part, id, nil)
		}
		return own[part].Nodes != nil
	}
	ok := inSomeOrder(req, func(order []*Request) (misfits []*Request) {
		own = map[*Request]Prospect{}
		e.Suppose(func() { misfits = inTurn(order, reserveFor) })
		return misfits
	})
	if !ok {
		return found
	}
	for _, part := range req.group() {
		p := own[part]
		found = Prospect{append(found.Nodes, p.Nodes...), found.with(p.Outlook), found.Idle || p.Idle}
	}
	return found
}

// reserveForParts has each node of a group's reservation keep the sum of what its parts need there.
func (ix *index) reserveForParts(r *reservation) {
	extras := map[*node]map[string]int64{}
	for _, n := range r.nodes {
		n.reserved, n.reservedEach, extras[n] = 1, shape{sizing: &sizing{}}, map[string]int64{}
	}
	for part, ids := range byPart(r.holder, r.ids) {
		for _, id := range ids {
			n := ix.byID[id]
			n.reservedEach.need = n.reservedEach.need.plus(part.shape.need, 1)
			for _, a := range part.shape.extras {
				devices, _ := a.split() // a reservation keeps whole ones
				extras[n][a.name] += devices * unitOf(a.name)
			}
		}
	}
	for _, n := range r.nodes {
		for _, name := range slices.Sorted(maps.Keys(extras[n])) {
			n.reservedEach.extras = append(n.reservedEach.extras, amount{name, extras[n][name]})
		}
	}
}
