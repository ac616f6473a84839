package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
)

// browser is shared by all tests. Each has cookies and storage of its own in it.
var browser struct {
	once  sync.Once
	ctx   context.Context
	err   error
	close func()
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.close != nil {
		browser.close()
	}
}

// needProgram returns the first of some programs that is installed.
func needProgram(t testing.TB, advice string, names ...string) string {
	t.Helper()
	found := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if found >= 0 {
		return names[found]
	}
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return ""
}

func needChromium(t testing.TB) string {
	t.Helper()
	const advice = "this needs Chromium: install the package chromium, or set CHROMIUM to its program"
	return needProgram(t, advice, os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
}

// launch starts a browser for which every name under .test is this machine, though it takes it for another.
func launch(program string, env ...string) (ctx context.Context, stop func(), err error) {
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1"), chromedp.Env(env...))...)
	ctx, cancel := chromedp.NewContext(allocator)
	return ctx, func() { cancel(); release() }, chromedp.Do(ctx)
}

func needBrowser(t testing.TB) {
	t.Helper()
	program := needChromium(t)
	browser.once.Do(func() { browser.ctx, browser.close, browser.err = launch(program) })
	check(t, browser.err)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tab acts as a user does, with the mouse and the keyboard. It fails its test on
// any exception, and on anything that the content security policy blocks.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func newTab(t testing.TB) *tab {
	t.Helper()
	return openTab(browser.ctx, t, chromedp.WithNewBrowserContext())
}

// openTab, given a tab's context and no option, opens one that shares its cookies and storage.
func openTab(parent context.Context, t testing.TB, options ...chromedp.ContextOption) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(parent, options...)
	check(t, chromedp.Do(ctx))
	var reading sync.WaitGroup
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range messages {
			switch {
			case err != nil:
			case strings.HasPrefix(message.Text, "Failed to load resource"):
				t.Log(message.Text) // some tests mean a call to be refused or lost
			case strings.HasPrefix(message.Text, "The Cross-Origin-Opener-Policy header has been ignored"): // it is over plain HTTP, behind a proxy
			case message.Type == chromedp.ConsoleException || message.Type == "error":
				t.Errorf("the browser's console has: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() { cancel(); reading.Wait() })
	return &tab{t, ctx}
}

func signIn(t testing.TB, c *client.Client) *tab {
	t.Helper()
	link, err := c.ConsoleLink(t.Context())
	check(t, err)
	p := newTab(t)
	p.do(chromedp.Navigate(link))
	p.sees(".pulse", "Live")
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

// eval calls a JavaScript function, and waits for it if it is async.
func eval[T any](p *tab, function string, args ...any) T {
	p.t.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	check(p.t, err)
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
	check(p.t, err)
	return value
}

func (p *tab) until(function string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !eval[bool](p, function, args...); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("this never held: %s with %q\nThe page has:\n%.3000s", function, args, p.text("body"))
		}
	}
}

func (p *tab) visit(fragment string) {
	p.t.Helper()
	eval[bool](p, `(to) => new Promise((done) => { addEventListener('hashchange', () => done(true), {once: true}); location.hash = to; })`, fragment)
}

func (p *tab) text(css string) string {
	p.t.Helper()
	return eval[string](p, `(css) => document.querySelector(css).innerText`, css)
}

// sees waits until one element has all the texts.
func (p *tab) sees(css string, texts ...string) {
	p.t.Helper()
	p.until(`(css, texts) => [...document.querySelectorAll(css)].some((e) => (texts ?? []).every((text) => e.innerText.replace(/\s+/g, ' ').includes(text)))`, css, texts)
}

func (p *tab) lacks(css string) {
	p.t.Helper()
	p.until(`(css) => !document.querySelector(css)`, css)
}

// tiles waits until the tiles of a class are those of the ids, in the map's order.
func (p *tab) tiles(class, ids string) {
	p.t.Helper()
	p.until(`(css, ids) => [...document.querySelectorAll(css)].map((e) => e.dataset.node).join(' ') === ids`, "a."+class, ids)
}

// press moves the focus to the control that starts with the text, and presses Enter.
// Unlike a click at a point, that cannot miss when a live update moves the page.
func (p *tab) press(css, text string) {
	p.t.Helper()
	p.focus(css, text)
	p.keys("\r")
}

func (p *tab) focus(css, text string) {
	p.t.Helper()
	p.until(`(css, text) => {
		const e = [...document.querySelectorAll(css)].find((e) => e.textContent.startsWith(text));
		e?.focus();
		e?.select?.();
		return e === document.activeElement;
	}`, css, text)
}

func (p *tab) keys(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// enter types over what a field has.
func (p *tab) enter(css, text string) {
	p.t.Helper()
	p.focus(css, "")
	p.keys(text)
}

// paste is enter for text that is long, or that no keyboard has.
func (p *tab) paste(css, text string) {
	p.t.Helper()
	p.focus(css, "")
	eval[bool](p, `(text) => document.execCommand('insertText', false, text)`, text)
}

func (p *tab) holds(css, value string) {
	p.t.Helper()
	p.until(`(css, value) => document.querySelector(css)?.value === value`, css, value)
}

func (p *tab) choose(css, value string) {
	p.t.Helper()
	p.until(`(css, value) => {
		const e = document.querySelector(css);
		if (![...e?.options ?? []].some((option) => option.value === value)) return false;
		e.value = value;
		return e.dispatchEvent(new Event('change'));
	}`, css, value)
}

// agree accepts the preview, once it has the texts.
func (p *tab) agree(verb string, texts ...string) {
	p.t.Helper()
	p.sees("dialog", texts...)
	p.press("dialog button", verb)
	p.lacks("dialog")
}
