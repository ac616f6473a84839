package kube

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// Job is a pod in Berth's conditions.
type Job struct {
	job.Job
	// Phrases words the conditions as the pod's author knows them.
	Phrases placement.Phrases
	// Caveats complete "the pod ...".
	Caveats []string
	// Once is set if the conditions may not hold for a like pod once this one is placed.
	Once bool

	tolerations tolerations
}

// Census yields the node of each placed pod whose labels match.
type Census func(affinity.Selector) iter.Seq[string]

func (j *Job) addRule(r affinity.Rule, phrase placement.Phrase) {
	j.Affinities, j.Phrases.Affinities = append(j.Affinities, r), append(j.Phrases.Affinities, phrase)
}

func (j *Job) addLimit(l job.Limit, phrase placement.Phrase) {
	j.Limits, j.Phrases.Limits = append(j.Limits, l), append(j.Phrases.Limits, phrase)
}

func (j *Job) keepOff(o affinity.Operator, phrase placement.Phrase) {
	j.addRule(affinity.Rule{Kind: affinity.Resource, Type: affinity.RequiredAnti, Selector: affinity.Selector{o}}, phrase)
}

func (j *Job) caveat(text string) {
	if !slices.Contains(j.Caveats, text) {
		j.Caveats = append(j.Caveats, text)
	}
}

func dropping(text string) placement.Phrase {
	return placement.Phrase{Text: text, Mend: "drop '" + text + "'"}
}

// ownLabels has room for the few that are added later.
func (p *Pod) ownLabels() []string {
	return append(append(make([]string, 0, len(p.labels)+2), p.labels...), namespaceLabel+":"+p.namespace)
}

// Waiting is p as a job to place among the pods that census finds. Once it has a
// node, Running takes its place.
func (f *Fleet) Waiting(p *Pod, census Census) *Job {
	n := p.needs
	// Kubernetes too favours the emptiest node, GPUs or not.
	j := &Job{Caveats: slices.Clone(n.Caveats), tolerations: n.Tolerations}
	j.Job = job.Job{Name: p.Title(), Resources: n.Request, Labels: p.ownLabels(), Strategy: job.StrategySpread}
	if n.NodeName != "" {
		f.skipScheduler(j)
	}
	if p.Pin != "" {
		j.keepOff(affinity.Operator{Op: affinity.NoneOf, Key: fleet.NodeID, Values: []string{p.Pin}},
			placement.Phrase{Text: "being " + p.Pin + ", which this pod is for", Failure: "this pod is for " + p.Pin})
	}
	f.addNodeRules(j, &n.reach)
	ties := f.addVolumes(j, p)
	f.addTaints(j)
	f.checkDevices(j)
	for _, port := range n.Ports {
		taken := affinity.Operator{Op: affinity.Exists, Key: port.Label}
		if port.Address != anyAddress {
			taken = is(port.Label, port.Address, anyAddress)
		}
		j.addRule(affinity.Rule{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: affinity.Selector{taken}},
			placement.Phrase{Text: port.Label, Failure: port.Label + " is taken", Mend: port.mend()})
	}
	if n.NodeName != "" {
		return j
	}
	f.addAffinity(j, p, census)
	f.addAntiAffinity(j, p, census)
	f.addSpreads(j, p, ties, census)
	if f.Has(p.Nominated) {
		// The scheduler tries that node before any other.
		j.addRule(affinity.Rule{Kind: affinity.Resource, Type: affinity.Preferred, Selector: affinity.Selector{is(fleet.NodeID, p.Nominated)}}, placement.Phrase{})
	}
	for _, r := range n.Preferences {
		if r.Kind == affinity.Instance {
			r.Scope = f.scope(r.Scope)
		} else {
			r.Selector = f.onNodes(r.Selector)
		}
		j.addRule(r, placement.Phrase{})
	}
	return j
}

// skipScheduler is for a pod with a nodeName, which only the kubelet judges: by room,
// ports, node rules and NoExecute taints. Without labels, no other pod's rule repels it.
func (f *Fleet) skipScheduler(j *Job) {
	j.Labels = nil
	j.tolerations = append(slices.Clip(j.tolerations), toleration{Key: cordonTaint, Operator: "Exists", Effect: noSchedule})
	for _, t := range f.taints {
		if t.Effect == noSchedule {
			j.tolerations = append(j.tolerations, t.toleration())
		}
	}
}

