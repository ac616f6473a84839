package plan

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/report"
)

// noteCaveats passes on where a pod's translation is not exact.
func (p *planner) noteCaveats(pod *kube.Pod, caveats []string) {
	for _, text := range caveats {
		p.remarks.Add(pod.Family(), text)
	}
}

// noteMissingPods is for a dump that seems to lack pods, whose room would be taken as free.
func (p *planner) noteMissingPods(pods []*kube.Pod) {
	const advice = "; to count all that run, save 'kubectl get nodes,pods -A -o json'"
	bound := slices.IndexFunc(pods, func(pod *kube.Pod) bool { return pod.Node != "" })
	if bound < 0 {
		p.remarks.Add("the dump", "has no running pod, so every node is taken as empty"+advice)
		return
	}
	namespace := pods[bound].Namespace()
	hasOthers := slices.ContainsFunc(pods, func(pod *kube.Pod) bool { return pod.Namespace() != namespace })
	// A new cluster has only its own pods.
	if !hasOthers && namespace != "kube-system" {
		p.remarks.Add("the dump", fmt.Sprintf("has only the pods of the namespace %q%s", namespace, advice))
	}
}

// noteNamespace is for a workload that gets its namespace from kubectl or Helm, as a chart's often does.
func (p *planner) noteNamespace(w *kube.Workload, pods []*kube.Pod) {
	const format = `names no namespace and is taken to be in "default", so %s does not count for it; if it is for %q, pass --namespace %[2]s`
	at := slices.IndexFunc(pods, w.MayBelongWith)
	if at >= 0 {
		p.remarks.Add(w.Title(), fmt.Sprintf(format, pods[at].Family(), pods[at].Namespace()))
	}
}

func (p *planner) notePending() {
	for _, pod := range p.pending {
		if pod.Hold() == nil && !p.isNominated(pod) {
			p.remarks.Add(pod.Title(), "is pending, and takes no room here; plan with only --cluster places such pods")
		}
	}
}

// noteEffect compares what the pending pods do with a change of labels and without it.
func (p *planner) noteEffect(without, with report.Plan) {
	startsWithout, startsWith := placedNames(without), placedNames(with)
	for _, pod := range p.pending {
		name := pod.Title()
		switch {
		case startsWithout[name] && startsWith[name]:
			p.remarks.Add(name, "would start without the change too")
		case startsWithout[name]:
			p.remarks.Add(name, "would start without the change, and does not with it; explain with the same flags says why")
		case !startsWith[name]:
			p.remarks.Add(name, "stays pending; explain with the same flags says why")
		}
	}
}

func placedNames(plan report.Plan) map[string]bool {
	names := map[string]bool{}
	for _, placed := range plan.Placements {
		names[placed.Job] = true
	}
	return names
}

func (p *planner) notePreemption(pod *kube.Pod) {
	if pod.MayPreempt(p.lowestPriority) && p.hold(pod) == nil {
		p.remarks.Add(pod.Family(), "may outrank running pods, which Kubernetes would then evict to make room; that is not tried here")
	}
}
