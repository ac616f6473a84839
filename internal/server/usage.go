package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) GetUsage(ctx context.Context, r *berthv1.GetUsageRequest) (*berthv1.GetUsageResponse, error) {
	q := cluster.UsageQuery{Since: r.Since.AsDuration(), Step: r.Step.AsDuration(), By: report.UsageBy(r.By)}
	if err := q.Check(); err != nil {
		return nil, err
	}
	history, err := read(ctx, s, func(c *cluster.Cluster) (*cluster.UsageHistory, error) { return c.UsageHistory(), nil })
	if err != nil {
		return nil, err
	}
	if q.By != report.ByJob {
		return wire.EncodeUsageReport(history.Report(q)), nil
	}
	jobs, err := ask(ctx, s, func(c *cluster.Cluster) (*cluster.JobUsage, error) { return c.JobUsage(history, q), nil })
	if err != nil {
		return nil, err
	}
	return wire.EncodeUsageReport(history.ReportJobs(q, jobs)), nil
}
