package client

import (
	"context"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
)

// RotationRequest asks for a step in replacing the cluster's certificate authority.
type RotationRequest struct {
	// Grace is how long those who trust the old authority can still verify the servers. Zero means 7 days.
	Grace time.Duration
	// Finish ends the grace period now, and replaces nothing. Without Force, it is refused while any node is behind.
	Finish, Force bool
	DryRun        bool
}

// Rotation is how the certificate authority stands after such a step.
type Rotation struct {
	// Changed is false if a rotation was under way already or, for Finish, if none was.
	Changed bool `json:"changed"`
	// Digest names the authority, as the last part of a token does. It is empty in a dry run that would make one.
	Digest string `json:"digest,omitempty"`
	// GraceEnds is zero outside a grace period.
	GraceEnds time.Time `json:"graceEnds,omitzero"`
	// Behind has the nodes whose agents are not known to trust the authority.
	Behind []string `json:"behind"`
}

// RotateAuthority replaces the cluster's certificate authority. Agents stay connected, and tokens valid.
func (c *Client) RotateAuthority(ctx context.Context, r RotationRequest) (Rotation, error) {
	reply, err := call(ctx, c, api.RotateAuthority, &berthv1.RotateAuthorityRequest{
		Grace: wire.EncodeDuration(r.Grace), Finish: r.Finish, Force: r.Force, DryRun: r.DryRun,
	})
	if err != nil {
		return Rotation{}, err
	}
	// A client hears of the new authority with the next answer. If this call fails, a later one will do.
	_, _ = c.Info(ctx)
	return Rotation{reply.Changed, reply.Digest, wire.DecodeTime(reply.GraceEnds), append([]string{}, reply.Behind...)}, nil
}
