package kube

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// The engine tries a mend on a pod's translation. But a change to one rule, or to
// a node, can change what a spread or a podAffinity counts. So the mend is made to
// the pod and the fleet themselves, to be translated and tried again.

// Variant is a pod after a change, and the words for that change.
type Variant struct {
	Text string
	// Option is the same for the variants that change one option, in one spread or in all.
	Option string
	Pod    *Pod
}

func (p *Pod) with(n needs) *Pod {
	changed := *p
	changed.needs = &n
	return &changed
}

// SpreadVariants are the changes that keep p's hard spreads, and stop them from
// counting domains that p cannot use. Those to one spread come before those to all.
func (p *Pod) SpreadVariants() (list []Variant) {
	for _, option := range []struct {
		before, after string
		applies       func(spread) bool
		apply         func(*spread)
	}{
		{"set nodeTaintsPolicy: Honor in", ", so that tainted nodes do not count", func(s spread) bool { return !s.HonorTaints }, func(s *spread) { s.HonorTaints = true }},
		{"set nodeAffinityPolicy: Honor in", ", so that only its own nodes count", func(s spread) bool { return s.IgnoreAffinity }, func(s *spread) { s.IgnoreAffinity = false }},
		{"drop minDomains from", "", func(s spread) bool { return s.MinDomains > 1 }, func(s *spread) { s.MinDomains = 0 }},
	} {
		all, changed := *p.needs, 0
		all.Spreads = slices.Clone(all.Spreads)
		for i, s := range p.needs.Spreads {
			if s.MaxSkew == 0 || !option.applies(s) {
				continue
			}
			one := *p.needs
			one.Spreads = slices.Clone(one.Spreads)
			option.apply(&one.Spreads[i])
			option.apply(&all.Spreads[i])
			changed++
			list = append(list, Variant{option.before + " the spread over " + s.Over + option.after, option.before, p.with(one)})
		}
		if changed > 1 {
			list = append(list, Variant{option.before + " each spread" + option.after, option.before, p.with(all)})
		}
	}
	return list
}

// MendedPod is p with the changes that m makes to j, its translation.
func (f *Fleet) MendedPod(p *Pod, j *Job, m placement.Mend) *Pod {
	steps := strings.Split(m.Text, " and ")
	drops := func(text string) bool { return slices.Contains(steps, dropping(text).Mend) }
	n := *p.needs
	n.Request = m.Job.Resources
	n.With = slices.DeleteFunc(slices.Clone(n.With), func(t neighbours) bool { return drops(t.text("podAffinity")) })
	n.Apart = slices.DeleteFunc(slices.Clone(n.Apart), func(t neighbours) bool { return drops(t.text("podAntiAffinity")) })
	n.Spreads = slices.DeleteFunc(slices.Clone(n.Spreads), func(s spread) bool { return drops(s.text()) })
	n.Ports = slices.DeleteFunc(slices.Clone(n.Ports), func(port hostPort) bool { return slices.Contains(steps, port.mend()) })
	for _, t := range f.taints {
		if slices.Contains(steps, t.mend()) {
			n.Tolerations = append(slices.Clip(n.Tolerations), t.toleration())
		}
	}
	// This undoes addNodeRules: with fewer than two terms, nodeSelector is part of the one on rule.
	n.NodeSelector = slices.DeleteFunc(slices.Clone(n.NodeSelector), func(o affinity.Operator) bool { return len(n.Terms) < 2 || drops("on "+o.String()) })
	n.Terms = nil
	for _, r := range m.Job.Affinities {
		if r.Kind == affinity.Resource && r.Type == affinity.Required {
			n.Terms = append(n.Terms, r.Selector)
		}
	}
	respelt := respeltScopes(&j.Job, m.Job)
	for i := range n.With {
		n.With[i].Over = cmp.Or(respelt[n.With[i].Over], n.With[i].Over)
	}
	for i := range n.Spreads {
		n.Spreads[i].Over = cmp.Or(respelt[n.Spreads[i].Over], n.Spreads[i].Over)
	}
	return p.with(n)
}

// respeltScopes maps each topology key that a mend corrects to its new spelling.
func respeltScopes(before, after *job.Job) map[string]string {
	respelt := map[string]string{}
	if len(after.Limits) != len(before.Limits) {
		return respelt // a mend that drops a rule corrects no spelling
	}
	for i, l := range before.Limits {
		if l.Per != after.Limits[i].Per {
			respelt[l.Per] = after.Limits[i].Per
		}
	}
	for i, s := range before.Spread {
		if s.Over != after.Spread[i].Over {
			respelt[s.Over] = after.Spread[i].Over
		}
	}
	return respelt
}

// Mended is f with the nodes reopened that m reopens, and larger by the room that m frees.
// Its Troubled yields those nodes too.
func (f *Fleet) Mended(m placement.Mend) *Fleet {
	mended := *f
	mended.nodes, mended.areas = slices.Clone(f.nodes), map[[sha256.Size]byte]*area{}
	change := func(name string) *Node {
		n := *mended.nodes[f.position[name]]
		n.taints, n.allocatable.Named = slices.Clone(n.taints), maps.Clone(n.allocatable.Named)
		mended.nodes[f.position[name]] = &n
		return &n
	}
	for _, name := range m.Revive {
		n := change(name)
		n.taints = slices.DeleteFunc(n.taints, func(t taint) bool { return t.isState() && t.Key != cordonTaint })
	}
	for _, name := range m.Uncordon {
		n := change(name)
		n.taints = slices.DeleteFunc(n.taints, func(t taint) bool { return t.Key == cordonTaint })
	}
	for name, room := range m.Free {
		r := &change(name).allocatable
		r.CPU, r.Memory, r.GPU = r.CPU+room.CPU, r.Memory+room.Memory, r.GPU+room.GPU
		for resource, units := range room.Named {
			r.Named[resource] += units
		}
	}
	mended.troubled = nil
	for i, n := range f.nodes {
		if down, cordoned := n.state(nil); down || cordoned || n != mended.nodes[i] {
			mended.troubled = append(mended.troubled, mended.nodes[i])
		}
	}
	return &mended
}
