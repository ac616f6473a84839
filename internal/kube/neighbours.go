package kube

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// Kubernetes tests a term on each pod, not on a domain's pool of labels, so terms become limits.

func (n *neighbours) text(field string) string {
	return fmt.Sprintf("%s to %s per %s", field, podsText(n.Match), n.Over)
}

func podsText(match affinity.Selector) string {
	switch {
	case len(match) == 0:
		return "any pod"
	case match[0].Key == noPod.Key:
		return "no pod"
	}
	return match.String()
}

// match is the term's selector, in the namespaces that it covers for p.
func (f *Fleet) match(j *Job, p *Pod, term *neighbours) affinity.Selector {
	within := is(namespaceLabel, slices.Clip(term.Namespaces)...)
	switch {
	case term.ByLabel && len(term.NamespaceLabels) == 0:
		within = affinity.Operator{Op: affinity.Exists, Key: namespaceLabel}
	case term.ByLabel:
		for _, name := range slices.Sorted(maps.Keys(f.namespaces)) {
			if holds(term.NamespaceLabels, f.namespaces[name].get) {
				within.Values = append(within.Values, name)
			}
		}
		if len(within.Values) == 0 {
			within.Values = []string{"(none)"}
		}
		if f.unlisted && slices.ContainsFunc(term.NamespaceLabels, func(o affinity.Operator) bool { return o.Key != namespaceName }) {
			j.caveat("picks namespaces by labels that the file lacks, so its verdicts may be wrong; dump them too: kubectl get nodes,pods,namespaces -A -o json")
		}
	case term.isLocal():
		within.Values = []string{p.namespace}
	}
	return append(slices.Clip(term.Match), within)
}

// addAffinity needs, for each term, a pod in the domain that matches all the terms.
// While there is none anywhere, a pod that matches them itself may be the first.
func (f *Fleet) addAffinity(j *Job, p *Pod, census Census) {
	terms := p.needs.With
	if len(terms) == 0 {
		return
	}
	var all affinity.Selector
	for i := range terms {
		for _, o := range f.match(j, p, &terms[i]) {
			all = appendNew(all, o)
		}
	}
	first := holds(all, p.label)
	if first {
		for node := range census(all) {
			if slices.ContainsFunc(terms, func(term neighbours) bool { return f.hasLabel(node, term.Over) }) {
				first = false
				break
			}
		}
	}
	for _, term := range terms {
		limit := job.Limit{Match: all, Per: f.scope(term.Over), Min: 1}
		if first { // the node must still have the key
			limit.Min, limit.Max, j.Once = 0, new(math.MaxInt32), true
		}
		j.addLimit(limit, dropping(term.text("podAffinity")))
	}
}

func (f *Fleet) hasLabel(node, key string) bool {
	_, has := f.nodes[f.position[node]].labels[key]
	return has
}

// addAntiAffinity lets p go to a node that lacks a term's key, where a limit would
// not. Such nodes form a domain of their own, in which no pod is counted.
func (f *Fleet) addAntiAffinity(j *Job, p *Pod, census Census) {
	for i := range p.needs.Apart {
		term := &p.needs.Apart[i]
		limit := job.Limit{Match: f.match(j, p, term), Per: f.scope(term.Over), Max: new(0)}
		if holds(limit.Match, p.label) {
			*limit.Max = 1 // a limit counts the newcomer
		}
		if !f.covers(term.Over) {
			limit.Per, j.Once = filledScope(term.Over), true
			limit.Match = notOn(limit.Match, census, func(node string) bool { return !f.hasLabel(node, term.Over) })
		}
		if f.key(term.Over).holders == 0 && len(f.nodes) > 0 {
			j.caveat(fmt.Sprintf("keeps apart by %q, which no node has, so that rule has no effect", term.Over))
		}
		j.addLimit(limit, dropping(term.text("podAntiAffinity")))
	}
}

// notOn narrows match to leave out the pods on some nodes.
func notOn(match affinity.Selector, census Census, left func(node string) bool) affinity.Selector {
	nodes := map[string]bool{}
	for node := range census(match) {
		if left(node) {
			nodes[node] = true
		}
	}
	if len(nodes) == 0 {
		return match
	}
	return append(slices.Clip(match), affinity.Operator{Op: affinity.NoneOf, Key: nodeLabel, Values: slices.Sorted(maps.Keys(nodes))})
}

type guardsOf struct {
	needs     *needs
	namespace string
}

// guardsOf has p's anti-affinity as mutual rules: in Kubernetes it always binds later pods too.
func (f *Fleet) guardsOf(p *Pod) *Job {
	key := guardsOf{p.needs, p.namespace}
	if len(p.needs.Apart) == 0 {
		key = guardsOf{}
	}
	if known := f.guards[key]; known != nil {
		return known
	}
	j := &Job{}
	for i := range p.needs.Apart {
		term := &p.needs.Apart[i]
		j.addRule(affinity.Rule{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: f.match(j, p, term), Scope: f.scope(term.Over), Mutual: true},
			placement.Phrase{Text: term.text("a running pod's podAntiAffinity")})
	}
	for i, text := range j.Caveats {
		j.Caveats[i] = strings.Replace(text, "its verdicts", "the verdicts on other pods", 1)
	}
	f.guards[key] = j
	return j
}
