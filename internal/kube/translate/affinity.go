package translate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// Kubernetes tests a term on each pod, not on a domain's pool of labels, so terms become limits.

func termText(field string, term kube.AffinityTerm) string {
	return fmt.Sprintf("%s to %s per %s", field, podsText(term.Match), term.TopologyKey)
}

func affinityPhrase(term kube.AffinityTerm, at affinityAt) placement.Phrase {
	return droppable(termText("podAffinity", term), at)
}

func antiAffinityPhrase(term kube.AffinityTerm, at antiAffinityAt) placement.Phrase {
	return droppable(termText("podAntiAffinity", term), at)
}

func podsText(match affinity.Selector) string {
	switch {
	case len(match) == 0:
		return "any pod"
	case match[0].Key == kube.NoPod.Key:
		return "no pod"
	}
	return match.String()
}

// match is the term's selector, in the namespaces that it covers for p.
func (f *Fleet) match(j *Job, p *kube.Pod, term kube.AffinityTerm) affinity.Selector {
	within := kube.In(kube.NamespaceLabel, slices.Clip(term.Namespaces)...)
	switch {
	case term.ByLabel && len(term.NamespaceLabels) == 0:
		within = affinity.Operator{Op: affinity.Exists, Key: kube.NamespaceLabel}
	case term.ByLabel:
		for _, name := range slices.Sorted(maps.Keys(f.namespaces)) {
			if kube.Matches(term.NamespaceLabels, f.namespaces[name].Get) {
				within.Values = append(within.Values, name)
			}
		}
		if len(within.Values) == 0 {
			within.Values = []string{"(none)"}
		}
		needsLabels := slices.ContainsFunc(term.NamespaceLabels, func(o affinity.Operator) bool { return o.Key != kube.NamespaceNameLabel })
		if f.lacksNamespaces && needsLabels {
			j.addCaveat("picks namespaces by labels that the file lacks, so its verdicts may be wrong; dump them too: kubectl get nodes,pods,namespaces -A -o json")
		}
	case term.IsLocal():
		within.Values = []string{p.Namespace()}
	}
	return append(slices.Clip(term.Match), within)
}

// addAffinity needs, for each term, a pod in the domain that matches all the terms.
// While there is none anywhere, a pod that matches them itself may be the first.
func (f *Fleet) addAffinity(j *Job, p *kube.Pod, census Census) {
	terms := p.Spec.Affinity
	if len(terms) == 0 {
		return
	}
	var all affinity.Selector
	for _, term := range terms {
		for _, o := range f.match(j, p, term) {
			all = kube.AppendNew(all, o)
		}
	}
	isFirst := kube.Matches(all, p.Label) && !f.anyCounts(terms, all, census)
	for i, term := range terms {
		limit := job.Limit{Match: all, Per: f.scope(term.TopologyKey), Min: 1}
		if isFirst {
			// This bounds nothing, but the node must still have the key.
			limit.Min, limit.Max = 0, new(math.MaxInt32)
			j.Once = true
		}
		j.addLimit(limit, affinityPhrase(term, affinityAt(i)))
	}
}

// anyCounts reports whether a pod that matches is in a domain of any of the terms.
func (f *Fleet) anyCounts(terms []kube.AffinityTerm, match affinity.Selector, census Census) bool {
	for node := range census(match) {
		if slices.ContainsFunc(terms, func(term kube.AffinityTerm) bool { return f.hasLabel(node, term.TopologyKey) }) {
			return true
		}
	}
	return false
}

// addAntiAffinity lets p go to a node that lacks a term's key, where a limit would
// not. Such nodes form a domain of their own, in which no pod is counted.
func (f *Fleet) addAntiAffinity(j *Job, p *kube.Pod, census Census) {
	for i, term := range p.Spec.AntiAffinity {
		key := term.TopologyKey
		limit := job.Limit{Match: f.match(j, p, term), Per: f.scope(key), Max: new(0)}
		if kube.Matches(limit.Match, p.Label) {
			*limit.Max = 1 // a limit counts the newcomer
		}
		if !f.allHave(key) {
			limit.Per = totalScope(key)
			limit.Match = excludeNodes(limit.Match, census, func(node string) bool { return !f.hasLabel(node, key) })
			j.Once = true
		}
		if f.labelKey(key).nodes == 0 && len(f.nodes) > 0 {
			j.addCaveat(fmt.Sprintf("keeps apart by %q, which no node has, so that rule has no effect", key))
		}
		j.addLimit(limit, antiAffinityPhrase(term, antiAffinityAt(i)))
	}
}

// excludeNodes narrows match to leave out the pods on some nodes.
func excludeNodes(match affinity.Selector, census Census, excluded func(node string) bool) affinity.Selector {
	nodes := map[string]bool{}
	for node := range census(match) {
		if excluded(node) {
			nodes[node] = true
		}
	}
	if len(nodes) == 0 {
		return match
	}
	return append(slices.Clip(match), affinity.Operator{Op: affinity.NoneOf, Key: nodeLabel, Values: slices.Sorted(maps.Keys(nodes))})
}

// mutualKey is all that a pod's mutual rules depend on.
type mutualKey struct {
	spec      *kube.Spec
	namespace string
}

// mutualRulesOf has p's anti-affinity as mutual rules: in Kubernetes it always binds later pods too.
func (f *Fleet) mutualRulesOf(p *kube.Pod) *Job {
	var key mutualKey
	if len(p.Spec.AntiAffinity) > 0 {
		key = mutualKey{p.Spec, p.Namespace()}
	}
	if known, ok := f.mutualRules[key]; ok {
		return known
	}
	j := &Job{}
	for _, term := range p.Spec.AntiAffinity {
		rule := affinity.Rule{
			Kind:     affinity.Instance,
			Type:     affinity.RequiredAnti,
			Selector: f.match(j, p, term),
			Scope:    f.scope(term.TopologyKey),
			Mutual:   true,
		}
		j.addRule(rule, placement.Phrase{Text: termText("a running pod's podAntiAffinity", term)})
	}
	for i, text := range j.Caveats {
		j.Caveats[i] = strings.Replace(text, "its verdicts", "the verdicts on other pods", 1)
	}
	f.mutualRules[key] = j
	return j
}
