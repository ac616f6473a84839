package client

import (
	"cmp"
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

// Endpoints lists a job's ready instances, by index.
func (c *Client) Endpoints(ctx context.Context, ref Ref) ([]report.Endpoint, error) {
	reply, err := call(ctx, c, api.GetEndpoints, &berthv1.GetEndpointsRequest{Job: ref.name, JobId: ref.id})
	return wire.Each(reply.GetEndpoints(), wire.DecodeEndpoint), err
}

// WatchEndpoints yields a job's endpoints now, and the whole list again after each change, until
// the context ends. It outlasts restarts of the server, and yields nothing while there is none.
//
// A name is followed from one run to the next. If it passes to another owner, the watch ends
// with [ErrConflict], or anyone could take a proxy's traffic by reusing a stopped job's name.
func (c *Client) WatchEndpoints(ctx context.Context, ref Ref) iter.Seq2[[]report.Endpoint, error] {
	return func(yield func([]report.Endpoint, error) bool) {
		request := &berthv1.WatchEndpointsRequest{Job: ref.name, JobId: ref.id}
		var last *berthv1.WatchEndpointsResponse
		owner := ""
		err := stream(ctx, c, api.WatchEndpoints, request, true, func(m *berthv1.WatchEndpointsResponse) bool {
			// A stream that resumes begins with the list as it is, changed or not.
			if proto.Equal(m, last) {
				return true
			}
			last = m
			for _, e := range m.Endpoints {
				owner = cmp.Or(owner, e.Owner)
				if e.Owner != owner {
					yield(nil, fail(ErrConflict, "the name %s has passed from %s to %s; watch it again if that is the job you want", e.Job, owner, e.Owner))
					return false
				}
			}
			return yield(wire.Each(m.Endpoints, wire.DecodeEndpoint), nil)
		})
		if err != nil {
			yield(nil, err)
		}
	}
}
