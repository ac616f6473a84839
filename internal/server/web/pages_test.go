package web_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func start(t *testing.T, config daemon.Config) *daemontest.Server {
	t.Helper()
	t.Parallel()
	needBrowser(t)
	return daemontest.Start(t, config)
}

// berth runs a command line as the admin.
func berth(t testing.TB, s *daemontest.Server, args ...string) {
	t.Helper()
	berthAs(t, s, s.AdminToken, args...)
}

// berthAs runs a command line with the given token.
func berthAs(t testing.TB, s *daemontest.Server, token string, args ...string) string {
	t.Helper()
	var out, complaints bytes.Buffer
	if status := cli.Main(append([]string{"--addr", s.Addr, "--token", token}, args...), strings.NewReader(""), &out, &complaints); status != 0 {
		t.Fatalf("berth %q exited with %d: %s", args, status, &complaints)
	}
	return strings.TrimSpace(out.String())
}

func hold(t *testing.T, s *daemontest.Server, name, flags string) {
	t.Helper()
	berth(t, s, append([]string{"run", "-d", "--hold", "--name", name}, strings.Fields(flags)...)...)
}

func node(t *testing.T, s *daemontest.Server, id string) report.Node {
	t.Helper()
	n, err := s.Admin.Node(t.Context(), id)
	check(t, err)
	return n
}

func TestFleet(t *testing.T) {
	s := start(t, daemon.Config{})
	p := signIn(t, s.Admin)
	p.sees(".empty", "No nodes yet")
	s.AddNodes(4)
	hold(t, s, "db", "--cpu 7 --on NODE_ID=n3")
	berth(t, s, "node", "cordon", "n2")
	p.tiles("tile", "n2 n4 n1 n3") // by rack
	p.tiles("level-5", "n3")
	p.tiles("cordoned", "n2")
	p.sees(".stats", "3 up · 1 cordoned", "7 of 32")

	p.enter("[name=selector]", "rack=r1")
	p.tiles("lit", "n1 n3")
	p.sees(".legend li:has(.dim)", "does not match")
	p.lacks(".legend .absent")
	berth(t, s, "attr", "set", "n4", "rack=r1")
	p.tiles("lit", "n1 n3 n4")
	p.keys(" x")
	p.sees(".fault mark", "x")
	p.holds("[aria-invalid]", "rack=r1 x")
	p.lacks(".answer:not(.stale), .answer a")
	p.paste("[name=selector]", "rak=r1")
	p.sees(".answer", "0 of 4 nodes", "rack")
	p.lacks("[aria-invalid], .stale")

	p.paste("[name=selector]", "rack=r0")
	p.choose("[name=group]", "*")
	db, err := s.Admin.Job(t.Context(), client.Named("db"))
	check(t, err)
	p.choose("[name=colour]", "job:@"+db.ID)
	p.do(chromedp.Reload()) // the address holds the whole view
	p.sees(".group h3", "All nodes")
	p.tiles("level-3", "n3")
	p.tiles("lit", "n2")

	p.focus("[name=colour]", "")
	p.keys(kb.Tab + kb.Tab + kb.Tab + kb.ArrowRight + kb.ArrowRight)
	p.sees(".tip", "n3", "1 instance of db")
	p.keys(kb.Enter)
	p.sees("h1", "n3")

	p.do(chromedp.NavigateBack())
	berth(t, s, "node", "remove", "n1")
	p.tiles("tile", "n2 n3 n4")
}

func TestTheLegendNamesHollowTiles(t *testing.T) {
	s := start(t, daemon.Config{})
	check(t, s.Admin.AddNodes(t.Context(), []fleet.Node{{ID: "bare"}}, nil))
	p := signIn(t, s.Admin)
	for colour, meaning := range map[string]string{"cpu": "no CPU", "memory": "no memory", "gpu": "no GPU"} {
		p.choose("[name=colour]", colour)
		p.tiles("absent", "bare")
		p.sees(".legend li:has(.absent)", meaning)
	}
}

func TestNode(t *testing.T) {
	s := start(t, daemon.Config{})
	gpus := job.Resources{CPU: 8000, Memory: 32 << 30, GPU: 2000}
	check(t, s.Admin.AddNodes(t.Context(), []fleet.Node{{ID: "g1", Resources: gpus}, {ID: "g2", Resources: gpus}}, nil))
	berth(t, s, "attr", "set", "g1", "driver:VERSION=535.1")
	berth(t, s, "attr", "set", "g1", "driver=550.9")
	hold(t, s, "infer", "--gpu 0.25 --restart always --prefer-on driver")
	p := signIn(t, s.Admin)
	p.visit("#/nodes/g1")
	p.sees(".attributes tr", "driver 550.9 version admin")
	p.sees(".history li", "by admin", "driver 535.1 → 550.9")
	p.sees(".devices .cell", "0 25% infer/0 admin")
	p.sees(".instances tr", "infer/0", "Running")

	berth(t, s, "node", "cordon", "g1", "--device", "gpu=0")
	p.sees(".devices .cell", "0 Closed infer/0 admin")
	p.sees(".notice", "closed to new work: gpu=0")

	p.press("button", "Cordon")
	p.agree("Cordon", "No instance would")
	p.sees("h1", "Cordoned")

	p.press("button", "Drain")
	p.sees("dialog", "1 would move", "infer/0 g1 → g2")
	p.keys(kb.Escape)
	p.lacks("dialog")
	if node(t, s, "g1").Instances != 1 {
		t.Error("the preview moved the instance")
	}
	p.press("button", "Drain")
	p.agree("Drain")
	p.sees(".instances", "None is live")

	p.visit("#/nodes/g9")
	p.sees(".empty", "Not found", "g9")
}

