package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) GetQueue(ctx context.Context, r *berthv1.GetQueueRequest) (*berthv1.GetQueueResponse, error) {
	if r.Limit < 0 {
		return nil, refusal.New(refusal.Invalid, "limit: %d is negative; give the most jobs to list, or 0 for all", r.Limit)
	}
	q := cluster.QueueQuery{Owner: r.Owner, Limit: int(r.Limit)}
	queue, err := ask(ctx, s, func(c *cluster.Cluster) (report.Queue, error) { return c.Queue(caller(ctx), q), nil })
	return wire.EncodeQueue(queue), err
}

func (s *service) SetPriority(ctx context.Context, r *berthv1.SetPriorityRequest) (*berthv1.SetPriorityResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	if r.Priority == nil {
		return nil, missing("priority", "a whole number; higher goes first")
	}
	priority := int(*r.Priority)
	reply := &berthv1.SetPriorityResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		reply.Warnings = c.PriorityWarnings(&by, priority)
		return c.SetPriority(by, refOf(r), priority)
	})
}

func (s *service) Renew(ctx context.Context, r *berthv1.RenewRequest) (*berthv1.RenewResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	reply := &berthv1.RenewResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.Renew(by, refOf(r))
	})
}
