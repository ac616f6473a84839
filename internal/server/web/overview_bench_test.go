package web_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

const benchOwners, benchWaiting = 200, 2000

// BenchmarkOverviews reports medians, with 5,000 nodes whose 40,000 GPUs are all held, 100,000 instances,
// 2,000 waiting jobs, and a month of use by 200 owners. From the start of navigation to a frame with the
// answer, it also gives the longest that the writer kept a small call waiting, the server's CPU time, and the largest answer.
func BenchmarkOverviews(b *testing.B) {
	needBrowser(b)
	s := daemontest.Start(b, daemon.Config{ReserveAfter: time.Second})
	populateLab(b, s)
	p := signIn(b, s.Admin)
	home := "http://" + s.Addr + "/"
	for _, page := range []struct {
		name, address, css string
		count              int
	}{
		{"queue", "queue", ".timeline .row", 20},
		{"usage", "usage?since=30d", ".area", 3},
		{"gpus", "fleet/devices", ".cell", 50 * 8},
		{"outages", "fleet/outages", ".closed tbody tr", 20},
	} {
		b.Run(page.name, func(b *testing.B) {
			p := &tab{b, p.ctx}
			samples := map[string][]float64{}
			for b.Loop() {
				p.do(chromedp.Navigate(home + "healthz"))
				longestWait, spent := probeWriter(b, s), processTime(b)
				p.do(chromedp.Navigate(home + "#/" + page.address))
				samples["ms"] = append(samples["ms"], eval[float64](p, painted, page.css, page.count))
				samples["longest-wait-ms"] = append(samples["longest-wait-ms"], longestWait())
				samples["server-cpu-ms"] = append(samples["server-cpu-ms"], (processTime(b)-spent).Seconds()*1000)
				samples["answer-KB"] = append(samples["answer-KB"], eval[float64](p, `() => Math.max(...performance.getEntriesByType('resource')
					.filter(({name}) => /Service.(Get|List)/.test(name)).map(({decodedBodySize}) => decodedBodySize)) / 1000`))
			}
			reportMedians(b, samples)
		})
	}
}

// probeWriter asks for one node again and again, until the function that it returns gives the longest wait in milliseconds.
func probeWriter(b *testing.B, s *daemontest.Server) (stop func() float64) {
	stopped, result := make(chan struct{}), make(chan time.Duration)
	go func() {
		var longest time.Duration
		for {
			select {
			case <-stopped:
				result <- longest
				return
			case <-time.After(5 * time.Millisecond):
			}
			began := time.Now()
			if _, err := s.Admin.Node(b.Context(), "node-0"); err != nil {
				b.Error(err)
			}
			longest = max(longest, time.Since(began))
		}
	}()
	return func() float64 {
		close(stopped)
		return (<-result).Seconds() * 1000
	}
}

func populateLab(b *testing.B, s *daemontest.Server) {
	nodes := make([]fleet.Node, benchNodes)
	var closed []string
	for i := range nodes {
		nodes[i] = fleet.Node{ID: fmt.Sprint("node-", i), Resources: job.Resources{CPU: 64_000, Memory: 512 << 30, GPU: 8000}}
		if i%10 == 0 {
			closed = append(closed, nodes[i].ID)
		}
	}
	check(b, s.Admin.AddNodes(b.Context(), nodes, nil))
	owners := make([]*client.Client, benchOwners)
	var past []cluster.PastUse
	for i := range owners {
		name := fmt.Sprint("owner-", i)
		owners[i] = s.Client(client.Options{Token: userOf(s, name, fmt.Sprint("team-", i%20))})
		for hour := range 30 * 24 {
			past = append(past, cluster.PastUse{Owner: name, Ago: time.Duration(hour) * time.Hour, Held: job.Resources{CPU: 300_000, Memory: 1 << 40, GPU: int64(i+hour%24) * 1000}})
		}
	}
	check(b, s.AddPastUsage(b.Context(), past))
	for i := range benchJobs + benchWaiting {
		spec := job.Job{Hold: true, Count: benchCount, Resources: job.Resources{CPU: 1000, Memory: 4 << 30}, TimeLimit: time.Duration(60+i%600) * time.Minute}
		switch {
		case i >= benchJobs:
			spec.Count, spec.Gang, spec.Resources.GPU = 1+i%4, true, 1000<<(i%4)
		case i < 8*benchNodes/benchCount:
			spec.Resources.GPU = 1000
		}
		answer, err := owners[i%benchOwners].Submit(b.Context(), spec)
		if check(b, err); (answer.Job.Waiting > 0) != (i >= benchJobs) {
			b.Fatalf("job %d has %d waiting: %s", i, answer.Job.Waiting, answer.Job.Reason)
		}
	}
	check(b, s.Admin.Cordon(b.Context(), closed))
}
