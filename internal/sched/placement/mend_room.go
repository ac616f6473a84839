package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// clearance is how room for a job can be made on one node.
type clearance struct {
	lack job.Resources
	// ended is work whose end makes up the lack. It is never the job's own.
	ended []*Allocation
}

func (req *Request) isSameJob(alloc *Allocation) bool { return alloc.request.job.Name == req.job.Name }

// reliance lists the selectors of the instances whose end could count against the question's job.
func (ex *explainer) reliance() (list []affinity.Selector) {
	req := ex.Request
	for _, c := range req.shape.dynamic {
		for _, counter := range c.reliesOn(req, ex.Count) {
			list = append(list, counter.match)
		}
	}
	return list
}

// clearRoom works out how n could get room for count times the amounts. It
// fails if ending all the other jobs there would not be enough.
func (ex *explainer) clearRoom(n *node, amounts []amount, count int64) (c clearance, ok bool) {
	amounts = slices.DeleteFunc(slices.Clone(amounts), func(a amount) bool { return n.roomFor(a) >= count })
	enough := func() bool {
		return !slices.ContainsFunc(amounts, func(a amount) bool { return n.roomFor(a) < count })
	}
	for _, a := range amounts {
		setAmount(&c.lack, a.name, n.lack(a, count))
	}
	needed := ex.reliance()
	ex.step(1000 + len(n.allocations)*(500+30*len(needed)))
	isNeeded := func(alloc *Allocation) bool { return slices.ContainsFunc(needed, alloc.request.matches) }
	byJob := map[string][]*Allocation{}
	for _, alloc := range n.allocations {
		if !ex.Request.isSameJob(alloc) && alloc.holdsAnyOf(c.lack) {
			byJob[alloc.request.job.Name] = append(byJob[alloc.request.job.Name], alloc)
		}
	}

	// Take all of it away, and put back what can stay, starting with what the job needs.
	// Only n's own figures change, and they are put back before anything else reads them.
	charge := func(name string, sign int64) {
		for _, alloc := range byJob[name] {
			n.take(alloc, sign)
		}
	}
	var neededJobs, otherJobs []string
	for _, name := range slices.Sorted(maps.Keys(byJob)) {
		charge(name, -1)
		if slices.ContainsFunc(byJob[name], isNeeded) {
			neededJobs = append(neededJobs, name)
		} else {
			otherJobs = append(otherJobs, name)
		}
	}
	ok = enough()
	for _, name := range slices.Concat(neededJobs, otherJobs) {
		charge(name, 1)
		if ok && !enough() {
			charge(name, -1)
			c.ended = append(c.ended, byJob[name]...)
		}
	}
	for _, alloc := range c.ended {
		n.take(alloc, 1)
	}
	c.roundLack()
	return c, ok
}

// choiceMatters reports whether ending other work of the same size as c's might not
// do, so that a mend must name the work. A share of a GPU helps only on the right
// card, work on a cordoned card frees nothing, and the rules of this job, or of one
// before it, may count what ends.
func (ex *explainer) choiceMatters(n *node, c clearance) bool {
	counted, queue := ex.reliance(), ex.queue()
	for _, w := range queue[:min(len(queue), mostWaitersTried)] {
		if n.copies(w.Request.shape) > 0 {
			counted = append(counted, ex.watches(w.Request, true)...)
		}
	}
	ex.step(len(n.allocations) * (200 + 30*len(counted)))
	return slices.ContainsFunc(n.allocations, func(alloc *Allocation) bool {
		if c.lack.GPU > 0 && alloc.request.shape.extra(gpu).units%unitOf(gpu) != 0 || slices.ContainsFunc(c.lack.Names(), alloc.holdsAway) {
			return true
		}
		return !ex.Request.isSameJob(alloc) && alloc.holdsAnyOf(c.lack) && slices.ContainsFunc(counted, alloc.request.matches)
	})
}

