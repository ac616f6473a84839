package placement

import (
	"math"
	"math/bits"

	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

// margin is far above the rounding error in a share. Floats only decide what
// is further apart than this; closer shares are compared exactly.
const margin = 1e-9

// stepCost is about how many candidates can be looked at for one step of a walk.
const stepCost = 4

// search finds the candidate that the spread or pack strategy likes best.
type search struct {
	engine     *Engine
	shape      shape
	candidates nodeset.Dense
	pass       Pass
	// sign is 1 to seek the largest free share, and -1 the smallest.
	sign int

	best  *node
	score float64 // sign times best's free share after placement
	// A walk that has cost more than looking at each candidate gives way to that.
	steps, budget    int
	counted, gaveWay bool
	// scanned counts the candidates that were looked at one by one.
	scanned int
}

// pick finds the best of the candidates that have room, and the devices to take there.
func (e *Engine) pick(q shape, candidates nodeset.Dense, pass Pass) (*node, []Device) {
	switch {
	case q.strategy == job.StrategyThrifty:
		return e.thrifty.pick(q, candidates, pass)
	case q.strategy == job.StrategyPack && e.spare[gpu] != nil:
		return e.packGPUs(q, candidates, pass)
	}
	return e.searchByShare(q, candidates, pass)
}

// packGPUs puts the least free GPU before the share of CPU and memory. It does so for work
// without GPUs too, which would otherwise use up the CPU that free GPUs need beside them.
func (e *Engine) packGPUs(q shape, candidates nodeset.Dense, pass Pass) (*node, []Device) {
	defer e.end(e.lent)
	tightest := e.borrow(candidates)
	e.spare[gpu].DropFrom(tightest)
	if !tightest.Empty() {
		n, devices := e.searchByShare(q, tightest, pass)
		if n != nil {
			return n, devices
		}
	}
	clear(tightest)
	least, first := int64(math.MaxInt64), 0
	wanted := q.extra(gpu).units
	e.step(64 * e.spare[gpu].Words())
	for i := range e.spare[gpu].Among(candidates) {
		free := e.freeGPU[i]
		if free > least || free < wanted || !e.rooms[i].free.holds(q.need) || !e.fits(e.nodes[i], q, pass) {
			continue
		}
		e.meter.Spend(30)
		if free < least {
			clear(tightest[first/64 : i/64+1])
			least, first = free, i
		}
		tightest.Put(i, true)
	}
	if tightest.Empty() {
		return nil, nil
	}
	return e.searchByShare(q, tightest, pass)
}

func (e *Engine) searchByShare(q shape, candidates nodeset.Dense, pass Pass) (*node, []Device) {
	s := search{engine: e, shape: q, candidates: candidates, pass: pass, sign: -1, score: math.Inf(-1), budget: 32}
	if q.strategy == job.StrategySpread {
		s.sign = 1
	}
	s.run()
	e.step(15*s.steps + 5*len(e.classes.families) + 3*s.scanned)
	if s.best == nil || len(q.extras) == 0 {
		return s.best, nil
	}
	return s.best, s.best.pickDevices(q)
}

func (s *search) run() {
	e, unseen := s.engine, s.engine.sorted
	for _, f := range e.classes.families {
		bestCapacity := f.most
		if s.sign < 0 {
			bestCapacity = f.least
		}
		drop := s.shape.need.shareOf(bestCapacity)
		if s.sign > 0 && f.highest-drop < s.score-margin {
			continue
		}
		s.walk(f.root, drop)
		if s.gaveWay {
			unseen = 0
			break
		}
	}
	need, sign := s.shape.need, float64(s.sign)
	for i := range s.candidates.From(unseen) {
		s.scanned++
		r := &e.rooms[i]
		score := sign * (float64(r.free.cpu-need.cpu)*r.perCPU + float64(r.free.memory-need.memory)*r.perMemory)
		if score >= s.score-margin && r.free.holds(need) && e.fits(e.nodes[i], s.shape, s.pass) {
			s.offer(e.nodes[i])
		}
	}
}

// walk visits a subtree from its best share on, and reports whether any later
// class could still win. drop is the kindest change that the request could make
// to a share in this family.
func (s *search) walk(c *class, drop float64) bool {
	for ; c != nil && c.roomiest.holds(s.shape.need); c = *c.child(-s.sign) {
		if !s.walk(*c.child(s.sign), drop) || float64(s.sign)*(c.share-drop) < s.score-margin {
			return false
		}
		if s.steps > s.budget && !s.counted {
			s.budget, s.counted = s.candidates.Count()/stepCost, true
		}
		if s.gaveWay = s.steps > s.budget; s.gaveWay {
			return false
		}
		s.visit(c)
	}
	return true
}

// visit offers the class's lowest id. Nodes that are out of order are left to run.
func (s *search) visit(c *class) {
	s.steps += 1 + c.nodes.Words()/16
	if !c.free.holds(s.shape.need) {
		return
	}
	for i := range c.nodes.Among(s.candidates) {
		if i >= s.engine.sorted {
			return
		}
		n := s.engine.nodes[i]
		if s.engine.fits(n, s.shape, s.pass) {
			s.offer(n)
			return
		}
	}
}

func (s *search) offer(n *node) {
	left := n.free.plus(s.shape.need, -1)
	score := float64(s.sign) * left.shareOf(n.class.capacity)
	if score < s.score-margin {
		return
	}
	if score <= s.score+margin {
		order := 0
		if n.class != s.best.class {
			order = s.sign * compareShares(left, n.class.capacity, s.best.free.plus(s.shape.need, -1), s.best.class.capacity)
		}
		if order < 0 || order == 0 && n.spec.ID >= s.best.spec.ID {
			return
		}
	}
	s.best, s.score = n, score
}

// compareShares orders a.shareOf(ofA) and b.shareOf(ofB) exactly, over their
// common denominator.
func compareShares(a, ofA, b, ofB size) int {
	parts := [4]int64{a.cpu, a.memory, -b.cpu, -b.memory}
	wholes := [4]int64{ofA.cpu, ofA.memory, ofB.cpu, ofB.memory}
	var above, below wide
	for i, part := range parts {
		if wholes[i] == 0 {
			continue
		}
		term := wide{uint64(max(part, -part))}
		for j, whole := range wholes {
			if j != i && whole != 0 {
				term.times(uint64(whole))
			}
		}
		if part > 0 {
			above.add(&term)
		} else {
			below.add(&term)
		}
	}
	for i := len(above) - 1; i >= 0; i-- {
		if above[i] > below[i] {
			return 1
		} else if above[i] < below[i] {
			return -1
		}
	}
	return 0
}

// wide is an unsigned integer, low word first, that holds a product of four
// int64s. Unlike a big.Int it stays on the stack.
type wide [4]uint64

func (w *wide) times(factor uint64) {
	var carry uint64
	for i := range w {
		high, low := bits.Mul64(w[i], factor)
		var overflow uint64
		w[i], overflow = bits.Add64(low, carry, 0)
		carry = high + overflow
	}
}

func (w *wide) add(o *wide) {
	var carry uint64
	for i := range w {
		w[i], carry = bits.Add64(w[i], o[i], carry)
	}
}
