package web_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

const (
	benchNodes = 5000
	benchJobs  = 1000
	benchCount = 100
)

// painted resolves, with the page's clock, after the first frame in which so many elements match.
const painted = `(css, count) => new Promise((done) => {
	const look = () => {
		if (document.querySelectorAll(css).length !== count) return;
		observer.disconnect();
		requestAnimationFrame(() => setTimeout(() => done(performance.now())));
	};
	const observer = new MutationObserver(look);
	observer.observe(document, {childList: true, subtree: true});
	look();
})`

// BenchmarkConsole reports medians, with 5,000 nodes of 20 attributes and 100,000 instances.
// The main thread's CPU time is the figure that a busy machine disturbs least.
func BenchmarkConsole(b *testing.B) {
	needBrowser(b)
	s := daemontest.Start(b, daemon.Config{})
	populate(b, s)
	p := signIn(b, s.Admin)
	home := "http://" + s.Addr + "/"
	_, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	check(b, err)

	// From the start of navigation to a frame with every tile.
	b.Run("draw", func(b *testing.B) {
		p := &tab{b, p.ctx}
		var wall, cpu []float64
		for b.Loop() {
			p.do(chromedp.Navigate(home + "healthz"))
			p.do(chromedp.Navigate(home))
			wall, cpu = append(wall, eval[float64](p, painted, "a.tile", benchNodes)), append(cpu, p.busy())
		}
		reportMedians(b, map[string][]float64{"ms": wall, "main-thread-ms": cpu})
	})

	// From the keystroke to a frame with the matches lit. Each selector changes every tile.
	b.Run("selector", func(b *testing.B) {
		p := &tab{b, p.ctx}
		p.do(chromedp.Navigate(home))
		eval[float64](p, painted, "a.tile", benchNodes)
		var wall, cpu []float64
		for b.Loop() {
			selector, matches := "zone!=z0, a1>=0", benchNodes*4/5
			if len(wall)%2 == 1 {
				selector, matches = "zone=z0", benchNodes/5
			}
			before := p.busy()
			wall = append(wall, eval[float64](p, `async (text, count) => {
				const began = performance.now();
				Object.assign(document.querySelector('[name=selector]'), {value: text}).dispatchEvent(new Event('input'));
				return await (`+painted+`)('a.lit', count) - began;
			}`, selector, matches))
			cpu = append(cpu, p.busy()-before)
		}
		reportMedians(b, map[string][]float64{"ms": wall, "main-thread-ms": cpu})
	})

	// Jobs placed one after another, by turns with the fleet page open and closed.
	b.Run("placing", func(b *testing.B) {
		p := &tab{b, p.ctx}
		samples := map[string][]float64{}
		for b.Loop() {
			p.do(chromedp.Navigate(home + "healthz"))
			place(b, s, samples, "closed")
			p.do(chromedp.Navigate(home))
			eval[float64](p, painted, "a.tile", benchNodes)
			place(b, s, samples, "open")
		}
		reportMedians(b, samples)
	})
}

func populate(b *testing.B, s *daemontest.Server) {
	nodes := make([]fleet.Node, benchNodes)
	for i := range nodes {
		attributes := []fleet.Attribute{{Name: "rack", Value: fmt.Sprint("r", i/40)}, {Name: "zone", Value: fmt.Sprint("z", i%5)}}
		for a := range 18 {
			attributes = append(attributes, fleet.Attribute{Name: fmt.Sprint("a", a), Value: fmt.Sprint(i % (2 + a*a))})
		}
		nodes[i] = fleet.Node{ID: fmt.Sprint("node-", i), Resources: job.Resources{CPU: 64_000, Memory: 256 << 30}, Attributes: attributes}
	}
	check(b, s.Admin.AddNodes(b.Context(), nodes, nil))
	for i := range benchJobs {
		answer, err := s.Admin.Submit(b.Context(), job.Job{Hold: true, Count: benchCount, Resources: job.Resources{CPU: int64(500 + i%4*500), Memory: 4 << 30}})
		if check(b, err); answer.Job.Active != benchCount {
			b.Fatalf("not all were placed: %s", answer.Job.Reason)
		}
	}
}

// place also samples this process's CPU time, which is the server's and not the browser's.
func place(b *testing.B, s *daemontest.Server, samples map[string][]float64, state string) {
	began, spent, placed := time.Now(), processTime(b), 0
	for ; time.Since(began) < 3*time.Second; placed++ {
		answer, err := s.Admin.Submit(b.Context(), job.Job{Hold: true})
		check(b, err)
		check(b, s.Admin.Stop(b.Context(), client.ByID(answer.Job.ID)))
	}
	rate, cost := "jobs/s-"+state, "cpu-µs/job-"+state
	samples[rate] = append(samples[rate], float64(placed)/time.Since(began).Seconds())
	samples[cost] = append(samples[cost], float64((processTime(b)-spent).Microseconds())/float64(placed))
}

func processTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// busy is the CPU time of the page's main thread since it was loaded, in milliseconds.
func (p *tab) busy() float64 {
	reply, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	check(p.t, err)
	return 1000 * reply.Metrics[slices.IndexFunc(reply.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
}

func reportMedians(b *testing.B, samples map[string][]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, values := range samples {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
	}
}
