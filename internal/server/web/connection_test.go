package web_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server/store/storetest"
)

// followsAndActs checks both directions: a change from elsewhere shows, and one from the page is made.
func followsAndActs(t *testing.T, p *tab, s *daemontest.Server) {
	t.Helper()
	s.AddNodes(2)
	p.tiles("tile", "n2 n1")
	p.visit("#/nodes/n1")
	p.press("button", "Cordon")
	p.agree("Cordon")
	p.sees("h1", "Cordoned")
}

func TestAPageSaysWhenItIsOutOfDate(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(2)
	link := newLink(t, s.Addr)
	p := signInAt(newTab(t), s, "http://"+link.addr)
	hasNoMatches := func() {
		t.Helper()
		p.sees(".answer", "yet to say")
		p.lacks(".tile.lit")
		p.sees(".pulse", "Offline")
		p.sees(".banner", "does not answer", "as of")
	}
	p.paste("[name=selector]", "rack=r1")
	p.tiles("lit", "n1")

	resume := link.pause()
	p.paste("[name=selector]", "rack=r0")
	hasNoMatches()
	resume()
	p.tiles("lit", "n2")
	p.sees(".pulse", "Live")

	s.Stop()
	p.paste("[name=selector]", "rack=r1")
	hasNoMatches()
}

func TestTheListOfJobsShowsNoRowsOfAnEarlierFilter(t *testing.T) {
	s := start(t, daemon.Config{})
	hold(t, s, "patient", "")
	link := newLink(t, s.Addr)
	p := signInAt(newTab(t), s, "http://"+link.addr)
	p.visit("#/jobs")
	p.rows(1, "patient")
	resume := link.pause()
	p.press(".tabs button", "Failed")
	p.lacks(".jobs tbody, .tabs small")
	resume()
	p.sees(".empty", "No job fits")
	p.sees(".tabs", "All1", "Failed0")
}

func TestATooltipFollowsItsNode(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	p := signIn(t, s.Admin)
	p.focus("a.tile", "")
	p.sees(".tip", "n1", "0 instances")
	hold(t, s, "db", "")
	p.sees(".tip", "n1", "1 instance")
}

// The name is mapped to loopback, but the browser checks the certificate and
// treats the cookie as it would for any host. e2e/reliability has two real ones.
func TestTLSUnderAnotherHostsName(t *testing.T) {
	s := start(t, daemon.Config{Advertise: "berth.test"})
	certutil := needProgram(t, "this needs certutil: install the package libnss3-tools", "certutil")
	rotate := func(r client.RotationRequest) {
		_, err := s.Admin.RotateAuthority(t.Context(), r)
		check(t, err)
	}
	rotate(client.RotationRequest{}) // so the browser must find its authority in the middle of the chain
	info, err := s.Admin.Info(t.Context())
	check(t, err)
	home := t.TempDir()
	authority, store := filepath.Join(home, "ca.pem"), filepath.Join(home, ".pki", "nssdb")
	check(t, os.WriteFile(authority, []byte(info.CACertificate), 0o600))
	check(t, os.MkdirAll(store, 0o700))
	for _, args := range [][]string{{"-N", "--empty-password"}, {"-A", "-n", "berth", "-t", "C,,", "-i", authority}} {
		if out, err := exec.Command(certutil, append(args, "-d", "sql:"+store)...).CombinedOutput(); err != nil {
			t.Fatalf("certutil: %v: %s", err, out)
		}
	}
	origin := "https://" + s.Advertised
	if err := chromedp.Do(newTab(t).ctx, chromedp.Navigate(origin)); err == nil {
		t.Error("a browser without the authority trusts the server")
	}

	trusting, stop, err := launch(needChromium(t), "HOME="+home)
	t.Cleanup(stop)
	check(t, err)
	p := signInAt(openTab(trusting, t), s, origin)
	followsAndActs(t, p, s)
	// The session outlasts the authority that it began under.
	rotate(client.RotationRequest{Finish: true})
	rotate(client.RotationRequest{})
	p.do(chromedp.Reload())
	p.sees("h1", "n1")
	p.press("button", "Sign out")
	p.sees(".door", "Sign in")
}

