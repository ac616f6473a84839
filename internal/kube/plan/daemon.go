package kubeplan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// daemonTurns has a turn for each node that w, a DaemonSet, makes a pod for.
func (s *scene) daemonTurns(name string, w *kube.Workload) (queue []turn) {
	for _, n := range s.nodes {
		if w.Targets(n) {
			queue = append(queue, turn{name: name, index: len(queue), count: 1, pod: w.PodFor(n)})
		}
	}
	if queue == nil {
		s.remarks.Add(w.Title(), "is a DaemonSet that selects and tolerates no node, so it has no pod")
	}
	return queue
}

// stopUntargeted stops those of a DaemonSet's present pods that get no successor.
func (s *scene) stopUntargeted(w *kube.Workload, present []*kube.Pod) {
	nodes := byName(s.nodes)
	for _, p := range present {
		if n := nodes[p.Node]; n != nil && !w.Targets(n) {
			s.stops = append(s.stops, report.Affected{Job: p.Title(), Node: p.Node, Reason: w.Title() + " does not select or tolerate this node"})
		}
	}
}

// isDeselected reports whether a change of labels makes p's DaemonSet delete it.
func (c Cluster) isDeselected(p *kube.Pod, was, is *kube.Node) bool {
	for _, w := range c.Dump.DaemonSets {
		if w.Owns(p) {
			return w.Selects(was) && !w.Selects(is)
		}
	}
	return p.Selects(was) && !p.Selects(is) // the pod has kept the nodeSelector, though not the node affinity
}

// newDaemons are the pods that the dump's DaemonSets make for a node whose labels change.
func (c Cluster) newDaemons(was, is *kube.Node) (pods []*kube.Pod) {
	for _, w := range c.Dump.DaemonSets {
		if w.Targets(is) && !w.Targets(was) {
			pods = append(pods, w.PodFor(is))
		}
	}
	return pods
}

// daemonFailures says, by node, why the pod for that node of p's DaemonSet does not fit.
// One question serves all the nodes, where one for each pod would cost their square.
func (s *scene) daemonFailures(p *kube.Pod) map[string]string {
	_, tenant := s.admitPod(p.Unpinned())
	x, _ := s.engine.Explain(placement.Question{Request: tenant, Count: 1, All: true})
	failures := map[string]string{}
	for _, n := range x.Nodes {
		failures[n.Node] = fmt.Sprintf("it is for %s: %s", n.Node, strings.Join(n.Failures, "; "))
	}
	return failures
}

// explainDaemonSet judges each node for its own pod. The verdict and the mends are those of the first pod that does not fit.
func (s *scene) explainDaemonSet(w *kube.Workload, question placement.Question) report.Explanation {
	x := s.explainPod(w.Pod(0), question)
	queue := s.daemonTurns(w.Title(), w)
	if len(queue) == 0 || s.hold(w.Pod(0)) != nil {
		return x
	}
	_, left := s.placeAll(queue)
	if len(left) == 0 {
		x.Node, x.Why = queue[0].pod.Pin, []string{"a DaemonSet's pod is made for its node, and can go to no other"}
		x.Summary = fmt.Sprintf("it has a pod for %d of %d nodes, and each fits", len(queue), x.Total)
		return x
	}
	asked := slices.IndexFunc(left, func(t turn) bool { return slices.Contains(question.Nodes, t.pod.Pin) })
	t := left[max(asked, 0)]
	own := s.explainPod(t.pod, question)
	x.Index, x.Verdict, x.Mends, x.Node, x.Why = t.index, own.Verdict, own.Mends, "", []string{}
	x.Summary = fmt.Sprintf("%d of its %d pods fit; %s/%d does not, as %s", len(queue)-len(left), len(queue), t.name, t.index, own.Summary)
	return x
}
