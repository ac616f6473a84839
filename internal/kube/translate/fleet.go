package translate

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
)

// Fleet translates for one set of nodes, since a rule's meaning can depend on
// them: a topology key that some nodes lack needs another scope, and each taint
// in the fleet needs a rule in every pod that does not tolerate it.
//
// In Berth a node is down or cordoned to every job, but a pod can tolerate
// either state. So [Fleet.Nodes] gives the nodes as most pods see them, and
// [Fleet.Changes] the few that the caller must update before it places a job.
type Fleet struct {
	// Gone are the nodes that a what-if has deleted.
	Gone []*kube.Node

	nodes    []*kube.Node
	position map[string]int
	// unavailable are the nodes that are down or cordoned to some pods.
	unavailable []*kube.Node
	// taints are the distinct ones, apart from those that mean down or cordoned.
	taints    []kube.Taint
	labelKeys map[string]*labelKey
	// partialKeys are the topology keys of anti-affinity terms that some nodes lack.
	partialKeys map[string]bool

	// listedDevices has the extended resources that some node has, and
	// unlistedDevices those that a pod holds though its node does not list them.
	listedDevices, unlistedDevices map[string]bool

	// namespaces has the labels of each. lacksNamespaces is set if some are known only by name.
	namespaces      map[string]kube.Labels
	lacksNamespaces bool

	claims  map[string]kube.Claim
	volumes map[string]kube.VolumeAffinity

	// These are caches.
	topologies  map[[sha256.Size]byte]*topology
	mutualRules map[mutualKey]*Job
}

// labelKey sums up one node label across the fleet.
type labelKey struct {
	nodes  int
	values map[string]struct{}
}

// NewFleet prepares to translate the pods and workloads of files, on nodes.
func NewFleet(nodes []*kube.Node, files ...*kube.Objects) *Fleet {
	f := &Fleet{
		nodes:           nodes,
		position:        map[string]int{},
		labelKeys:       map[string]*labelKey{},
		partialKeys:     map[string]bool{},
		listedDevices:   map[string]bool{},
		unlistedDevices: map[string]bool{},
		namespaces:      map[string]kube.Labels{},
		claims:          map[string]kube.Claim{},
		volumes:         map[string]kube.VolumeAffinity{},
		topologies:      map[[sha256.Size]byte]*topology{},
		mutualRules:     map[mutualKey]*Job{},
	}
	f.indexNodes()
	for _, file := range files {
		maps.Copy(f.claims, file.Claims)
		maps.Copy(f.volumes, file.Volumes)
		for name, labels := range file.Namespaces {
			// As with kubectl apply, a manifest keeps the labels that it does not name.
			f.namespaces[name] = slices.Concat(labels, f.namespaces[name])
		}
	}
	for _, file := range files {
		for _, p := range file.Pods {
			f.indexPod(p)
		}
		for _, w := range slices.Concat(file.Workloads, file.DaemonSets, file.Idle) {
			f.indexPod(w.Pod(0))
		}
	}
	return f
}

func (f *Fleet) indexNodes() {
	taints := map[kube.Taint]bool{}
	for i, n := range f.nodes {
		f.position[n.Name] = i
		if isUnavailable(n) {
			f.unavailable = append(f.unavailable, n)
		}
		for _, t := range n.Taints {
			if !t.IsState() {
				taints[t] = true
			}
		}
		for _, name := range kube.Devices(n.Allocatable) {
			f.listedDevices[name] = true
		}
		for name, value := range n.Labels {
			if f.labelKeys[name] == nil {
				f.labelKeys[name] = &labelKey{values: map[string]struct{}{}}
			}
			f.labelKeys[name].nodes++
			f.labelKeys[name].values[value] = struct{}{}
		}
	}
	f.taints = slices.SortedFunc(maps.Keys(taints), func(a, b kube.Taint) int { return cmp.Compare(a.String(), b.String()) })
}

func isUnavailable(n *kube.Node) bool {
	down, cordoned := n.State(nil)
	return down || cordoned
}