func TestJobs(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(4)
	hold(t, s, "web", "--count 2 --label app:web --on rack=r1 --not-with app=db --spread rack")
	hold(t, s, "huge", "--cpu 9 --on rack=r0")
	p := signIn(t, s.Admin)
	p.press(".stats a", "1 waiting")
	p.sees(".jobs tbody tr:only-child", "huge", "Waiting", "0 of 1")
	p.press(".jobs a", "huge")
	p.sees(".lead", "Impossible")
	p.sees(".funnel li", "on rack=r0 −2 2")
	p.sees(".funnel .last-straw", "9 CPU", "−2 0")
	p.sees(".mends li", "8 CPU", "n2")

	p.visit("#/jobs/web")
	p.sees(".rules", "Must run on a node where rack is r1", "Never runs on a node with instances whose label app is db", "over each rack")
	if eval[bool](p, `() => [...document.querySelectorAll('.rules li > :first-child')].some((e) => {
		const range = new Range();
		range.selectNodeContents(e);
		return range.getClientRects().length > 1;
	})`) {
		t.Error("a rule's first word is broken over lines")
	}
	p.press(".instances a", "web/1")
	p.sees(".card", "Why it is there", "web/1 was placed on", "met on rack=r1")
	berth(t, s, "attr", "set", "n1", "rack=r7")
	p.sees(".drift li", "on n1", "rack=r1")
	p.enter("[name=count]", "3\r")
	p.agree("Scale", "1 would start", "web/2 on n3")
	p.sees(".heading", "3 of 3 instances placed")
	p.press("button", "Stop")
	p.agree("Stop", "3 would stop")
	p.sees("h1", "Stopped")
	p.lacks(".heading button")
}

func TestARolloutShowsOnItsJobAndInTheList(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(4)
	const service = "--count 2 --restart always --on "
	hold(t, s, "web", service+"rack=r0")
	p := signIn(t, s.Admin)
	p.visit("#/jobs/web")
	p.sees(".heading", "2 of 2 instances placed")
	p.lacks(".rollout")

	hold(t, s, "web", service+"rack=r7")
	p.sees(".rollout", "Rollover", "Blocked", "0 moved, 2 still of an earlier version", "rack=r7")
	p.lacks(".job > .slot > .notice") // the reason has moved into the card
	p.visit("#/jobs")
	p.sees(".jobs tbody tr", "web", "Rollover", "Blocked", "0 moved, 2 still of an earlier version", "rack=r7")

	berth(t, s, "attr", "set", "n1", "rack=r7")
	p.lacks(".rollout")
	p.visit("#/jobs/web")
	p.sees(".rollout", "Rollover", "Done", "2 moved", "ended")
	p.lacks(".rollout .notice")

	berth(t, s, "node", "drain", "n1", "--detach")
	p.sees(".rollout", "Drain", "Blocked", "0 moved")
}

func TestAPreviewLeavesTheNextRunOfItsNameAlone(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	p := signIn(t, s.Admin)
	for _, verb := range []string{"Stop", "Scale"} {
		name := strings.ToLower(verb)
		hold(t, s, name, "")
		p.visit("#/jobs/" + name)
		p.press("button", verb)
		p.sees("dialog", verb+" "+name)
		berth(t, s, "stop", name)
		hold(t, s, name, "--count 3")
		p.press("dialog button", verb)
		p.agree("Cancel", map[string]string{"Stop": previewedAgain, "Scale": "has ended"}[verb])
		status, err := s.Admin.Job(t.Context(), client.Named(name))
		check(t, err)
		if status.Active != 3 {
			t.Errorf("%s left the next run %d of its 3 instances", verb, status.Active)
		}
	}
}

