package server

import (
	"context"
	"strings"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/files/usagetable"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) GetUsage(ctx context.Context, r *berthv1.GetUsageRequest) (*berthv1.GetUsageResponse, error) {
	q := cluster.UsageQuery{Since: r.Since.AsDuration(), Step: r.Step.AsDuration(), By: report.UsageBy(r.By), Apart: r.Apart}
	usage, err := s.usage(ctx, q)
	if err != nil {
		return nil, err
	}
	var csv strings.Builder
	if r.Csv {
		err = usagetable.WriteCSV(&csv, usage, q.By)
		usage.Usage = nil
	}
	reply := wire.EncodeUsageReport(usage)
	reply.Csv = csv.String()
	return reply, err
}

func (s *service) usage(ctx context.Context, q cluster.UsageQuery) (report.UsageReport, error) {
	if err := q.Check(); err != nil {
		return report.UsageReport{}, err
	}
	history, err := read(ctx, s, func(c *cluster.Cluster) (*cluster.UsageHistory, error) { return c.UsageHistory(), nil })
	if err != nil {
		return report.UsageReport{}, err
	}
	if q.By != report.ByJob {
		return history.Report(q), nil
	}
	jobs, err := ask(ctx, s, func(c *cluster.Cluster) (*cluster.JobUsage, error) { return c.JobUsage(history, q), nil })
	if err != nil {
		return report.UsageReport{}, err
	}
	return history.ReportJobs(q, jobs), nil
}
