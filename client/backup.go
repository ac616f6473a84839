package client

import (
	"context"
	"io"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
)

// Backup writes all stored state to w, the cluster's keys and jobs' environments
// included. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	s, err := c.findServer(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pieces, err := s.api.Backup(ctx, &berthv1.BackupRequest{})
	if err == nil {
		for pieces.Receive() {
			if _, err := w.Write(pieces.Msg().Data); err != nil {
				return err
			}
		}
		err = pieces.Err()
		pieces.Close()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return (&search{client: c}).ended(ctx)
	case connect.IsWireError(err):
		return c.refused(err)
	default:
		return fail(ErrUnreachable, "the backup from %s broke off: %s; take it again", s.url, cause(err))
	}
}
