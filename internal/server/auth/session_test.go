package auth

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestASessionEndsItsStreamsWhenItExpires(t *testing.T) {
	id := Identity{life: t.Context(), session: &session{t.Context(), time.Now()}}
	ctx, release := id.Bind(t.Context())
	defer release()
	if <-ctx.Done(); !errors.Is(context.Cause(ctx), ErrUnauthenticated) {
		t.Errorf("it ended with %v", context.Cause(ctx))
	}
}
