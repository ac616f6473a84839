// Package kube runs workloads on the real kube-scheduler, in this process or
// with its API server and etcd.
package kube

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/bench/workload"
)

const namespace = metav1.NamespaceDefault

// gpuResource counts thousandths of a GPU. Kubernetes has no shares of a device, so a node's are one pool.
const gpuResource v1.ResourceName = "example.com/gpu-milli"

// fastPath is the one gate that is opened. OpportunisticBatching is on by default.
const fastPath = "InterPodAffinityHostnameFastPath"

// configuration turns off the default spread constraints, which Berth has no
// match for and which switch off OpportunisticBatching.
func configuration(w *workload.Workload) string {
	text := `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
profiles:
- pluginConfig:
  - name: PodTopologySpread
    args: {defaultingType: List, defaultConstraints: []}
`
	if w.PacksGPUs {
		text += `  - name: NodeResourcesFit
    args: {scoringStrategy: {type: MostAllocated, resources: [{name: ` + string(gpuResource) + `, weight: 1}]}}
`
	}
	return text
}

// labelKey uses the well-known keys, as the scheduler has fast paths for them.
func labelKey(key string) string {
	switch key {
	case workload.ByNode:
		return v1.LabelHostname
	case workload.ByZone:
		return v1.LabelTopologyZone
	}
	return key
}

func resources(r workload.Resources) v1.ResourceList {
	list := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(r.CPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(r.Memory, resource.BinarySI),
	}
	if r.GPU > 0 {
		list[gpuResource] = *resource.NewQuantity(r.GPU, resource.DecimalSI)
	}
	return list
}

func nodeOf(n workload.Node) *v1.Node {
	labels := map[string]string{v1.LabelHostname: n.Name}
	for key, value := range n.Labels {
		labels[labelKey(key)] = value
	}
	capacity := resources(n.Resources)
	capacity[v1.ResourcePods] = resource.MustParse("100000") // Berth has no such bound
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Status: v1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
}

func podOf(w *workload.Workload, request int) *v1.Pod {
	r := w.Request(request)
	app := &w.Apps[r.App]
	needs := v1.ResourceRequirements{Requests: resources(r.Resources)}
	if r.GPU > 0 {
		needs.Limits = v1.ResourceList{gpuResource: needs.Requests[gpuResource]}
	}
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: workload.RequestName(request), Namespace: namespace, Labels: map[string]string{workload.AppLabel: app.Name}},
		Spec: v1.PodSpec{
			SchedulerName: v1.DefaultSchedulerName,
			Containers:    []v1.Container{{Name: "pause", Image: "pause", Resources: needs}},
		},
	}
	setRule(&pod.Spec, app.Rule)
	return pod
}

// putBackEvery says which running pods start in the queue instead, behind a backlog. In a cluster as full as Berth leaves it, nearly
// every try fails, and each failure leaves one more ending's room free. The scheduler would take minutes to free enough to reach its pace.
const putBackEvery = 25

// initialPods makes a pod for each initial request. Those that start has placed are bound there, and the stream is told so.
//
// Where the room is Tight, a pod that finds no node is withdrawn, here and later. Every ending would wake
// them all, and the scheduler would spend half a minute on their retries for each pod that it placed.
func initialPods(stream *workload.Stream, start workload.Log) []*v1.Pod {
	w := stream.Workload
	stream.SetLoose(true) // the order is Berth's, and is checked there
	defer stream.SetLoose(false)
	pods := make([]*v1.Pod, w.Initial)
	for i := range pods {
		pods[i] = podOf(w, i)
	}
	for i, e := range start.Events {
		if w.Room == workload.Full && i%putBackEvery == putBackEvery-1 {
			continue
		}
		pods[e.Request].Spec.NodeName = w.Nodes[e.Node].Name
		stream.Placed(int(e.Request), e.Where)
	}
	if w.Room != workload.Tight {
		return pods
	}
	return slices.DeleteFunc(pods, func(pod *v1.Pod) bool {
		if pod.Spec.NodeName == "" {
			stream.Ended(workload.RequestNumber(pod.Name))
		}
		return pod.Spec.NodeName == ""
	})
}

// NewChecker returns the checker for what kube-scheduler does with a workload.
func NewChecker(w *workload.Workload) *workload.Checker {
	checker := workload.NewChecker(w)
	checker.PooledGPUs = true
	return checker
}

func setRule(spec *v1.PodSpec, rule workload.Rule) {
	if rule.Kind == workload.Anywhere {
		return
	}
	key, app := labelKey(rule.Key), &metav1.LabelSelector{MatchLabels: map[string]string{workload.AppLabel: rule.Values[0]}}
	required := []v1.PodAffinityTerm{{LabelSelector: app, TopologyKey: key}}
	preferred := []v1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: required[0]}}
	switch rule.Kind {
	case workload.On:
		term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: rule.Values}}}
		spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}},
		}}
	case workload.With:
		spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	case workload.NotWith:
		spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	case workload.PreferWith:
		spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}}
	case workload.PreferNotWith:
		spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}}
	case workload.Spread:
		spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
			MaxSkew: workload.MaxSkew, TopologyKey: key, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: app,
		}}
	}
}
