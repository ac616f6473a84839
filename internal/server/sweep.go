package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

func (s *service) Retry(ctx context.Context, r *berthv1.RetryRequest) (*berthv1.RetryResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	lost := s.checkKeptUpload(ctx, refOf(r))
	reply := &berthv1.RetryResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		if lost != nil {
			return lost // only here, as a request that is sent again must get its first answer
		}
		answer, err := c.Retry(by, refOf(r))
		reply.Job, reply.Indexes, reply.Reopened, reply.AfterInstance = wire.EncodeJobStatusWithoutSpec(&answer.Job), answer.Indexes, answer.Reopened, answer.AfterInstance
		return err
	})
}

func (s *service) SetMaxRunning(ctx context.Context, r *berthv1.SetMaxRunningRequest) (*berthv1.SetMaxRunningResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	if r.MaxRunning == nil {
		return nil, missing("maxRunning", "a number of instances, or 0 for no limit")
	}
	reply := &berthv1.SetMaxRunningResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.SetMaxRunning(by, refOf(r), int(*r.MaxRunning))
	})
}