// indexPod notes what in p changes the translation of the nodes or of other pods.
func (f *Fleet) indexPod(p *kube.Pod) {
	if f.namespaces[p.Namespace()] == nil {
		f.namespaces[p.Namespace()] = kube.Labels{kube.NamespaceNameLabel + ":" + p.Namespace()}
		f.lacksNamespaces = true
	}
	if f.Has(p.Node) {
		for _, name := range kube.Devices(p.Spec.Held) {
			if !slices.Contains(kube.Devices(f.named(p.Node).Allocatable), name) {
				f.unlistedDevices[name] = true
			}
		}
	}
	for _, term := range p.Spec.AntiAffinity {
		if !f.allHave(term.TopologyKey) {
			f.partialKeys[term.TopologyKey] = true
		}
	}
}

// Has reports whether there is a node of that name.
func (f *Fleet) Has(node string) bool {
	_, has := f.position[node]
	return has
}

func (f *Fleet) named(node string) *kube.Node { return f.nodes[f.position[node]] }

func (f *Fleet) hasLabel(node, key string) bool {
	_, has := f.named(node).Labels[key]
	return has
}

func (f *Fleet) labelKey(name string) *labelKey { return cmp.Or(f.labelKeys[name], &labelKey{}) }

func (f *Fleet) allHave(key string) bool { return f.labelKey(key).nodes == len(f.nodes) }

// labelNamedNode stands for a label whose key is Berth's word for the scope of one node.
const labelNamedNode = affinity.NodeScope + " (label)"

// scope is Berth's scope for a topology key.
func (f *Fleet) scope(key string) string {
	switch {
	case len(f.labelKey(key).values) == len(f.nodes):
		return affinity.NodeScope
	case key == affinity.NodeScope:
		return labelNamedNode
	}
	return key
}

// totalScope is a topology key with one more domain, of the nodes that lack it.
func totalScope(key string) string { return "(" + key + ")" }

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

func (f *Fleet) node(n *kube.Node) fleet.Node {
	node := n.Plain()
	node.Resources = n.Allocatable
	add := func(name, value string) {
		node.Attributes = append(node.Attributes, fleet.Attribute{Name: name, Value: value})
	}
	for _, t := range n.Taints {
		if !t.IsState() {
			add(taintAttribute(t), "")
		}
	}
	for key := range f.partialKeys {
		domain, has := n.Labels[key]
		if !has {
			domain = "(none)"
		}
		add(totalScope(key), domain)
	}
	if value, ok := n.Labels[affinity.NodeScope]; ok {
		add(labelNamedNode, value)
	}
	return node
}

// Changes yields the nodes that look different to j than to before, which may be nil.
func (f *Fleet) Changes(before, j *Job) iter.Seq[fleet.Node] {
	return func(yield func(fleet.Node) bool) {
		earlier := cmp.Or(before, &Job{}).tolerations
		if slices.Equal(earlier, j.tolerations) {
			return
		}
		for _, n := range f.unavailable {
			wasDown, wasCordoned := n.State(earlier)
			down, cordoned := n.State(j.tolerations)
			changed := down != wasDown || cordoned != wasCordoned
			if changed && !yield(f.nodeFor(n, j)) {
				return
			}
		}
	}
}

// Unavailable yields, as j sees them, the nodes that can look different to another job.
func (f *Fleet) Unavailable(j *Job) iter.Seq[fleet.Node] {
	return func(yield func(fleet.Node) bool) {
		for _, n := range f.unavailable {
			if !yield(f.nodeFor(n, j)) {
				return
			}
		}
	}
}

func (f *Fleet) nodeFor(n *kube.Node, j *Job) fleet.Node {
	node := f.node(n)
	node.Down, node.Cordoned = n.State(j.tolerations)
	return node
}

// nodeSelector keeps the meaning of Gt and Lt, which compare only plain integers. Berth
// would compare 1.5 and 4k too, so where a label has such values, those that pass are listed.
func (f *Fleet) nodeSelector(s affinity.Selector) affinity.Selector {
	s = slices.Clone(s)
	notPlain := func(text string) bool {
		n, ok := kube.ParseLabelInt(text)
		return !ok || strconv.FormatUint(n, 10) != text
	}
	for i, o := range s {
		if o.Op != affinity.GT && o.Op != affinity.LT {
			continue
		}
		values := slices.Sorted(maps.Keys(f.labelKey(o.Key).values))
		if notPlain(o.Values[0]) || slices.ContainsFunc(values, notPlain) {
			passing := slices.DeleteFunc(values, func(value string) bool { return !kube.Satisfies(o, value, true) })
			s[i] = kube.In(o.Key, passing...)
		}
	}
	return s
}
