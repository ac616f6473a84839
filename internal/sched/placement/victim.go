package placement

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A victim is what one eviction stops: a preemptible instance, or those of one gang.
type victim struct {
	allocations []*Allocation
	loss        loss
	// relief is how much of what a node lacks it would free, for each instance that it stops.
	relief float64
}

// loss is what evictions cost. The zero loss is that of work which is stopping anyway.
type loss struct {
	instances int
	// priority is the highest of theirs, and started the sum of their starts in milliseconds.
	priority int
	started  int64
}

// compare prefers the fewest instances, then the lowest priority, then the youngest.
func (a loss) compare(b loss) int {
	return cmp.Or(a.instances-b.instances, cmp.Compare(a.priority, b.priority), cmp.Compare(b.started, a.started))
}

func (a loss) plus(b loss) loss {
	switch {
	case a.instances == 0:
		return b
	case b.instances == 0:
		return a
	}
	return loss{a.instances + b.instances, max(a.priority, b.priority), a.started + b.started}
}

// compareVictims puts first the one to stop first.
func compareVictims(a, b victim) int {
	x, y := a.allocations[0], b.allocations[0]
	return cmp.Or(a.loss.compare(b.loss), strings.Compare(x.request.job.Name, y.request.job.Name), cmp.Compare(y.ID, x.ID))
}

// IsEvictable reports whether a placed allocation would give way to work that is not preemptible.
// Nothing can be stopped on a node that is down, and so neither can a gang with a member there.
func (alloc *Allocation) IsEvictable() bool {
	req := alloc.request
	return req.job.Preemptible && !alloc.node.spec.Down && (alloc.leaving || !req.job.IsGang() || req.onDownNodes == 0)
}

// goesWithGang reports whether stopping alloc stops the rest of its request's allocations too.
func (alloc *Allocation) goesWithGang() bool { return alloc.request.job.IsGang() && !alloc.leaving }

// victimsAmong groups the evictable ones of some allocations, and orders them.
func (ix *index) victimsAmong(allocations []*Allocation) (victims []victim) {
	ix.meter.Spend(80 * len(allocations))
	var gangs map[*Request]int
	for _, alloc := range allocations {
		if !alloc.IsEvictable() {
			continue
		}
		req, count := alloc.request, 1
		if alloc.goesWithGang() {
			if at, ok := gangs[req]; ok {
				victims[at].allocations = append(victims[at].allocations, alloc)
				continue
			}
			if gangs == nil {
				gangs = map[*Request]int{}
			}
			gangs[req], count = len(victims), max(req.job.Count, 1)
		}
		v := victim{allocations: []*Allocation{alloc}}
		if !alloc.leaving {
			v.loss = loss{instances: count, priority: int(req.priority)}
		}
		victims = append(victims, v)
	}
	for i := range victims {
		v := &victims[i]
		slices.SortFunc(v.allocations, compareIDs)
		v.loss.started = int64(v.loss.instances) * (v.allocations[0].Since / int64(time.Millisecond))
	}
	slices.SortFunc(victims, compareVictims)
	return victims
}

func compareIDs(a, b *Allocation) int { return cmp.Compare(a.ID, b.ID) }

// takeAll is take for a victim that is all on n.
func (n *node) takeAll(v victim, sign int64) {
	for _, alloc := range v.allocations {
		n.take(alloc, sign)
	}
}

// withoutEvictable lets look read n's own figures as they would be with all its evictable work gone.
func (ix *index) withoutEvictable(n *node, look func()) {
	ix.meter.Spend(60 * len(n.allocations))
	charge := func(sign int64) {
		for _, alloc := range n.allocations {
			if alloc.IsEvictable() {
				n.take(alloc, sign)
			}
		}
	}
	charge(-1)
	look()
	charge(1)
}

// clearing is the cheapest way to make room on one node for one instance.
type clearing struct {
	loss loss
	// copies is how many instances there is then room for, and most how many with all the evictable work gone.
	// Both are 0 if there is no way.
	copies, most int64
}

// mostSubsets bounds the search for a better choice than the greedy one, on one node.
const mostSubsets = 200

// clear finds the cheapest victims on n that leave room for q, reserved or not. Those that
// are stopping anyway are all among them. Only n's own figures change, and they are put back.
func (ix *index) clear(n *node, q shape) (c clearing, chosen []victim) {
	ix.withoutEvictable(n, func() { c.most = n.copiesNow(q) })
	if c.most == 0 {
		return c, nil
	}
	others := ix.victimsAmong(n.allocations)
	for len(others) > 0 && others[0].loss.instances == 0 {
		n.takeAll(others[0], -1)
		chosen, others = append(chosen, others[0]), others[1:]
	}
	for _, v := range ix.cheapestSubset(n, q, others) {
		n.takeAll(v, -1)
		chosen, c.loss = append(chosen, v), c.loss.plus(v.loss)
	}
	c.copies = n.copiesNow(q)
	for _, v := range chosen {
		n.takeAll(v, 1)
	}
	return c, chosen
}

