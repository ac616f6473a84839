package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

func (s *service) CountJobs(ctx context.Context, r *berthv1.CountJobsRequest) (*berthv1.CountJobsResponse, error) {
	filter, err := decodeFilter(caller(ctx), r.Filter)
	if err != nil {
		return nil, err
	}
	var n cluster.JobCounts
	_, err = readAll(ctx, s, func(c *cluster.Cluster, page cluster.Page) ([]struct{}, string, error) {
		return nil, c.CountJobs(filter, page.After, &n), nil
	})
	return &berthv1.CountJobsResponse{
		All: wire.EncodeInt(n.All), Waiting: wire.EncodeInt(n.Waiting), Running: wire.EncodeInt(n.Running),
		Succeeded: wire.EncodeInt(n.Succeeded), Failing: wire.EncodeInt(n.Failing), Stopped: wire.EncodeInt(n.Stopped), Searched: wire.EncodeInt(n.Searched),
	}, err
}

func (s *service) DescribeJob(ctx context.Context, r *berthv1.DescribeJobRequest) (*berthv1.DescribeJobResponse, error) {
	if r.Job == "" {
		return nil, missing("job", "a job's name, or @ID")
	}
	d, err := read(ctx, s, func(c *cluster.Cluster) (cluster.Description, error) { return c.Describe(caller(ctx), r.Job) })
	return &berthv1.DescribeJobResponse{
		Job: wire.EncodeJobStatus(d.Job), Indexes: d.Indexes, Endpoints: wire.Each(d.Endpoints, wire.EncodeEndpoint),
		Failures: wire.Each(d.Failures, encodeFailure), Relatives: wire.Each(d.Relatives, encodeRelatives),
		Drifted: wire.Each(d.Drifted, wire.EncodeInstance), DriftFound: wire.EncodeInt(d.DriftFound), DriftChecked: wire.EncodeInt(d.DriftChecked),
		RollbackVersion: wire.EncodeInt(d.RollbackVersion),
	}, err
}

func encodeFailure(f cluster.Failure) *berthv1.DescribeJobResponse_Failure {
	return &berthv1.DescribeJobResponse_Failure{Latest: wire.EncodeInstance(f.Latest), Indexes: wire.EncodeInt(f.Indexes), Nodes: wire.EncodeInt(f.Nodes)}
}

func encodeRelatives(r cluster.Relatives) *berthv1.DescribeJobResponse_Relatives {
	return &berthv1.DescribeJobResponse_Relatives{Relation: r.Relation, Jobs: wire.Each(r.Jobs, wire.EncodeJobStatus), Total: wire.EncodeInt(r.Total)}
}
