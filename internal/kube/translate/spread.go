package translate

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// topology is the fleet as one hard spread of a pod counts it.
type topology struct {
	// ignored marks, by position, the nodes whose pods are not counted; nil if there is none.
	ignored []bool
	domains int
	// unusable are the domains that count, though the pod can use no node there.
	unusable []string
	// lostDomain is set if a domain is gone that would still count if its nodes were only down.
	lostDomain bool
}

func spreadPhrase(s kube.Spread, at spreadAt) placement.Phrase {
	return droppable(fmt.Sprintf("spread of %s over %s with maxSkew %d", podsText(s.Match), s.TopologyKey, s.MaxSkew), at)
}

// addSpreads keeps two things that Berth's own spread does otherwise. Kubernetes
// counts no pod on a node that the newcomer does not select, so those are left out
// of the match. And it measures the skew against domains that are all tainted, or
// that minDomains supposes; no equal pod can change their counts, so they become a limit.
func (f *Fleet) addSpreads(j *Job, p *kube.Pod, volumes []kube.VolumeAffinity, census Census) {
	keys := p.Spec.HardSpreadKeys()
	for _, key := range keys {
		if (len(keys) > 1 || p.IsDaemon()) && !f.allHave(key) {
			phrase := placement.Phrase{Text: "having " + key + ", to spread over", Failure: "it has no " + key + " to spread over"}
			j.keepOff(affinity.Operator{Op: affinity.NotExists, Key: key}, phrase)
		}
	}
	for i, s := range p.Spec.Spreads {
		phrase := spreadPhrase(s, spreadAt(i))
		sameNamespace := kube.In(kube.NamespaceLabel, p.Namespace())
		notTerminating := affinity.Operator{Op: affinity.NotExists, Key: terminatingLabel}
		match := append(slices.Clip(s.Match), sameNamespace, notTerminating)
		if p.IsDaemon() && !s.IgnoreAffinity {
			// The pod selects one node, so there is one domain, and no skew unless minDomains supposes another.
			if s.MaxSkew > 0 && s.MinDomains > 1 {
				j.addLimit(job.Limit{Match: match, Per: affinity.NodeScope, Max: new(s.MaxSkew)}, phrase)
			}
			continue
		}
		if s.MaxSkew > 0 {
			rules := p.Spec.NodeRules
			rules.NodeName = p.Pin
			t := f.topology(&rules, volumes, keys, s.SpreadPolicy)
			if t.ignored != nil {
				match = excludeNodes(match, census, func(node string) bool { return t.ignored[f.position[node]] })
			}
			f.limitSkew(j, s, phrase, t, match, census)
		}
		j.Spread = append(j.Spread, job.Spread{Over: f.scope(s.TopologyKey), MaxSkew: s.MaxSkew, Match: match})
		j.Phrases.Spread = append(j.Phrases.Spread, phrase)
	}
}

// limitSkew holds j to the skew against the domains that Berth's spread does not see.
func (f *Fleet) limitSkew(j *Job, s kube.Spread, phrase placement.Phrase, t *topology, match affinity.Selector, census Census) {
	if t.lostDomain {
		j.addCaveat(fmt.Sprintf("spreads over %s, and the nodes are taken as deleted; while they are only down or cordoned, "+
			"Kubernetes counts them as empty and may leave it pending, unless nodeTaintsPolicy is Honor", s.TopologyKey))
	}
	minimum, cause := f.unseenMinimum(t, s, census(match))
	if cause == "" {
		return
	}
	phrase.Text += ", as " + cause
	j.addLimit(job.Limit{Match: match, Per: f.scope(s.TopologyKey), Max: new(minimum + s.MaxSkew)}, phrase)
}

// unseenMinimum is the lowest count that Berth's spread would not see, and its cause; "" if there is none.
func (f *Fleet) unseenMinimum(t *topology, s kube.Spread, nodesOfPods iter.Seq[string]) (minimum int, cause string) {
	if t.domains < s.MinDomains {
		return 0, fmt.Sprintf("minDomains is %d and only %d count", s.MinDomains, t.domains)
	}
	if len(t.unusable) == 0 || len(t.unusable) == t.domains {
		return 0, ""
	}
	counts := map[string]int{}
	for node := range nodesOfPods {
		if domain, ok := f.named(node).Labels[s.TopologyKey]; ok {
			counts[domain]++
		}
	}
	emptiest := slices.MinFunc(t.unusable, func(x, y string) int { return counts[x] - counts[y] })
	return counts[emptiest], fmt.Sprintf("%s has %d and no node that it may use", emptiest, counts[emptiest])
}

// topology is cached, since it reads every node. keys are those of all the pod's hard spreads.
func (f *Fleet) topology(rules *kube.NodeRules, volumes []kube.VolumeAffinity, keys []string, policy kube.SpreadPolicy) *topology {
	id := kube.Digest([]any{rules, volumes, keys, policy})
	if known, ok := f.topologies[id]; ok {
		return known
	}
	t := &topology{}
	usable := map[string]bool{} // has every domain that counts
	for i, n := range f.nodes {
		domain, has := n.Labels[policy.TopologyKey]
		if !has {
			continue
		}
		selected := rules.Selects(n)
		repelled := rules.Tolerations.RepelledBy(n)
		lacksKey := slices.ContainsFunc(keys, func(key string) bool { return !f.hasLabel(n.Name, key) })
		if lacksKey || !selected && !policy.IgnoreAffinity || repelled && policy.HonorTaints {
			if t.ignored == nil {
				t.ignored = make([]bool, len(f.nodes))
			}
			t.ignored[i] = true
			continue
		}
		reachable := !slices.ContainsFunc(volumes, func(v kube.VolumeAffinity) bool { return !v.Allows(n) })
		pinnedElsewhere := rules.NodeName != "" && rules.NodeName != n.Name
		usable[domain] = usable[domain] || selected && !repelled && reachable && !pinnedElsewhere
	}
	t.domains = len(usable)
	t.lostDomain = !policy.HonorTaints && slices.ContainsFunc(f.Gone, func(n *kube.Node) bool {
		domain, has := n.Labels[policy.TopologyKey]
		_, remains := usable[domain]
		return has && !remains && (policy.IgnoreAffinity || rules.Selects(n))
	})
	maps.DeleteFunc(usable, func(_ string, isUsable bool) bool { return isUsable })
	t.unusable = slices.Sorted(maps.Keys(usable))
	f.topologies[id] = t
	return t
}
