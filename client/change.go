package client

import (
	"context"
	"crypto/rand"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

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

// Expect holds a change to the Promise of a plan that [DryRun] gave for the same call.
// If its effect would now differ, it fails with [ErrStalePreview] and changes nothing.
func Expect(promise string) ChangeOption {
	return func(c *change) { c.promise = &promise }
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
	promise    *string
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
	if how.promise != nil {
		if *how.promise == "" {
			var none Reply
			return none, fail(ErrInvalid, "the promise to expect is empty; take it from the plan of a dry run")
		}
		message := request.ProtoReflect()
		message.Set(message.Descriptor().Fields().ByName("promise"), protoreflect.ValueOfString(*how.promise))
	}
	reply, err := call(ctx, c, method, request)
	if err == nil && how.plan != nil {
		*how.plan = wire.DecodePlan(reply.GetPlan())
	}
	return reply, err
}
