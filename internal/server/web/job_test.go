package web_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

func startWithAgent(t *testing.T) *daemontest.Server {
	t.Helper()
	s := start(t, daemon.Config{Agent: daemontest.Agent("here")})
	t.Cleanup(func() { berth(t, s, "stop", "--owner", "admin", "--force") }) // processes outlive their agent
	return s
}

// script runs a line of shell, with a new directory as its $0.
func script(t *testing.T, s *daemontest.Server, name, flags, line string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	args := append([]string{"run", "-d", "--name", name, "--time-limit", "5m"}, strings.Fields(flags)...)
	berth(t, s, append(args, "--", "sh", "-c", line, dir)...)
	return dir
}

func touch(t *testing.T, dir, name string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
}

// logEnds waits until the last line of the logs is in view.
func (p *tab) logEnds(line string) {
	p.t.Helper()
	p.until(`(line) => {
		const log = document.querySelector('.logs .log');
		return log?.lastChild?.textContent === line && log.scrollHeight - log.scrollTop - log.clientHeight < 2;
	}`, line)
}

// fitsAPhone checks the page at a phone's width, and leaves it so.
func (p *tab) fitsAPhone() {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(360, 700))
	if extra := eval[int](p, `() => document.documentElement.scrollWidth - document.documentElement.clientWidth`); extra > 0 {
		p.t.Errorf("the page is %d pixels too wide", extra)
	}
	if eval[bool](p, `() => document.querySelector('nav a:last-child').getBoundingClientRect().right > innerWidth`) {
		p.t.Error("a section is out of sight")
	}
}

func TestALargeLogOpensAtItsEnd(t *testing.T) {
	s := startWithAgent(t)
	script(t, s, "lines", "", `yes 'step 1234 loss 0.5678' | head -c 62000000; printf '\nthe end\n'`)
	script(t, s, "bar", "", `yes 'progress 50%' | tr '\n' '\r' | head -c 8000000; printf '\rprogress 100%%'`)
	dir := script(t, s, "flood", "", `echo begun; until [ -e $0/go ]; do sleep 0.1; done; yes flood | head -c 30000000; echo over`)
	p := signIn(t, s.Admin)
	eval[bool](p, `() => { const { atob } = window; window.atob = (text) => { window.taken += text.length * 3 / 4; return atob(text); }; return true; }`)
	took := func(name string, most float64) {
		t.Helper()
		if taken := eval[float64](p, `() => taken`); taken > most {
			t.Errorf("the page took %.0f bytes of the output of %s", taken, name)
		}
	}
	for name, last := range map[string]string{"lines": "the end", "bar": "progress 100%"} {
		berth(t, s, "wait", name)
		eval[int](p, `() => window.taken = 0`)
		p.visit("#/jobs/" + name)
		p.logEnds(last)
		p.sees(".log.cut")
		took(name, 270_000)
	}
	p.visit("#/jobs/flood")
	p.logEnds("begun")
	// The page falls behind by all that the job then writes.
	eval[int](p, `() => {
		const { read } = ReadableStreamDefaultReader.prototype;
		const gate = new Promise((open) => (window.catchUp = open));
		ReadableStreamDefaultReader.prototype.read = function () { return gate.then(() => read.call(this)); };
		return window.taken = 0;
	}`)
	touch(t, dir, "go")
	berth(t, s, "wait", "flood")
	eval[bool](p, `() => !catchUp()`)
	p.logEnds("over")
	took("flood", 2e6)
}

func TestASweepIsAGridWithLogsOfOneIndexAndARetry(t *testing.T) {
	s := startWithAgent(t)
	dir := script(t, s, "sweep", "--count 6", `echo "I am $BERTH_INDEX"; [ -e $0/mended ] || case $BERTH_INDEX in 1|4) exit 3;; 5) exit 9;; esac`)
	hold(t, s, "report", "--after sweep")
	p := signIn(t, s.Admin)
	p.visit("#/jobs/sweep")
	p.sees("h1", "Failed")
	p.sees(".legend", "3 succeeded", "3 failed")
	p.sees(".failure", "3 of 6 instances failed", "failed on here with exit status 3. So did 1 more, on the same node", "I am ",
		"sweep/5 failed on here with exit status 9", "Failed indexes: 1,4-5")
	p.sees(".relatives li", "report", "Failed")

	p.focus(".index-grid button", "0")
	p.keys(kb.ArrowRight + kb.ArrowRight + kb.Enter)
	p.logEnds("I am 2")
	p.lacks(".logs .log div + div")
	p.press("button", "Next failed")
	p.logEnds("I am 4")
	p.enter("[name=index]", "3\r")
	p.do(chromedp.Reload())
	p.logEnds("I am 3")
	p.sees(`.index[aria-pressed="true"]`, "3")
	p.choose("[name=run]", "all")
	p.sees(".logs .log", "I am 0", "I am 5")
	p.fitsAPhone()

	touch(t, dir, "mended")
	p.press("button", "Retry 3 failed")
	p.agree("Retry", "would start", "sweep/1", "sweep/4", "sweep/5")
	p.sees(".legend", "6 succeeded")
	p.lacks(".failure:not([hidden]), .heading button")
	p.press(".instances .tabs button", "Failed")
	p.press(".instances a", "sweep/4")
	p.sees(".logs .about", "sweep/4", "Failed", "exit status 3")
	p.choose("[name=run]", "")
	p.sees(".logs .about", "sweep/4", "Succeeded")

	p.press(".relatives a", "report")
	p.sees("h1", "report", "Running")
	p.sees(".card", "Starts once these have succeeded", "sweep", "Succeeded", "6 of 6 done")
}

