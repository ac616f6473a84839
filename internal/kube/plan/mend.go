package plan

import (
	"slices"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// linkedMends are the mends of a pod whose rules depend on each other: the changes
// to its spreads' options, then those of the engine's mends that hold once the pod
// is translated again. j is the translation that the engine saw.
func (p *planner) linkedMends(pod *kube.Pod, j *translate.Job, proposed []placement.Mend) []report.Mend {
	mends := []report.Mend{}
	var offered []string // one change to an option is enough
	for _, variant := range pod.SpreadVariants() {
		if slices.Contains(offered, variant.Option) {
			continue
		}
		mend, ok := p.tryMend(variant.Pod, placement.Mend{Mend: report.Mend{Text: variant.Text}})
		if ok {
			mends = append(mends, mend)
			offered = append(offered, variant.Option)
		}
	}
	for _, proposal := range proposed {
		mend, ok := p.tryMend(p.fleet.MendedPod(pod, j, proposal), proposal)
		if ok {
			mends = append(mends, mend)
		}
	}
	return mends
}

// tryMend says where pod would go after m's changes to the cluster, and changes nothing.
func (p *planner) tryMend(pod *kube.Pod, m placement.Mend) (tried report.Mend, ok bool) {
	p.engine.Suppose(func() {
		for _, allocation := range m.End {
			if allocation.Placed() {
				p.engine.Remove(allocation)
			}
		}
		mended := p.fleet.Mended(m)
		j := mended.Waiting(pod, p.engine.NodesOf)
		for n := range mended.Unavailable(j) {
			p.engine.SetNode(n)
		}
		x, _ := p.engine.Explain(placement.Question{Request: p.engine.NewRequest(&j.Job), Count: 1})
		tried = report.Mend{Text: m.Text, Node: x.Node, Fits: feasibleNodes(x)}
		ok = x.Verdict == report.VerdictPlaceable
	})
	return tried, ok
}

// feasibleNodes counts the nodes that pass every condition.
func feasibleNodes(x report.Explanation) int {
	if len(x.Funnel) == 0 {
		return x.Total
	}
	return x.Funnel[len(x.Funnel)-1].Remaining
}
