package daemon_test

import (
	"errors"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server/store/storetest"
	"github.com/berth/berth/job"
)

func TestAnyServerAnswersAndCallersOutlastTheLeader(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	etcd := daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	leader := daemontest.Start(t, daemon.Config{Etcd: etcd})
	follower := daemontest.Start(t, daemon.Config{Etcd: etcd})
	// This one's agent attaches through it, so its stream is passed on both ways.
	third := daemontest.Start(t, daemon.Config{Etcd: etcd, Agent: daemontest.Agent("here")})
	if info, err := follower.Admin.Info(ctx); err != nil || info.Leader != leader.Advertised {
		t.Fatalf("got %+v, %v", info, err)
	}
	run := func(c *client.Client, word string) {
		t.Helper()
		_, err := c.Submit(ctx, job.Job{Name: word, Command: []string{"echo", word}})
		check(t, err)
		logs, err := client.Collect(c.Logs(ctx, client.LogQuery{Job: client.Named(word), Follow: true}))
		if err != nil || len(logs) != 1 || string(logs[0].Data) != word+"\n" {
			t.Fatalf("got %+v, %v", logs, err)
		}
	}
	run(follower.Admin, "before")

	viewer := leader.Token(client.TokenRequest{Name: "vera", Role: client.RoleViewer})
	if err := follower.Client(client.Options{Token: viewer}).Stop(ctx, client.Named("before")); !errors.Is(err, client.ErrDenied) {
		t.Errorf("a viewer's change through a follower: %v", err)
	}
	metrics := "http://" + follower.Addr + "/metrics"
	if status, text := get(t, http.DefaultClient, metrics, viewer); status != 200 || !strings.Contains(text, "berth_leader 0") || strings.Contains(text, "berth_jobs") {
		t.Errorf("a follower's metrics: %d %s", status, text)
	}
	if status, text := get(t, http.DefaultClient, metrics, ""); status != 401 {
		t.Errorf("a follower's metrics without a token: %d %s", status, text)
	}

	all := leader.Client(client.Options{Addr: strings.Join([]string{leader.Addr, follower.Addr, third.Addr}, ",")})
	var watches []func() (client.Update, error, bool)
	for _, c := range []*client.Client{all, follower.Admin} {
		next, stop := iter.Pull2(c.Watch(ctx, client.WatchQuery{Job: "after"}))
		defer stop()
		_, err, _ := next()
		check(t, err)
		watches = append(watches, next)
	}
	leader.Stop()
	run(all, "after")
	for _, next := range watches {
		for seen := false; !seen; {
			update, err, _ := next()
			check(t, err)
			seen = len(update.Jobs) == 1 && update.Jobs[0].State.Final()
		}
	}
}
