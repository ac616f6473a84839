package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/internal/server/store/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type server struct {
	*Authority
	t     testing.TB
	admin token.Token
	stop  func()
}

func start(t testing.TB, config store.Config) server {
	t.Helper()
	s, err := store.Open(t.Context(), config)
	must(t, err)
	l, err := leader.New(t.Context(), s, leader.Config{Address: config.Dir})
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- l.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		defer s.Close()
		must(t, <-done)
	})
	t.Cleanup(stop)
	a, err := Open(t.Context(), l)
	must(t, err)
	admin, err := a.AdminToken(t.Context(), filepath.Join(config.Dir, "admin.token"))
	must(t, err)
	return server{a, t, admin, stop}
}

func startAlone(t testing.TB) server { return start(t, store.Config{Dir: t.TempDir()}) }

func (s server) identity(t token.Token) Identity {
	s.t.Helper()
	id, err := s.Authenticate(s.t.Context(), "Bearer "+t.String())
	must(s.t, err)
	return id
}

func (s server) as(t token.Token) context.Context {
	s.t.Helper()
	return NewContext(s.t.Context(), s.identity(t))
}

func (s server) create(g Grant) token.Token {
	s.t.Helper()
	t, _, err := s.Create(s.as(s.admin), "", g)
	must(s.t, err)
	return t
}

func (s server) refuses(text, why string) {
	s.t.Helper()
	if _, err := s.Authenticate(s.t.Context(), text); !errors.Is(err, ErrUnauthenticated) || !strings.Contains(err.Error(), why) {
		s.t.Errorf("got %v, want a refusal with %q", err, why)
	}
}

func TestATokenKeepsItsGrantAcrossARestartAndIsStoredHashed(t *testing.T) {
	config := store.Config{Dir: t.TempDir()}
	s := start(t, config)
	caps := cluster.Caps{
		Resources:   map[string]int64{"cpu": 1, "memory": 2, "gpu": 0, "board": 4},
		MaxPriority: new(0), TimeLimit: time.Hour, Restricted: true, Tolerate: []string{"ci"}, Mutual: true,
	}
	alice := s.create(Grant{Name: "alice", Role: User, UnixUser: "alice2", Caps: caps, TTL: time.Hour})
	s.stop()

	again := start(t, config)
	id := again.identity(alice)
	if want := (cluster.Caller{Name: "alice", UnixUser: "alice2", Caps: caps}); !reflect.DeepEqual(id.Caller(), want) || id.Expires.Sub(id.Created) != time.Hour {
		t.Errorf("got %+v", id)
	}
	if again.admin != s.admin || !again.identity(s.admin).Caller().Admin || alice.CA != again.Digest() {
		t.Error("the admin's token or the certificate authority changed")
	}
	stored, err := again.leader.Records(t.Context(), "")
	must(t, err)
	if all := fmt.Sprintf("%s %+v", stored, id); !strings.Contains(all, alice.ID) || strings.Contains(all, alice.Secret) || strings.Contains(all, s.admin.Secret) {
		t.Error("a secret is stored or printed")
	}
	if list, err := again.List(again.as(s.admin)); len(list) != 2 || list[0].Name != "admin" || list[1].TokenID != alice.ID {
		t.Errorf("listed %+v, %v", list, err)
	}
}

func TestBadTokensAreRefusedWithTheCause(t *testing.T) {
	s := startAlone(t)
	s.refuses("", "no token")
	s.refuses("Bearer ", "no token")
	s.refuses("Bearer hunter2", "not a Berth token")
	s.refuses(token.Token{ID: s.admin.ID, Secret: token.New("").Secret}.String(), "unknown")
	s.refuses(token.New(s.Digest()).String(), "unknown")
	s.refuses(token.New(strings.Repeat("a", len(s.Digest()))).String(), "another cluster")
	s.refuses(s.create(Grant{Name: "brief", Role: Viewer, TTL: time.Nanosecond}).String(), "expired at")
}

func TestAuthenticatingDoesNotWaitForTheWriter(t *testing.T) {
	s := startAlone(t)
	must(t, s.leader.Do(t.Context(), func(*cluster.Cluster) error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := s.Authenticate(ctx, s.admin.String())
		return err
	}))
}

func TestStreamsEndWithTheirToken(t *testing.T) {
	s := startAlone(t)
	bind := func(id Identity) context.Context {
		ctx, cancel := id.Bind(t.Context())
		t.Cleanup(cancel)
		return ctx
	}
	ends := func(ctx context.Context, class error, why string) {
		t.Helper()
		<-ctx.Done()
		if err := context.Cause(ctx); !errors.Is(err, class) || !strings.Contains(err.Error(), why) {
			t.Errorf("ended with %v, want %q", err, why)
		}
	}
	alice, bob := s.create(Grant{Name: "alice", Role: User}), s.create(Grant{Name: "bob", Role: User, TTL: time.Hour})
	late, other := s.identity(alice), bind(s.identity(bob))
	stream := bind(late)
	must(t, s.Revoke(s.as(s.admin), alice.String()))
	ends(stream, ErrUnauthenticated, "revoked")
	ends(bind(late), ErrUnauthenticated, "revoked")
	s.refuses(alice.String(), "revoked")
	if err := s.Revoke(s.as(s.admin), alice.String()); refusal.ClassOf(err) != refusal.NotFound || strings.Contains(err.Error(), alice.Secret) {
		t.Error(err)
	}

	expiring := s.identity(bob)
	expiring.Expires = time.Now().Add(time.Millisecond)
	ends(bind(expiring), ErrUnauthenticated, "expired")
	must(t, other.Err())
	s.stop()
	ends(other, leader.ErrUnavailable, "shutting down")
}

