package placement

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// An Eviction is places for a request's instances, and the work that must end before they can start there.
type Eviction struct {
	Places []Place
	// Victims are by ID. Some may have been told to stop already. There are none if
	// preemptible work only fills room that is reserved, and other room is free.
	Victims []*Allocation
	loss    loss
}

// Place is where one instance is to go.
type Place struct {
	Node     string
	Devices  []Device
	Share    NodeShare
	Standing Standing
}

const (
	// mostRuleTrials bounds the further nodes that are tried by their rules, once one has been found that will do.
	mostRuleTrials = 16
	// mostKept bounds the neighbours that are each left alone in turn, as a request may need one of them.
	mostKept = 8
	// mostSparingEffort bounds placing a gang again for each victim that its rules count. Past it, those are not spared.
	mostSparingEffort = 20 * effort.Millisecond
)

// MayEvict reports whether req is not preemptible, and some work is.
func (ix *index) MayEvict(req *Request) bool { return ix.preemptible > 0 && !req.job.Preemptible }

// MightFitByEvicting is [Engine.MightFit] with the room of evictable work counted as free.
func (e *Engine) MightFitByEvicting(req *Request, count int, pass Pass) bool {
	if e.MightFit(req, count, pass) {
		return true
	}
	if !e.MayEvict(req) {
		return false
	}
	defer e.end(e.begin())
	return e.keepClearable(e.borrow(e.filter(req)), req.shape, pass) >= int64(count)
}

// FindEviction finds the cheapest preemptible work whose end lets count instances of req
// start, all or none, and changes nothing. No victim of its answer could be spared.
//
// It is a real trial. Each instance in turn gets the node where the least must be stopped,
// and those victims are taken away. Then each victim is put back if the instances would
// still have their nodes. Like placing a gang, it does not backtrack.
func (e *Engine) FindEviction(req *Request, count int, o Options) (best Eviction, found bool) {
	if !e.MayEvict(req) {
		return best, false
	}
	defer e.end(e.begin())
	if req.parts != nil {
		return e.findGroupEviction(req, o)
	}
	return e.findEviction(req, count, o)
}

func (e *Engine) findEviction(req *Request, count int, o Options) (best Eviction, found bool) {
	defer e.end(e.lent)
	s := evictionSearch{engine: e, request: req, count: count, options: o, counters: e.evictableCounters(req)}
	consider := func(nodes nodeset.Dense, perCopy bool) {
		x, ok := s.run(nodes, perCopy)
		if ok && (!found || x.loss.compare(best.loss) < 0) {
			best, found = x, true
		}
	}
	open := e.borrow(e.filter(req))
	e.dropKeptClear(open, req, o.Pass)
	if count == 1 {
		consider(open, false)
		return best, found
	}
	e.keepClearable(open, req.shape, o.Pass)
	table := e.clearingTable(req.shape, false)
	bounds := e.memberBounds(req, open, func(n *node) int64 { return table.of(n.number).most })
	maps.DeleteFunc(bounds, func(_ *value, most int64) bool { return most < int64(count) })
	home := e.borrow(nil)
	for _, domain := range slices.SortedFunc(maps.Keys(bounds), func(a, b *value) int { return strings.Compare(a.text, b.text) }) {
		copy(home, open)
		if domain != nil {
			domain.nodes.Narrow(home)
		}
		consider(home, false)
		consider(home, true)
	}
	return best, found
}

// evictableCounters lists what req's rules, and the mutual rules on it, count, if some of that is preemptible.
func (ix *index) evictableCounters(req *Request) (list []*counter) {
	for _, c := range ix.watchedCounters(req, true) {
		for other := range ix.matching(c.match) {
			if other.job.Preemptible {
				list = append(list, c)
				break
			}
		}
	}
	return list
}

type evictionSearch struct {
	engine  *Engine
	request *Request
	count   int
	options Options
	// counters is empty if no eviction can change what the rules allow. Only room is then at stake.
	counters []*counter

	// The trial under way has found nodes, and has taken the victims away.
	nodes   []*node
	victims []absentee
}

// absentee is a victim that a trial has taken away, with the node of each of its allocations.
type absentee struct {
	victim
	homes []*node
}

// run looks for the instances' places among some nodes.
func (s *evictionSearch) run(among nodeset.Dense, perCopy bool) (x Eviction, found bool) {
	e := s.engine
	defer e.end(e.lent)
	open, members := e.borrow(among), newAllocations(s.count)
	s.nodes, s.victims = nil, nil
	e.Suppose(func() {
		for _, alloc := range members {
			n := s.nextNode(open, perCopy)
			if n == nil {
				return
			}
			e.add(alloc, s.request, n, n.pickDevices(s.request.shape), NodeShare{})
			s.nodes = append(s.nodes, n)
		}
		for _, alloc := range members {
			e.Remove(alloc)
		}
		s.spare()
		x, found = s.result()
	})
	return x, found
}

