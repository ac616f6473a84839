package kubeplan

import (
	"slices"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// linkedMends are the mends of a pod whose rules depend on each other: the changes
// to its spreads' options, then those of the engine's mends that hold once the pod
// is translated again. j is p's translation.
func (s *scene) linkedMends(p *kube.Pod, j *translate.Job, proposed []placement.Mend) []report.Mend {
	mends := []report.Mend{}
	var helped []string
	for _, variant := range p.SpreadVariants() {
		if slices.Contains(helped, variant.Option) {
			continue
		}
		if m, works := s.try(variant.Pod, placement.Mend{Mend: report.Mend{Text: variant.Text}}); works {
			mends, helped = append(mends, m), append(helped, variant.Option)
		}
	}
	for _, proposal := range proposed {
		if m, works := s.try(s.fleet.MendedPod(p, j, proposal), proposal); works {
			mends = append(mends, m)
		}
	}
	return mends
}

// try says where p would go after m's changes to the cluster, and changes nothing.
func (s *scene) try(p *kube.Pod, m placement.Mend) (tried report.Mend, works bool) {
	s.engine.Suppose(func() {
		for _, r := range m.End {
			if r.Placed() {
				s.engine.Remove(r)
			}
		}
		fleet := s.fleet.Mended(m)
		j := fleet.Waiting(p, s.engine.NodesOf)
		for n := range fleet.Troubled(j) {
			s.engine.SetNode(n)
		}
		x, _ := s.engine.Explain(placement.Question{Request: s.engine.NewRequest(&j.Job), Count: 1})
		tried, works = report.Mend{Text: m.Text, Node: x.Node, Fits: fitting(x)}, x.Verdict == report.VerdictPlaceable
	})
	return tried, works
}

// fitting counts the nodes that pass every condition.
func fitting(x report.Explanation) int {
	if len(x.Funnel) == 0 {
		return x.Total
	}
	return x.Funnel[len(x.Funnel)-1].Remaining
}

// hold returns what keeps p from being placed, whatever room there is, or nil.
func (s *scene) hold(p *kube.Pod) *kube.Hold {
	if p == nil {
		return nil
	}
	if p.Node != "" && !p.HasOwner() && !s.fleet.Has(p.Node) {
		return &kube.Hold{Reason: "it has no controller to make it again", Mend: "create it again"}
	}
	return p.Hold()
}

// asHeld turns the explanation of a pod that is free to be placed into that of one which is not.
func asHeld(x *report.Explanation, hold *kube.Hold) {
	if x.Verdict == report.VerdictPlaceable {
		x.Mends = []report.Mend{{Text: hold.Mend, Node: x.Node, Fits: fitting(*x)}}
		x.Verdict, x.Summary, x.Node, x.Why = report.VerdictWaiting, hold.Reason, "", []string{}
		return
	}
	x.Summary = hold.Reason + "; besides, " + x.Summary
	for i := range x.Mends {
		x.Mends[i].Text = hold.Mend + " and " + x.Mends[i].Text
	}
}
