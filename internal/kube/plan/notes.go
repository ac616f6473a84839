package kubeplan

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/report"
)

func (s *scene) note(subject string, caveats []string) {
	for _, text := range caveats {
		s.remarks.Add(subject, text)
	}
}

// noteGaps is for a dump that seems to lack pods, whose room would be taken as free.
func (s *scene) noteGaps(pods []*kube.Pod) {
	const subject, mend = "the dump", "; to count all that run, save 'kubectl get nodes,pods -A -o json'"
	bound := slices.IndexFunc(pods, func(p *kube.Pod) bool { return p.Node != "" })
	if bound < 0 {
		s.remarks.Add(subject, "has no running pod, so every node is taken as empty"+mend)
		return
	}
	// A new cluster has only its own pods.
	if only := pods[bound].Namespace(); only != "kube-system" && !slices.ContainsFunc(pods, func(p *kube.Pod) bool { return p.Namespace() != only }) {
		s.remarks.Add(subject, fmt.Sprintf("has only the pods of the namespace %q%s", only, mend))
	}
}

// noteNamespace is for a workload that gets its namespace from kubectl or Helm, as a chart's often does.
func (s *scene) noteNamespace(w *kube.Workload, pods []*kube.Pod) {
	if at := slices.IndexFunc(pods, w.MayBelongWith); at >= 0 {
		s.remarks.Add(w.Title(), fmt.Sprintf(
			`names no namespace and is taken to be in "default", so %s does not count for it; if it is for %q, pass --namespace %[2]s`, pods[at].Family(), pods[at].Namespace()))
	}
}

func (s *scene) notePending() {
	for _, p := range s.pending {
		if p.Hold() == nil && !s.fleet.Has(p.Nominated) {
			s.remarks.Add(p.Title(), "is pending, and takes no room here; plan with only --cluster places such pods")
		}
	}
}

// noteEffect tells what a change of labels does for the pending pods from what they would do anyway.
func (s *scene) noteEffect(without, with report.Plan) {
	starts := func(plan report.Plan) map[string]bool {
		names := map[string]bool{}
		for _, p := range plan.Placements {
			names[p.Job] = true
		}
		return names
	}
	anyway, now := starts(without), starts(with)
	for _, p := range s.pending {
		switch name := p.Title(); {
		case now[name] && anyway[name]:
			s.remarks.Add(name, "would start without the change too")
		case anyway[name]:
			s.remarks.Add(name, "would start without the change, and does not with it; explain with the same flags says why")
		case !now[name]:
			s.remarks.Add(name, "stays pending; explain with the same flags says why")
		}
	}
}

func (s *scene) notePreemption(p *kube.Pod) {
	if p.MayPreempt(s.lowest) && s.hold(p) == nil {
		s.remarks.Add(p.Family(), "may outrank running pods, which Kubernetes would then evict to make room; that is not tried here")
	}
}
