package web_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
)

const markup = `<img src=x onerror="alert(1)"><u>&amp;`

func TestMarkupStaysTextAndLogsAreLive(t *testing.T) {
	agent := daemontest.Agent("here")
	agent.Script = filepath.Join(t.TempDir(), "facts")
	check(t, os.WriteFile(agent.Script, []byte("#!/bin/sh\necho 'NODE_ATTRIBUTE:<u>'\n"), 0o700))
	s := start(t, daemon.Config{Agent: agent})
	s.AddNodes(1)
	berth(t, s, "attr", "set", "here", "rack="+markup)
	gate := filepath.Join(t.TempDir(), "gate")
	berth(t, s, "run", "-d", "--name", "talk", "--time-limit", "3m", "--label", "tag:"+markup, "--prefer-on", `rack="<u>"`, "--",
		"sh", "-c", `echo "$0"; until [ -e "$1" ]; do sleep 0.1; done; printf '1%%\r\033[1mdone é\033[0m\n' >&2`, markup, gate)
	p := signIn(t, s.Admin)
	isText := func(css string) {
		t.Helper()
		p.sees(css, markup)
		p.lacks("main img, main u")
	}
	isText(".group h3")
	p.enter("[name=selector]", "rack=")
	p.sees(".suggestions", "<img src=x")
	p.paste("[name=selector]", markup)
	isText(".fault")
	p.visit("#/nodes/here")
	p.sees(".notice", `"<u>"`) // the script's warning
	isText(".attributes td")
	isText(".history")
	p.visit("#/nodes/" + url.PathEscape("<u>"))
	p.sees(".empty", "<u>")
	p.visit("#/attributes")
	isText("[data-name=rack]")
	p.press("[data-name=rack] a", "<img")
	p.tiles("lit", "here")

	p.visit("#/jobs/talk")
	p.sees(".rules", "<u>")
	isText("dl")
	isText(".log")
	check(t, os.WriteFile(gate, nil, 0o600))
	p.until(`() => document.querySelector('.log .stderr')?.textContent === 'done é'`)
	p.sees("h1", "Succeeded")
}

func TestEachRoleIsOfferedOnlyWhatItMayDo(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(2)
	berth(t, s, "run", "-d", "--name", "db", "--", "true")
	p := newTab(t)
	p.do(chromedp.Navigate("http://" + s.Addr + "/#/nodes/n1"))
	for _, who := range []struct {
		role    client.Role
		offered string
	}{
		{client.RoleViewer, "Copy"},
		{client.RoleUser, "Copy Submit…"},
		{client.RoleAdmin, "Cordon… Drain… Force drain… Remove… Scale… Stop… Preview… Copy Submit…"},
	} {
		p.paste("[name=token]", s.Token(client.TokenRequest{Name: "someone", Role: who.role}))
		p.keys("\r")
		p.sees(".who", "someone", string(who.role))
		var offered []string
		for _, page := range [][2]string{{"#/jobs", "tbody tr"}, {"#/nodes/n1", ".attributes"}, {"#/jobs/db", ".lead"}, {"#/attributes", ".spread"}, {"#/try", ".verdict"}} {
			p.visit(page[0])
			p.sees(page[1])
			offered = append(offered, eval[[]string](p, `() => [...document.querySelectorAll('main .actions > button, main .editor button')].map((e) => e.textContent)`)...)
		}
		if got := strings.Join(offered, " "); got != who.offered {
			t.Errorf("a %s is offered %q, want %q", who.role, got, who.offered)
		}
		p.press("button", "Sign out")
	}
}

func TestASessionFromItsLinkToItsEnd(t *testing.T) {
	dir := t.TempDir()
	s := start(t, daemon.Config{DataDir: dir})
	s.AddNodes(1)
	token := s.Token(client.TokenRequest{Name: "vera", Role: client.RoleViewer})
	link := berthAs(t, s, token, "ui", "--no-open")
	p := newTab(t)
	p.do(chromedp.Navigate(link))
	p.tiles("tile", "n1")
	if visible := eval[string](p, `() => location.hash + document.cookie`); visible != "#/fleet" {
		t.Errorf("the address and the cookies that a script can read are %q", visible)
	}
	late := newTab(t)
	late.do(chromedp.Navigate(link))
	late.sees(".door", "Not signed in: this link has been used")

	s.Stop()
	p.sees(".banner", "does not answer")
	p.tiles("tile", "n1")
	s = daemontest.Start(t, daemon.Config{DataDir: dir, Listen: s.Addr})
	s.AddNodes(2)
	p.tiles("tile", "n2 n1")
	p.sees(".pulse", "Live")

	check(t, s.Admin.RevokeToken(t.Context(), token))
	p.sees(".door", "revoked")
}

func TestNoPageOverflowsANarrowWindow(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(3)
	long := strings.Repeat("long", 40)
	berth(t, s, "attr", "set", "n1", "rack="+long, long+"=1")
	hold(t, s, long, "--cpu 9 --on rack="+long)
	p := signIn(t, s.Admin)
	p.do(chromedp.EmulateViewport(360, 700))
	for page, ready := range map[string]string{"fleet?select=rack": ".lit", "nodes/n1": ".history", "jobs": "td", "jobs/" + long: ".mends", "attributes": ".spread", "try?rule=on+" + long: ".funnel"} {
		p.visit("#/" + page)
		p.sees(ready)
		if extra := eval[int](p, `() => document.documentElement.scrollWidth - document.documentElement.clientWidth`); extra > 0 {
			t.Errorf("%.20s is %d pixels too wide", page, extra)
		}
	}
}