// addNodeRules ANDs nodeSelector with the terms, which are ORed as Berth's on rules are.
func (f *Fleet) addNodeRules(j *Job, r *reach) {
	on := func(s affinity.Selector) {
		j.addRule(affinity.Rule{Kind: affinity.Resource, Type: affinity.Required, Selector: f.onNodes(s)}, placement.Phrase{})
	}
	always := r.NodeSelector
	if r.NodeName != "" {
		always = append(slices.Clip(always), is(fleet.NodeID, r.NodeName))
	}
	if len(r.Terms) < 2 {
		if all := slices.Concat(always, slices.Concat(r.Terms...)); len(all) > 0 {
			on(all)
		}
		return
	}
	for _, term := range r.Terms {
		on(term)
	}
	for _, o := range always {
		j.keepOff(affinity.Operator{Op: affinity.NoneOf, Key: o.Key, Values: o.Values}, dropping("on "+o.String()))
	}
}

func (f *Fleet) addTaints(j *Job) {
	for _, t := range f.taints {
		tainted, text := affinity.Operator{Op: affinity.Exists, Key: t.attribute()}, "taint "+t.String()
		switch {
		case j.tolerations.cover(t):
		case t.isHard():
			j.keepOff(tainted, placement.Phrase{Text: text, Failure: text + " is not tolerated", Mend: t.mend()})
			if t.Effect == noSchedule && (j.Resources.Named[t.Key] > 0 || t.Key == gpuResource && j.Resources.GPU > 0) {
				j.caveat(fmt.Sprintf("asks for %s and does not tolerate that taint; some clusters add the toleration themselves, and then more nodes fit", t.Key))
			}
		default:
			j.addRule(affinity.Rule{Kind: affinity.Resource, Type: affinity.PreferredAnti, Selector: affinity.Selector{tainted}}, placement.Phrase{Text: text})
		}
	}
}

// Running is p as the instance on a node that later pods meet.
func (f *Fleet) Running(p *Pod, node string) (*job.Job, *Job) {
	guards := f.guardsOf(p)
	j := &job.Job{Name: p.Title(), Resources: p.needs.Request, Affinities: guards.Affinities, Labels: append(p.ownLabels(), nodeLabel+":"+node)}
	if node == p.Node {
		j.Resources = p.needs.Held
	}
	if p.terminating {
		j.Labels = append(j.Labels, terminatingLabel)
	}
	for _, port := range p.needs.Ports {
		j.Labels = append(j.Labels, port.Label+":"+port.Address)
	}
	return j, guards
}

// Nominee is the room and the ports that p's nominated node keeps for it.
func (p *Pod) Nominee() *job.Job {
	j := &job.Job{Name: p.Title(), Resources: p.needs.Request}
	for _, port := range p.needs.Ports {
		j.Labels = append(j.Labels, port.Label+":"+port.Address)
	}
	return j
}

// Native fits one of Berth's own jobs to the fleet. It counts as pods in the default
// namespace, and tolerates the taints whose key or value it lists.
func (f *Fleet) Native(own job.Job) *Job {
	j := &Job{Job: own}
	j.Resources = own.Request()
	j.Resources.Named = map[string]int64{podSlot: 1}
	maps.Copy(j.Resources.Named, own.Resources.Named)
	if count, asks := j.Resources.Named[gpuResource]; asks {
		j.Resources.GPU += 1000 * min(count, mostGPUs)
		delete(j.Resources.Named, gpuResource)
	}
	j.Labels = append(slices.Clip(j.Labels), namespaceLabel+":"+defaultNamespace)
	j.Affinities, j.Phrases.Affinities = slices.Clip(j.Affinities), make([]placement.Phrase, len(j.Affinities))
	for _, word := range own.Tolerate {
		if word != "" {
			j.tolerations = append(j.tolerations, toleration{Key: word, Operator: "Exists"}, toleration{Value: word})
		}
	}
	f.addTaints(j)
	j.Caveats = nil
	return j
}
