package client

import (
	"context"
	"iter"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Node says how a node stands.
func (c *Client) Node(ctx context.Context, name string) (report.Node, error) {
	reply, err := call(ctx, c, api.GetNode, &berthv1.GetNodeRequest{Node: name})
	return wire.DecodeNode(reply.GetNode()), err
}

// Nodes lists, by id, the nodes that match a selector such as "disk=ssd, cores>=16".
// The empty selector matches all.
func (c *Client) Nodes(ctx context.Context, selector string) iter.Seq2[report.Node, error] {
	return pages(func(token string) ([]report.Node, string, error) {
		reply, err := call(ctx, c, api.ListNodes, &berthv1.ListNodesRequest{Selector: selector, PageToken: token})
		return wire.Each(reply.GetNodes(), wire.DecodeNode), reply.GetNextPageToken(), err
	})
}

// AddNodes registers or updates external nodes, which have no agent and take
// only held jobs. Types, which may be nil, is for the attributes that state none.
func (c *Client) AddNodes(ctx context.Context, nodes []fleet.Node, types map[string]fleet.Type, options ...ChangeOption) error {
	for _, node := range nodes {
		if err := node.Resources.Check(); err != nil {
			return fail(ErrInvalid, "node %s: %w", node.ID, err)
		}
	}
	how := newChange(options)
	_, err := send(ctx, c, how, api.AddNodes, &berthv1.AddNodesRequest{
		Nodes: wire.Each(nodes, wire.EncodeNodeSpec), Types: wire.EncodeTypes(types), RequestId: how.id, DryRun: how.dry,
	})
	return err
}

// RemoveNodes forgets nodes. Those with live instances need [Force].
func (c *Client) RemoveNodes(ctx context.Context, ids []string, options ...ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.RemoveNodes, &berthv1.RemoveNodesRequest{Nodes: ids, Force: how.force, RequestId: how.id, DryRun: how.dry})
	return err
}

// Cordon keeps new work off nodes.
func (c *Client) Cordon(ctx context.Context, ids []string, options ...ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.Cordon, &berthv1.CordonRequest{Nodes: ids, RequestId: how.id, DryRun: how.dry})
	return err
}

// Uncordon ends a cordon or a drain. Cordoned devices stay closed.
func (c *Client) Uncordon(ctx context.Context, ids []string, options ...ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.Uncordon, &berthv1.UncordonRequest{Nodes: ids, RequestId: how.id, DryRun: how.dry})
	return err
}

// CordonDevices keeps new work off the same devices of each node, such as {"gpu": {"3"}}.
// What holds them runs on, and the nodes' other devices stay open.
func (c *Client) CordonDevices(ctx context.Context, ids []string, devices map[string][]string, options ...ChangeOption) error {
	if len(devices) == 0 {
		return fail(ErrInvalid, "no device is named; name one, or use Cordon for whole nodes")
	}
	how := newChange(options)
	_, err := send(ctx, c, how, api.Cordon, &berthv1.CordonRequest{Nodes: ids, Devices: wire.EncodeDevices(devices), RequestId: how.id, DryRun: how.dry})
	return err
}

// UncordonDevices opens devices again. A cordon or a drain of their nodes goes on.
func (c *Client) UncordonDevices(ctx context.Context, ids []string, devices map[string][]string, options ...ChangeOption) error {
	if len(devices) == 0 {
		return fail(ErrInvalid, "no device is named; name one, or use Uncordon for whole nodes")
	}
	how := newChange(options)
	_, err := send(ctx, c, how, api.Uncordon, &berthv1.UncordonRequest{Nodes: ids, Devices: wire.EncodeDevices(devices), RequestId: how.id, DryRun: how.dry})
	return err
}

// Drain cordons nodes and moves their instances that have restart always. The
// others run to their end, unless [Force] stops them. It returns what it has set going.
func (c *Client) Drain(ctx context.Context, ids []string, options ...ChangeOption) (report.Plan, error) {
	how := newChange(options)
	reply, err := send(ctx, c, how, api.Drain, &berthv1.DrainRequest{Nodes: ids, Force: how.force, RequestId: how.id, DryRun: how.dry})
	return wire.DecodePlan(reply.GetPlan()), err
}

// ChangeAttributes alters the admin's attributes on some nodes, all or nothing.
// The warnings name the nodes that the cluster does not know.
func (c *Client) ChangeAttributes(ctx context.Context, change fleet.Change, options ...ChangeOption) (warnings []string, err error) {
	how := newChange(options)
	reply, err := send(ctx, c, how, api.ChangeAttributes, &berthv1.ChangeAttributesRequest{
		Change: wire.EncodeChange(change), RequestId: how.id, DryRun: how.dry,
	})
	return reply.GetWarnings(), err
}

// Retype changes the type of an attribute, if every value can be read as the new one.
func (c *Client) Retype(ctx context.Context, name string, to fleet.Type, options ...ChangeOption) error {
	to, err := fleet.ParseType(string(to))
	if err != nil {
		return fail(ErrInvalid, "%w", err)
	}
	how := newChange(options)
	_, err = send(ctx, c, how, api.Retype, &berthv1.RetypeRequest{Name: name, Type: wire.EncodeType(to), RequestId: how.id, DryRun: how.dry})
	return err
}

// Attributes lists all attributes by node, those kept for unknown nodes too.
func (c *Client) Attributes(ctx context.Context) iter.Seq2[report.Holder, error] {
	return pages(func(token string) ([]report.Holder, string, error) {
		reply, err := call(ctx, c, api.ListAttributes, &berthv1.ListAttributesRequest{PageToken: token})
		return wire.Each(reply.GetHolders(), wire.DecodeHolder), reply.GetNextPageToken(), err
	})
}
