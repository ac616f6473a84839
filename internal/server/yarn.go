package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/yarn"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) yarnBackend() yarn.Backend {
	return yarn.Backend{
		Change: func(ctx context.Context, change fleet.Change) ([]string, error) {
			// The gate tells YARN's routes apart only by method.
			who, _ := auth.FromContext(ctx)
			if err := admit(who, auth.Admin); err != nil {
				return nil, err
			}
			reply, err := s.ChangeAttributes(ctx, &berthv1.ChangeAttributesRequest{Change: wire.EncodeChange(change)})
			return reply.GetWarnings(), err
		},
		Nodes: func(ctx context.Context) ([]report.Node, error) { return readAll(ctx, s, allNodes) },
		Node: func(ctx context.Context, name string) (report.Node, error) {
			return read(ctx, s, func(c *cluster.Cluster) (report.Node, error) { return c.Node(name) })
		},
	}
}
