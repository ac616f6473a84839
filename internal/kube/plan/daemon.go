package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// daemonInstances has a pod for each node that w, a DaemonSet, targets.
func (p *planner) daemonInstances(name string, w *kube.Workload) (instances []instance) {
	for _, n := range p.nodes {
		if w.Targets(n) {
			instances = append(instances, instance{name: name, index: len(instances), pod: w.PodFor(n)})
		}
	}
	if instances == nil {
		p.remarks.Add(w.Title(), "is a DaemonSet that selects and tolerates no node, so it has no pod")
	}
	return instances
}

// stopUntargeted stops those of a DaemonSet's present pods that get no successor.
func (p *planner) stopUntargeted(w *kube.Workload, present []*kube.Pod) {
	nodes := byName(p.nodes)
	for _, pod := range present {
		n := nodes[pod.Node]
		if n != nil && !w.Targets(n) {
			p.stop(pod, w.Title()+" does not select or tolerate this node")
		}
	}
}

// isDeselected reports whether a change of its node's labels makes pod's DaemonSet delete it.
func isDeselected(daemonSets []*kube.Workload, pod *kube.Pod, before, after *kube.Node) bool {
	for _, w := range daemonSets {
		if w.Owns(pod) {
			return w.Selects(before) && !w.Selects(after)
		}
	}
	// The dump lacks the DaemonSet, but the pod has kept its nodeSelector, though not its node affinity.
	return pod.Selects(before) && !pod.Selects(after)
}

// newDaemonPods are the pods that the DaemonSets make for a node whose labels change.
func newDaemonPods(daemonSets []*kube.Workload, before, after *kube.Node) (pods []*kube.Pod) {
	for _, w := range daemonSets {
		if w.Targets(after) && !w.Targets(before) {
			pods = append(pods, w.PodFor(after))
		}
	}
	return pods
}

// daemonFailures says, for each node, why pod's DaemonSet could not run there.
// One question serves all the nodes; one for each pod would cost their square.
func (p *planner) daemonFailures(pod *kube.Pod) map[string]string {
	request := p.newRequest(p.translate(pod.Unpinned()))
	x, _ := p.engine.Explain(placement.Question{Request: request, Count: 1, All: true})
	failures := map[string]string{}
	for _, n := range x.Nodes {
		failures[n.Node] = fmt.Sprintf("it is for %s: %s", n.Node, strings.Join(n.Failures, "; "))
	}
	return failures
}

// explainDaemonSet judges each node for its own pod. The verdict and the mends are
// those of the first pod that does not fit, on a node that was asked about if there is one.
func (p *planner) explainDaemonSet(w *kube.Workload, question placement.Question) report.Explanation {
	x := p.explainPod(w.Pod(0), question)
	instances := p.daemonInstances(w.Title(), w)
	if len(instances) == 0 || p.hold(w.Pod(0)) != nil {
		return x
	}
	_, unplaced := p.plan(instances)
	if len(unplaced) == 0 {
		x.Node = instances[0].pod.Pin
		x.Why = []string{"a DaemonSet's pod is made for its node, and can go to no other"}
		x.Summary = fmt.Sprintf("it has a pod for %d of %d nodes, and each fits", len(instances), x.Total)
		return x
	}
	asked := slices.IndexFunc(unplaced, func(in instance) bool { return slices.Contains(question.Nodes, in.pod.Pin) })
	failed := unplaced[max(asked, 0)]
	own := p.explainPod(failed.pod, question)
	x.Index, x.Verdict, x.Mends = failed.index, own.Verdict, own.Mends
	x.Node, x.Why = "", []string{}
	fit := len(instances) - len(unplaced)
	x.Summary = fmt.Sprintf("%d of its %d pods fit; %s/%d does not, as %s", fit, len(instances), failed.name, failed.index, own.Summary)
	return x
}
