package client_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
)

func TestARollbackIsMadeOnceAndEndsInReadiness(t *testing.T) {
	c, ctx := start(t, 2).Admin, t.Context()
	web, ref := job.Job{Name: "web", Hold: true, Restart: job.RestartAlways}, client.Named("web")
	submit(t, c, web)
	web.Labels = []string{"new"}
	submit(t, c, web)
	// A second rollback would return to version 2.
	for range 2 {
		answer, err := c.Rollback(ctx, ref, client.RequestID("back"))
		if err != nil || answer.FromVersion != 2 || answer.Job.Version != 1 {
			t.Fatalf("got %+v, %v", answer, err)
		}
	}
	status, err := c.WaitReady(ctx, ref)
	if err != nil || status.Version != 1 || status.Ready != 1 {
		t.Errorf("got %+v, %v", status, err)
	}
	check(t, c.Stop(ctx, ref))
	_, err = c.WaitReady(ctx, ref)
	if _, ok := errors.AsType[*client.NotReadyError](err); !ok {
		t.Errorf("for a stopped job, got %v", err)
	}
}

func TestAWatchOfEndpointsNeverPassesToAnotherOwner(t *testing.T) {
	s := start(t, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	bob := s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "bob", Role: client.RoleUser})})
	proxy := s.Client(client.Options{DataDir: s.DataDir, Token: s.Token(client.TokenRequest{Name: "proxy", Role: client.RoleViewer})})
	web := job.Job{Name: "web", Hold: true, Restart: job.RestartAlways, Ports: map[string]int{"http": 8080}}
	anyones := client.EndpointQuery{Job: client.Named("web")}
	next, stop := iter.Pull2(proxy.WatchEndpoints(ctx, anyones))
	defer stop()
	wantCount := func(count int) {
		t.Helper()
		if list, err, _ := next(); err != nil || len(list) != count {
			t.Fatalf("got %+v, %v; want %d", list, err, count)
		}
	}
	// The same owner's second run is followed.
	for range 2 {
		submit(t, s.Admin, web)
		wantCount(1)
		check(t, s.Admin.Stop(ctx, client.Named("web")))
		wantCount(0)
	}
	// A server that has restarted does not know whose job the watch began with.
	bobs, err := bob.Submit(ctx, web)
	check(t, err)
	s.Restart()
	if list, err := proxy.Endpoints(ctx, anyones); !errors.Is(err, client.ErrConflict) {
		t.Errorf("with no owner, got %+v, %v", list, err)
	}
	for owner, want := range map[string]int{"admin": 0, "bob": 1} {
		if list, err := proxy.Endpoints(ctx, client.EndpointQuery{Job: anyones.Job, Owner: owner}); err != nil || len(list) != want {
			t.Errorf("for %s, got %+v, %v", owner, list, err)
		}
	}
	check(t, s.Admin.Stop(ctx, client.ByID(bobs.Job.ID)))
	web.Count, web.Ports = 2, nil
	submit(t, s.Admin, web)
	wantCount(2)
}