// cheapestSubset picks among victims that together leave room for q. None of those it picks could be spared.
func (ix *index) cheapestSubset(n *node, q shape, victims []victim) []victim {
	if n.copiesNow(q) > 0 {
		return nil
	}
	n.orderByRelief(q, victims)
	best, lowest := n.pickGreedily(q, victims)
	ix.meter.Spend(200 * len(victims))
	isUnlike := func(v victim) bool {
		own, first := v.allocations[0], victims[0].allocations[0]
		isFraction := own.holds(gpu)%unitOf(gpu) != 0
		return v.loss.instances > 1 || own.request.shape != first.request.shape || own.Share() != first.Share() || isFraction
	}
	if !slices.ContainsFunc(victims, isUnlike) {
		return best
	}
	// This is a knapsack in several dimensions, so only a bounded search can be afforded.
	steps := 0
	var picked []victim
	var extend func(rest []victim, so loss)
	extend = func(rest []victim, so loss) {
		for i, v := range rest {
			with := so.plus(v.loss)
			if with.instances > lowest.instances || steps >= mostSubsets {
				continue
			}
			steps++
			n.takeAll(v, -1)
			picked = append(picked, v)
			if n.copiesNow(q) == 0 {
				extend(rest[i+1:], with)
			} else if with.compare(lowest) < 0 {
				best, lowest = slices.Clone(picked), with
			}
			picked = picked[:len(picked)-1]
			n.takeAll(v, 1)
		}
	}
	extend(victims, loss{})
	ix.meter.Spend(steps * (80 + 2*len(victims)))
	return best
}

func (n *node) orderByRelief(q shape, victims []victim) {
	for _, a := range q.amounts() {
		lack := n.lack(a, 1)
		for i := 0; lack > 0 && i < len(victims); i++ {
			v := &victims[i]
			held := v.allocations[0].holds(a.name) * int64(len(v.allocations))
			v.relief += ratio(min(held, lack), lack) / float64(v.loss.instances)
		}
	}
	slices.SortStableFunc(victims, func(a, b victim) int { return cmp.Compare(b.relief, a.relief) })
}

// pickGreedily takes victims in order until q has room, and then gives back those that it can.
func (n *node) pickGreedily(q shape, victims []victim) (picked []victim, total loss) {
	taken := 0
	for n.copiesNow(q) == 0 {
		n.takeAll(victims[taken], -1)
		taken++
	}
	for _, v := range slices.Backward(victims[:taken]) {
		n.takeAll(v, 1)
		if n.copiesNow(q) == 0 {
			n.takeAll(v, -1)
			picked, total = append(picked, v), total.plus(v.loss)
		}
	}
	for _, v := range picked {
		n.takeAll(v, 1)
	}
	return picked, total
}

// SetLeaving says whether alloc's instance has been told to stop. Its room then costs no eviction.
func (ix *index) SetLeaving(alloc *Allocation, leaving bool) {
	if alloc.leaving == leaving {
		return
	}
	if ix.journal.Recording() {
		ix.journal.OnUndo(func() { ix.SetLeaving(alloc, !leaving) })
	}
	alloc.leaving = leaving
	ix.lossChanged(alloc)
}

// SetSince changes the Since of an allocation that has been placed for a while.
func (ix *index) SetSince(alloc *Allocation, since int64) {
	if ix.journal.Recording() {
		before := alloc.Since
		ix.journal.OnUndo(func() { ix.SetSince(alloc, before) })
	}
	alloc.Since = since
	ix.lossChanged(alloc)
}

// SetPriority is for choosing among victims: the lower goes first.
func (ix *index) SetPriority(req *Request, priority int32) {
	if req.priority == priority || !req.job.Preemptible {
		return
	}
	if ix.journal.Recording() {
		before := req.priority
		ix.journal.OnUndo(func() { ix.SetPriority(req, before) })
	}
	req.more().priority = priority
	ix.meter.Spend(20 * len(req.allocations))
	for _, alloc := range req.allocations {
		ix.lossChanged(alloc)
	}
}

func (ix *index) lossChanged(alloc *Allocation) {
	if alloc.Placed() && alloc.request.job.Preemptible {
		ix.clearings.touch(alloc.node)
	}
}

// countPreemptible follows the coming (1) or going (-1) of a preemptible allocation.
func (ix *index) countPreemptible(alloc *Allocation, sign int) {
	ix.preemptible += sign
	if alloc.node.spec.Down {
		alloc.request.more().onDownNodes += int32(sign)
		ix.clearings.forget()
	}
}

func (ix *index) countPreemptibleOn(n *node, sign int) {
	for _, alloc := range n.allocations {
		if alloc.request.job.Preemptible {
			ix.countPreemptible(alloc, sign)
		}
	}
}

// GangsOn lists the preemptible gangs with a member on a node.
func (ix *index) GangsOn(id string) (gangs []*Request) {
	for _, alloc := range ix.byID[id].allocations {
		req := alloc.request
		if req.job.Preemptible && req.job.IsGang() && !slices.Contains(gangs, req) {
			gangs = append(gangs, req)
		}
	}
	return gangs
}
