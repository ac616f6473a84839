package web_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/job"
)

// submitMany submits PREFIX-0, PREFIX-1 and so on. Each job whose number is a multiple of five fails, for want of a node.
func submitMany(t testing.TB, c *client.Client, prefix string, count int) {
	t.Helper()
	jobs := make([]job.Job, count)
	for i := range jobs {
		jobs[i] = job.Job{Name: fmt.Sprint(prefix, "-", i), Hold: true, NoWait: i%5 == 0}
	}
	_, err := c.SubmitAll(t.Context(), jobs)
	check(t, err)
}

// rows waits until the list has so many jobs, and starts with one.
func (p *tab) rows(count int, first string) {
	p.t.Helper()
	p.until(`(count, first) => {
		const names = document.querySelectorAll('.jobs tbody a b');
		return names.length === count && names[0].textContent === first;
	}`, count, first)
}

func TestTheListHasEveryRunOfAName(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	hold(t, s, "build", "")
	hold(t, s, "build-docs", "")
	p := signIn(t, s.Admin)
	p.visit("#/jobs")
	p.rows(2, "build-docs")
	berth(t, s, "stop", "build")
	hold(t, s, "build", "--count 2")
	p.rows(3, "build")
	p.press(".jobs a", "build @3")
	p.press(".heading a", "All runs")
	p.rows(2, "build")
	p.press(".jobs a", "build @1")
	p.sees(".heading", "Stopped", "@1")

	// A run may be over, and its name taken again, between two updates.
	p.visit("#/jobs?show=stopped")
	p.rows(1, "build")
	hold(t, s, "brief", "")
	berth(t, s, "stop", "brief")
	hold(t, s, "brief", "")
	p.rows(2, "brief")
}

func TestFiltersAndTheWayBack(t *testing.T) {
	s := start(t, daemon.Config{})
	ann := s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "ann", Role: client.RoleUser})})
	submitMany(t, ann, "ann", 1200)
	submitMany(t, s.Admin, "other", 800)
	p := signIn(t, ann)
	p.visit("#/jobs")
	p.sees(".tabs", "All2,000", "Waiting1,600", "Failed400")
	p.press(".tabs button", "Failed")
	p.rows(100, "other-795")
	p.sees("[name=owner]", "Mine (ann)", "admin")
	p.choose("[name=owner]", "ann")
	p.rows(100, "ann-1195")
	p.sees(".tabs", "All1,200", "Failed240")

	first, err := ann.Job(t.Context(), client.Named("ann-0"))
	check(t, err)
	setDay := func(day time.Time) {
		eval[bool](p, `(day) => Object.assign(document.querySelector('[name=day]'), {value: day}).dispatchEvent(new Event('change'))`, day.Local().Format(time.DateOnly))
	}
	for _, days := range []int{-1, 1} {
		setDay(first.Submitted.AddDate(0, 0, days))
		p.sees(".empty", "No job fits")
		setDay(first.Submitted)
		p.rows(100, "ann-1195")
	}
	p.press("button", "Older")
	p.rows(100, "ann-695")
	p.press("button", "Older")
	p.rows(40, "ann-195")
	p.press("button", "Newer")
	p.rows(100, "ann-695")
	p.press("button", "Newer")
	p.rows(100, "ann-1195")
	p.lacks(".pager:first-child")

	// Enough jobs come meanwhile to push the row off the first page.
	const top = `() => Math.round(document.activeElement.getBoundingClientRect().top)`
	for round, back := range []func(){func() { p.do(chromedp.NavigateBack()) }, func() { p.press(".back", "Jobs") }} {
		p.focus(".jobs a", "ann-750 ")
		was := eval[int](p, top)
		p.keys("\r")
		p.sees("h1", "ann-750", "Failed")
		submitMany(t, ann, fmt.Sprint("late", round), 150)
		back()
		p.until(`(was) => scrollY > 0 && document.activeElement.textContent.startsWith('ann-750 ') && Math.abs((`+top+`)() - was) <= 1`, was)
		p.sees(`.tabs [aria-pressed="true"]`, "Failed")
		p.holds("[name=owner]", "ann")
	}
	p.enter("[name=find]", "LATE1-14")
	p.rows(2, "late1-145")
}

