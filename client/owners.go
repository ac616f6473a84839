package client

import (
	"context"
	"maps"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Owner is the name that tokens carry and that jobs belong to.
type Owner struct {
	Name string `json:"name"`
	// Share weighs them within their Team or, if that is empty, against teams and other lone owners.
	Team  string    `json:"team"`
	Share int       `json:"share"`
	Caps  OwnerCaps `json:"caps"`
}

// OwnerCaps take the place of the same caps in all of an owner's tokens. Where one is absent, each token's own holds.
type OwnerCaps struct {
	// Resources is as in [Caps], but "none" lifts the tokens' cap on a resource.
	Resources   map[string]string `json:"resources"`
	MaxPriority *int              `json:"maxPriority"`
	// NoMaxPriority lifts the tokens' MaxPriority, as a TimeLimit of 0 lifts theirs.
	NoMaxPriority bool           `json:"noMaxPriority"`
	TimeLimit     *time.Duration `json:"timeLimitNanos"`
}

// OwnerChange is a change to an [Owner]. What it leaves out stays as it is.
type OwnerChange struct {
	// Clear names the settings to forget before the others are applied:
	// "team", "share", "cap", "max-priority" or "time-limit".
	Clear []string
	Team  string
	Share *int
	Caps  OwnerCaps
}

// Team is a group of owners. Share weighs it against other teams and lone owners.
type Team struct {
	Name    string   `json:"name"`
	Share   int      `json:"share"`
	Members []string `json:"members"`
}

// Owners lists the owners by name. Only an admin is told of those who have nothing but a token.
func (c *Client) Owners(ctx context.Context) ([]Owner, error) {
	reply, err := call(ctx, c, api.ListOwners, &berthv1.ListOwnersRequest{})
	return append([]Owner{}, wire.Each(reply.GetOwners(), decodeOwner)...), err
}

// SetOwner changes an owner's team, share or caps, at once and for all their tokens. It stops nothing that runs.
func (c *Client) SetOwner(ctx context.Context, name string, to OwnerChange, options ...ChangeOption) (Owner, error) {
	how := newChange(options)
	caps := &berthv1.OwnerCaps{Resources: to.Caps.Resources, MaxPriority: wire.EncodeOptional(to.Caps.MaxPriority), NoMaxPriority: to.Caps.NoMaxPriority}
	if to.Caps.TimeLimit != nil {
		caps.TimeLimit = durationpb.New(*to.Caps.TimeLimit)
	}
	reply, err := send(ctx, c, how, api.SetOwner, &berthv1.SetOwnerRequest{
		Name: name, Clear: to.Clear, Team: to.Team, Share: wire.EncodeOptional(to.Share), Caps: caps, RequestId: how.id, DryRun: how.dry,
	})
	return decodeOwner(reply.GetOwner()), err
}

// Teams lists, by name, the teams that have members or a share other than 1.
func (c *Client) Teams(ctx context.Context) ([]Team, error) {
	reply, err := call(ctx, c, api.ListTeams, &berthv1.ListTeamsRequest{})
	return append([]Team{}, wire.Each(reply.GetTeams(), decodeTeam)...), err
}

// SetTeam changes a team's share. The team need have no member yet.
func (c *Client) SetTeam(ctx context.Context, name string, share int, options ...ChangeOption) (Team, error) {
	how := newChange(options)
	reply, err := send(ctx, c, how, api.SetTeam, &berthv1.SetTeamRequest{Name: name, Share: wire.EncodeInt(share), RequestId: how.id, DryRun: how.dry})
	return decodeTeam(reply.GetTeam()), err
}

// UsageQuery asks who used what. Its zero value is the last 7 days, by owner.
type UsageQuery struct {
	Since time.Duration
	By    report.UsageBy
	// Step, in whole hours, splits the period into at most 1,000 parts. It is not for [report.ByJob].
	Step time.Duration
}

// Usage says what owners, teams or jobs have held.
func (c *Client) Usage(ctx context.Context, q UsageQuery) (report.UsageReport, error) {
	reply, err := call(ctx, c, api.GetUsage, &berthv1.GetUsageRequest{Since: wire.EncodeDuration(q.Since), By: string(q.By), Step: wire.EncodeDuration(q.Step)})
	return wire.DecodeUsageReport(reply), err
}

func decodeOwner(m *berthv1.Owner) Owner {
	o := Owner{Name: m.GetName(), Team: m.GetTeam(), Share: int(m.GetShare()), Caps: OwnerCaps{Resources: map[string]string{}}}
	caps := m.GetCaps()
	if caps == nil {
		return o
	}
	maps.Copy(o.Caps.Resources, caps.Resources)
	o.Caps.MaxPriority, o.Caps.NoMaxPriority = wire.DecodeOptional(caps.MaxPriority), caps.NoMaxPriority
	if caps.TimeLimit != nil {
		o.Caps.TimeLimit = new(caps.TimeLimit.AsDuration())
	}
	return o
}

func decodeTeam(m *berthv1.Team) Team {
	return Team{Name: m.GetName(), Share: int(m.GetShare()), Members: append([]string{}, m.GetMembers()...)}
}
