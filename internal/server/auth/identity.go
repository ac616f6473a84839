package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
)

// Role says what a token may do. The server checks it for each route.
type Role string

// The roles.
const (
	Viewer Role = "viewer" // reads
	User   Role = "user"   // also runs jobs, and reads their logs
	Admin  Role = "admin"
	Node   Role = "node" // speaks for one node; with no node, it is a join token and may only Enroll
)

// ParseRole reads a role's name.
func ParseRole(name string) (Role, error) {
	switch role := Role(name); role {
	case Viewer, User, Admin, Node:
		return role, nil
	}
	return "", refusal.New(refusal.Invalid, "%.40q is not a role; use viewer, user, admin or node", name)
}

// Identity is a token as the server knows it: all but the secret.
type Identity struct {
	TokenID  string
	Name     string // owns jobs, and is the actor of events. Tokens may share a name
	Role     Role
	Node     string
	UnixUser string
	Caps     cluster.Caps
	Created  time.Time
	Expires  time.Time // zero for never

	// Authenticate sets these.
	Trusts string // the digest that the token's text ends in
	life   context.Context
	secret func() string // a function, so that printing an Identity does not show it
	// Resume sets this in place of secret.
	session *session
}

// Caller is the identity as the cluster wants it.
func (id Identity) Caller() cluster.Caller {
	if id.Role == Viewer {
		return cluster.Caller{} // it owns no job, even if a user's token has the same name
	}
	return cluster.Caller{Name: id.Name, Admin: id.Role == Admin, UnixUser: id.UnixUser, Caps: id.Caps}
}

// RecordKey is the key of the token's record in the store.
func (id Identity) RecordKey() string { return tokenKeys + id.TokenID }

// ErrUnauthenticated means that a token is missing, malformed, unknown, expired or revoked.
var ErrUnauthenticated = errors.New("not signed in")

func (id Identity) errExpired() error {
	return fmt.Errorf("%w: the token %s expired at %s; ask an admin for a new one", ErrUnauthenticated, id.TokenID, id.Expires.UTC().Format(time.RFC3339))
}

// Bind returns a context for a stream or a long wait. It ends when the token
// is revoked or expires, with ErrUnauthenticated as its context.Cause, and when
// this server stops leading, since it would then hear of no revocation.
func (id Identity) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if id.life == nil {
		return ctx, func() { cancel(nil) }
	}
	stopWatching := context.AfterFunc(id.life, func() {
		cause := context.Cause(id.life)
		if errors.Is(cause, leader.ErrSuperseded) {
			cause = fmt.Errorf("%w: the token %s was revoked", ErrUnauthenticated, id.TokenID)
		}
		cancel(cause)
	})
	var expiry *time.Timer
	if !id.Expires.IsZero() {
		expiry = time.AfterFunc(time.Until(id.Expires), func() { cancel(id.errExpired()) })
	}
	stopSession := id.session.watch(cancel)
	return ctx, func() {
		stopSession()
		stopWatching()
		if expiry != nil {
			expiry.Stop()
		}
		cancel(nil)
	}
}

type identityKey struct{}

// NewContext returns a context that carries id.
func NewContext(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// FromContext returns the identity that NewContext put in ctx.
func FromContext(ctx context.Context) (Identity, bool) {
	id, ok := ctx.Value(identityKey{}).(Identity)
	return id, ok
}