func TestARetriedCreateGivesTheSameToken(t *testing.T) {
	s := startAlone(t)
	grant := Grant{Name: "ci", Role: User}
	first, _, err := s.Create(s.as(s.admin), "r1", grant)
	must(t, err)
	if second, _, err := s.Create(s.as(s.admin), "r1", grant); second != first {
		t.Errorf("the retry got %s, %v", second.ID, err)
	}
	if _, _, err := s.Create(s.as(s.admin), "r1", Grant{Name: "ci", Role: Admin}); refusal.ClassOf(err) != refusal.Conflict {
		t.Errorf("another grant under the same id: %v", err)
	}
	if other, _, err := s.Create(s.as(s.create(Grant{Name: "admin", Role: Admin})), "r1", grant); err != nil || other.ID == first.ID {
		t.Errorf("another admin's request got %s, %v", other.ID, err)
	}
}

func TestOnlyAdminsManageTokensAndOnlySoundOnes(t *testing.T) {
	s := startAlone(t)
	for _, role := range []Role{Viewer, User, Node} {
		ctx := s.as(s.create(Grant{Name: "x", Role: role}))
		_, _, created := s.Create(ctx, "", Grant{Name: "x", Role: Viewer})
		_, listed := s.List(ctx)
		for _, err := range []error{created, listed, s.Revoke(ctx, s.admin.ID)} {
			if refusal.ClassOf(err) != refusal.Denied {
				t.Errorf("%s: %v", role, err)
			}
		}
	}
	for want, g := range map[string]Grant{
		"not a role":      {Name: "x", Role: "root"},
		"needs the name":  {Role: User},
		"cannot name":     {Name: "a\nb", Role: User},
		"cannot last":     {Name: "x", Role: User, TTL: -1},
		"speaks for a":    {Name: "x", Role: User, Node: "n1"},
		"a node's id":     {Role: Node, Node: "n\x00"},
		"takes no Unix":   {Name: "x", Role: Viewer, UnixUser: "x"},
		"Unix account":    {Name: "x", Role: User, UnixUser: "-x"},
		"caps bind only":  {Name: "x", Role: Admin, Caps: cluster.Caps{TimeLimit: 1}},
		"on a job's time": {Name: "x", Role: User, Caps: cluster.Caps{TimeLimit: -1}},
	} {
		if _, _, err := s.Create(s.as(s.admin), "", g); refusal.ClassOf(err) != refusal.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", g, err)
		}
	}
}

func TestLongExpiredTokensAreDropped(t *testing.T) {
	s := startAlone(t)
	old := record{ID: "old", Expires: time.Now().Add(-keepExpired - time.Minute)}
	must(t, s.leader.Deposit(t.Context(), tokenKeys+old.ID, old.encode()))
	s.create(Grant{Name: "recent", Role: User, TTL: 1})
	s.create(Grant{Name: "new", Role: User})
	if list, err := s.List(s.as(s.admin)); len(list) != 3 || list[0].Name != "admin" {
		t.Errorf("listed %+v, %v", list, err)
	}
}

func TestALostOrRevokedAdminTokenIsReplaced(t *testing.T) {
	s := startAlone(t)
	path := filepath.Join(t.TempDir(), "admin.token")
	issue := func() token.Token {
		got, err := s.AdminToken(t.Context(), path)
		must(t, err)
		text, _ := os.ReadFile(path)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || string(bytes.TrimSpace(text)) != got.String() || s.identity(got).Role != Admin {
			t.Fatalf("the file is %v, %v", info, err)
		}
		return got
	}
	first := issue()
	must(t, s.Revoke(s.as(s.admin), first.ID))
	if issue() == first {
		t.Error("the revoked token came back")
	}
}

func TestAFollowerGetsAnAdminTokenAndTheSameAuthority(t *testing.T) {
	endpoints := storetest.Start(t, 1, nil).Endpoints()
	first := start(t, store.Config{Dir: t.TempDir(), Endpoints: endpoints})
	second := start(t, store.Config{Dir: t.TempDir(), Endpoints: endpoints})
	if first.identity(second.admin).Role != Admin || first.Digest() != second.Digest() {
		t.Error("the two servers disagree")
	}
	if _, err := second.Authenticate(t.Context(), first.admin.String()); !errors.Is(err, leader.ErrNotLeader) {
		t.Error(err)
	}
}

func BenchmarkAuthenticate(b *testing.B) {
	s := startAlone(b)
	header := "Bearer " + s.admin.String()
	for b.Loop() {
		if _, err := s.Authenticate(b.Context(), header); err != nil {
			b.Fatal(err)
		}
	}
}
