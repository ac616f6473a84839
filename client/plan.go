package client

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Plan says where jobs, taken in order, would land. They need no command, and nothing changes.
func (c *Client) Plan(ctx context.Context, jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	encoded, err := encodeJobs(ctx, jobs)
	if err != nil {
		return report.Plan{}, err
	}
	reply, err := call(ctx, c, api.Plan, &berthv1.PlanRequest{Jobs: encoded, WhatIf: wire.EncodeWhatIf(whatIf)})
	return wire.DecodePlan(reply.GetPlan()), err
}

// Question is what [Client.Explain] answers.
type Question struct {
	// Name is that of a submitted job.
	Name string
	// Index picks one of its instances; nil means its next.
	Index *int
	// Job, in place of Name, is one that is not submitted. It needs no command.
	Job    *job.Job
	WhatIf fleet.WhatIf
	// All lists every node, not the 50 most telling.
	All bool
	// Nodes lists only these.
	Nodes []string
}

// Explain says where a job's instance can go, and why not elsewhere.
func (c *Client) Explain(ctx context.Context, q Question) (report.Explanation, error) {
	request := &berthv1.ExplainRequest{
		Job: q.Name, Index: wire.EncodeOptional(q.Index), WhatIf: wire.EncodeWhatIf(q.WhatIf), All: q.All, Nodes: q.Nodes,
	}
	if q.Job != nil {
		encoded, err := encodeJobs(ctx, []job.Job{*q.Job})
		if err != nil {
			return report.Explanation{}, err
		}
		request.Spec = encoded[0]
	}
	reply, err := call(ctx, c, api.Explain, request)
	return wire.DecodeExplanation(reply.GetExplanation()), err
}

// Snapshot gives everything that decides a placement, and no secret.
func (c *Client) Snapshot(ctx context.Context) (fleet.Snapshot, error) {
	reply, err := call(ctx, c, api.GetSnapshot, &berthv1.GetSnapshotRequest{})
	if err != nil {
		return fleet.Snapshot{}, err
	}
	return wire.DecodeSnapshot(reply.Snapshot)
}
