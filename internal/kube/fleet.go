package kube

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
)

// namespaceName is the label that the API server gives every namespace.
const namespaceName = "kubernetes.io/metadata.name"

// Fleet translates for one set of nodes, as a rule's meaning can depend on them.
type Fleet struct {
	// Gone are the nodes that a what-if has deleted.
	Gone []*Node

	nodes    []*Node
	position map[string]int
	// troubled are the nodes that are down or cordoned to some pods.
	troubled []*Node
	taints   []taint
	keys     map[string]*key
	// filled has the keys that some nodes lack, and that some pod keeps apart by.
	filled map[string]bool

	// listed has the devices that some node has, and heldUnlisted those that a pod has though its node does not.
	listed, heldUnlisted map[string]bool

	// namespaces has the labels of each; unlisted has those of which only the name is known.
	namespaces map[string]labels
	unlisted   bool

	claims  map[string]claim
	volumes map[string]tie

	areas  map[[sha256.Size]byte]*area
	guards map[guardsOf]*Job
}

// key is a node label across the fleet.
type key struct {
	holders int
	values  map[string]struct{}
}

// NewFleet prepares to translate the pods and workloads of files, on nodes.
func NewFleet(nodes []*Node, files ...*Objects) *Fleet {
	f := &Fleet{
		nodes: nodes, position: map[string]int{}, keys: map[string]*key{}, filled: map[string]bool{},
		listed: map[string]bool{}, heldUnlisted: map[string]bool{},
		namespaces: map[string]labels{}, areas: map[[sha256.Size]byte]*area{}, guards: map[guardsOf]*Job{},
		claims: map[string]claim{}, volumes: map[string]tie{},
	}
	taints := map[taint]bool{}
	for i, n := range nodes {
		f.position[n.Name] = i
		if down, cordoned := n.state(nil); down || cordoned {
			f.troubled = append(f.troubled, n)
		}
		for _, t := range n.taints {
			if !t.isState() {
				taints[t] = true
			}
		}
		for _, name := range devices(n.allocatable) {
			f.listed[name] = true
		}
		for name, value := range n.labels {
			if f.keys[name] == nil {
				f.keys[name] = &key{values: map[string]struct{}{}}
			}
			f.keys[name].holders++
			f.keys[name].values[value] = struct{}{}
		}
	}
	f.taints = slices.SortedFunc(maps.Keys(taints), func(a, b taint) int { return cmp.Compare(a.String(), b.String()) })
	for _, file := range files {
		maps.Copy(f.claims, file.claims)
		maps.Copy(f.volumes, file.volumes)
		for name, own := range file.namespaces {
			f.namespaces[name] = slices.Concat(own, f.namespaces[name]) // as kubectl apply, a manifest keeps the labels that it does not name
		}
	}
	for _, file := range files {
		for _, p := range file.Pods {
			f.expect(p)
		}
		for _, w := range slices.Concat(file.Workloads, file.DaemonSets, file.Idle) {
			f.expect(w.first)
		}
	}
	return f
}

func (f *Fleet) expect(p *Pod) {
	if f.namespaces[p.namespace] == nil {
		f.namespaces[p.namespace], f.unlisted = labels{namespaceName + ":" + p.namespace}, true
	}
	if at, bound := f.position[p.Node]; bound {
		for _, name := range devices(p.needs.Held) {
			if !slices.Contains(devices(f.nodes[at].allocatable), name) {
				f.heldUnlisted[name] = true
			}
		}
	}
	for _, term := range p.needs.Apart {
		if !f.covers(term.Over) {
			f.filled[term.Over] = true
		}
	}
}

// Has reports whether there is a node of that name.
func (f *Fleet) Has(node string) bool {
	_, has := f.position[node]
	return has
}

func (f *Fleet) key(name string) *key { return cmp.Or(f.keys[name], &key{}) }

func (f *Fleet) covers(name string) bool { return f.key(name).holders == len(f.nodes) }

// scope is Berth's scope for a topology key.
func (f *Fleet) scope(name string) string {
	switch {
	case len(f.key(name).values) == len(f.nodes):
		return affinity.NodeScope
	case name == affinity.NodeScope:
		return name + " (label)"
	}
	return name
}

// filledScope is a topology key with one more domain, of the nodes that lack it.
func filledScope(name string) string { return "(" + name + ")" }

// Nodes yields the nodes as a pod that tolerates nothing sees them.
func (f *Fleet) Nodes() iter.Seq[fleet.Node] {
	return func(yield func(fleet.Node) bool) {
		for _, n := range f.nodes {
			if !yield(f.node(n)) {
				return
			}
		}
	}
}

func (f *Fleet) node(n *Node) fleet.Node {
	spec := n.Plain()
	spec.Resources = n.allocatable
	add := func(name, value string) {
		spec.Attributes = append(spec.Attributes, fleet.Attribute{Name: name, Value: value})
	}
	for _, t := range n.taints {
		if !t.isState() {
			add(t.attribute(), "")
		}
	}
	for name := range f.filled {
		if value, has := n.labels[name]; has {
			add(filledScope(name), value)
		} else {
			add(filledScope(name), "(none)")
		}
	}
	if value, has := n.labels[affinity.NodeScope]; has {
		add(affinity.NodeScope+" (label)", value)
	}
	return spec
}

// Changes yields the nodes that look different to j than to before, which may be
// nil: in Berth a node is down or cordoned to all, but a pod can tolerate either.
func (f *Fleet) Changes(before, j *Job) iter.Seq[fleet.Node] {
	return func(yield func(fleet.Node) bool) {
		earlier := cmp.Or(before, &Job{}).tolerations
		if slices.Equal(earlier, j.tolerations) {
			return
		}
		for _, n := range f.troubled {
			wasDown, wasCordoned := n.state(earlier)
			down, cordoned := n.state(j.tolerations)
			if (down != wasDown || cordoned != wasCordoned) && !yield(f.nodeFor(n, j)) {
				return
			}
		}
	}
}

// Troubled yields, as j sees them, the nodes that can look different to another job.
func (f *Fleet) Troubled(j *Job) iter.Seq[fleet.Node] {
	return func(yield func(fleet.Node) bool) {
		for _, n := range f.troubled {
			if !yield(f.nodeFor(n, j)) {
				return
			}
		}
	}
}

func (f *Fleet) nodeFor(n *Node, j *Job) fleet.Node {
	spec := f.node(n)
	spec.Down, spec.Cordoned = n.state(j.tolerations)
	return spec
}

// onNodes keeps the meaning of Gt and Lt. Berth would compare 1.5 and 4k too, so
// where a label has such values, those that pass are listed.
func (f *Fleet) onNodes(s affinity.Selector) affinity.Selector {
	s = slices.Clone(s)
	unusual := func(text string) bool {
		n, ok := wholeLabel(text)
		return !ok || strconv.FormatUint(n, 10) != text
	}
	for i, o := range s {
		if o.Op != affinity.GT && o.Op != affinity.LT {
			continue
		}
		if values := slices.Sorted(maps.Keys(f.key(o.Key).values)); unusual(o.Values[0]) || slices.ContainsFunc(values, unusual) {
			s[i] = is(o.Key, slices.DeleteFunc(values, func(value string) bool { return !passes(o, value, true) })...)
		}
	}
	return s
}
