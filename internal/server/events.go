package server

import (
	"context"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) ListEvents(ctx context.Context, r *berthv1.ListEventsRequest) (*berthv1.ListEventsResponse, error) {
	q := cluster.EventQuery{After: r.After, Node: r.Node, Job: r.Job, Limit: pageSize(r.PageSize), Newest: r.Newest}
	events, err := read(ctx, s, func(c *cluster.Cluster) ([]report.Event, error) { return c.Events(q), nil })
	return &berthv1.ListEventsResponse{Events: wire.Each(events, wire.EncodeEvent)}, err
}

func (s *service) FollowEvents(ctx context.Context, r *berthv1.FollowEventsRequest, stream *connect.ServerStream[berthv1.FollowEventsResponse]) error {
	q := cluster.EventQuery{After: r.After, Node: r.Node, Job: r.Job, Limit: usualPage}
	first := true
	return s.onEachChange(ctx, leader.Topic{}, func() (int, bool, error) {
		for {
			events, err := read(ctx, s, func(c *cluster.Cluster) ([]report.Event, error) { return nextEvents(c, &q), nil })
			if err == nil && (first || len(events) > 0) {
				err = stream.Send(&berthv1.FollowEventsResponse{Events: wire.Each(events, wire.EncodeEvent)})
			}
			if first = false; err != nil || len(events) < q.Limit {
				return len(events), false, err
			}
		}
	})
}

// nextEvents moves q past all that it has looked at, so that a filter which
// matches little does not search the same events again.
func nextEvents(c *cluster.Cluster, q *cluster.EventQuery) []report.Event {
	events := c.Events(*q)
	seen := events
	if len(events) < q.Limit {
		seen = c.Events(cluster.EventQuery{After: q.After, Limit: 1, Newest: true})
	}
	if len(seen) > 0 {
		q.After = seen[len(seen)-1].Seq
	}
	return events
}
