package web_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

// shown resolves after the first frame in which an element has the text.
const shown = `(css, text) => new Promise((done) => {
	const look = () => {
		if (![...document.querySelectorAll(css)].some((e) => e.textContent.includes(text))) return;
		observer.disconnect();
		requestAnimationFrame(() => setTimeout(() => done(true)));
	};
	const observer = new MutationObserver(look);
	observer.observe(document, {childList: true, subtree: true});
	look();
})`

// BenchmarkJobPages reports medians, on the fleet of BenchmarkConsole with a sweep of 100,000 waiting, and a history of 90,000 jobs.
func BenchmarkJobPages(b *testing.B) {
	needBrowser(b)
	s := daemontest.Start(b, daemon.Config{Agent: daemontest.Agent("here")})
	populate(b, s)
	past := make([]job.Job, 90_000)
	for i := range past {
		past[i] = job.Job{Name: fmt.Sprint("past-", i), Hold: true, NoWait: true, Resources: job.Resources{GPU: 1000}}
	}
	_, err := s.Admin.SubmitAll(b.Context(), past)
	check(b, err)
	berth(b, s, "run", "-d", "--name", "sweep", "--count", "100000", "--gpu", "1", "--", "true")
	berth(b, s, "run", "-d", "--name", "talk", "--", "sh", "-c", `yes 'step 1234 loss 0.5678' | head -c 62000000; printf '\nthe end\n'`)
	berth(b, s, "wait", "talk")
	berth(b, s, "run", "-d", "--name", "web", "--hold")
	p := signIn(b, s.Admin)

	// From a change of address to a frame with the answer.
	for _, page := range []struct{ name, address, css, text string }{
		{"list", "#/jobs", "tbody", "past-89999"},
		{"find", "#/jobs?show=failed&find=past-1234", "tbody", "past-1234 "},
		{"sweep", "#/jobs/sweep", ".legend", "100,000 waiting"},
		{"log", "#/jobs/talk", ".logs .log", "the end"},
	} {
		b.Run(page.name, func(b *testing.B) {
			p := &tab{b, p.ctx}
			var wall []float64
			for b.Loop() {
				p.visit("#/nowhere")
				wall = append(wall, eval[float64](p, `async (address, css, text) => {
					const began = performance.now();
					location.hash = address;
					await (`+shown+`)(css, text);
					return performance.now() - began;
				}`, page.address, page.css, page.text))
			}
			reportMedians(b, map[string][]float64{"ms": wall})
		})
	}

	// From the answer to a change to a frame that shows it. Each comes just after the last update, and so waits longest for the next.
	b.Run("follow", func(b *testing.B) {
		p := &tab{b, p.ctx}
		p.visit("#/jobs/web")
		var wall []float64
		for b.Loop() {
			count := len(wall) + 2
			check(b, s.Admin.Scale(b.Context(), client.Named("web"), count))
			began := time.Now()
			eval[bool](p, shown, ".heading", fmt.Sprint(count, " of ", count))
			wall = append(wall, float64(time.Since(began).Milliseconds()))
		}
		reportMedians(b, map[string][]float64{"ms": wall})
	})

	// As in BenchmarkConsole. A search that finds little has to read the whole history, and is the dearest list there is.
	b.Run("placing", func(b *testing.B) {
		p := &tab{b, p.ctx}
		samples := map[string][]float64{}
		for b.Loop() {
			p.do(chromedp.Navigate("http://" + s.Addr + "/healthz"))
			place(b, s, samples, "closed")
			p.do(chromedp.Navigate("http://" + s.Addr + "/#/jobs?find=sweep"))
			p.sees("tbody", "sweep")
			p.sees(".tabs", "All1")
			place(b, s, samples, "search")
			p.visit("#/jobs/sweep")
			p.sees(".lead")
			place(b, s, samples, "sweep")
		}
		reportMedians(b, samples)
	})
}
