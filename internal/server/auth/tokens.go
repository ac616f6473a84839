package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/leader"
)

const (
	// maxRecords leaves room for a full fleet, whose nodes take two each.
	maxRecords = 300_000
	// keepExpired is how long an expired token is still listed, and refused as expired.
	keepExpired = 7 * 24 * time.Hour
)

var errTooMany = refusal.New(refusal.TooLarge, "the cluster has reached its limit of %d tokens, where a node counts twice; revoke some", maxRecords)

// Create issues a token for an admin, who is named in ctx. A retry with the same requestID gets the same token.
func (a *Authority) Create(ctx context.Context, requestID string, g Grant) (token.Token, Identity, error) {
	by, err := admin(ctx)
	if err != nil {
		return token.Token{}, Identity{}, err
	}
	r, err := g.record(time.Now())
	if err != nil {
		return token.Token{}, Identity{}, err
	}
	all, err := a.records(ctx)
	if err != nil {
		return token.Token{}, Identity{}, err
	}
	stale := slices.DeleteFunc(all, func(old *record) bool { return !old.expiredBy(r.Created.Add(-keepExpired)) })

	r.ID = token.DeriveID(by.TokenID + cmp.Or(requestID, rand.Text()))
	asked, _ := json.Marshal(g)
	key := by.key() + string(asked)
	secret := r.newSecret(key)
	err = a.leader.Update(ctx, func(tx leader.Tx) error {
		if first, err := decode(tx.Get(tokenKeys + r.ID)); err != nil {
			return err
		} else if first != nil {
			var ok bool
			if secret, ok = first.rederiveSecret(key); !ok {
				return refusal.New(refusal.Conflict, "the request id %.64q was used for a different token; give each an id of its own", requestID)
			}
			r = first
			return nil
		}
		if tx.Len()-len(stale) >= maxRecords {
			return errTooMany
		}
		if g.setsOwner() {
			if err := tx.Cluster.SetOwner(by.Name, cluster.OwnerChange{Name: r.Name, Team: g.Team, Share: g.Share}); err != nil {
				return err
			}
		}
		for _, old := range stale {
			tx.Put(tokenKeys+old.ID, nil)
		}
		tx.Put(tokenKeys+r.ID, r.encode())
		return nil
	})
	if err != nil {
		return token.Token{}, Identity{}, err
	}
	return token.Token{ID: r.ID, Secret: secret, CA: a.Digest()}, r.identity(), nil
}

// List gives an admin every token, nodes' credentials too, oldest first.
func (a *Authority) List(ctx context.Context) ([]Identity, error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	all, err := a.records(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b *record) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	list := make([]Identity, len(all))
	for i, r := range all {
		list[i] = r.identity()
	}
	return list, nil
}

func (a *Authority) records(ctx context.Context) ([]*record, error) {
	values, err := a.leader.Records(ctx, tokenKeys)
	if err != nil {
		return nil, err
	}
	all := make([]*record, 0, len(values))
	for _, value := range values {
		r, err := decode(value)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

// Revoke ends a token, given by its id or its whole text, and the contexts bound to it.
// Revoking a join token leaves the nodes that it has let in. Revoking the last
// token that can run its holder's jobs pauses those jobs.
func (a *Authority) Revoke(ctx context.Context, id string) error {
	by, err := admin(ctx)
	if err != nil {
		return err
	}
	// Reading every token takes too long to be done in the writer's loop.
	all, err := a.records(ctx)
	if err != nil {
		return err
	}
	// Whatever follows the id may be a secret, which no message may repeat.
	if rest, ok := strings.CutPrefix(strings.TrimSpace(id), "berth_"); ok {
		id, _, _ = strings.Cut(rest, "_")
	}
	return a.leader.Update(ctx, func(tx leader.Tx) error {
		r, err := decode(tx.Get(tokenKeys + id))
		if err != nil {
			return err
		}
		if r == nil {
			return refusal.New(refusal.NotFound, `no token has the id %.12q; "berth token ls" lists them`, id)
		}
		tx.Put(tokenKeys+id, nil)
		if string(tx.Get(nodeKeys+r.Node)) == id {
			tx.Put(nodeKeys+r.Node, nil)
		}
		standsIn := func(other *record) bool {
			return other.Name == r.Name && other.ownsJobs() && !other.expiredBy(time.Now()) && tx.Get(tokenKeys+other.ID) != nil
		}
		if r.ownsJobs() && !slices.ContainsFunc(all, standsIn) {
			tx.Cluster.RevokeOwner(by.Name, r.Name)
		}
		return nil
	})
}

func admin(ctx context.Context) (Identity, error) {
	id, _ := FromContext(ctx)
	if id.Role != Admin {
		return id, refusal.New(refusal.Denied, "only an admin may manage tokens")
	}
	return id, nil
}

// key is what the secrets of tokens that id asks for are derived from.
func (id Identity) key() string {
	if id.secret == nil {
		return rand.Text()
	}
	return id.secret()
}
