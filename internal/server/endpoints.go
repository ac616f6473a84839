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

func (s *service) GetEndpoints(ctx context.Context, r *berthv1.GetEndpointsRequest) (*berthv1.GetEndpointsResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	_, list, err := s.endpointsOf(ctx, r.Owner, refOf(r))
	return &berthv1.GetEndpointsResponse{Endpoints: wire.Each(list, wire.EncodeEndpoint)}, err
}

func (s *service) WatchEndpoints(ctx context.Context, r *berthv1.WatchEndpointsRequest, stream *connect.ServerStream[berthv1.WatchEndpointsResponse]) error {
	if err := checkRef(r); err != nil {
		return err
	}
	watched, err := s.findService(ctx, r.Owner, refOf(r))
	if err != nil {
		return err
	}
	var sent []report.Endpoint
	first := true
	return s.onEachChangeOr(ctx, leader.Topic{Job: watched.Name}, readyTick, func() (int, bool, error) {
		found, list, err := s.endpointsOf(ctx, watched.Owner, refOf(r))
		if err != nil && refusal.ClassOf(err) != refusal.NotFound { // a job that has been forgotten has none
			return 0, false, err
		}
		if !first && reflect.DeepEqual(list, sent) {
			return found.Count, false, nil
		}
		first, sent = false, list
		return found.Count, false, stream.Send(&berthv1.WatchEndpointsResponse{Endpoints: wire.Each(list, wire.EncodeEndpoint), Owner: watched.Owner})
	})
}

func (s *service) findService(ctx context.Context, owner, ref string) (cluster.Service, error) {
	return read(ctx, s, func(c *cluster.Cluster) (cluster.Service, error) { return c.FindService(caller(ctx), owner, ref) })
}

// endpointsOf lists a job's by index, and the older first.
func (s *service) endpointsOf(ctx context.Context, owner, ref string) (cluster.Service, []report.Endpoint, error) {
	found, err := s.findService(ctx, owner, ref)
	if err != nil {
		return found, nil, err
	}
	list, err := s.readEndpoints(ctx, found.Ref)
	slices.SortStableFunc(list, func(a, b report.Endpoint) int { return cmp.Compare(a.Index, b.Index) })
	return found, list, err
}

func (s *service) readEndpoints(ctx context.Context, ref string) ([]report.Endpoint, error) {
	return readAll(ctx, s, func(c *cluster.Cluster, page cluster.Page) ([]report.Endpoint, string, error) {
		return c.Endpoints(caller(ctx), ref, page)
	})
}
