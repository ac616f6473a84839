package auth

import (
	"bytes"
	"context"
	"crypto/subtle"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/leader"
)

// Authority issues and checks tokens and certificates. Only the leader knows
// the tokens, so on a follower those methods return leader.ErrNotLeader.
type Authority struct {
	leader *leader.Leader
	ca     atomic.Pointer[certificateAuthority]
	// loading is held from reading the stored authority until ca has it, so that ca never goes back.
	loading sync.Mutex
	// recent saves decoding the same stored token for each request of a burst.
	recent [64]atomic.Pointer[decoded]
}

type decoded struct {
	value  []byte
	record *record
}

// decodeShared returns a record that the caller must not change.
func (a *Authority) decodeShared(value []byte) (*record, error) {
	slot := &a.recent[crc32.ChecksumIEEE(value)%uint32(len(a.recent))]
	d := slot.Load()
	if d != nil && bytes.Equal(d.value, value) {
		return d.record, nil
	}
	r, err := decode(value)
	if err == nil {
		slot.Store(&decoded{value, r})
	}
	return r, err
}

// Open reads the cluster's certificate authority, or makes it. It does not wait for a leader.
func Open(ctx context.Context, l *leader.Leader) (*Authority, error) {
	a := &Authority{leader: l}
	if _, err := a.load(ctx); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Authority) load(ctx context.Context) (*certificateAuthority, error) {
	a.loading.Lock()
	defer a.loading.Unlock()
	text, err := a.leader.Constant(ctx, caConstant, makeCA)
	if err != nil {
		return nil, err
	}
	ca, err := parseCA(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored certificate authority: %w", err)
	}
	a.ca.Store(ca)
	return ca, nil
}

// Authenticate checks a token's text, with or without "Bearer " before it.
// It reads committed state from memory, and never waits for the writer.
func (a *Authority) Authenticate(ctx context.Context, text string) (Identity, error) {
	text = strings.TrimSpace(text)
	scheme, rest, _ := strings.Cut(text, " ")
	if strings.EqualFold(scheme, "Bearer") {
		text = rest
	}
	if text == "" {
		return Identity{}, fmt.Errorf(`%w: the request has no token; set BERTH_TOKEN, or send "Authorization: Bearer TOKEN"`, ErrUnauthenticated)
	}
	t, err := token.Parse(text)
	if err != nil {
		return Identity{}, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	stored, err := a.leader.Record(ctx, tokenKeys+t.ID)
	if err != nil {
		return Identity{}, err
	}
	r, err := a.decodeShared(stored.Value)
	if err != nil {
		return Identity{}, err
	}
	if r == nil || subtle.ConstantTimeCompare(r.Hash, hash(t.Secret)) != 1 {
		if t.CA != "" && t.CA != a.Digest() && a.Successor(t.CA) == "" {
			return Identity{}, fmt.Errorf("%w: the token %s is for another cluster; check the address, or use this server's admin.token", ErrUnauthenticated, t.ID)
		}
		return Identity{}, fmt.Errorf("%w: the token %s is unknown or was revoked; ask an admin for a new one", ErrUnauthenticated, t.ID)
	}
	id := r.identity()
	if r.expiredBy(time.Now()) {
		return Identity{}, id.errExpired()
	}
	id.Trusts = t.CA
	id.life, id.secret = stored.Life, func() string { return t.Secret }
	return id, nil
}
