package client

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Rollback begins to take a service back to its previous version. [Client.WaitReady] waits for the end of that.
func (c *Client) Rollback(ctx context.Context, ref Ref, options ...ChangeOption) (report.Rollback, error) {
	how := newChange(options)
	reply, err := send(ctx, c, how, api.Rollback, &berthv1.RollbackRequest{Job: ref.name, JobId: ref.id, RequestId: how.id, DryRun: how.dry})
	if err != nil {
		return report.Rollback{}, err
	}
	status, err := wire.DecodeJobStatus(reply.Job)
	return report.Rollback{Job: status, FromVersion: int(reply.FromVersion)}, err
}

// EndpointQuery names the job whose endpoints are wanted.
type EndpointQuery struct {
	Job Ref
	// Owner is whose job it must be. A proxy should give it, as anyone may take a name once its job has ended.
	// Without it, a name that is not the caller's own gives [ErrConflict] if several owners have had it.
	Owner string
}

// Endpoints lists a job's ready instances, by index.
func (c *Client) Endpoints(ctx context.Context, q EndpointQuery) ([]report.Endpoint, error) {
	reply, err := call(ctx, c, api.GetEndpoints, &berthv1.GetEndpointsRequest{Job: q.Job.name, JobId: q.Job.id, Owner: q.Owner})
	return wire.Each(reply.GetEndpoints(), wire.DecodeEndpoint), err
}

// WatchEndpoints yields a job's endpoints now, and the whole list again after each change, until
// the context ends. It outlasts restarts of the server, and yields nothing while there is none.
// A name is followed to the same owner's later jobs, and never to another's.
func (c *Client) WatchEndpoints(ctx context.Context, q EndpointQuery) iter.Seq2[[]report.Endpoint, error] {
	return func(yield func([]report.Endpoint, error) bool) {
		request := &berthv1.WatchEndpointsRequest{Job: q.Job.name, JobId: q.Job.id, Owner: q.Owner}
		var last *berthv1.WatchEndpointsResponse
		err := stream(ctx, c, api.WatchEndpoints, request, true, func(m *berthv1.WatchEndpointsResponse) bool {
			// A stream that resumes begins with the list as it is, changed or not.
			if proto.Equal(m, last) {
				return true
			}
			last, request.Owner = m, m.Owner
			return yield(wire.Each(m.Endpoints, wire.DecodeEndpoint), nil)
		})
		if err != nil {
			yield(nil, err)
		}
	}
}