// startNginx serves a server with nginx's defaults, but for passing on the Host header under the name console.test.
func startNginx(t *testing.T, to string) (port int) {
	nginx := needProgram(t, "this needs the package nginx", "nginx", "/usr/sbin/nginx")
	// nginx takes over the sockets that NGINX lists, so no other test can get the port first.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	socket, err := listener.File()
	check(t, err)
	defer socket.Close()
	dir := t.TempDir()
	// Only root needs the user, for its workers to reach dir. For others, nginx ignores it.
	config := fmt.Sprintf(`daemon off; user root; pid nginx.pid; error_log stderr crit; events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server { listen %[1]s; server_name console.test; location / { proxy_pass http://%[2]s; proxy_set_header Host $http_host; } }
	server { listen %[1]s; server_name careless.test; location / { proxy_pass http://%[2]s; } }
}`, listener.Addr(), to)
	check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	check(t, syscall.SetNonblock(int(socket.Fd()), true))
	cmd := exec.Command(nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = []string{"NGINX=3;"}, []*os.File{socket}, t.Output()
	check(t, cmd.Start())
	t.Cleanup(func() {
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func TestBehindAReverseProxy(t *testing.T) {
	dir := t.TempDir()
	s := start(t, daemon.Config{DataDir: dir})
	port := startNginx(t, s.Addr)
	careless := newTab(t)
	careless.do(chromedp.Navigate(linkAt(t, s, fmt.Sprint("http://careless.test:", port))))
	careless.sees(".door", "pass the Host header on")

	p := signInAt(newTab(t), s, fmt.Sprint("http://console.test:", port))
	followsAndActs(t, p, s)

	p.press("button", "Uncordon")
	p.sees("dialog", "Uncordon n1")
	s.Stop()
	p.sees(".pulse", "Offline")
	p.press("dialog button", "Uncordon")
	p.sees("dialog .fault", "may or may not", "HTTP 502")
	daemontest.Start(t, daemon.Config{DataDir: dir, Listen: s.Addr})
	p.sees(".pulse", "Live")
	p.agree("Uncordon")
	p.sees("button", "Cordon…")
}

func TestATabOutlastsAChangeOfLeader(t *testing.T) {
	t.Parallel()
	needBrowser(t)
	members := storetest.Start(t, 1, nil)
	etcd := daemon.Etcd{Endpoints: members.Endpoints()}
	first := daemontest.Start(t, daemon.Config{Etcd: etcd})
	second := daemontest.Start(t, daemon.Config{Etcd: etcd})
	third := daemontest.Start(t, daemon.Config{Etcd: etcd})
	first.AddNodes(1)
	onFirst, onSecond, onThird := signIn(t, first.Admin), signIn(t, second.Admin), signIn(t, third.Admin)
	onSecond.visit("#/nodes/n1")
	onSecond.press("button", "Cordon")
	onSecond.sees("dialog", "Cordon n1")

	// The leader is deposed, and lives on.
	check(t, members.ExpireLeases())
	third.AddNodes(2)
	onFirst.tiles("tile", "n2 n1")
	onThird.tiles("tile", "n2 n1")
	onSecond.agree("Cordon") // the promise was another leader's
	onFirst.tiles("cordoned", "n1")

	// Whichever leads now, one of these is the end of a leader.
	first.Stop()
	second.Stop()
	third.AddNodes(3)
	onThird.tiles("tile", "n2 n1 n3")
	onThird.sees(".pulse", "Live")
	onFirst.sees(".pulse", "Offline")
}

func TestASignInThatExpiresLeadsBackToItsPage(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	p := newTab(t)
	p.do(chromedp.Navigate("http://" + s.Addr + "/#/nodes/n1"))
	// On a slow machine, the token may expire before it is used.
	for life := 2 * time.Second; ; life *= 2 {
		p.paste("[name=token]", s.Token(client.TokenRequest{Name: "vera", Role: client.RoleViewer, TTL: life}))
		p.keys("\r")
		p.sees(".door .notice, .door .fault", "expired")
		if eval[bool](p, `() => document.querySelector('.door .notice') !== null`) {
			break
		}
		p.do(chromedp.Reload())
	}
	p.do(chromedp.Navigate(linkAt(t, s, "http://"+s.Addr)))
	p.sees("h1", "n1")

	// A cookie that expires leaves the open stream alone.
	p.sees(".pulse", "Live")
	_, err := chromedp.Call(p.ctx, network.ClearBrowserCookies, cdp.Empty{})
	check(t, err)
	berth(t, s, "node", "cordon", "n1")
	p.sees(".door", "session has ended")
}

func TestALinkLeadsToTheAddressThatWasShared(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(2)
	shared := newTab(t)
	shared.do(chromedp.Navigate("http://" + s.Addr + "/#/fleet?select=rack=r0"))
	shared.sees(".door", "Sign in")
	link := linkAt(t, s, "http://"+s.Addr)
	opened := openTab(shared.ctx, t)
	opened.do(chromedp.Navigate(link))
	opened.tiles("lit", "n2")

	opened.do(chromedp.Navigate(link))
	opened.sees(".toast", "still signed in as admin", "has been used")
	opened.holds("[name=selector]", "")
}