// roundLack rounds bytes up to whole MiB, as far as the ended work holds that much.
func (c *clearance) roundLack() {
	for _, name := range c.lack.Names() {
		if lack := (amount{name, c.lack.Get(name)}); lack.isBytes() {
			rounded := (lack.units + 1<<20 - 1) >> 20 << 20
			setAmount(&c.lack, name, max(lack.units, min(rounded, held(c.ended, name))))
		}
	}
}

// held adds up what allocations hold of one resource.
func held(allocations []*Allocation, resource string) (units int64) {
	for _, alloc := range allocations {
		units += alloc.holds(resource)
	}
	return units
}

func (alloc *Allocation) holdsAnyOf(room job.Resources) bool {
	return slices.ContainsFunc(room.Names(), func(name string) bool { return alloc.holds(name) > 0 })
}

// free adds a clearance of n that leaves the reader to choose.
func (m *Mend) free(n *node, c clearance) {
	room := m.Free[n.spec.ID]
	for _, name := range c.lack.Names() {
		setAmount(&room, name, c.lack.Get(name))
	}
	m.Free[n.spec.ID], m.freeing = room, append(m.freeing, c.ended...)
}

// freeEdit makes room on n for one resource of one instance.
func (ex *explainer) freeEdit(n *node, a amount) edit {
	c, ok := ex.clearRoom(n, []amount{a}, 1)
	switch {
	case !ok:
		return edit{}
	case ex.choiceMatters(n, c):
		return endEdit(c.ended)
	}
	return edit{fmt.Sprintf("free %s on %s", amount{a.name, c.lack.Get(a.name)}, n.spec.ID), func(m *Mend) { m.free(n, c) }}
}

func endEdit(ended []*Allocation) edit {
	var names []string
	for _, r := range ended {
		names = append(names, r.request.job.Name+" on "+r.Node())
	}
	slices.Sort(names)
	return edit{"end " + strings.Join(slices.Compact(names), ", "), func(m *Mend) { m.End = append(m.End, ended...) }}
}

// roomForAll frees room for every waiting instance, where a reservation would keep it.
// A reader must be told each node, so there is no remedy that takes very many.
func (ex *explainer) roomForAll() (r remedy) {
	const mostInstances, mostNodes = 2000, 64
	if ex.Count > mostInstances {
		return nil
	}
	taken := map[*node]int64{}
	for _, n := range ex.nearestRoom(ex.Request, ex.Count) {
		taken[n]++
	}
	var ended []*Allocation
	var lacks []string
	nodesByLack, clearances, listed := map[string][]string{}, map[*node]clearance{}, 0
	for _, n := range slices.SortedFunc(maps.Keys(taken), func(a, b *node) int { return cmp.Compare(a.spec.ID, b.spec.ID) }) {
		c, ok := ex.clearRoom(n, ex.Request.shape.amounts(), taken[n])
		if c.lack.IsZero() {
			continue
		}
		listed++
		lack := c.lack.String()
		switch {
		case !ok || listed > mostNodes:
			return nil
		case ex.choiceMatters(n, c):
			ended = append(ended, c.ended...)
		default:
			if nodesByLack[lack] == nil {
				lacks = append(lacks, lack)
			}
			nodesByLack[lack], clearances[n] = append(nodesByLack[lack], n.spec.ID), c
		}
	}
	if len(lacks) > 0 {
		r = append(r, edit{"free room on " + lacksText(lacks, nodesByLack), func(m *Mend) {
			for n, c := range clearances {
				m.free(n, c)
			}
		}})
	}
	if len(ended) > 0 {
		r = append(r, endEdit(ended))
	}
	return r
}

// lacksText gives "n1, n2 (cpu=2 each); n3 (cpu=1)".
func lacksText(lacks []string, nodesByLack map[string][]string) string {
	texts := make([]string, len(lacks))
	for i, lack := range lacks {
		nodes := nodesByLack[lack]
		if len(nodes) > 1 {
			lack += " each"
		}
		texts[i] = fmt.Sprintf("%s (%s)", strings.Join(nodes, ", "), lack)
	}
	return strings.Join(texts, "; ")
}
