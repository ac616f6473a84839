package kube

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// area is the part of the fleet that one hard spread of a pod looks at.
type area struct {
	// ignored marks, by position, the nodes whose pods are not counted; nil if there is none.
	ignored []bool
	domains int
	// closed are the domains that count, though the pod can use no node there.
	closed []string
	// shrunk is set if a domain is gone that would still count if its nodes were only down.
	shrunk bool
}

func (s spread) text() string {
	return fmt.Sprintf("spread of %s over %s with maxSkew %d", podsText(s.Match), s.Over, s.MaxSkew)
}

// spreadKeys are the topology keys of the hard spreads.
func (n *needs) spreadKeys() (keys []string) {
	for _, s := range n.Spreads {
		if s.MaxSkew > 0 {
			keys = append(keys, s.Over)
		}
	}
	return keys
}

// addSpreads keeps two things that Berth's own spread does otherwise. Kubernetes
// counts no pod on a node that the newcomer does not select, so those are left out
// of the match. And it measures the skew against domains that are all tainted, or
// that minDomains supposes; no like pod can change their counts, so they become a limit.
func (f *Fleet) addSpreads(j *Job, p *Pod, ties []tie, census Census) {
	keys := p.needs.spreadKeys()
	for _, key := range keys {
		if (len(keys) > 1 || p.IsDaemon()) && !f.covers(key) {
			j.keepOff(affinity.Operator{Op: affinity.NotExists, Key: key}, placement.Phrase{Text: "having " + key + ", to spread over", Failure: "it has no " + key + " to spread over"})
		}
	}
	for _, s := range p.needs.Spreads {
		own := job.Spread{Over: f.scope(s.Over), MaxSkew: s.MaxSkew}
		own.Match = append(slices.Clip(s.Match), is(namespaceLabel, p.namespace), affinity.Operator{Op: affinity.NotExists, Key: terminatingLabel})
		phrase := dropping(s.text())
		if p.IsDaemon() && !s.IgnoreAffinity {
			// The pod selects one node, so there is one domain, and no skew unless minDomains supposes another.
			if s.MaxSkew > 0 && s.MinDomains > 1 {
				j.addLimit(job.Limit{Match: own.Match, Per: affinity.NodeScope, Max: new(s.MaxSkew)}, phrase)
			}
			continue
		}
		if s.MaxSkew > 0 {
			r := p.needs.reach
			r.NodeName = p.Pin
			a := f.area(&r, ties, keys, s.policy)
			if a.shrunk {
				j.caveat(fmt.Sprintf("spreads over %s, and the nodes are taken as deleted; while they are only down or cordoned, "+
					"Kubernetes counts them as empty and may leave it pending, unless nodeTaintsPolicy is Honor", s.Over))
			}
			if a.ignored != nil {
				own.Match = notOn(own.Match, census, func(node string) bool { return a.ignored[f.position[node]] })
			}
			if floor, cause := f.floor(a, s, census(own.Match)); cause != "" {
				j.addLimit(job.Limit{Match: own.Match, Per: own.Over, Max: new(floor + s.MaxSkew)}, placement.Phrase{Text: phrase.Text + ", as " + cause, Mend: phrase.Mend})
			}
		}
		j.Spread, j.Phrases.Spread = append(j.Spread, own), append(j.Phrases.Spread, phrase)
	}
}

// floor is the lowest count that Berth's spread would not see, and its cause; "" if there is none.
func (f *Fleet) floor(a *area, s spread, placed func(yield func(node string) bool)) (floor int, cause string) {
	if a.domains < s.MinDomains {
		return 0, fmt.Sprintf("minDomains is %d and only %d count", s.MinDomains, a.domains)
	}
	if len(a.closed) == 0 || len(a.closed) == a.domains {
		return 0, ""
	}
	counts := map[string]int{}
	for node := range placed {
		if domain, has := f.nodes[f.position[node]].labels[s.Over]; has {
			counts[domain]++
		}
	}
	emptiest := slices.MinFunc(a.closed, func(x, y string) int { return counts[x] - counts[y] })
	return counts[emptiest], fmt.Sprintf("%s has %d and no node that it may use", emptiest, counts[emptiest])
}

func (f *Fleet) area(r *reach, ties []tie, keys []string, p policy) *area {
	id := digest([]any{r, ties, keys, p})
	if known := f.areas[id]; known != nil {
		return known
	}
	a, open := &area{}, map[string]bool{}
	for i, n := range f.nodes {
		domain, has := n.labels[p.Over]
		if !has {
			continue
		}
		selected, repelled := r.selects(n), r.Tolerations.repelledBy(n)
		if !selected && !p.IgnoreAffinity || repelled && p.HonorTaints || slices.ContainsFunc(keys, func(key string) bool { return !f.hasLabel(n.Name, key) }) {
			if a.ignored == nil {
				a.ignored = make([]bool, len(f.nodes))
			}
			a.ignored[i] = true
			continue
		}
		reachable := !slices.ContainsFunc(ties, func(t tie) bool { return !t.allows(n) })
		open[domain] = open[domain] || selected && !repelled && reachable && (r.NodeName == "" || r.NodeName == n.Name)
	}
	a.domains = len(open)
	a.shrunk = !p.HonorTaints && slices.ContainsFunc(f.Gone, func(n *Node) bool {
		domain, has := n.labels[p.Over]
		_, remains := open[domain]
		return has && !remains && (p.IgnoreAffinity || r.selects(n))
	})
	maps.DeleteFunc(open, func(_ string, isOpen bool) bool { return isOpen })
	a.closed = slices.Sorted(maps.Keys(open))
	f.areas[id] = a
	return a
}
