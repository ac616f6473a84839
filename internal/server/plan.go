package server

import (
	"context"
	"fmt"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (s *service) Plan(ctx context.Context, r *berthv1.PlanRequest) (*berthv1.PlanResponse, error) {
	jobs, err := wire.DecodeJobs(r.Jobs)
	if err != nil {
		return nil, invalid(err)
	}
	if err := s.resolveImages(ctx, jobs); err != nil {
		return nil, err
	}
	whatIf := wire.DecodeWhatIf(r.WhatIf)
	plan, err := ask(ctx, s, func(c *cluster.Cluster) (report.Plan, error) { return c.Plan(caller(ctx), jobs, whatIf) })
	return &berthv1.PlanResponse{Plan: wire.EncodePlan(plan)}, err
}

func (s *service) Explain(ctx context.Context, r *berthv1.ExplainRequest) (*berthv1.ExplainResponse, error) {
	q := cluster.Question{Name: r.Job, Index: wire.DecodeOptional(r.Index), WhatIf: wire.DecodeWhatIf(r.WhatIf), All: r.All, Nodes: r.Nodes}
	switch {
	case r.Job == "" && r.Spec == nil:
		return nil, missing("job", "a job's name, or a spec")
	case r.Job != "" && r.Spec != nil:
		return nil, refusal.New(refusal.Invalid, "there are both job and spec; give one of the two")
	case r.Spec != nil:
		spec, err := wire.DecodeJob(r.Spec)
		if err != nil {
			return nil, invalid(fmt.Errorf("spec: %w", err))
		}
		jobs := []job.Job{spec}
		if err := s.resolveImages(ctx, jobs); err != nil {
			return nil, err
		}
		q.Job = &jobs[0]
	}
	explanation, err := ask(ctx, s, func(c *cluster.Cluster) (report.Explanation, error) { return c.Explain(caller(ctx), q) })
	return &berthv1.ExplainResponse{Explanation: wire.EncodeExplanation(explanation)}, err
}

func (s *service) GetSnapshot(ctx context.Context, _ *berthv1.GetSnapshotRequest) (*berthv1.GetSnapshotResponse, error) {
	snapshot, err := ask(ctx, s, func(c *cluster.Cluster) (fleet.Snapshot, error) { return c.Snapshot(), nil })
	return &berthv1.GetSnapshotResponse{Snapshot: wire.EncodeSnapshot(snapshot)}, err
}
