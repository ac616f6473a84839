package client

import (
	"context"
	"crypto/rand"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// A ChangeOption alters a call that changes the cluster.
type ChangeOption func(*change)

// DryRun makes the call change nothing, and fills plan, unless that is nil,
// with what would start, move, stop or drift.
func DryRun(plan *report.Plan) ChangeOption {
	return func(c *change) { c.dry, c.plan = true, plan }
}

// Force lets a change end running work that it would otherwise leave alone or
// refuse to touch. With it, [Client.Submit] replaces a live job that differs,
// [Client.Drain] stops what it may not move, [Client.RemoveNodes] removes nodes
// that are in use, and [Client.Stop] gives no grace period. Other calls ignore it.
func Force() ChangeOption {
	return func(c *change) { c.force = true }
}

// RequestID names the change, in place of the random id that each call makes. For
// an hour, the same call with the same id gets the first answer and changes
// nothing more, even from another process.
func RequestID(id string) ChangeOption {
	return func(c *change) { c.id = id }
}

type change struct {
	id         string
	dry, force bool
	plan       *report.Plan
}

func newChange(options []ChangeOption) change {
	var c change
	for _, option := range options {
		option(&c)
	}
	if c.id == "" {
		c.id = rand.Text()
	}
	return c
}

// send is call for a change.
func send[Request proto.Message, Reply interface{ GetPlan() *berthv1.Plan }](ctx context.Context, c *Client, how change,
	method func(api, context.Context, Request) (Reply, error), request Request,
) (Reply, error) {
	reply, err := call(ctx, c, method, request)
	if err == nil && how.plan != nil {
		*how.plan = wire.DecodePlan(reply.GetPlan())
	}
	return reply, err
}
