package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
)

func cordonText(resource string, names []string) string {
	return resource + "=" + strings.Join(names, ",")
}

// cordonsBehind names the cordoned devices of the nodes that the room check at an
// index removed, and that would be large enough with them.
func (f *funnel) cordonsBehind(at int, a amount) (texts []string) {
	for i := range f.index.partlyCordoned.Among(f.checks[at].failing) {
		f.index.step(2000)
		n := f.index.nodes[i]
		names := n.cordonsOf(a.name)
		if len(names) == 0 || slices.ContainsFunc(f.checks[:at], func(c check) bool { return c.failing.Has(i) }) {
			continue
		}
		capacity, _ := n.uncordoned().supply(a)
		if capacity >= a.units {
			texts = append(texts, brief(cordonText(a.name, names))+" on "+n.spec.ID)
		}
	}
	slices.Sort(texts)
	return texts
}

// holdsAway reports whether alloc holds a device of a resource that is cordoned or
// has left. Ending alloc would then free less than it asked for.
func (alloc *Allocation) holdsAway(resource string) bool {
	s := alloc.node.stock(resource)
	return slices.ContainsFunc(alloc.Devices(), func(d Device) bool {
		return d.Resource == resource && s != nil && s.devices != nil && !slices.Contains(s.devices, d.Name)
	})
}

// reopen lifts some of n's cordons. It is for trials only.
func (e *Engine) reopen(n *node, devices map[string][]string) {
	spec := n.spec
	spec.CordonedDevices = maps.Clone(spec.CordonedDevices)
	for resource, names := range devices {
		spec.CordonedDevices[resource] = slices.DeleteFunc(slices.Clone(spec.CordonedDevices[resource]), func(name string) bool {
			return slices.ContainsFunc(names, func(opened string) bool { return fleet.NamesDevice(resource, opened, name) })
		})
	}
	e.SetNode(spec)
}

// cordonRemedies proposes opening cordoned devices: for all the instances that
// wait or else for one, and only as a last resort on nodes that are cordoned themselves.
func (ex *explainer) cordonRemedies() []remedy {
	const mostInstances = 2000
	var closed []*node
	for i := range ex.partlyCordoned.Among(ex.all) {
		ex.step(500)
		n := ex.nodes[i]
		if slices.ContainsFunc(ex.Request.shape.extras, func(a amount) bool { return len(n.cordonsOf(a.name)) > 0 }) {
			closed = append(closed, n)
		}
	}
	if closed == nil {
		return nil
	}
	ex.queue() // before anything is supposed
	counts := []int{ex.Count}
	if ex.Count > 1 && !ex.Request.job.IsGang() {
		counts = append(counts, 1)
	}
	for _, withNodes := range []bool{false, true} {
		for _, count := range counts {
			if count > mostInstances {
				continue
			}
			part := *ex.Question
			part.Count = max(count, 1)
			ofPart := explainer{ex.Engine, &part}
			r := ofPart.cordonRemedy(closed, withNodes)
			if r != nil {
				return []remedy{r}
			}
		}
	}
	return nil
}

// cordonRemedy finds where the question's instances would go if the closed nodes had no
// cordons. There it lifts as few as it can, and frees what room is still lacking.
func (ex *explainer) cordonRemedy(closed []*node, withNodes bool) (r remedy) {
	const mostNodes = 64
	taken := map[*node]int64{}
	ex.Suppose(func() {
		for _, n := range closed {
			ex.meter.Checkpoint()
			spec := n.spec
			spec.CordonedDevices, spec.Cordoned = nil, spec.Cordoned && !withNodes
			ex.SetNode(spec)
		}
		for _, n := range ex.nearestRoom(ex.Request, ex.Count) {
			taken[n]++
		}
	})
	opened := 0
	ex.Suppose(func() {
		for _, n := range slices.SortedFunc(maps.Keys(taken), func(a, b *node) int { return cmp.Compare(a.spec.ID, b.spec.ID) }) {
			spec := n.spec
			if spec.Cordoned {
				r = append(r, uncordonEdit(spec.ID))
				spec.Cordoned = false
				ex.SetNode(spec)
			}
			devices := ex.reopenFewest(n, ex.Request.shape, taken[n])
			if len(devices) > 0 {
				r = append(r, reopenEdit(n.spec.ID, devices))
				opened++
			}
		}
		if opened > 0 {
			r = append(r, ex.roomForAll()...)
		}
	})
	if opened == 0 || opened > mostNodes {
		return nil
	}
	return r
}

// reopenFewest lifts cordons, those of idle devices first, until n has the devices
// for count instances of q. If work must end even with all lifted, it lifts only
// as many as make the node large enough. It is for trials only.
func (ex *explainer) reopenFewest(n *node, q shape, count int64) map[string][]string {
	opened := map[string][]string{}
	load := ex.Usage(n.spec.ID).Load
	for _, a := range q.extras {
		enough := func() bool { return n.roomFor(a) >= count }
		if n.uncordoned().roomFor(a) < count {
			enough = func() bool { return n.copies(q.only(a.name)) >= count }
		}
		names := n.cordonsOf(a.name)
		slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(load[a.name][x], load[a.name][y]) })
		for _, name := range names {
			if enough() {
				break
			}
			ex.reopen(n, map[string][]string{a.name: {name}})
			opened[a.name] = append(opened[a.name], name)
		}
	}
	return opened
}

func reopenEdit(id string, devices map[string][]string) edit {
	var texts []string
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		texts = append(texts, cordonText(resource, slices.Sorted(slices.Values(devices[resource]))))
	}
	return edit{fmt.Sprintf("uncordon %s on %s", strings.Join(texts, " "), id), func(m *Mend) {
		if m.UncordonDevices == nil {
			m.UncordonDevices = map[string]map[string][]string{}
		}
		m.UncordonDevices[id] = devices
	}}
}
