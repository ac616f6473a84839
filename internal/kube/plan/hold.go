package plan

import (
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/report"
)

// hold returns what keeps pod from being placed, whatever room there is, or nil. Pod may be nil.
func (p *planner) hold(pod *kube.Pod) *kube.Hold {
	if pod == nil {
		return nil
	}
	if pod.Node != "" && !pod.HasOwner() && !p.fleet.Has(pod.Node) {
		return &kube.Hold{Reason: "it has no controller to make it again", Mend: "create it again"}
	}
	return pod.Hold()
}

// markHeld turns the explanation of a pod that is free to be placed into that of one which is not.
func markHeld(x *report.Explanation, hold *kube.Hold) {
	if x.Verdict == report.VerdictPlaceable {
		x.Mends = []report.Mend{{Text: hold.Mend, Node: x.Node, Fits: feasibleNodes(*x)}}
		x.Verdict, x.Summary = report.VerdictWaiting, hold.Reason
		x.Node, x.Why = "", []string{}
		return
	}
	x.Summary = hold.Reason + "; besides, " + x.Summary
	for i := range x.Mends {
		x.Mends[i].Text = hold.Mend + " and " + x.Mends[i].Text
	}
}
