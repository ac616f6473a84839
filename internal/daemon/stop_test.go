package daemon

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAPartThatNeverStopsDoesNotKeepTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &Daemon{stopped: make(chan struct{})}
		d.life, d.end = context.WithCancelCause(t.Context())
		if err := d.Stop(); err == nil || !strings.Contains(err.Error(), "did not shut down") {
			t.Fatalf("got %v", err)
		}
	})
}
