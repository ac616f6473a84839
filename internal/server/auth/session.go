package auth

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
)

const (
	// SessionLife is how long a browser stays signed in, if its token lasts.
	SessionLife = 12 * time.Hour
	ticketLife  = 10 * time.Minute
	// maxPasses is for each token, so that a viewer cannot fill the store. The oldest go first.
	maxPasses = 64

	passKeys = "pass/" // by the hash of a secret: a pass
)

var (
	errSpentTicket = fmt.Errorf(`%w: this link has been used or has expired; run "berth ui" for a new one`, ErrUnauthenticated)
	errNoSession   = fmt.Errorf(`%w: the session has ended; run "berth ui" to sign in again`, ErrUnauthenticated)
)

// pass lets a browser stand for a token that it never sees. It is a ticket,
// which is good for one session, or that session. Its JSON is part of store.Format.
type pass struct {
	Token string `json:"token"`
	// Hash is the token's, since a revoked token's id can be issued again.
	Hash    []byte    `json:"hash"`
	Ticket  bool      `json:"ticket,omitempty"`
	Created time.Time `json:"created"`
}

func passKey(secret string) string { return passKeys + hex.EncodeToString(hash(secret)) }

// decodePass gives what is missing or unreadable as a pass that expired long ago.
func decodePass(value []byte) (p pass) {
	if json.Unmarshal(value, &p) != nil {
		return pass{}
	}
	return p
}

func (p pass) put(tx leader.Tx, secret string) error {
	value, err := json.Marshal(p)
	if err == nil {
		tx.Put(passKey(secret), value)
	}
	return err
}

func (p pass) expires() time.Time {
	if p.Ticket {
		return p.Created.Add(ticketLife)
	}
	return p.Created.Add(SessionLife)
}

// Ticket makes the secret of a one-time link for the token in ctx.
func (a *Authority) Ticket(ctx context.Context) (string, error) {
	by, _ := FromContext(ctx)
	if by.secret == nil {
		// Or a session could renew itself for ever.
		return "", refusal.New(refusal.Denied, `only a token can make a link; run "berth ui"`)
	}
	stale, err := a.stalePasses(ctx, by.TokenID)
	if err != nil {
		return "", err
	}
	ticket := rand.Text()
	return ticket, a.leader.Update(ctx, func(tx leader.Tx) error {
		for _, key := range stale {
			tx.Put(key, nil)
		}
		return pass{Token: by.TokenID, Hash: hash(by.secret()), Ticket: true, Created: time.Now().UTC()}.put(tx, ticket)
	})
}

// stalePasses lists those that have expired, and those that must go for a token to have one more.
func (a *Authority) stalePasses(ctx context.Context, tokenID string) (stale []string, err error) {
	values, err := a.leader.Records(ctx, passKeys)
	var own []string
	created := map[string]time.Time{}
	for key, value := range values {
		p := decodePass(value)
		if time.Now().After(p.expires()) {
			stale = append(stale, key)
		} else if p.Token == tokenID {
			own = append(own, key)
			created[key] = p.Created
		}
	}
	slices.SortFunc(own, func(a, b string) int { return created[a].Compare(created[b]) })
	return append(stale, own[:max(0, len(own)+1-maxPasses)]...), err
}

// Redeem spends a ticket on a session with the given secret.
func (a *Authority) Redeem(ctx context.Context, ticket, secret string) error {
	// Checked outside the loop first, so that a stranger costs the writer nothing.
	if _, err := a.holder(ctx, ticket, true, errSpentTicket); err != nil {
		return err
	}
	return a.leader.Update(ctx, func(tx leader.Tx) error {
		p := decodePass(tx.Get(passKey(ticket)))
		if !p.Ticket {
			return errSpentTicket
		}
		tx.Put(passKey(ticket), nil)
		p.Ticket, p.Created = false, time.Now().UTC()
		return p.put(tx, secret)
	})
}

// Resume is Authenticate for a session's secret.
func (a *Authority) Resume(ctx context.Context, secret string) (Identity, error) {
	return a.holder(ctx, secret, false, errNoSession)
}

// SignOut ends a session, if there is one, and the contexts bound to it.
func (a *Authority) SignOut(ctx context.Context, secret string) error {
	stored, err := a.leader.Record(ctx, passKey(secret))
	if err != nil || stored.Value == nil {
		return err
	}
	return a.leader.Update(ctx, func(tx leader.Tx) error { tx.Put(passKey(secret), nil); return nil })
}

func (a *Authority) holder(ctx context.Context, secret string, ticket bool, refused error) (Identity, error) {
	held, err := a.leader.Record(ctx, passKey(secret))
	if err != nil {
		return Identity{}, err
	}
	p, now := decodePass(held.Value), time.Now()
	if p.Ticket != ticket || now.After(p.expires()) {
		return Identity{}, refused
	}
	stored, err := a.leader.Record(ctx, tokenKeys+p.Token)
	if err != nil {
		return Identity{}, err
	}
	r, err := decode(stored.Value)
	if err != nil {
		return Identity{}, err
	}
	if r == nil || !bytes.Equal(r.Hash, p.Hash) || r.expiredBy(now) {
		return Identity{}, fmt.Errorf("%w: the token %s has expired or was revoked; ask an admin for a new one", ErrUnauthenticated, p.Token)
	}
	id := r.identity()
	id.life, id.session = stored.Life, &session{held.Life, p.expires()}
	return id, nil
}

// session is what ends a browser's streams, besides its token.
type session struct {
	life    context.Context
	expires time.Time
}

func (s *session) watch(cancel context.CancelCauseFunc) (stop func()) {
	if s == nil {
		return func() {}
	}
	expiry := time.AfterFunc(time.Until(s.expires), func() { cancel(errNoSession) })
	stopWatching := context.AfterFunc(s.life, func() {
		if errors.Is(context.Cause(s.life), leader.ErrSuperseded) {
			cancel(errNoSession)
		}
	})
	return func() {
		expiry.Stop()
		stopWatching()
	}
}