func TestNoClickIsLostInABusyList(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	hold(t, s, "wanted", "")
	p := signIn(t, s.Admin)
	// Another stream than the page's own would not show that the page has been told.
	eval[bool](p, `() => {
		const parse = JSON.parse;
		window.told = [];
		JSON.parse = (text) => { const message = parse(text); told.push(...message.changedJobs ?? []); return message; };
		return true;
	}`)
	for i, list := range []struct{ page, cell string }{{"#/jobs", "a"}, {"#/jobs", "time"}, {"#/nodes/n1", "a"}} {
		p.visit(list.page)
		p.sees("tbody tr", "wanted")
		at := eval[[2]float64](p, `(cell) => {
			const target = [...document.querySelectorAll('tbody tr')].find((row) => row.textContent.startsWith('wanted')).querySelector(cell);
			target.scrollIntoView({block: 'center'});
			const {x, y, height} = target.getBoundingClientRect();
			window.clock = performance.now;
			const now = performance.now();
			performance.now = () => now; // however slow the test, the press is a short one
			return [x + 5, y + height / 2];
		}`, list.cell)
		p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
		for step := range 2 { // by the second, the page has had its chance to draw the first
			name := fmt.Sprint("noise-", i, "-", step)
			hold(t, s, name, "")
			p.until(`(name) => told.includes(name)`, name)
		}
		p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
		eval[bool](p, `() => Boolean(performance.now = clock)`)
		p.sees("h1", "wanted")
	}

	// Nor does the keyboard slip to another row.
	p.visit("#/jobs")
	p.focus(".jobs a", "wanted")
	hold(t, s, "newest", "")
	berth(t, s, "scale", "wanted", "2")
	p.sees("tbody tr", "wanted", "2 of 2")
	p.keys("\r")
	p.sees("h1", "wanted")
}

func TestPagesFollowAChangeWithoutWaitingForAnythingSlow(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	hold(t, s, "web", "")
	p := signIn(t, s.Admin)
	// No explanation is ever answered, and no rest of half a second or more ever ends.
	eval[bool](p, `() => {
		const { fetch, setTimeout } = window;
		window.asked = { descriptions: 0, searches: 0 };
		window.fetch = (path, init) => {
			asked.descriptions += path.endsWith('/DescribeJob');
			asked.searches += path.endsWith('/ListJobs') && !init.body.includes('latestOf');
			return path.endsWith('/Explain') ? new Promise(() => {}) : fetch(path, init);
		};
		window.setTimeout = (work, delay, ...rest) => (delay >= 500 ? 0 : setTimeout(work, delay, ...rest));
		return true;
	}`)
	count := 1
	for _, page := range [][3]string{{"#/jobs", "tbody tr", "%d of %[1]d"}, {"#/nodes/n1", ".stats", "Instances %d"}, {"#/jobs/web", ".heading", "%d of %[1]d"}} {
		p.visit(page[0])
		for range 3 {
			count++
			berth(t, s, "scale", "web", fmt.Sprint(count))
			p.sees(page[1], fmt.Sprintf(page[2], count))
		}
	}

	// Changes do not have a list that shows few jobs search the history for them again.
	p.visit("#/jobs?find=web")
	p.rows(1, "web")
	searched := eval[int](p, `() => asked.searches`)
	for i := range 4 {
		hold(t, s, fmt.Sprint("unlisted-", i), "")
		berth(t, s, "scale", "web", fmt.Sprint(i+1))
		p.sees("tbody tr", fmt.Sprintf("%d of %[1]d", i+1))
	}
	if searches := eval[int](p, `() => asked.searches`) - searched; searches > 1 {
		t.Errorf("the list searched the history %d times", searches)
	}
	hold(t, s, "web-2", "")
	p.rows(2, "web-2")

	// On a job's page, others' changes get one refresh, and then a rest.
	p.visit("#/jobs/web")
	p.sees(".heading", "4 of 4")
	before := eval[int](p, `() => asked.descriptions`)
	for i := range 4 {
		hold(t, s, fmt.Sprint("other-", i), "")
		p.until(`async (count) => (await import('/static/core/fleet.js')).fleet.jobs === count`, i+7)
	}
	if asked := eval[int](p, `() => asked.descriptions`) - before; asked > 2 {
		t.Errorf("four changes to other jobs had the page ask about its own %d times", asked)
	}
}
