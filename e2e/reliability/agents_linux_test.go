package reliability

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var (
	agentCount = flag.Int("agents", 50, "how many agents TestManyAgents simulates")
	placeFor   = flag.Duration("place-for", 0, "how long it goes on placing once all have joined; 0 is one job")
)

// All agents join at the same moment, and all come back at once when the server is killed and started again.
func TestManyAgents(t *testing.T) {
	server, admin := startServer(t)
	join, err := token.Parse(admin.Token())
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var agents sync.WaitGroup
	defer agents.Wait()
	defer stop()
	all, count := &crowd{url: "https" + admin.Addr()[len("http"):], join: join}, int64(*agentCount)

	gather := func(what string, began time.Time, joins int64) {
		eventually(t, "every agent "+what, func() bool { return all.joins.Load() >= joins })
		t.Logf("%d agents %s in %s, after %d tries that timed out", count, what, time.Since(began).Round(100*time.Millisecond), all.timeouts.Swap(0))
	}
	place := func() int {
		answer, err := admin.Submit(ctx, job.Job{Count: max(*agentCount/5, 1), Command: []string{"true"}, Resources: job.Resources{CPU: 1000}})
		must(t, err)
		if ended, err := admin.Wait(ctx, client.ByID(answer.Job.ID)); err != nil || ended.State != report.Succeeded {
			t.Fatalf("a job ended as %s: %v", ended.State, err)
		}
		return answer.Job.Count
	}
	wantLost := func(streams int64) {
		if lost := all.losses.Load(); lost != streams {
			t.Errorf("%d streams were lost, want %d; the last with %v", lost, streams, all.lastLoss.Load())
		}
	}

	began := time.Now()
	for i := range count {
		agents.Go(func() { all.simulate(ctx, fmt.Sprint("n", i)) })
	}
	gather("joined", began, count)
	placed := 0
	for began = time.Now(); placed == 0 || time.Since(began) < *placeFor; {
		placed += place()
	}
	t.Logf("%d instances ran in %s; the server's peak memory was %d MiB", placed, time.Since(began).Round(100*time.Millisecond), server.memory("VmHWM"))
	wantLost(0)

	server.kill()
	began = time.Now()
	server.start().await(serving)
	gather("came back", began, 2*count)
	place()
	wantLost(count)

	seen := map[string]int{}
	for event, err := range admin.Events(ctx, client.EventQuery{}) {
		must(t, err)
		seen[event.Action]++
	}
	if seen["node.join"] != *agentCount || seen["node.down"] > 0 {
		t.Errorf("the events are %v", seen)
	}
}
