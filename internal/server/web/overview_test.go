package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

// holdAs holds room with a user's token.
func holdAs(t *testing.T, s *daemontest.Server, token, name, flags string) {
	t.Helper()
	berthAs(t, s, token, append([]string{"run", "-d", "--hold", "--name", name}, strings.Fields(flags)...)...)
}

func userOf(s *daemontest.Server, name, team string) string {
	return s.Token(client.TokenRequest{Name: name, Role: client.RoleUser, Team: team})
}

func (p *tab) counts(css string, want int) {
	p.t.Helper()
	p.until(`(css, want) => document.querySelectorAll(css).length === want`, css, want)
}

func TestTheQueuePage(t *testing.T) {
	s := start(t, daemon.Config{ReserveAfter: time.Millisecond})
	s.AddNodes(4)
	ann, bob := userOf(s, "ann", "vision"), userOf(s, "bob", "")
	p := signIn(t, s.Client(client.Options{Token: bob}))
	p.press("nav a", "Queue")
	p.sees(".queue", "No job is waiting", "Nobody holds anything", "Every node is idle")

	holdAs(t, s, ann, "long", "--count 4 --cpu 8 --time-limit 20h --env KEY=swordfish")
	holdAs(t, s, ann, "more", "--cpu 8 --time-limit 1h --on rack=r1")
	holdAs(t, s, bob, "wide", "--count 2 --gang --cpu 8 --time-limit 5h --on rack=r1")
	p.sees(".waiting li:nth-child(1)", "1 wide", "bob · 2 instances", "in about 20 h", "at the latest", "room is reserved for it on n1, n3")
	p.sees(".waiting li:nth-child(2)", "2 more", "in about 25 h", "bob's job wide is ahead")
	p.sees(".shares tbody:first-of-type", "bob 0% 50% 2")
	p.sees(".shares .team", "vision team 100% 50% 1")
	p.sees(".timeline .axis + .row", "n1", "long ann", "wide bob", "reserved for wide")
	p.sees(".timeline .row:last-child", "n2 and 1 alike", "long ann")
	p.until(`() => {
		const [running, expected] = ['.track .running', '.track .expected'].map((css) => document.querySelector(css).getBoundingClientRect());
		return Math.abs(expected.left - running.right) < 3 && Math.abs(running.width / expected.width - 20 / 5) < 0.2;
	}`)
	if strings.Contains(eval[string](p, `async () => JSON.stringify(await (await import('/static/core/api.js')).call('GetSchedule'))`), "swordfish") {
		t.Error("the schedule has another owner's environment")
	}

	p.choose("[name=owner]", "bob")
	p.do(chromedp.Reload()) // the address holds the view
	p.sees(".waiting li:only-child", "wide")
	p.counts(".timeline .row", 2)
	p.paste("[name=selector]", "NODE_ID=n3")
	p.sees(".timeline .axis + .row:last-child", "n3")
	p.keys(" x")
	p.sees(".fault mark", "x")
	holdAs(t, s, bob, strings.Repeat("long", 30), "--cpu 9")
	p.sees(".waiting", "longlong", "no estimate") // it goes on by the last good selector
	p.counts(".timeline .row", 1)
	p.fitsAPhone()

	p.focus("[name=reach]", "")
	p.keys(kb.Tab + kb.ArrowDown + kb.ArrowRight + kb.ArrowRight)
	p.sees(".tip", "wide", "Owned by bob", "It should start in 20 h", "It should end in 25 h")
	p.keys(kb.Enter)
	p.sees("h1", "wide")
}

func TestALongQueueIsShownInParts(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(22)
	for i := range 22 + 9 {
		holdAs(t, s, userOf(s, fmt.Sprint("u", i), ""), fmt.Sprint("j", i), "--cpu 8 --restart always")
	}
	p := signIn(t, s.Admin)
	p.visit("#/queue")
	p.sees(".queue", "9 jobs", "And 1 more job.", "And 2 more nodes.")
	p.press("button", "Show more jobs")
	p.counts(".waiting li", 9)
	p.press("button", "Show more nodes")
	p.counts(".timeline .row", 22)
	p.sees(".shares summary", "19 more")
	p.choose("[name=owner]", "u9") // who was folded away
	p.sees(".shares > table tbody:last-child", "u9 5% 3%")
}

