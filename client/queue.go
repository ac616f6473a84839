package client

import (
	"context"
	"math"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// QueueQuery picks part of the queue. The zero value picks all of it.
type QueueQuery struct {
	// Owner picks one owner's jobs. They keep their positions among everyone's.
	Owner string
	// Limit picks only the first so many.
	Limit int
}

// Queue lists the waiting jobs in order, with why each waits and when it should start.
func (c *Client) Queue(ctx context.Context, q QueueQuery) (report.Queue, error) {
	reply, err := call(ctx, c, api.GetQueue, &berthv1.GetQueueRequest{Owner: q.Owner, Limit: wire.EncodeInt(q.Limit)})
	return wire.DecodeQueue(reply), err
}

// SetPriority moves a live job in the queue, and restarts nothing. It returns warnings.
func (c *Client) SetPriority(ctx context.Context, ref Ref, priority int, options ...ChangeOption) ([]string, error) {
	if priority < math.MinInt32 || priority > math.MaxInt32 {
		return nil, fail(ErrInvalid, "the priority %d is not between %d and %d", priority, math.MinInt32, math.MaxInt32)
	}
	how := newChange(options)
	reply, err := send(ctx, c, how, api.SetPriority, &berthv1.SetPriorityRequest{
		Job: ref.name, JobId: ref.id, Priority: wire.EncodeOptional(&priority), RequestId: how.id, DryRun: how.dry,
	})
	return reply.GetWarnings(), err
}
