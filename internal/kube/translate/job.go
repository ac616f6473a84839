package translate

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// Labels that a placed pod is given, beside [kube.NamespaceLabel]. No Kubernetes key has brackets, so none can clash.
const (
	nodeLabel        = "(node)"
	terminatingLabel = "(terminating)"
)

// Job is a pod in Berth's conditions.
type Job struct {
	job.Job
	// Phrases words the conditions as the pod's author knows them.
	Phrases placement.Phrases
	// Caveats complete "the pod ...".
	Caveats []string
	// Once is set if the conditions may not hold for an equal pod once this one is placed.
	Once bool

	tolerations kube.Tolerations
}

// Census yields the node of each placed pod whose labels match.
type Census func(affinity.Selector) iter.Seq[string]

func (j *Job) addRule(r affinity.Rule, phrase placement.Phrase) {
	j.Affinities = append(j.Affinities, r)
	j.Phrases.Affinities = append(j.Phrases.Affinities, phrase)
}

func (j *Job) addLimit(l job.Limit, phrase placement.Phrase) {
	j.Limits = append(j.Limits, l)
	j.Phrases.Limits = append(j.Phrases.Limits, phrase)
}

func (j *Job) addNodeRule(t affinity.Type, s affinity.Selector, phrase placement.Phrase) {
	j.addRule(affinity.Rule{Kind: affinity.Resource, Type: t, Selector: s}, phrase)
}

// keepOff adds a not-on rule.
func (j *Job) keepOff(o affinity.Operator, phrase placement.Phrase) {
	j.addNodeRule(affinity.RequiredAnti, affinity.Selector{o}, phrase)
}

// keepTo holds j to the nodes whose key has one of the values. Unlike an on rule, it is ANDed with the others.
func (j *Job) keepTo(key string, values []string, phrase placement.Phrase) {
	j.keepOff(affinity.Operator{Op: affinity.NoneOf, Key: key, Values: values}, phrase)
}

func (j *Job) addCaveat(text string) {
	if !slices.Contains(j.Caveats, text) {
		j.Caveats = append(j.Caveats, text)
	}
}

// droppable words a condition whose mend is to drop it.
func droppable(text string, source any) placement.Phrase {
	return placement.Phrase{Text: text, Mend: "drop '" + text + "'", Source: source}
}

func labelsOf(p *kube.Pod) []string {
	labels := make([]string, 0, len(p.Labels)+2) // Running adds one more
	labels = append(labels, p.Labels...)
	return append(labels, kube.NamespaceLabel+":"+p.Namespace())
}

func appendPortLabels(labels []string, p *kube.Pod) []string {
	for _, port := range p.Spec.Ports {
		labels = append(labels, port.Label+":"+port.Address)
	}
	return labels
}

// Waiting is p as a job to place among the pods that census finds. Once it has a
// node, Running takes its place.
func (f *Fleet) Waiting(p *kube.Pod, census Census) *Job {
	j := &Job{
		// Kubernetes too favours the emptiest node, GPUs or not.
		Job:         job.Job{Name: p.Title(), Resources: p.Spec.Request, Labels: labelsOf(p), Strategy: job.StrategySpread},
		Caveats:     slices.Clone(p.Spec.Caveats),
		tolerations: p.Spec.Tolerations,
	}
	skipsScheduler := p.Spec.NodeName != ""
	if skipsScheduler {
		f.skipScheduler(j)
	}
	if p.Pin != "" {
		phrase := placement.Phrase{Text: "being " + p.Pin + ", which this pod is for", Failure: "this pod is for " + p.Pin}
		j.keepTo(fleet.NodeID, []string{p.Pin}, phrase)
	}
	f.addNodeRules(j, &p.Spec.NodeRules)
	volumes := f.addVolumes(j, p)
	f.addTaints(j)
	f.checkDevices(j)
	addPorts(j, p)
	if skipsScheduler {
		return j
	}
	f.addAffinity(j, p, census)
	f.addAntiAffinity(j, p, census)
	f.addSpreads(j, p, volumes, census)
	f.addPreferences(j, p)
	return j
}

// skipScheduler is for a pod with a nodeName, which only the kubelet judges: by room,
// ports, node rules and NoExecute taints. Without labels, no other pod's rule repels it.
func (f *Fleet) skipScheduler(j *Job) {
	j.Labels = nil
	j.tolerations = append(slices.Clip(j.tolerations), kube.Toleration{Key: kube.CordonTaint, Operator: "Exists", Effect: kube.NoSchedule})
	for _, t := range f.taints {
		if t.Effect == kube.NoSchedule {
			j.tolerations = append(j.tolerations, t.Toleration())
		}
	}
}

// addNodeRules ANDs nodeSelector with the terms, which are ORed as Berth's on rules are.
func (f *Fleet) addNodeRules(j *Job, rules *kube.NodeRules) {
	always := rules.NodeSelector
	if rules.NodeName != "" {
		always = append(slices.Clip(always), kube.In(fleet.NodeID, rules.NodeName))
	}
	if len(rules.Terms) < 2 {
		all := slices.Concat(always, slices.Concat(rules.Terms...))
		if len(all) > 0 {
			j.addNodeRule(affinity.Required, f.nodeSelector(all), placement.Phrase{})
		}
		return
	}
	for _, term := range rules.Terms {
		j.addNodeRule(affinity.Required, f.nodeSelector(term), placement.Phrase{})
	}
	for i, o := range always {
		j.keepTo(o.Key, o.Values, droppable("on "+o.String(), nodeSelectorAt(i)))
	}
}

