package kube

import (
	"fmt"
	"maps"
	"slices"
)

const groupCaveat = "is in a scheduling group, which Kubernetes may place all or none; here each pod is placed alone"

// caveats names what in a spec Berth cannot judge as Kubernetes would. Each completes "the pod ...".
func (s *podSpec) caveats() (list []string) {
	add := func(applies bool, text string) {
		if applies && !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	a := &s.Affinity
	add(slices.ContainsFunc(s.Volumes, func(v volume) bool { return v != volume{} && v.PersistentVolumeClaim == nil }), VolumesCaveat)
	add(len(s.ResourceClaims) > 0, "has resource claims, which are not checked: they may tie it to fewer nodes")
	add(s.SchedulingGroup != nil || s.WorkloadRef != nil, groupCaveat)
	add(s.SchedulerName != "" && s.SchedulerName != "default-scheduler",
		fmt.Sprintf("asks for the scheduler %q, and is judged by the default one's rules", s.SchedulerName))
	add(len(a.NodeAffinity.Preferred)+len(a.PodAffinity.Preferred)+len(a.PodAntiAffinity.Preferred) > 0,
		"has preferences, whose weights are not added up but taken as an order: the same nodes fit, but Kubernetes may choose another")
	add(slices.ContainsFunc(s.TopologySpreadConstraints, func(c spreadConstraint) bool { return c.WhenUnsatisfiable == "ScheduleAnyway" }),
		"has a ScheduleAnyway spread, which is not weighed as Kubernetes does: the same nodes fit, but it may choose another")
	const declared = "needs a feature that nodes must declare, which is not checked"
	add(bool(s.HostNetwork) && s.HostUsers != nil && !bool(*s.HostUsers), declared)
	for _, c := range slices.Concat(s.InitContainers, s.Containers) {
		for _, rule := range c.RestartPolicyRules {
			add(rule.Action == "RestartAllContainers", declared)
		}
		for _, name := range slices.Sorted(maps.Keys(c.requests())) {
			add(!isCounted(name), fmt.Sprintf("asks for %q, which Kubernetes would refuse and is not counted; a device's name has a domain, as in %s", name, GPUResource))
		}
	}
	return list
}

// admissionCaveats are for a pod that the API server has yet to see.
func (s *podSpec) admissionCaveats() (list []string) {
	if s.RuntimeClassName != "" && s.Overhead == nil {
		list = append(list, fmt.Sprintf("has the runtime class %q, which the files lack; to count its overhead and node rules, add runtimeclasses to the kubectl command", s.RuntimeClassName))
	}
	return list
}

// MayBelongWith reports whether w names no namespace, and would be answered otherwise
// in p's: p would be its own, or a rule of one would count the other.
func (w *Workload) MayBelongWith(p *Pod) bool {
	if w.statesNamespace || p.namespace == w.namespace {
		return false
	}
	counts := func(terms []AffinityTerm, other *Pod) bool {
		return slices.ContainsFunc(terms, func(t AffinityTerm) bool { return t.IsLocal() && Matches(t.Match, other.Label) })
	}
	n := w.first.Spec
	return w.wouldOwn(p) || counts(n.Affinity, p) || counts(n.AntiAffinity, p) || counts(p.Spec.AntiAffinity, w.first) ||
		slices.ContainsFunc(n.Spreads, func(s Spread) bool { return s.MaxSkew > 0 && Matches(s.Match, p.Label) })
}
