package server

import (
	"context"
	"fmt"
	"strings"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/wire"
)

func (s *service) RotateAuthority(ctx context.Context, r *berthv1.RotateAuthorityRequest) (*berthv1.RotateAuthorityResponse, error) {
	switch {
	case r.Finish && r.Grace != nil:
		return nil, refusal.New(refusal.Invalid, "finishing ends the grace period now; leave out the grace, or do not finish")
	case r.Force && !r.Finish:
		return nil, refusal.New(refusal.Invalid, "only finishing can be forced; leave out force, or finish")
	case r.Finish:
		return s.finishRotation(ctx, r)
	}
	rotation, err := s.authority.Rotate(ctx, r.Grace.AsDuration(), r.DryRun)
	if err != nil {
		return nil, err
	}
	behind, err := s.hub.Behind(ctx)
	return encodeRotation(rotation, behind), err
}

func (s *service) finishRotation(ctx context.Context, r *berthv1.RotateAuthorityRequest) (*berthv1.RotateAuthorityResponse, error) {
	rotation, err := s.authority.FinishRotation(ctx, true)
	if err != nil {
		return nil, err
	}
	behind, err := s.hub.Behind(ctx)
	if err != nil {
		return nil, err
	}
	if rotation.Changed && len(behind) > 0 && !r.Force {
		const most = 5
		named := strings.Join(behind[:min(most, len(behind))], ", ")
		if len(behind) > most {
			named += fmt.Sprintf(" and %d more", len(behind)-most)
		}
		return nil, refusal.New(refusal.Conflict, "finishing could shut out %s, whose agents are not known to trust the new authority; "+
			"start or upgrade those agents, or use --force and give them a new join token later", named)
	}
	rotation, err = s.authority.FinishRotation(ctx, r.DryRun)
	return encodeRotation(rotation, behind), err
}

func encodeRotation(r auth.Rotation, behind []string) *berthv1.RotateAuthorityResponse {
	return &berthv1.RotateAuthorityResponse{Changed: r.Changed, Digest: r.Digest, GraceEnds: wire.EncodeTime(r.GraceEnds), Behind: behind}
}
