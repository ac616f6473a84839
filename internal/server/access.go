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
	"github.com/berth/berth/job"
)

func (s *service) CreateToken(ctx context.Context, r *berthv1.CreateTokenRequest) (*berthv1.CreateTokenResponse, error) {
	grant := auth.Grant{Name: r.Name, Role: auth.Role(r.Role), Node: r.Node, UnixUser: r.UnixUser, TTL: r.Ttl.AsDuration()}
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
	return &berthv1.CreateTokenResponse{Token: encodeToken(who), Secret: secret.String()}, err
}

func (s *service) ListTokens(ctx context.Context, _ *berthv1.ListTokensRequest) (*berthv1.ListTokensResponse, error) {
	list, err := s.authority.List(ctx)
	return &berthv1.ListTokensResponse{Tokens: wire.Each(list, encodeToken)}, err
}

func (s *service) RevokeToken(ctx context.Context, r *berthv1.RevokeTokenRequest) (*berthv1.RevokeTokenResponse, error) {
	return &berthv1.RevokeTokenResponse{}, s.authority.Revoke(ctx, r.Id)
}

func (s *service) GetInfo(ctx context.Context, _ *berthv1.GetInfoRequest) (*berthv1.GetInfoResponse, error) {
	who, _ := auth.FromContext(ctx)
	return &berthv1.GetInfoResponse{
		Caller:        encodeToken(who),
		ClusterId:     s.leader.ClusterID(),
		Version:       s.version,
		Leader:        s.leader.Status().Leader,
		CaCertificate: string(s.authority.CertificatePEM()),
	}, nil
}

func encodeToken(who auth.Identity) *berthv1.Token {
	return &berthv1.Token{
		Id: who.TokenID, Name: who.Name, Role: string(who.Role), Node: who.Node, UnixUser: who.UnixUser,
		Created: wire.EncodeTime(who.Created), Expires: wire.EncodeTime(who.Expires),
		Caps: &berthv1.Caps{
			Resources:   encodeAmounts(who.Caps.Resources),
			MaxPriority: wire.EncodeOptional(who.Caps.MaxPriority),
			TimeLimit:   wire.EncodeDuration(who.Caps.TimeLimit),
			Tolerate:    who.Caps.Tolerate,
			Mutual:      who.Caps.Mutual,
		},
	}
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
		texts[name] = job.FormatQuantity(name, amount)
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