func TestTheUsagePage(t *testing.T) {
	s := start(t, daemon.Config{})
	p := signIn(t, s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "vera", Role: client.RoleViewer})}))
	p.visit("#/usage")
	p.sees(".empty", "Nobody has held anything")

	// A spreadsheet would take these for a date, a number and a formula.
	userOf(s, "mar-1", "007")
	userOf(s, "ann", "007")
	past := []cluster.PastUse{{Owner: "mar-1", Ago: 10 * 24 * time.Hour, Held: job.Resources{GPU: 24_000, Named: map[string]int64{"-1-1": 48}}}}
	for hour := range 4 {
		ago := time.Duration(hour+2) * time.Hour
		past = append(past, cluster.PastUse{Owner: "ann", Ago: ago, Held: job.Resources{GPU: 20_000}}, cluster.PastUse{Owner: "mar-1", Ago: ago, Held: job.Resources{GPU: 11_000}})
		for i := range 9 {
			past = append(past, cluster.PastUse{Owner: fmt.Sprint("u", i, strings.Repeat("-long", 20)), Ago: ago, Held: job.Resources{GPU: 1000}})
		}
	}
	check(t, s.AddPastUsage(t.Context(), past))
	p.choose("[name=since]", "24h")
	p.sees(".totals tbody tr:first-child", "ann 007 50% 80")
	p.sees(".legend", "ann mar-1", "all others")
	p.counts(".plots .card", 1)
	p.focus(".area", "")
	p.keys(strings.Repeat(kb.ArrowLeft, 4)) // the hour may have turned meanwhile
	p.sees(".tip", "all others 4", "mar-1 11 ann 20 In all 40")
	p.fitsAPhone()
	p.sees(".scale", "0 10 20 30 40")
	p.until(`() => document.querySelector('.picked').style.getPropertyValue('--stack').includes('0.00% 50.00%')`)

	p.press(".totals button", "u8")
	p.sees(".legend li:only-child", "u8")
	p.sees(".scale span:last-child", "1")
	p.choose("[name=by]", "team")
	p.choose("[name=since]", "30d")
	p.do(chromedp.Reload())
	p.sees(".totals tbody tr:first-child", "007 100% 148 48")
	p.sees("[data-resource='-1-1'] .scale span:last-child", "2")
	p.enter("[name=find]", "u3")
	p.sees(".totals tbody tr:only-child", "u3-long", "in no team")
	p.fitsAPhone()

	// The file is caught on its way to the disk.
	eval[bool](p, `() => {
		const create = URL.createObjectURL;
		URL.createObjectURL = (blob) => (blob.text().then((text) => (window.saved = text)), create(blob));
		return true;
	}`)
	p.press("button", "Download CSV")
	p.until(`() => 'saved' in window`)
	saved := eval[string](p, `() => window.saved.trim()`)
	printed := berthAs(t, s, s.AdminToken, "usage", "--since", "30d", "--step", "24h", "--by", "team", "-o", "csv")
	if "\ufeff"+saved != printed || !strings.Contains(saved, ",'-1-1_hours,") || !strings.Contains(saved, "Z,'007,,24.000000,") {
		t.Errorf("the file has\n%s\nand the CLI prints\n%s", saved, printed)
	}
}

func TestEachGPUAndWhoHoldsIt(t *testing.T) {
	s := start(t, daemon.Config{ReserveAfter: time.Millisecond})
	s.AddNodes(1)
	p := signIn(t, s.Admin)
	p.press(".tabs a", "Devices")
	p.sees(".empty", "No GPUs or other devices")

	nodes := []fleet.Node{{ID: "farm", Resources: job.Resources{CPU: 8000, Memory: 32 << 30}, Devices: map[string][]string{"board": {"rpi-a"}}}}
	for i := range 52 {
		model := fleet.Attribute{Name: "gpu.model", Value: markup}
		nodes = append(nodes, fleet.Node{ID: fmt.Sprint("g", i+1), Resources: job.Resources{CPU: 8000, Memory: 32 << 30, GPU: 2000}, Attributes: []fleet.Attribute{model}})
	}
	check(t, s.Admin.AddNodes(t.Context(), nodes, nil))
	ann, bob := userOf(s, "ann", ""), userOf(s, "bob", "")
	holdAs(t, s, ann, "train", "--gpu 2 --on NODE_ID=g1")
	holdAs(t, s, ann, "probe", "--gpu 0.25 --on NODE_ID=g2")
	holdAs(t, s, bob, "notes", "--gpu 0.5 --on NODE_ID=g2")
	holdAs(t, s, bob, "next", "--gpu 2 --on NODE_ID=g1")
	berth(t, s, "node", "cordon", "g52", "--device", "gpu=1")
	p.sees(".stats", "Free 100 Held 3 Closed 1 Lost 0")
	p.sees(".legend", "ann 2.25 bob 0.5")
	p.sees(".row:nth-child(1)", "g1", markup, "reserved for next", "0 train/0 ann 1 train/0 ann")
	p.sees(".row:nth-child(2)", "g2", "0 75% 2 instances ann, bob 1 free")
	p.lacks("main img, main u")

	p.focus(".browse", "")
	p.keys(kb.ArrowDown + kb.ArrowRight + kb.ArrowDown)
	p.sees(".tip", "gpu 0 on g2", "probe/0 of ann holds 25%", "notes/0 of bob holds 50%")
	p.keys(kb.ArrowUp + kb.Enter)
	p.sees("h1", "train")

	p.do(chromedp.NavigateBack())
	p.press("button", "Next")
	p.sees(".more", "51 to 52 of 52 nodes")
	p.sees(".row:last-child", "g52", "1 Closed")
	p.choose("[name=owner]", "bob")
	p.sees(".row:only-child", "g2")
	p.fitsAPhone()
	p.choose("[name=owner]", "")
	p.choose("[name=state]", "closed")
	p.sees(".row:only-child", "g52")
	p.choose("[name=state]", "")
	p.choose("[name=resource]", "board")
	p.sees(".row:only-child", "farm", "board rpi-a free")
}

