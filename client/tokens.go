package client

import (
	"context"
	"crypto/rand"
	"maps"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
)

// Role says what a token allows.
type Role string

// The roles.
const (
	RoleViewer Role = "viewer" // reads, but for logs and environments
	RoleUser   Role = "user"   // also runs jobs of its own, within its caps
	RoleAdmin  Role = "admin"  // does everything
	RoleNode   Role = "node"   // lets an agent join, and speak for its node
)

// Caps bound what a user's jobs may ask for and hold. The zero value bounds no amount,
// and allows neither dedicated nodes nor mutual rules.
type Caps struct {
	// Resources is the most that their instances may hold at once: {"cpu": "64", "memory": "1Ti"}. More work waits,
	// unless it is preemptible. "0" allows none, even to preemptible work, and a resource that is absent has no cap.
	Resources map[string]string `json:"resources"`
	// MaxPriority is the highest allowed. Without it, a priority above 0 orders only its owner's jobs.
	MaxPriority *int          `json:"maxPriority"`
	TimeLimit   time.Duration `json:"timeLimitNanos"`
	// Tolerate lists the dedications that the jobs may tolerate.
	Tolerate []string `json:"tolerate"`
	// Mutual allows mutual rules and limits.
	Mutual bool `json:"mutual"`
}

// Token describes a credential. It never holds the secret.
type Token struct {
	ID string `json:"id"`
	// Name owns jobs, and is the actor of events. Several tokens may share one.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Node is the one node that a node's credential speaks for. A join token has none.
	Node string `json:"node"`
	// UnixUser is the account that an agent running as root starts the holder's jobs under.
	UnixUser string `json:"unixUser"`
	// Team and Share are those of its [Owner]. A token that runs no jobs has neither.
	Team  string `json:"team"`
	Share int    `json:"share"`
	// Caps are those that hold now. OwnerCaps says that [Client.SetOwner] has set some of them.
	Caps      Caps      `json:"caps"`
	OwnerCaps bool      `json:"ownerCaps"`
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires,omitzero"`
}

// TokenRequest describes a token to make. See [Token] for the fields.
type TokenRequest struct {
	Name     string
	Role     Role
	Node     string
	UnixUser string
	// Team and Share, unless zero, are set for the token's [Owner].
	Team  string
	Share int
	// Caps are only for RoleUser.
	Caps Caps
	// TTL is how long the token lasts; zero is for ever.
	TTL time.Duration
}

// CreateToken makes a credential. The server keeps only a hash of the secret,
// which is the text for [Options.Token], so it cannot be had again.
func (c *Client) CreateToken(ctx context.Context, r TokenRequest) (made Token, secret string, err error) {
	var share *int
	if r.Share != 0 {
		share = &r.Share
	}
	reply, err := call(ctx, c, api.CreateToken, &berthv1.CreateTokenRequest{
		Name: r.Name, Role: string(r.Role), Node: r.Node, UnixUser: r.UnixUser, Ttl: wire.EncodeDuration(r.TTL),
		Team: r.Team, Share: wire.EncodeOptional(share), RequestId: rand.Text(),
		Caps: &berthv1.Caps{
			Resources:   r.Caps.Resources,
			MaxPriority: wire.EncodeOptional(r.Caps.MaxPriority),
			TimeLimit:   wire.EncodeDuration(r.Caps.TimeLimit),
			Tolerate:    r.Caps.Tolerate,
			Mutual:      r.Caps.Mutual,
		},
	})
	if err != nil {
		return Token{}, "", err
	}
	return decodeToken(reply.Token), reply.Secret, nil
}

// Tokens describes the credentials that are valid.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	reply, err := call(ctx, c, api.ListTokens, &berthv1.ListTokensRequest{})
	if err != nil {
		return nil, err
	}
	tokens := make([]Token, len(reply.Tokens))
	for i, m := range reply.Tokens {
		tokens[i] = decodeToken(m)
	}
	return tokens, nil
}

// RevokeToken ends a credential, and the streams that it has open.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	_, err := call(ctx, c, api.RevokeToken, &berthv1.RevokeTokenRequest{Id: id})
	return err
}

func decodeToken(m *berthv1.Token) Token {
	t := Token{
		ID: m.GetId(), Name: m.GetName(), Role: Role(m.GetRole()), Node: m.GetNode(), UnixUser: m.GetUnixUser(),
		Team: m.GetTeam(), Share: int(m.GetShare()), OwnerCaps: m.GetOwnerCaps(),
		Created: wire.DecodeTime(m.GetCreated()), Expires: wire.DecodeTime(m.GetExpires()),
	}
	caps := m.GetCaps()
	if caps == nil {
		caps = &berthv1.Caps{}
	}
	resources := map[string]string{}
	maps.Copy(resources, caps.Resources)
	t.Caps = Caps{resources, wire.DecodeOptional(caps.MaxPriority), caps.TimeLimit.AsDuration(), append([]string{}, caps.Tolerate...), caps.Mutual}
	return t
}