// nextNode makes room for one more instance, and returns its node or nil. It drops from open those that will never do.
func (s *evictionSearch) nextNode(open nodeset.Dense, perCopy bool) *node {
	e, req := s.engine, s.request
	defer e.end(e.lent)
	candidates := e.allowed(req)
	candidates.And(open)
	if s.count > 1 {
		free := e.choose(req, e.borrow(candidates), s.options).node
		if free != nil {
			return free
		}
	}
	if len(s.counters) > 0 {
		copy(candidates, open)
	}
	var best []victim
	var bestNode *node
	var lowest loss
	for tried := 0; tried < mostRuleTrials; {
		table := e.clearingTable(req.shape, perCopy)
		n := e.cheapest(table, candidates)
		if n == nil || bestNode != nil && table.of(n.number).loss.instances > lowest.instances {
			break
		}
		candidates.Put(n.number, false)
		if !e.hasUnreservedRoom(n, req.shape, s.options.Pass) {
			open.Put(n.number, false)
			continue
		}
		_, victims := e.clear(n, req.shape)
		if len(s.counters) == 0 {
			best, bestNode = victims, n
			break
		}
		victims, ok := s.clearByRules(n, victims)
		if ok && (bestNode == nil || totalLoss(victims).compare(lowest) < 0) {
			best, bestNode, lowest = victims, n, totalLoss(victims)
		}
		if bestNode != nil {
			tried++
		}
	}
	for _, v := range best {
		s.victims = append(s.victims, s.takeAway(v))
	}
	return bestNode
}

func totalLoss(victims []victim) (total loss) {
	for _, v := range victims {
		total = total.plus(v.loss)
	}
	return total
}

// takeAway removes a victim, with the rest of its gang.
func (s *evictionSearch) takeAway(v victim) absentee {
	first := v.allocations[0]
	if first.goesWithGang() {
		v.allocations = slices.DeleteFunc(slices.Clone(first.request.allocations), func(alloc *Allocation) bool { return alloc.leaving })
		slices.SortFunc(v.allocations, compareIDs)
	}
	gone := absentee{victim: v}
	for _, alloc := range v.allocations {
		gone.homes = append(gone.homes, alloc.node)
		s.engine.Remove(alloc)
	}
	return gone
}

// spareIf puts a victim back for good if holds is true with it there.
func (s *evictionSearch) spareIf(v absentee, holds func() bool) bool {
	return s.engine.journal.Try(func() bool {
		for i, alloc := range v.allocations {
			s.engine.add(alloc, alloc.request, v.homes[i], alloc.Devices(), alloc.Share())
		}
		return holds()
	})
}

// admits reports whether the next instance may go to n now.
func (s *evictionSearch) admits(n *node) bool {
	s.engine.step(200)
	if !s.engine.fits(n, s.request.shape, PassAll) {
		return false
	}
	if len(s.counters) == 0 {
		return true
	}
	allowed, _ := (&slotSearch{engine: s.engine, request: s.request}).judge(n)
	return allowed
}

// clearByRules finds victims that let the next instance use n, by its room and by the rules.
// forRoom would be enough for the room alone.
func (s *evictionSearch) clearByRules(n *node, forRoom []victim) (victims []victim, ok bool) {
	neighbours := s.countedNeighbours(n)
	few := slices.Clone(neighbours)
	for _, v := range forRoom {
		few = append(few, v.allocations...)
	}
	if victims, ok = s.tryWithout(n, s.victimsOf(few)); ok {
		return victims, true
	}
	// The request may need some of them for neighbours.
	all := s.victimsOf(append(neighbours, n.allocations...))
	isNeeded := s.needs()
	kept := 0
	for i, v := range slices.Backward(all) {
		if kept == mostKept || !isNeeded(v) {
			continue
		}
		kept++
		if victims, ok = s.tryWithout(n, slices.Delete(slices.Clone(all), i, i+1)); ok {
			return victims, true
		}
	}
	if kept < 2 {
		return nil, false
	}
	return s.tryWithout(n, slices.DeleteFunc(all, isNeeded))
}

// needs tests whether a victim's end could count against the request.
func (s *evictionSearch) needs() func(victim) bool {
	var relied []*counter
	for _, c := range s.request.shape.dynamic {
		relied = append(relied, c.reliesOn(s.request, 2)...)
	}
	return func(v victim) bool { return v.isCountedBy(relied) }
}

