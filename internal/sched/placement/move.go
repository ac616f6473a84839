package placement

import (
	"slices"

	"github.com/berth/berth/fleet"
)

// PlaceSuccessor puts r where t would go once old has ended; old stays where it
// is. If beside is true, the two can run at once. If not, r only keeps its place,
// and must not start until old has ended.
func (e *Engine) PlaceSuccessor(r *Allocation, t *Request, old *Allocation, o Options) (placed, beside bool) {
	defer e.end(e.begin())
	now := e.feasible(t, o.Ahead)
	var best choice
	e.Suppose(func() {
		e.Remove(old)
		later := e.feasible(t, o.Ahead)
		now.And(later)
		if best = e.choose(t, later, o); best.node == nil {
			return
		}
		if early := e.choose(t, now, o); early.node != nil && slices.Equal(e.merit(t, early.node), e.merit(t, best.node)) {
			best, beside = early, true
		}
	})
	if beside && best.node == old.node {
		best.devices = best.node.pickDevices(t.request)
	}
	return e.settle(r, t, best), beside
}

// Gain says how much better r could do elsewhere, in affinity rank and then in
// each spread; nil if no feasible node is better. Larger gains compare higher.
func (e *Engine) Gain(r *Allocation, o Options) (gain []int) {
	defer e.end(e.begin())
	t, home := r.tenant, r.node
	if !t.request.ranked {
		return nil
	}
	e.Suppose(func() {
		e.Remove(r)
		best := e.choose(t, e.allowed(t), o).node
		if best == nil {
			return
		}
		if here, there := e.merit(t, home), e.merit(t, best); slices.Compare(there, here) < 0 {
			for i := range here {
				gain = append(gain, here[i]-there[i])
			}
		}
	})
	return gain
}

// Drift lists the hard rules of r's own that no longer hold on its node.
func (e *Engine) Drift(r *Allocation) (broken []string) {
	t, n := r.tenant, r.node
	q := t.request
	if len(t.job.Affinities) == 0 && len(q.dynamic) == 0 && e.columns[fleet.Dedicated] == nil {
		return nil
	}
	defer e.end(e.begin())
	test := func(conditions []condition) {
		for i := range conditions {
			c := &conditions[i]
			if c.kind == isUp || c.kind == isUncordoned || c.kind == isSound || c.kind == runsForUser || c.kind == hasAgent {
				continue
			}
			if !e.admits(t, c, n) {
				broken = append(broken, e.failure(t, c, n))
			}
		}
	}
	test(q.static)
	if len(q.dynamic) > 0 {
		e.Suppose(func() {
			e.Remove(r)
			test(q.dynamic)
		})
	}
	if t.job.Together != "" {
		if domains := e.tally(newCounter(t.ownLabel(), t.job.Together, false)).counts; len(domains) > 1 {
			broken = append(broken, "together "+t.job.Together+": the gang is now in "+plural(len(domains), "domain"))
		}
	}
	return broken
}

// Minds reports whether an instance of other, by coming or going, could make one of t drift.
func (e *Engine) Minds(t, other *Request) bool {
	return len(t.request.dynamic) > 0 && slices.ContainsFunc(e.watches(t, true), other.matches)
}