func TestLinksAndActionsStayWithTheirOwnersJob(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	ann := s.Token(client.TokenRequest{Name: "ann", Role: client.RoleUser})
	bob := s.Token(client.TokenRequest{Name: "bob", Role: client.RoleUser})
	submit := func(c *client.Client) {
		_, err := c.Submit(t.Context(), job.Job{Name: "build", Hold: true})
		check(t, err)
	}
	asAnn, asBob := s.Client(client.Options{Token: ann}), s.Client(client.Options{Token: bob})
	submit(asAnn)
	admins := signIn(t, s.Admin)
	admins.visit("#/jobs/build")
	admins.sees(".heading", "submitted by ann")
	check(t, asAnn.Stop(t.Context(), client.Named("build")))
	submit(asBob)
	admins.sees(".heading", "Stopped", "submitted by ann")
	admins.lacks(".heading button")

	// For Ann the name means her own job, and every link to Bob's must still lead to his.
	p := signIn(t, asAnn)
	for page, link := range map[string]string{"#/jobs": ".jobs a", "#/nodes/n1": ".instances a"} {
		p.visit(page)
		p.press(link, "build")
		p.sees(".heading", "Running", "submitted by bob")
		p.sees(".instances tr", "build/0", "Running")
	}
	p.press(".heading a", "Show on the map")
	p.tiles("level-3", "n1")
	p.visit("#/jobs/build")
	p.sees(".heading", "Stopped", "submitted by ann")
}

func TestANodesTroublesAndLostOutputAreShown(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	hold(t, s, "db", "")
	p := signIn(t, s.Admin)
	// A full disk is hard to come by here, so its signs are put into the server's replies.
	p.until(`() => {
		const parse = JSON.parse;
		const signs = { fault: 'its disk is full', accounts: ['ann'], lostOutput: '2048', flags: [32] };
		const revive = (key, value) => (Object.hasOwn(signs, key) ? signs[key] : value);
		JSON.parse = (text) => parse(text, revive);
		Response.prototype.json = async function () { return JSON.parse(await this.text()); };
		return true;
	}`)
	berth(t, s, "attr", "set", "n1", "changed")
	p.tiles("faulty", "n1")
	p.visit("#/nodes/n1")
	p.sees("h1", "Faulty")
	p.sees(".notice", "takes no commands", "its disk is full")
	p.sees(".notice", "only for admins", "account ann")
	p.sees(".instances tr", "2 KiB of its output was not kept")
}

func TestAttributes(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(5)
	berth(t, s, "attr", "set", "n1,n2", "speed:NUMBER=1")
	hold(t, s, "slow", "--on speed<5,rack=r1")
	hold(t, s, "fast", "--on speed>5")
	p := signIn(t, s.Admin)
	p.press("nav a", "Attributes")
	p.sees("[data-name=rack]", "2 values on all 5 nodes", "r1 3 r0 2")

	p.paste(".editor [name=selector]", "rack=r1")
	p.enter("[name=name]", "speed")
	p.enter("[name=value]", "ten\r")
	p.sees(".fault", "NUMBER")
	p.holds("[aria-invalid]", "ten")

	p.enter("[name=value]", "10\r")
	p.sees("dialog", "Set speed on 3 nodes", "1 would start fast/0", "1 would drift slow/0 on n1")
	if got := node(t, s, "n1").Attributes["speed"]; got != "1" {
		t.Errorf("the preview set speed to %s", got)
	}
	p.agree("Apply")
	p.sees("[data-name=speed]", "number", "10 3 1 1")

	p.choose("[name=operation]", "remove")
	p.press("button", "Preview")
	p.agree("Apply", "Remove speed on 3 nodes")
	p.sees(".uniform li", "speed 1 1 node")
}

func TestAnEditOutlastsAReload(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	p := signIn(t, s.Admin)
	p.visit("#/attributes")
	typed := [][2]string{{"[name=selector]", "rack=r1"}, {"[name=name]", "note"}, {"[name=value]", "a&b #1"}, {"[name=find]", "rack"}}
	for _, field := range typed {
		p.paste(field[0], field[1])
	}
	p.do(chromedp.Reload())
	for _, field := range typed {
		p.holds(field[0], field[1])
	}
}

func TestTryAPlacement(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(6)
	hold(t, s, "db", "--label app:db --on NODE_ID=n1")
	p := signIn(t, s.Admin)
	p.press("nav a", "Try")
	p.enter(".rule input", "ra"+kb.ArrowDown+kb.Enter+"=")
	p.sees(".suggestions", "r0 3 nodes r1 3 nodes")
	p.keys(kb.ArrowUp + kb.Enter)
	p.holds(".rule input", "rack=r1")

	const second = ".rule:nth-child(2) "
	p.press("button", "Add a rule")
	p.choose(second+"select", "not-with")
	p.enter(second+"input", "app=")
	p.sees(second+".fault", "Expected a value")
	p.keys(kb.Escape + kb.ArrowDown + kb.ArrowDown + kb.Enter)
	p.holds(second+"input", "app=db")
	p.tiles("chosen", "n3")
	p.tiles("level-3", "n5")

	p.enter("[name=memory]", "4")
	p.holds("[aria-invalid]", "4")
	p.keys("Gi")
	p.enter("[name=count]", "100001")
	p.holds("[aria-invalid]", "100001")
	p.enter("[name=count]", "2")
	p.enter("[name=name]", "new")
	p.tiles("chosen", "n3 n5")
	p.press("button", "Submit")
	p.agree("Submit", "new/0 on n3", "new/1 on n5")
	p.sees("h1", "new", "Running")
}
