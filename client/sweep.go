package client

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Retry runs again the indexes of a job that did not succeed, and brings back the owner's
// dependants that ended for that. The job keeps its id, and [Client.Wait] waits for its new end.
func (c *Client) Retry(ctx context.Context, ref Ref, options ...ChangeOption) (report.Retry, error) {
	how := newChange(options)
	reply, err := send(ctx, c, how, api.Retry, &berthv1.RetryRequest{Job: ref.name, JobId: ref.id, RequestId: how.id, DryRun: how.dry})
	if err != nil {
		return report.Retry{}, err
	}
	status, err := wire.DecodeJobStatus(reply.Job)
	return report.Retry{Job: status, Indexes: reply.Indexes, Reopened: reply.Reopened, AfterInstance: reply.AfterInstance}, err
}

// SetMaxRunning changes how many instances of a live job may run at once; 0 is no limit. It stops none.
func (c *Client) SetMaxRunning(ctx context.Context, ref Ref, most int, options ...ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.SetMaxRunning, &berthv1.SetMaxRunningRequest{
		Job: ref.name, JobId: ref.id, MaxRunning: wire.EncodeOptional(&most), RequestId: how.id, DryRun: how.dry,
	})
	return err
}