func TestALargeSweepIsInBlocks(t *testing.T) {
	s := start(t, daemon.Config{})
	berth(t, s, "run", "-d", "--name", "sweep", "--count", "3005", "--", "true")
	berth(t, s, "stop", "sweep/3003")
	p := signIn(t, s.Admin)
	p.visit("#/jobs/sweep")
	p.sees(".legend", "3,004 waiting", "1 stopped")
	p.focus(".index-grid button", "")
	p.keys(kb.End + kb.Enter)
	p.sees(".indexes", "These are 3000 to 3004")
	p.keys(kb.Tab + kb.End + kb.ArrowLeft + kb.Enter)
	p.sees(`[aria-pressed="true"][aria-label="3003: stopped"]`)
	p.sees(".logs .about", "sweep/3003", "Stopped")
	p.fitsAPhone()
}

func TestACrashLoopLeadsThePage(t *testing.T) {
	s := startWithAgent(t)
	// Its fourth run stays up, which is when the job's state is RUNNING and it has no reason.
	script(t, s, "api", "--restart always", `echo x >>$0/runs; [ $(wc -l <$0/runs) -gt 3 ] && echo starting && exec sleep 50; echo 'no database' >&2; exit 7`)
	p := signIn(t, s.Admin)
	p.visit("#/jobs/api")
	p.logEnds("starting")
	p.sees("h1", "Crash loop")
	p.sees(".failure", "In a crash loop: 3 quick ends in a row", "api/0 failed on here with exit status 7", "no database")
	p.visit("#/jobs?show=failed")
	p.sees("tbody tr", "api", "Crash loop", "3 quick ends")
	p.sees(".tabs", "Failed1")

	stranger := signIn(t, s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "ann", Role: client.RoleUser})}))
	stranger.visit("#/jobs/api")
	stranger.sees(".failure", "exit status 7")
	stranger.sees(".logs", "Only the job’s owner")
	stranger.lacks(".log")
}

// A test's agent has no cgroup to set a limit in. So the process gets its SIGKILL while the agent is away, and its supervisor's
// record is given what the kernel's counters would have added. e2e/kernel holds the supervisor to these words on a real kernel.
func TestAJobKilledForMemory(t *testing.T) {
	data := t.TempDir()
	s := start(t, daemon.Config{DataDir: data, Agent: daemontest.Agent("here")})
	dir := script(t, s, "greedy", "--memory 32Mi", `echo 'loading the model'; until [ -e $0/go ]; do sleep 0.1; done; kill -9 $$`)
	p := signIn(t, s.Admin)
	p.visit("#/jobs/greedy")
	p.logEnds("loading the model")
	s.Stop()
	touch(t, dir, "go")
	var records []string
	daemontest.Eventually(t, "the process ended", func() bool {
		records, _ = filepath.Glob(filepath.Join(data, "instances", "*", "outcome.json"))
		return len(records) == 1
	})
	text, err := os.ReadFile(records[0])
	check(t, err)
	var outcome supervisor.Outcome
	check(t, json.Unmarshal(text, &outcome))
	outcome.Reason, outcome.PeakMemory = "reached its memory limit of 32 MiB; ask for more with --memory", 32<<20
	text, err = json.Marshal(outcome)
	check(t, err)
	check(t, os.WriteFile(records[0], text, 0o600))
	daemontest.Start(t, daemon.Config{DataDir: data, Listen: s.Addr, Agent: daemontest.Agent("here")})

	p.sees("h1", "Failed")
	p.sees(".failure", "greedy/0 failed on here with exit status 137: reached its memory limit of 32 MiB; ask for more with --memory",
		"peak memory 32 MiB, having asked for 32Mi", "loading the model")
	p.lacks(".logs .log div + div") // the output has resumed, and repeats nothing
	p.visit("#/jobs?show=failed")
	p.sees("tbody tr", "greedy", "exit status 137", "memory limit")
}

func TestAJobShowsItsGroupItsProgramAndItsPlaceInTheQueue(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	_, err := s.Admin.SubmitAll(t.Context(), []job.Job{{Name: "server", Hold: true, Group: "train"}, {Name: "worker", Hold: true, Group: "train"}})
	check(t, err)
	hold(t, s, "w1", "--label yr.program:fit-a1b2c3 --label yr.function:score")
	hold(t, s, "w2", "--label yr.program:fit-a1b2c3 --label yr.instance:Model")
	hold(t, s, "w3", "--label yr.program:fit-ffffff --label yr.function:score")
	hold(t, s, "first", "--cpu 8")
	hold(t, s, "second", "--cpu 8")
	p := signIn(t, s.Admin)
	p.visit("#/jobs/server")
	p.sees(".card", "Group train", "worker", "Running")
	p.visit("#/jobs/second")
	p.sees(".lead", "number 2 of 2 in the queue")
	p.visit("#/jobs/w1")
	p.sees(".card", "Workers of fit-a1b2c3", "w1 Running score", "w2 Running Model")
	p.press("a", "List all 2")
	p.rows(2, "w2")
	p.sees("tbody tr", "Model of fit-a1b2c3")
}
