package placement

import (
	"slices"

	"github.com/berth/berth/fleet"
)

// PlaceSuccessor puts alloc where req would go once old has ended; old stays where it
// is. If beside is true, the two can run at once. If not, alloc only keeps its place,
// and must not start until old has ended. With besideFirst, any node on which the two
// can run at once beats a better one on which they cannot.
func (e *Engine) PlaceSuccessor(alloc *Allocation, req *Request, old *Allocation, besideFirst bool, o Options) (placed, beside bool) {
	defer e.end(e.begin())
	// Only old's node has less room now than later, so choose can be left to test that of the others.
	now := e.allowed(req)
	e.dropKeptClear(now, req, o.Pass)
	if !e.fits(old.node, req.shape, o.Pass) {
		now.Put(old.node.number, false)
	}
	var best choice
	e.Suppose(func() {
		e.Remove(old)
		later := e.allowed(req)
		now.And(later)
		best = e.choose(req, later, o)
		if best.node == nil || now.Empty() {
			return
		}
		if now.Has(best.node.number) {
			beside = true
			return
		}
		early := e.choose(req, now, o)
		if early.node != nil && (besideFirst || slices.Equal(e.merit(req, early.node), e.merit(req, best.node))) {
			best, beside = early, true
		}
	})
	if beside && best.node == old.node {
		best.devices = best.node.pickDevices(req.shape)
		best.share = e.shareOn(best.node, req.shape)
	}
	return e.allocate(alloc, req, best), beside
}

// Gain says how much better alloc could do elsewhere, in affinity rank and then in
// each spread and pack; nil if no feasible node is better. Larger gains compare higher.
func (e *Engine) Gain(alloc *Allocation, o Options) (gain []int) {
	defer e.end(e.begin())
	req, home := alloc.request, alloc.node
	if !req.shape.ranked {
		return nil
	}
	e.Suppose(func() {
		e.Remove(alloc)
		best := e.choose(req, e.allowed(req), o).node
		if best == nil {
			return
		}
		here, there := e.merit(req, home), e.merit(req, best)
		if slices.Compare(there, here) < 0 {
			for i := range here {
				gain = append(gain, here[i]-there[i])
			}
		}
	})
	return gain
}

// Drift lists the hard rules of alloc's own that no longer hold on its node.
func (e *Engine) Drift(alloc *Allocation) (broken []string) {
	req, n := alloc.request, alloc.node
	q := req.shape
	if len(req.job.Affinities) == 0 && len(q.dynamic) == 0 && e.columns[fleet.Dedicated] == nil {
		return nil
	}
	defer e.end(e.begin())
	test := func(conditions []condition) {
		for _, c := range conditions {
			e.step(20)
			if !c.traits().onlyAtStart && !c.admits(&e.index, req, n) {
				broken = append(broken, failureText(c, &e.index, req, n))
			}
		}
	}
	test(q.static)
	if len(q.dynamic) > 0 {
		e.Suppose(func() {
			e.Remove(alloc)
			test(q.dynamic)
		})
	}
	if req.job.Together != "" {
		domains := e.tally(newCounter(req.ownLabel(), req.job.Together, false)).counts
		if len(domains) > 1 {
			broken = append(broken, "together "+req.job.Together+": the gang is now in "+plural(len(domains), "domain"))
		}
	}
	return broken
}

// Minds reports whether an instance of other, by coming or going, could make one of req drift.
func (e *Engine) Minds(req, other *Request) bool {
	return len(req.shape.dynamic) > 0 && slices.ContainsFunc(e.watches(req, true), other.matches)
}
