package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

var errNoNodes = missing("nodes", "at least one node")

func (s *service) AddNodes(ctx context.Context, r *berthv1.AddNodesRequest) (*berthv1.AddNodesResponse, error) {
	if len(r.Nodes) == 0 {
		return nil, errNoNodes
	}
	nodes, err := wire.DecodeNodeSpecs(r.Nodes)
	if err != nil {
		return nil, invalid(err)
	}
	reply := &berthv1.AddNodesResponse{}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.AddNodes(by, wire.DecodeTypes(r.Types), nodes)
	})
}

func (s *service) RemoveNodes(ctx context.Context, r *berthv1.RemoveNodesRequest) (*berthv1.RemoveNodesResponse, error) {
	if len(r.Nodes) == 0 {
		return nil, errNoNodes
	}
	reply := &berthv1.RemoveNodesResponse{}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.RemoveNodes(by, r.Nodes, r.Force)
	})
}

func (s *service) Cordon(ctx context.Context, r *berthv1.CordonRequest) (*berthv1.CordonResponse, error) {
	if len(r.Nodes) == 0 {
		return nil, errNoNodes
	}
	reply := &berthv1.CordonResponse{}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		if len(r.Devices) > 0 {
			return c.CordonDevices(by, r.Nodes, wire.DecodeDevices(r.Devices), true)
		}
		return c.Cordon(by, r.Nodes, true)
	})
}

func (s *service) Uncordon(ctx context.Context, r *berthv1.UncordonRequest) (*berthv1.UncordonResponse, error) {
	if len(r.Nodes) == 0 {
		return nil, errNoNodes
	}
	reply := &berthv1.UncordonResponse{}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		if len(r.Devices) > 0 {
			return c.CordonDevices(by, r.Nodes, wire.DecodeDevices(r.Devices), false)
		}
		return c.Cordon(by, r.Nodes, false)
	})
}

func (s *service) Drain(ctx context.Context, r *berthv1.DrainRequest) (*berthv1.DrainResponse, error) {
	if len(r.Nodes) == 0 {
		return nil, errNoNodes
	}
	reply := &berthv1.DrainResponse{}
	drain := func(c *cluster.Cluster, by cluster.Caller) error { return c.Drain(by, r.Nodes, r.Force) }
	if err := s.planAhead(ctx, r, &reply.Plan, drain); err != nil {
		return nil, err
	}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, drain)
}

func (s *service) GetNode(ctx context.Context, r *berthv1.GetNodeRequest) (*berthv1.GetNodeResponse, error) {
	node, err := read(ctx, s, func(c *cluster.Cluster) (report.Node, error) { return c.Node(r.Node) })
	return &berthv1.GetNodeResponse{Node: wire.EncodeNode(node)}, err
}

func (s *service) ListNodes(ctx context.Context, r *berthv1.ListNodesRequest) (*berthv1.ListNodesResponse, error) {
	nodes, next, err := readPage(ctx, s, r, func(c *cluster.Cluster, page cluster.Page) ([]report.Node, string, error) {
		return nodesPage(c, r.Selector, page)
	})
	return &berthv1.ListNodesResponse{Nodes: wire.Each(nodes, wire.EncodeNode), NextPageToken: next}, err
}

func (s *service) ChangeAttributes(ctx context.Context, r *berthv1.ChangeAttributesRequest) (*berthv1.ChangeAttributesResponse, error) {
	if r.Change == nil {
		return nil, missing("change", "an operation and nodes")
	}
	change := wire.DecodeChange(r.Change)
	reply := &berthv1.ChangeAttributesResponse{}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) (err error) {
		reply.Warnings, err = c.ChangeAttributes(by, change)
		return err
	})
}

func (s *service) Retype(ctx context.Context, r *berthv1.RetypeRequest) (*berthv1.RetypeResponse, error) {
	if r.Type == berthv1.Attribute_TYPE_UNSPECIFIED {
		return nil, missing("type", "STRING, NUMBER or VERSION")
	}
	reply := &berthv1.RetypeResponse{}
	return reply, s.changeFleet(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.Retype(by, r.Name, wire.DecodeType(r.Type))
	})
}

func (s *service) ListAttributes(ctx context.Context, r *berthv1.ListAttributesRequest) (*berthv1.ListAttributesResponse, error) {
	holders, next, err := readPage(ctx, s, r, func(c *cluster.Cluster, page cluster.Page) ([]report.Holder, string, error) {
		if err := c.CheckFleetWhole(); err != nil {
			return nil, "", err
		}
		holders, next := c.Holders(page)
		return holders, next, nil
	})
	return &berthv1.ListAttributesResponse{Holders: wire.Each(holders, wire.EncodeHolder), NextPageToken: next}, err
}
