package server

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) Rollback(ctx context.Context, r *berthv1.RollbackRequest) (*berthv1.RollbackResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	reply := &berthv1.RollbackResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		answer, err := c.Rollback(by, refOf(r))
		reply.Job, reply.FromVersion = wire.EncodeJobStatus(answer.Job), wire.EncodeInt(answer.FromVersion)
		reply.Job.Spec = nil
		return err
	})
}

func (s *service) GetEndpoints(ctx context.Context, r *berthv1.GetEndpointsRequest) (*berthv1.GetEndpointsResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	list, err := s.endpointsOf(ctx, refOf(r))
	return &berthv1.GetEndpointsResponse{Endpoints: wire.Each(list, wire.EncodeEndpoint)}, err
}

func (s *service) WatchEndpoints(ctx context.Context, r *berthv1.WatchEndpointsRequest, stream *connect.ServerStream[berthv1.WatchEndpointsResponse]) error {
	status, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return findJob(c, caller(ctx), r) })
	if err != nil {
		return err
	}
	var sent []report.Endpoint
	first := true
	return s.onEachChangeOr(ctx, leader.Topic{Job: status.Name}, readyTick, func() (int, bool, error) {
		// Whoever takes the name of a job that has ended must not get its traffic.
		latest, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return findJob(c, caller(ctx), r) })
		if err == nil && latest.Owner == status.Owner {
			status = latest
		}
		list, err := s.endpointsOf(ctx, cluster.ByID(status.ID))
		if err != nil && refusal.ClassOf(err) != refusal.NotFound { // a job that has been forgotten has none
			return 0, false, err
		}
		if !first && reflect.DeepEqual(list, sent) {
			return status.Count, false, nil
		}
		first, sent = false, list
		return status.Count, false, stream.Send(&berthv1.WatchEndpointsResponse{Endpoints: wire.Each(list, wire.EncodeEndpoint)})
	})
}

// endpointsOf lists a job's by index, and the older first.
func (s *service) endpointsOf(ctx context.Context, ref string) ([]report.Endpoint, error) {
	list, err := readAll(ctx, s, func(c *cluster.Cluster, page cluster.Page) ([]report.Endpoint, string, error) {
		return c.Endpoints(caller(ctx), ref, page)
	})
	slices.SortStableFunc(list, func(a, b report.Endpoint) int { return cmp.Compare(a.Index, b.Index) })
	return list, err
}