func TestWhatIsOutOfUse(t *testing.T) {
	s := start(t, daemon.Config{Agent: daemontest.Agent("good"), DownAfter: 3 * time.Second})
	s.AddNodes(21)
	bad := *daemontest.Agent("bad")
	bad.DataDir, bad.Servers, bad.Token = t.TempDir(), []string{s.Addr}, s.AdminToken
	life, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- agent.Run(life, bad) }()
	p := signIn(t, s.Admin)
	p.sees(".stats", "23 up")
	p.press(".tabs a", "Out of use")
	p.sees(".outages", "Lost none", "Closed none", "Avoided none")

	// The instance on the good node ends only once the sweep has seen enough of the bad one.
	script := `cd "$0"; if [ $BERTH_NODE = bad ]; then exit 1; fi; until [ -e gate ]; do sleep 0.1; done`
	dir := t.TempDir()
	berth(t, s, "run", "-d", "--name", "sweep", "--count", "5", "--cpu", "8", "--time-limit", "3m", "--", "sh", "-c", script, dir)
	daemontest.Eventually(t, "the sweep keeps off the bad node", func() bool { return strings.Contains(berthAs(t, s, s.AdminToken, "queue"), "avoided for now") })
	check(t, os.WriteFile(filepath.Join(dir, "gate"), nil, 0o600))
	p.sees(".avoided tr", "bad the node Suspected", "sweep kept failing there")
	daemontest.Eventually(t, "the sweep ends", func() bool {
		sweep, err := s.Admin.Job(t.Context(), client.Named("sweep"))
		return err == nil && sweep.State.Final()
	})

	stop()
	check(t, <-ended)
	for i := range 21 {
		berth(t, s, "node", "cordon", fmt.Sprint("n", i+1))
	}
	p.sees(".lost tr", "bad the node Down", "silent since")
	p.sees(".closed", "Closed 21", "And 1 more")
	p.sees(".tabs", "Out of use 23")
	p.press("button", "Show more")
	p.sees(".closed tr:last-child", "n21 the node Cordoned idle")
	p.fitsAPhone()

	p.paste("[name=selector]", "rack=r0")
	p.sees(".outages", "Lost none", "Closed 10")
	p.press(".tabs a", "Map")
	p.holds("[name=selector]", "rack=r0")
	p.visit("#/nodes/bad")
	p.sees(".notice", "sweep kept failing on it")
}

// This one changes the PATH, and so runs alone.
func TestLostAndAvoidedGPUs(t *testing.T) {
	needBrowser(t)
	const smi = `#!/bin/sh
echo '0, GPU-a, 40960, 550.90.07, P0, Disabled, A100
1, GPU-b, 40960, 550.90.07, P0, Disabled, A100
2, GPU-c, 40960, 550.90.07, [GPU requires reset], Disabled, A100'
`
	tools := t.TempDir()
	check(t, os.WriteFile(filepath.Join(tools, "nvidia-smi"), []byte(smi), 0o700))
	t.Setenv("PATH", tools+string(filepath.ListSeparator)+os.Getenv("PATH"))
	s := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	p := signIn(t, s.Admin)
	p.visit("#/fleet/outages")
	p.sees(".lost tr", "here gpu=2 Lost", "reset")

	// The instance on the good card ends only once its sweep has seen enough of the bad one.
	const line = `[ $BERTH_DEVICES_GPU = 1 ] && exit 1; until [ -e $0/gate ]; do sleep 0.1; done`
	for _, owner := range []string{"ann", "bob", "cat"} {
		token, dir := s.Token(client.TokenRequest{Name: owner, Role: client.RoleAdmin}), t.TempDir()
		berthAs(t, s, token, "run", "-d", "--name", owner, "--count", "5", "--gpu", "1", "--time-limit", "3m", "--", "sh", "-c", line, dir)
		daemontest.Eventually(t, "the sweep keeps off the bad card", func() bool { return strings.Contains(berthAs(t, s, token, "queue"), "avoided for now") })
		touch(t, dir, "gate")
		daemontest.Eventually(t, "the sweep ends", func() bool {
			sweep, err := s.Admin.Job(t.Context(), client.Named(owner))
			return err == nil && sweep.State.Final()
		})
	}
	p.sees(".avoided tr", "here gpu=1 Avoided", "ann, bob, cat kept failing there", "all jobs avoid it until")
	p.press(".tabs a", "GPUs")
	p.sees(".stats", "Free 1 Held 0 Closed 0 Lost 1 Avoided 1")
	p.sees(".holdings .row", "0 free 1 Avoided 2 Lost")
}