func (v victim) isCountedBy(counters []*counter) bool {
	return slices.ContainsFunc(counters, func(c *counter) bool { return v.allocations[0].request.matches(c.match) })
}

// victimsOf is victimsAmong for a list with repeats, which it overwrites.
func (s *evictionSearch) victimsOf(allocations []*Allocation) []victim {
	seen := map[*Allocation]bool{}
	return s.engine.victimsAmong(slices.DeleteFunc(allocations, func(alloc *Allocation) bool {
		isRepeat := seen[alloc]
		seen[alloc] = true
		return isRepeat
	}))
}

// countedNeighbours lists the evictable work that the rules count in n's domains, some more than once.
func (s *evictionSearch) countedNeighbours(n *node) (list []*Allocation) {
	e := s.engine
	for _, c := range s.counters {
		domain := n.value(e.tally(c).scope)
		if domain == nil {
			continue
		}
		for i := range domain.nodes.Among(e.all) {
			e.step(20 + 30*len(e.nodes[i].allocations))
			for _, alloc := range e.nodes[i].allocations {
				if alloc.IsEvictable() && alloc.request.matches(c.match) {
					list = append(list, alloc)
				}
			}
		}
	}
	return list
}

// tryWithout reports whether n admits the next instance without some victims, and returns those that it cannot spare.
func (s *evictionSearch) tryWithout(n *node, victims []victim) (needed []victim, ok bool) {
	s.engine.Suppose(func() {
		gone := make([]absentee, len(victims))
		for i, v := range victims {
			gone[i] = s.takeAway(v)
		}
		ok = s.admits(n)
		for i := len(gone) - 1; ok && i >= 0; i-- {
			if !s.spareIf(gone[i], func() bool { return s.admits(n) }) {
				needed = append(needed, victims[i])
			}
		}
	})
	return needed, ok
}

// spare puts back each victim that the instances can do without, the dearest first.
func (s *evictionSearch) spare() {
	e := s.engine
	limit := e.meter.Spent() + mostSparingEffort
	copies := map[*node]int64{}
	for _, n := range s.nodes {
		copies[n]++
	}
	slices.SortFunc(s.victims, func(a, b absentee) int { return compareVictims(b.victim, a.victim) })
	canSpare := func(v absentee) bool {
		return s.spareIf(v, func() bool {
			if slices.ContainsFunc(v.homes, func(n *node) bool { return n.copiesNow(s.request.shape) < copies[n] }) {
				return false
			}
			if !v.isCountedBy(s.counters) {
				return true
			}
			return e.meter.Spent() < limit && s.replay() != nil
		})
	}
	// One that is back may be the neighbour that lets another come back too.
	for before := -1; before != len(s.victims); {
		before = len(s.victims)
		s.victims = slices.DeleteFunc(s.victims, canSpare)
	}
}

// replay gives the instances their nodes again, in order, and takes them back. It is nil if one has no place.
func (s *evictionSearch) replay() (places []Place) {
	e, q := s.engine, s.request.shape
	e.Suppose(func() {
		for _, n := range s.nodes {
			if !s.admits(n) {
				places = nil
				return
			}
			place := Place{Node: n.spec.ID, Devices: n.pickDevices(q), Share: e.shareOn(n, q), Standing: s.standingOn(n)}
			e.add(&Allocation{}, s.request, n, place.Devices, place.Share)
			places = append(places, place)
		}
	})
	return places
}

func (s *evictionSearch) standingOn(n *node) Standing {
	defer s.engine.end(s.engine.lent)
	only := s.engine.borrow(nil)
	only.Put(n.number, true)
	return s.engine.choose(s.request, only, Options{Pass: PassAll}).standing
}

func (s *evictionSearch) result() (x Eviction, found bool) {
	x.Places = s.replay()
	for _, v := range s.victims {
		x.Victims, x.loss = append(x.Victims, v.allocations...), x.loss.plus(v.loss)
	}
	slices.SortFunc(x.Victims, compareIDs)
	return x, x.Places != nil
}

// EvictableFor lists the work that req might have to evict in order to use some nodes, some of it more than once.
func (e *Engine) EvictableFor(req *Request, ids []string) (list []*Allocation) {
	defer e.end(e.begin())
	s := evictionSearch{engine: e, request: req, counters: e.evictableCounters(req)}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		n := e.byID[id]
		list = append(list, s.countedNeighbours(n)...)
		for _, v := range e.victimsAmong(n.allocations) {
			list = append(list, v.allocations...)
		}
	}
	return list
}