// taintAttribute is the name under which a node carries the taint.
func taintAttribute(t kube.Taint) string { return "(taint " + t.String() + ")" }

func taintPhrase(t kube.Taint) placement.Phrase {
	text := "taint " + t.String()
	return placement.Phrase{Text: text, Failure: text + " is not tolerated", Mend: "tolerate " + t.String(), Source: t}
}

func (f *Fleet) addTaints(j *Job) {
	for _, t := range f.taints {
		if j.tolerations.Tolerate(t) {
			continue
		}
		tainted := affinity.Operator{Op: affinity.Exists, Key: taintAttribute(t)}
		if !t.IsHard() {
			j.addNodeRule(affinity.PreferredAnti, affinity.Selector{tainted}, placement.Phrase{Text: taintPhrase(t).Text})
			continue
		}
		j.keepOff(tainted, taintPhrase(t))
		asksForIt := j.Resources.Named[t.Key] > 0 || t.Key == kube.GPUResource && j.Resources.GPU > 0
		if t.Effect == kube.NoSchedule && asksForIt {
			j.addCaveat(fmt.Sprintf("asks for %s and does not tolerate that taint; some clusters add the toleration themselves, and then more nodes fit", t.Key))
		}
	}
}

// checkDevices is for devices that a DRA driver may provide, as no node's status then shows them.
func (f *Fleet) checkDevices(j *Job) {
	for _, name := range kube.Devices(j.Resources) {
		if !f.listedDevices[name] || f.unlistedDevices[name] {
			j.addCaveat(fmt.Sprintf("asks for %s, which is counted only where a node's status lists it; if a DRA driver provides it, more nodes may fit", name))
		}
	}
}

func portPhrase(port kube.HostPort) placement.Phrase {
	return placement.Phrase{Text: port.Label, Failure: port.Label + " is taken", Mend: "do without " + port.Label, Source: port}
}

func addPorts(j *Job, p *kube.Pod) {
	for _, port := range p.Spec.Ports {
		taken := affinity.Operator{Op: affinity.Exists, Key: port.Label}
		if port.Address != kube.AnyAddress {
			taken = kube.In(port.Label, port.Address, kube.AnyAddress)
		}
		j.addRule(affinity.Rule{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: affinity.Selector{taken}}, portPhrase(port))
	}
}

func (f *Fleet) addPreferences(j *Job, p *kube.Pod) {
	// The scheduler tries a nominated node before any other.
	if f.Has(p.Nominated) {
		j.addNodeRule(affinity.Preferred, affinity.Selector{kube.In(fleet.NodeID, p.Nominated)}, placement.Phrase{})
	}
	for _, r := range p.Spec.Preferences {
		if r.Kind == affinity.Instance {
			r.Scope = f.scope(r.Scope)
		} else {
			r.Selector = f.nodeSelector(r.Selector)
		}
		j.addRule(r, placement.Phrase{})
	}
}

// Running is p as the instance on a node that later pods meet. The second
// result has the phrases and the caveats of its mutual rules.
func (f *Fleet) Running(p *kube.Pod, node string) (*job.Job, *Job) {
	mutual := f.mutualRulesOf(p)
	j := &job.Job{Name: p.Title(), Resources: p.Spec.Request, Affinities: mutual.Affinities}
	if node == p.Node {
		j.Resources = p.Spec.Held
	}
	j.Labels = append(labelsOf(p), nodeLabel+":"+node)
	if p.IsTerminating() {
		j.Labels = append(j.Labels, terminatingLabel)
	}
	j.Labels = appendPortLabels(j.Labels, p)
	return j, mutual
}

// Nominee is the room and the ports that p's nominated node keeps for it.
func Nominee(p *kube.Pod) *job.Job {
	return &job.Job{Name: p.Title(), Resources: p.Spec.Request, Labels: appendPortLabels(nil, p)}
}

// Native fits one of Berth's own jobs to the fleet. It counts as pods in the default
// namespace, and tolerates the taints whose key or value it lists.
func (f *Fleet) Native(own job.Job) *Job {
	j := &Job{Job: own}
	j.Resources = own.Request()
	j.Resources.Named = map[string]int64{kube.PodSlot: 1}
	maps.Copy(j.Resources.Named, own.Resources.Named)
	if count, ok := j.Resources.Named[kube.GPUResource]; ok {
		j.Resources.GPU += 1000 * min(count, kube.MaxGPUs)
		delete(j.Resources.Named, kube.GPUResource)
	}
	j.Labels = append(slices.Clip(j.Labels), kube.NamespaceLabel+":"+kube.DefaultNamespace)
	j.Affinities = slices.Clip(j.Affinities)
	j.Phrases.Affinities = make([]placement.Phrase, len(j.Affinities))
	for _, word := range own.Tolerate {
		if word != "" {
			j.tolerations = append(j.tolerations, kube.Toleration{Key: word, Operator: "Exists"}, kube.Toleration{Value: word})
		}
	}
	f.addTaints(j)
	j.Caveats = nil
	return j
}
