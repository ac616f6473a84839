package client

import (
	"context"
	"errors"

	"google.golang.org/protobuf/types/known/durationpb"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Wait returns when a job has ended. A job that ran and failed is no error: see
// its State and ExitCode. One that found no node gives an [*UnschedulableError].
// Only ctx bounds the wait.
func (c *Client) Wait(ctx context.Context, ref Ref) (report.Job, error) {
	return c.wait(ctx, ref, &berthv1.WaitRequest{})
}

// WaitPlaced is [Client.Wait], but also returns once no instance waits for a node.
func (c *Client) WaitPlaced(ctx context.Context, ref Ref) (report.Job, error) {
	return c.wait(ctx, ref, &berthv1.WaitRequest{UntilPlaced: true})
}

// WaitReady returns once every instance of a job is ready in its newest version. If that version is
// rolled back, even before the call, or the job ends, the error is a [*NotReadyError]; but for a
// job that found no node, it is an [*UnschedulableError]. Only ctx bounds the wait.
func (c *Client) WaitReady(ctx context.Context, ref Ref) (report.Job, error) {
	return c.wait(ctx, ref, &berthv1.WaitRequest{UntilReady: true})
}

func (c *Client) wait(ctx context.Context, ref Ref, request *berthv1.WaitRequest) (report.Job, error) {
	// This ties the wait to one run, and fails fast if there is no server.
	status, err := c.Job(ctx, ref)
	if err != nil {
		return status, err
	}
	request.JobId = status.ID
	if request.UntilReady {
		request.Version = wire.EncodeInt(status.Version)
	}
	search := search{client: c}
	search.restart(true)
	for {
		s, turn := c.pick()
		reply, err := s.api.Wait(ctx, request)
		if err != nil {
			if err = search.after(ctx, request, turn, err); errors.Is(err, ErrTimeout) {
				return status, fail(ErrTimeout, "job %s is still %s: %w", status.Name, status.State, context.DeadlineExceeded)
			} else if err != nil {
				return status, err
			}
			// A server that is back says so at once, which ends the search.
			request.Timeout = &durationpb.Duration{}
			continue
		}
		search.restart(true)
		request.Timeout = nil
		if status, err = wire.DecodeJobStatus(reply.Job); err != nil {
			return status, err
		}
		if reply.Done && status.Unschedulable {
			return status, &UnschedulableError{status, wire.DecodeExplanation(reply.Explanation)}
		}
		if reply.Failure != "" {
			return status, &NotReadyError{status, reply.Failure, reply.FailedInstance}
		}
		if reply.Done {
			return status, nil
		}
	}
}
