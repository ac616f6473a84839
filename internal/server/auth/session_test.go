package auth

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/berth/berth/internal/server/leader"
)

func TestASessionEndsItsStreamsWhenItExpires(t *testing.T) {
	id := Identity{life: t.Context(), session: &session{t.Context(), time.Now()}}
	ctx, release := id.Bind(t.Context())
	defer release()
	if <-ctx.Done(); !errors.Is(context.Cause(ctx), ErrUnauthenticated) {
		t.Errorf("it ended with %v", context.Cause(ctx))
	}
}

func TestALinkAndASessionEndWithTheirTimes(t *testing.T) {
	s := startAlone(t)
	ctx := s.as(s.admin)
	age := func(secret string, by time.Duration) {
		must(t, s.leader.Update(ctx, func(tx leader.Tx) error {
			p := decodePass(tx.Get(passKey(secret)))
			p.Created = p.Created.Add(-by)
			return p.put(tx, secret)
		}))
	}
	redeemAfter := func(wait time.Duration, secret string) error {
		ticket, err := s.Ticket(ctx)
		must(t, err)
		age(ticket, wait)
		return s.Redeem(ctx, ticket, secret)
	}
	if err := redeemAfter(10*time.Minute, "late"); !errors.Is(err, errSpentTicket) {
		t.Errorf("a link of ten minutes ago gives %v", err)
	}
	must(t, redeemAfter(5*time.Minute, "secret"))

	age("secret", 11*time.Hour+55*time.Minute)
	id, err := s.Resume(ctx, "secret")
	must(t, err)
	if left := time.Until(id.session.expires); left > 5*time.Minute {
		t.Errorf("its streams have %v left", left)
	}
	age("secret", 5*time.Minute)
	if _, err := s.Resume(ctx, "secret"); !errors.Is(err, errNoSession) {
		t.Errorf("a session of twelve hours ago gives %v", err)
	}
}
