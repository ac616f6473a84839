package wire

import (
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// EncodeWhatIf converts a what-if.
func EncodeWhatIf(w fleet.WhatIf) *berthv1.WhatIf {
	return &berthv1.WhatIf{Without: w.Without, Changes: Each(w.Changes, EncodeChange)}
}

// DecodeWhatIf undoes EncodeWhatIf.
func DecodeWhatIf(m *berthv1.WhatIf) fleet.WhatIf {
	return fleet.WhatIf{Without: m.GetWithout(), Changes: Each(m.GetChanges(), DecodeChange)}
}

func encodeAffected(a report.Affected) *berthv1.Plan_Affected {
	return &berthv1.Plan_Affected{Job: a.Job, Index: EncodeInt(a.Index), Node: a.Node, Reason: a.Reason}
}

func decodeAffected(a *berthv1.Plan_Affected) report.Affected {
	return report.Affected{Job: a.Job, Index: int(a.Index), Node: a.Node, Reason: a.Reason}
}

// EncodePlan converts a plan.
func EncodePlan(p report.Plan) *berthv1.Plan {
	return &berthv1.Plan{
		Placements: Each(p.Placements, func(p report.Placement) *berthv1.Plan_Placement {
			return &berthv1.Plan_Placement{Job: p.Job, Index: EncodeInt(p.Index), Node: p.Node, Devices: EncodeDevices(p.Devices), From: p.From}
		}),
		Unplaced: Each(p.Unplaced, func(u report.Unplaced) *berthv1.Plan_Unplaced {
			return &berthv1.Plan_Unplaced{Job: u.Job, Index: EncodeInt(u.Index), Reason: u.Reason}
		}),
		Stops:    Each(p.Stops, encodeAffected),
		Drift:    Each(p.Drift, encodeAffected),
		Warnings: p.Warnings,
		Omitted:  p.Omitted,
		Promise:  p.Promise,
		Nodes:    p.Nodes,
	}
}

// DecodePlan undoes EncodePlan.
func DecodePlan(m *berthv1.Plan) report.Plan {
	return report.Plan{
		Placements: listed(Each(m.GetPlacements(), func(p *berthv1.Plan_Placement) report.Placement {
			return report.Placement{Job: p.Job, Index: int(p.Index), Node: p.Node, Devices: mapped(DecodeDevices(p.Devices)), From: p.From}
		})),
		Unplaced: listed(Each(m.GetUnplaced(), func(u *berthv1.Plan_Unplaced) report.Unplaced {
			return report.Unplaced{Job: u.Job, Index: int(u.Index), Reason: u.Reason}
		})),
		Stops:    listed(Each(m.GetStops(), decodeAffected)),
		Drift:    listed(Each(m.GetDrift(), decodeAffected)),
		Omitted:  m.GetOmitted(),
		Warnings: listed(m.GetWarnings()),
		Promise:  m.GetPromise(),
		Nodes:    m.GetNodes(),
	}
}

// EncodeExplanation converts an explanation.
func EncodeExplanation(e report.Explanation) *berthv1.Explanation {
	return &berthv1.Explanation{
		Job:     e.Job,
		Index:   EncodeInt(e.Index),
		Verdict: encodeWord[berthv1.Explanation_Verdict](e.Verdict),
		Summary: e.Summary,
		Node:    e.Node,
		Why:     e.Why,
		Stops:   Each(e.Stops, encodeAffected),
		Total:   EncodeInt(e.Total),
		Funnel: Each(e.Funnel, func(s report.FunnelStep) *berthv1.Explanation_FunnelStep {
			return &berthv1.Explanation_FunnelStep{
				Condition: s.Condition, Removed: EncodeInt(s.Removed), Remaining: EncodeInt(s.Remaining), Failing: EncodeInt(s.Failing),
			}
		}),
		Mends: Each(e.Mends, func(m report.Mend) *berthv1.Explanation_Mend {
			return &berthv1.Explanation_Mend{Text: m.Text, Node: m.Node, Fits: EncodeInt(m.Fits)}
		}),
		Notes: e.Notes,
		Nodes: Each(e.Nodes, func(n report.NodeVerdict) *berthv1.Explanation_NodeVerdict {
			return &berthv1.Explanation_NodeVerdict{Node: n.Node, Feasible: n.Feasible, AffinityRank: EncodeInt(n.AffinityRank), Failures: n.Failures}
		}),
		Omitted: EncodeInt(e.Omitted),
	}
}

// DecodeExplanation undoes EncodeExplanation.
func DecodeExplanation(m *berthv1.Explanation) report.Explanation {
	return report.Explanation{
		Job:     m.GetJob(),
		Index:   int(m.GetIndex()),
		Verdict: decodeWord[report.Verdict](m.GetVerdict()),
		Summary: m.GetSummary(),
		Node:    m.GetNode(),
		Why:     listed(m.GetWhy()),
		Stops:   Each(m.GetStops(), decodeAffected),
		Total:   int(m.GetTotal()),
		Funnel: listed(Each(m.GetFunnel(), func(s *berthv1.Explanation_FunnelStep) report.FunnelStep {
			return report.FunnelStep{Condition: s.Condition, Removed: int(s.Removed), Remaining: int(s.Remaining), Failing: int(s.Failing)}
		})),
		Mends: listed(Each(m.GetMends(), func(m *berthv1.Explanation_Mend) report.Mend {
			return report.Mend{Text: m.Text, Node: m.Node, Fits: int(m.Fits)}
		})),
		Notes: listed(m.GetNotes()),
		Nodes: listed(Each(m.GetNodes(), func(n *berthv1.Explanation_NodeVerdict) report.NodeVerdict {
			return report.NodeVerdict{Node: n.Node, Feasible: n.Feasible, AffinityRank: int(n.AffinityRank), Failures: listed(n.Failures)}
		})),
		Omitted: int(m.GetOmitted()),
	}
}
