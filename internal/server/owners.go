package server

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/wire"
)

// ownerRecords has, by name, the owners that the cluster knows.
func (s *service) ownerRecords(ctx context.Context) (map[string]cluster.OwnerRecord, error) {
	list, err := read(ctx, s, func(c *cluster.Cluster) ([]cluster.OwnerRecord, error) { return c.Owners(), nil })
	owners := make(map[string]cluster.OwnerRecord, len(list))
	for _, o := range list {
		owners[o.Name] = o
	}
	return owners, err
}

// knownOwners adds, for an admin, those who have nothing but a token.
func (s *service) knownOwners(ctx context.Context) (map[string]cluster.OwnerRecord, error) {
	owners, err := s.ownerRecords(ctx)
	if err != nil || !caller(ctx).Admin {
		return owners, err
	}
	tokens, err := s.authority.List(ctx)
	for _, who := range tokens {
		if _, ok := owners[who.Name]; !ok && ownsJobs(who) {
			owners[who.Name] = cluster.OwnerRecord{Name: who.Name}
		}
	}
	return owners, err
}

func ownsJobs(who auth.Identity) bool { return who.Role == auth.User || who.Role == auth.Admin }

func (s *service) ListOwners(ctx context.Context, _ *berthv1.ListOwnersRequest) (*berthv1.ListOwnersResponse, error) {
	owners, err := s.knownOwners(ctx)
	reply := &berthv1.ListOwnersResponse{}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		reply.Owners = append(reply.Owners, encodeOwner(owners[name]))
	}
	return reply, err
}

func (s *service) SetOwner(ctx context.Context, r *berthv1.SetOwnerRequest) (*berthv1.SetOwnerResponse, error) {
	if r.Name == "" {
		return nil, missing("name", "the name of an owner's tokens")
	}
	caps, err := decodeOwnerCaps(r.Caps)
	if err != nil {
		return nil, invalid(fmt.Errorf("caps: %w", err))
	}
	owners, err := s.knownOwners(ctx)
	if err != nil {
		return nil, err
	}
	if _, ok := owners[r.Name]; !ok {
		hint := spelling.Hint(r.Name, slices.Sorted(maps.Keys(owners))...)
		if hint == "" {
			hint = "; 'berth owner ls' lists the owners, and 'berth token create' makes one"
		}
		return nil, refusal.New(refusal.NotFound, "%.80q has no token that runs jobs, and has never had a job%s", r.Name, hint)
	}
	change := cluster.OwnerChange{Name: r.Name, Clear: r.Clear, Team: r.Team, Share: wire.DecodeOptional(r.Share), Caps: caps}
	reply := &berthv1.SetOwnerResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		err := c.SetOwner(by.Name, change)
		reply.Owner = encodeOwner(c.Owner(r.Name))
		return err
	})
}

func (s *service) ListTeams(ctx context.Context, _ *berthv1.ListTeamsRequest) (*berthv1.ListTeamsResponse, error) {
	teams, err := read(ctx, s, func(c *cluster.Cluster) ([]cluster.Team, error) { return c.Teams(), nil })
	return &berthv1.ListTeamsResponse{Teams: wire.Each(teams, encodeTeam)}, err
}

func (s *service) SetTeam(ctx context.Context, r *berthv1.SetTeamRequest) (*berthv1.SetTeamResponse, error) {
	reply := &berthv1.SetTeamResponse{Team: &berthv1.Team{Name: r.Name, Share: r.Share}}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		for _, t := range c.Teams() {
			if t.Name == r.Name {
				reply.Team.Members = t.Members
			}
		}
		return c.SetTeam(by.Name, r.Name, int(r.Share))
	})
}

func encodeTeam(t cluster.Team) *berthv1.Team {
	return &berthv1.Team{Name: t.Name, Share: wire.EncodeInt(t.Share), Members: t.Members}
}

func encodeOwner(o cluster.OwnerRecord) *berthv1.Owner {
	caps := &berthv1.OwnerCaps{
		Resources: encodeAmounts(o.Caps.Resources), MaxPriority: wire.EncodeOptional(o.Caps.MaxPriority), NoMaxPriority: o.Caps.NoMaxPriority,
	}
	if o.Caps.TimeLimit != nil {
		caps.TimeLimit = durationpb.New(*o.Caps.TimeLimit)
	}
	return &berthv1.Owner{Name: o.Name, Team: o.Team, Share: wire.EncodeInt(max(o.Share, 1)), Caps: caps}
}

func decodeOwnerCaps(m *berthv1.OwnerCaps) (caps cluster.OwnerCaps, err error) {
	if m == nil {
		return caps, nil
	}
	caps.MaxPriority, caps.NoMaxPriority = wire.DecodeOptional(m.MaxPriority), m.NoMaxPriority
	if m.TimeLimit != nil {
		caps.TimeLimit = new(m.TimeLimit.AsDuration())
	}
	// A lifted cap is read as 0 first, so that its name is checked like any other.
	texts := maps.Clone(m.Resources)
	var lifted []string
	for name, text := range texts {
		if text == "none" {
			texts[name] = "0"
			lifted = append(lifted, name)
		}
	}
	caps.Resources, err = decodeAmounts(texts)
	for _, name := range lifted {
		caps.Resources[name] = cluster.NoCap
	}
	return caps, err
}
