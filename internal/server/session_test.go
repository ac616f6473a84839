package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server/store/storetest"
)

// visitor sends what a browser on the console's page would.
type visitor struct {
	t      *testing.T
	s      *daemontest.Server
	header http.Header
}

func (v visitor) with(name, value string) visitor {
	v.header = v.header.Clone()
	v.header.Set(name, value)
	return v
}

func (v visitor) request(method, path, contentType, body string) *http.Request {
	r := request(v.t, v.s, "", method, path, contentType, strings.NewReader(body))
	r.Header = v.with("Content-Type", contentType).header
	return r
}

func (v visitor) expect(method, path string, status int, part string) {
	v.t.Helper()
	if got, text := send(v.t, http.DefaultClient, v.request(method, path, "application/json", "{}")); got != status || !strings.Contains(text, part) {
		v.t.Errorf("%s %s gave %d %s; want %d with %q", method, path, got, text, status, part)
	}
}

func arrive(t *testing.T, s *daemontest.Server, token string) visitor {
	link, err := s.Client(client.Options{Token: token}).ConsoleLink(t.Context())
	check(t, err)
	_, ticket, _ := strings.Cut(link, "ticket=")
	return visitor{t, s, http.Header{"Origin": {"http://" + s.Addr}, "Berth-Ticket": {ticket}}}
}

func (v visitor) signIn() visitor {
	v.t.Helper()
	reply, err := http.DefaultClient.Do(v.request("POST", "/session", "", ""))
	check(v.t, err)
	defer reply.Body.Close()
	cookies := reply.Cookies()
	if len(cookies) != 1 || !cookies[0].HttpOnly || cookies[0].SameSite != http.SameSiteStrictMode || cookies[0].Secure {
		v.t.Fatalf("signing in gave %s and %v", reply.Status, cookies)
	}
	return v.with("Cookie", cookies[0].Name+"="+cookies[0].Value).with("Berth-Session-Key", reply.Header.Get("Berth-Session-Key"))
}

// endsWith checks that end closes a stream that v has open, and v's session.
func (v visitor) endsWith(end func()) {
	v.t.Helper()
	reply, err := http.DefaultClient.Do(v.request("POST", api+"WatchFleet", "application/connect+json", envelope("{}")))
	check(v.t, err)
	defer reply.Body.Close()
	end()
	if rest, err := io.ReadAll(reply.Body); err != nil || !strings.Contains(string(rest), `"full":`) || !strings.Contains(string(rest), `"unauthenticated"`) {
		v.t.Errorf("the stream ended with %q, %v", rest, err)
	}
	v.expect("POST", api+"GetInfo", 401, "")
}

func TestBrowserSessionsOnTheLeaderAndBehindAFollower(t *testing.T) {
	t.Parallel()
	etcd := daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	leader := daemontest.Start(t, daemon.Config{Etcd: etcd})
	for _, s := range []*daemontest.Server{leader, daemontest.Start(t, daemon.Config{Etcd: etcd})} {
		token := leader.Token(client.TokenRequest{Name: "alice", Role: client.RoleUser})
		stranger := arrive(t, s, token)
		stranger.with("Origin", "http://127.0.0.1:1").expect("POST", "/session", 403, "another site")
		v := stranger.signIn()
		stranger.expect("POST", "/session", 401, "has been used")

		v.expect("POST", api+"GetInfo", 200, "alice")
		v.expect("POST", api+"Cordon", 403, "needs the role admin")
		v.expect("POST", api+"CreateTicket", 403, "only a token")
		v.with("Origin", "http://127.0.0.1:1").expect("POST", api+"Submit", 403, "another site")
		v.with("Sec-Fetch-Site", "same-site").expect("POST", api+"Submit", 403, "another site")
		v.with("Cookie", "").expect("POST", api+"GetInfo", 401, "")
		v.with("Berth-Session-Key", "").expect("POST", api+"GetInfo", 401, "")
		v.with("Berth-Session-Key", "guess").expect("POST", api+"GetInfo", 401, "")
		v.endsWith(func() { v.expect("DELETE", "/session", 204, "") })

		unused := arrive(t, s, token)
		arrive(t, s, token).signIn().endsWith(func() { check(t, leader.Admin.RevokeToken(t.Context(), token)) })
		unused.expect("POST", "/session", 401, "revoked")
	}
}

func TestATokenHasOnlySoManyLinks(t *testing.T) {
	s := start(t)
	first, second := arrive(t, s, s.AdminToken), arrive(t, s, s.AdminToken)
	for range 63 {
		arrive(t, s, s.AdminToken)
	}
	first.expect("POST", "/session", 401, "has expired")
	second.signIn()
}

func TestTheConsoleIsServedUnderAStrictPolicy(t *testing.T) {
	s := start(t)
	reply, err := http.DefaultClient.Do(request(t, s, "", "GET", "/", "", nil))
	check(t, err)
	defer reply.Body.Close()
	policy := reply.Header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	expect(t, s, "GET", "/static/", "", "", 404, "not found")
}
