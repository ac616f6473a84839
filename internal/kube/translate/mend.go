package translate

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// The engine tries a mend on a pod's translation. But a change to one rule, or to
// a node, can change what a spread or a podAffinity counts. So the mend is made to
// the pod and the fleet themselves, to be translated and tried again.

// The sources of the conditions that a mend can waive, as positions in the lists of a pod's spec.
// A taint and a host port stand for themselves.
type (
	affinityAt     int
	antiAffinityAt int
	spreadAt       int
	nodeSelectorAt int
)

// MendedPod is p with the changes that m makes to j, its translation.
func (f *Fleet) MendedPod(p *kube.Pod, j *Job, m placement.Mend) *kube.Pod {
	spec := *p.Spec
	spec.Request = m.Job.Resources
	spec.Affinity = withoutWaived[affinityAt](spec.Affinity, m)
	spec.AntiAffinity = withoutWaived[antiAffinityAt](spec.AntiAffinity, m)
	spec.Spreads = withoutWaived[spreadAt](spec.Spreads, m)
	spec.Ports = slices.DeleteFunc(slices.Clone(spec.Ports), func(port kube.HostPort) bool { return waives(m, port) })
	for _, t := range f.taints {
		if waives(m, t) {
			spec.Tolerations = append(slices.Clip(spec.Tolerations), t.Toleration())
		}
	}

	// This undoes addNodeRules: with fewer than two terms, nodeSelector is part of the one on rule.
	if len(spec.Terms) < 2 {
		spec.NodeSelector = nil
	}
	spec.NodeSelector = withoutWaived[nodeSelectorAt](spec.NodeSelector, m)
	spec.Terms = nil
	for _, r := range m.Job.Affinities {
		if r.Kind == affinity.Resource && r.Type == affinity.Required {
			spec.Terms = append(spec.Terms, r.Selector)
		}
	}

	corrected := correctedScopes(&j.Job, m.Job)
	for i, term := range spec.Affinity {
		spec.Affinity[i].TopologyKey = cmp.Or(corrected[term.TopologyKey], term.TopologyKey)
	}
	for i, s := range spec.Spreads {
		spec.Spreads[i].TopologyKey = cmp.Or(corrected[s.TopologyKey], s.TopologyKey)
	}
	return p.WithSpec(spec)
}

func waives(m placement.Mend, source any) bool { return slices.Contains(m.Waived, source) }

// withoutWaived copies a list of conditions, but for those at the positions that m waives.
func withoutWaived[At ~int, T any](conditions []T, m placement.Mend) (kept []T) {
	for i, condition := range conditions {
		if !waives(m, At(i)) {
			kept = append(kept, condition)
		}
	}
	return kept
}

// correctedScopes maps each topology key that a mend corrects to its new spelling.
func correctedScopes(before, after *job.Job) map[string]string {
	corrected := map[string]string{}
	if len(after.Limits) != len(before.Limits) {
		return corrected // a mend that drops a rule corrects no spelling
	}
	for i, l := range before.Limits {
		if l.Per != after.Limits[i].Per {
			corrected[l.Per] = after.Limits[i].Per
		}
	}
	for i, s := range before.Spread {
		if s.Over != after.Spread[i].Over {
			corrected[s.Over] = after.Spread[i].Over
		}
	}
	return corrected
}

// Mended is f with the nodes reopened that m reopens, and larger by the room that m frees.
// Its Unavailable yields those nodes too.
func (f *Fleet) Mended(m placement.Mend) *Fleet {
	mended := *f
	mended.nodes = slices.Clone(f.nodes)
	mended.topologies = map[[sha256.Size]byte]*topology{}
	for _, name := range m.Revive {
		n := mended.copyNode(name)
		n.Taints = slices.DeleteFunc(n.Taints, func(t kube.Taint) bool { return t.IsState() && t.Key != kube.CordonTaint })
	}
	for _, name := range m.Uncordon {
		n := mended.copyNode(name)
		n.Taints = slices.DeleteFunc(n.Taints, func(t kube.Taint) bool { return t.Key == kube.CordonTaint })
	}
	for name, room := range m.Free {
		capacity := &mended.copyNode(name).Allocatable
		capacity.CPU += room.CPU
		capacity.Memory += room.Memory
		capacity.GPU += room.GPU
		for resource, units := range room.Named {
			capacity.Named[resource] += units
		}
	}
	mended.unavailable = nil
	for i, n := range f.nodes {
		if isUnavailable(n) || n != mended.nodes[i] {
			mended.unavailable = append(mended.unavailable, mended.nodes[i])
		}
	}
	return &mended
}

// copyNode replaces a node with a copy whose taints and capacity may be changed.
func (f *Fleet) copyNode(name string) *kube.Node {
	n := *f.named(name)
	n.Taints = slices.Clone(n.Taints)
	n.Allocatable.Named = maps.Clone(n.Allocatable.Named)
	f.nodes[f.position[name]] = &n
	return &n
}
