package server

import (
	"bufio"
	"context"
	"fmt"
	"slices"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/wire"
)

func (s *service) CreateToken(ctx context.Context, r *berthv1.CreateTokenRequest) (*berthv1.CreateTokenResponse, error) {
	grant := auth.Grant{Name: r.Name, Role: auth.Role(r.Role), Node: r.Node, UnixUser: r.UnixUser, TTL: r.Ttl.AsDuration()}
	grant.Team, grant.Share = r.Team, wire.DecodeOptional(r.Share)
	if caps := r.Caps; caps != nil {
		resources, err := decodeAmounts(caps.Resources)
		if err != nil {
			return nil, invalid(fmt.Errorf("caps: %w", err))
		}
		grant.Caps = cluster.Caps{
			Resources: resources, MaxPriority: wire.DecodeOptional(caps.MaxPriority), TimeLimit: caps.TimeLimit.AsDuration(),
			Tolerate: caps.Tolerate, Mutual: caps.Mutual,
		}
	}
	// Dedicated nodes and mutual rules shut others out, so a user has them only if told.
	grant.Caps.Restricted = grant.Role == auth.User
	secret, who, err := s.authority.Create(ctx, r.RequestId, grant)
	if err != nil {
		return nil, err
	}
	described, err := s.describeToken(ctx, who)
	return &berthv1.CreateTokenResponse{Token: described, Secret: secret.String()}, err
}

func (s *service) ListTokens(ctx context.Context, _ *berthv1.ListTokensRequest) (*berthv1.ListTokensResponse, error) {
	list, err := s.authority.List(ctx)
	if err != nil {
		return nil, err
	}
	owners, err := s.ownerRecords(ctx)
	tokens := wire.Each(list, func(who auth.Identity) *berthv1.Token { return encodeToken(who, owners[who.Name]) })
	return &berthv1.ListTokensResponse{Tokens: tokens}, err
}

func (s *service) RevokeToken(ctx context.Context, r *berthv1.RevokeTokenRequest) (*berthv1.RevokeTokenResponse, error) {
	return &berthv1.RevokeTokenResponse{}, s.authority.Revoke(ctx, r.Id)
}

func (s *service) GetInfo(ctx context.Context, _ *berthv1.GetInfoRequest) (*berthv1.GetInfoResponse, error) {
	who, _ := auth.FromContext(ctx)
	described, err := s.describeToken(ctx, who)
	return &berthv1.GetInfoResponse{
		Caller:        described,
		ClusterId:     s.leader.ClusterID(),
		Version:       s.version,
		Leader:        s.leader.Status().Leader,
		CaCertificate: string(s.authority.CertificatePEM()),
	}, err
}

func (s *service) describeToken(ctx context.Context, who auth.Identity) (*berthv1.Token, error) {
	owner, err := read(ctx, s, func(c *cluster.Cluster) (cluster.OwnerRecord, error) { return c.Owner(who.Name), nil })
	return encodeToken(who, owner), err
}

// encodeToken gives the terms that hold for a token, of which some are its owner's.
func encodeToken(who auth.Identity, owner cluster.OwnerRecord) *berthv1.Token {
	ownerCaps := who.Role == auth.User && !owner.Caps.IsZero()
	if ownerCaps {
		who.Caps = owner.Caps.Over(who.Caps)
	}
	m := &berthv1.Token{
		OwnerCaps: ownerCaps,
		Id:        who.TokenID, Name: who.Name, Role: string(who.Role), Node: who.Node, UnixUser: who.UnixUser,
		Created: wire.EncodeTime(who.Created), Expires: wire.EncodeTime(who.Expires),
		Caps: &berthv1.Caps{
			Resources:   encodeAmounts(who.Caps.Resources),
			MaxPriority: wire.EncodeOptional(who.Caps.MaxPriority),
			TimeLimit:   wire.EncodeDuration(who.Caps.TimeLimit),
			Tolerate:    who.Caps.Tolerate,
			Mutual:      who.Caps.Mutual,
		},
	}
	if ownsJobs(who) {
		m.Team, m.Share = owner.Team, wire.EncodeInt(max(owner.Share, 1))
	}
	return m
}

// decodeAmounts keeps a zero, which [job.Resources] cannot tell from an absence.
func decodeAmounts(texts map[string]string) (map[string]int64, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	resources, err := wire.DecodeQuantities(texts)
	amounts := map[string]int64{}
	for name := range texts {
		amounts[name] = resources.Get(name)
	}
	return amounts, err
}

func encodeAmounts(amounts map[string]int64) map[string]string {
	texts := map[string]string{}
	for name, amount := range amounts {
		texts[name] = cluster.FormatCap(name, amount)
	}
	return texts
}

// backupPiece is far below the 4 MiB that gRPC clients take by default.
const backupPiece = 128 << 10

func (s *service) Backup(ctx context.Context, _ *berthv1.BackupRequest, stream *connect.ServerStream[berthv1.BackupResponse]) error {
	w := bufio.NewWriterSize(backupWriter{stream}, backupPiece)
	if err := s.leader.Backup(ctx, w); err != nil {
		return err
	}
	return w.Flush()
}

type backupWriter struct {
	stream *connect.ServerStream[berthv1.BackupResponse]
}

func (w backupWriter) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, backupPiece) {
		if err := w.stream.Send(&berthv1.BackupResponse{Data: piece}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
