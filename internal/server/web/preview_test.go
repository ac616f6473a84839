package web_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
)

const previewedAgain = "no longer what you were shown"

func expectActive(t *testing.T, s *daemontest.Server, name string, want int) {
	t.Helper()
	status, err := s.Admin.Job(t.Context(), client.Named(name))
	check(t, err)
	if status.Active != want {
		t.Fatalf("%s has %d instances placed; want %d", name, status.Active, want)
	}
}

func TestAForcedDrainThatWouldStopMoreIsPreviewedAgain(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(2)
	hold(t, s, "early", "--on NODE_ID=n1")
	p := signIn(t, s.Admin)
	p.visit("#/nodes/n1")
	p.press("button", "Force drain")
	p.sees("dialog", "1 would stop early/0")
	hold(t, s, "late", "--on NODE_ID=n1")
	p.press("dialog button", "Force drain")
	p.sees("dialog", previewedAgain, "2 would stop", "late/0")
	p.until(`() => document.activeElement.textContent === 'Cancel'`) // so that a second Enter agrees to nothing
	expectActive(t, s, "late", 1)

	hold(t, s, "elsewhere", "--on NODE_ID=n2")
	p.agree("Force drain")
	expectActive(t, s, "late", 0)
}

func TestAScalingOfAJobThatHasChangedIsPreviewedAgain(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	hold(t, s, "web", "--count 2")
	p := signIn(t, s.Admin)
	p.visit("#/jobs/web")
	p.enter("[name=count]", "3\r")
	p.sees("dialog", "1 would start")
	berth(t, s, "scale", "web", "7")
	p.press("dialog button", "Scale")
	p.sees("dialog", previewedAgain, "4 would stop")
	expectActive(t, s, "web", 7)
	p.agree("Scale")
	expectActive(t, s, "web", 3)
	berth(t, s, "scale", "web", "4")
	p.holds("[name=count]", "4")

	p.enter("[name=count]", "0\r")
	p.agree("Scale", "4 would stop")
	p.sees("h1 .badge", "Scaled to 0")
}

func TestAnEditSparesNodesThatItsPreviewDidNotShow(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(2)
	p := signIn(t, s.Admin)
	p.visit("#/attributes?where=rack=r1&name=note&value=old")
	p.press("button", "Preview")
	p.sees("dialog", "Set note on 1 node")
	berth(t, s, "attr", "set", "n2", "rack=r1")
	p.press("dialog button", "Apply")
	p.sees("dialog", previewedAgain, "Set note on 2 nodes", "n1, n2")
	if note, set := node(t, s, "n2").Attributes["note"]; set {
		t.Errorf("n2 got note=%s", note)
	}
}

func TestPreviewsGiveTheTrueEffect(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(3)
	berth(t, s, "attr", "set", "n3", "note=old")
	hold(t, s, "wide", "--count 5 --cpu 5")
	p := signIn(t, s.Admin)
	cancel := func(texts ...string) {
		t.Helper()
		p.agree("Cancel", texts...)
	}
	p.visit("#/jobs/wide")
	p.press("button", "Stop")
	cancel("3 would stop", "2 would leave the queue wide/3")
	p.enter("[name=count]", "4\r")
	cancel("1 would leave the queue wide/4")
	p.enter("[name=count]", "3000000000\r")
	p.until(`() => document.querySelector('[name=count]:invalid') !== null || document.body.innerText.includes('count: 3000000000 is not a whole number')`)

	p.visit("#/attributes?where=rack&action=remove&name=note")
	p.press("button", "Preview")
	cancel("Remove note on 1 node", "note on n3.")

	p.visit("#/nodes/n2")
	p.press("button", "Remove")
	p.sees("dialog", "1 would stop")
	p.lacks("dialog section + section")
	p.agree("Remove")
	expectActive(t, s, "wide", 2)
}

func TestAChangeThatIsUnderWayCannotSeemCancelled(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	link := newLink(t, s.Addr)
	p := signInAt(newTab(t), s, "http://"+link.addr)
	p.visit("#/nodes/n1")
	p.press("button", "Cordon")
	p.sees("dialog", "Cordon n1")
	resume := link.pause()
	p.press("dialog button", "Cordon")
	p.sees("dialog", "too late to cancel")
	p.sees("dialog button:disabled", "Cancel")
	p.keys(kb.Escape)
	p.sees("dialog[open]")
	p.keys(kb.Escape + kb.Escape) // the browser has the last word
	p.sees("dialog, .toast", "too late to cancel")
	resume()
	p.sees(".toast", "n1 is cordoned")
}

func TestAnEditsFaultsAndWarningsAreWhereTheyBelong(t *testing.T) {
	agent := daemontest.Agent("here")
	agent.Script = filepath.Join(t.TempDir(), "facts")
	check(t, os.WriteFile(agent.Script, []byte("#!/bin/sh\necho 'NODE_ATTRIBUTE:disk,STRING,hdd'\n"), 0o700))
	s := start(t, daemon.Config{Agent: agent})
	p := signIn(t, s.Admin)
	p.visit("#/attributes?where=nowhere&name=a+b&value=535.1")
	p.press("button", "Preview")
	p.holds("[aria-invalid]", "nowhere")
	p.paste(".editor [name=selector]", "disk")
	p.press("button", "Preview")
	p.holds("[aria-invalid]", "a b")
	p.enter("[name=name]", "driver\r")
	p.agree("Cancel", "look like numbers or versions, but are text: driver")

	p.enter("[name=name]", "disk")
	p.enter("[name=value]", "ssd\r")
	p.agree("Apply")
	p.visit("#/nodes/here")
	p.sees(".history li", "disk set to ssd, over the node’s own hdd")
}
