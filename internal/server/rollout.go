package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

func (s *service) Rollback(ctx context.Context, r *berthv1.RollbackRequest) (*berthv1.RollbackResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	reply := &berthv1.RollbackResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		answer, err := c.Rollback(by, refOf(r))
		reply.Job, reply.FromVersion = wire.EncodeJobStatusWithoutSpec(&answer.Job), wire.EncodeInt(answer.FromVersion)
		return err
	})
}
