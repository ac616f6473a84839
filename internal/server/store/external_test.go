package store

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/berth/berth/internal/server/store/storetest"
)

func TestAFollowerKnowsTheLeaderAndTakesOverWhenItDies(t *testing.T) {
	t.Parallel()
	config, m := Config{Endpoints: storetest.Start(t, 1, nil).Endpoints()}, model{}
	old := lead(t, open(t, config), m)
	must(t, m.commit(old, record{"k", []byte("v")}))

	var followed string
	w, err := open(t, config).Campaign(t.Context(), "there", func(leader string) {
		if leader != "" {
			followed = leader
			old.end(errCrash) // it stops renewing, and does not resign
		}
	})
	must(t, err)
	defer w.Resign()
	if m.check(t, w); followed != "here" {
		t.Errorf("followed %q", followed)
	}
}

func TestALeaderThatHasNotHeardOfItsSuccessorCanNeitherWriteNorRead(t *testing.T) {
	t.Parallel()
	config := Config{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	s := open(t, config)
	for name, try := range map[string]func(*Writer) error{
		"commit":  func(w *Writer) error { return model{}.commit(w, record{"stale", []byte("x")}) },
		"confirm": (*Writer).Confirm,
	} {
		// Its renewals never start, as if the process were paused.
		paused, err := s.putLeader(t.Context(), "paused")
		must(t, err)
		must(t, paused.Confirm())
		_, err = s.client.Revoke(t.Context(), paused.lease)
		must(t, err)
		next := lead(t, open(t, config), nil)
		if wantError(t, try(paused), ErrDeposed, ""); paused.Term().Err() == nil {
			t.Errorf("%s: the term goes on", name)
		}
		model{}.check(t, next)
		next.Resign()
	}
}

func TestNoCommitIsLostWithAMemberOfEtcd(t *testing.T) {
	t.Parallel()
	etcd, m := storetest.Start(t, 3, nil), model{}
	s := open(t, Config{Endpoints: etcd.Endpoints()})
	w := lead(t, s, m)
	stopped := make(chan struct{})
	for i := range 40 {
		if i == 10 {
			go func() { etcd.Stop(etcd.Leader()); close(stopped) }()
		}
		if i == 30 {
			<-stopped
		}
		// On a slow machine the lease may run out as well. A leader then loads and goes on.
		for m.commit(w, record{fmt.Sprint("k", i), []byte("v")}) != nil {
			w.Resign()
			eventually(t, "it leads again", func() bool {
				next, err := s.Campaign(t.Context(), "here", func(string) {})
				if w = next; err == nil {
					t.Cleanup(next.Resign)
				}
				return err == nil && w.Load(func(string, []byte) error { return nil }) == nil
			})
		}
	}
	m.check(t, w)
}

func TestClustersWithDifferentPrefixesShareAnEtcd(t *testing.T) {
	t.Parallel()
	endpoints := storetest.Start(t, 1, nil).Endpoints()
	must(t, model{}.commit(lead(t, open(t, Config{Endpoints: endpoints, Prefix: "/lab"}), nil), record{"k", []byte("v")}))
	lead(t, open(t, Config{Endpoints: endpoints, Prefix: "/lab2"}), nil)
}

func TestEtcdWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	info, err := transport.SelfCert(zap.NewNop(), t.TempDir(), []string{"127.0.0.1:0"}, 1, 2 /* for clients too */)
	must(t, err)
	info.TrustedCAFile = info.CertFile
	etcd := storetest.Start(t, 1, func(c *embed.Config) {
		c.ListenClientUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
		c.AdvertiseClientUrls, c.ClientTLSInfo, c.BcryptCost, c.EnableGRPCGateway = c.ListenClientUrls, info, 4, false
	})
	config := Config{Endpoints: etcd.Endpoints(), CAFile: info.CertFile, CertFile: info.CertFile, KeyFile: info.KeyFile}
	ctx, root := t.Context(), open(t, config).client
	did := func(_ any, err error) { t.Helper(); must(t, err) }
	for _, name := range []string{"root", "berth"} {
		did(root.UserAdd(ctx, name, "secret"))
		did(root.RoleAdd(ctx, name))
		did(root.UserGrantRole(ctx, name, name))
	}
	did(root.RoleGrantPermission(ctx, "berth", "/berth/", clientv3.GetPrefixRangeEnd("/berth/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	did(root.AuthEnable(ctx))

	_, err = Open(ctx, config)
	wantError(t, err, nil, "give a user and password")
	config.User, config.Password = "berth", "wrong"
	_, err = Open(ctx, config)
	wantError(t, err, nil, "give a user and password")

	config.Password = "secret"
	s, m := open(t, config), model{}
	w := lead(t, s, m)
	must(t, m.commit(w, record{"k", []byte("v")}))
	must(t, w.merge(ctx))
	_, err = s.compact(ctx)
	wantError(t, err, errCannotSee, "")
	s.config.MayCompact = true
	_, err = s.compact(ctx)
	wantError(t, err, errNotPermitted, "")
	m.check(t, w)

	config.Endpoints = []string{"http://127.0.0.1:0"}
	_, err = Open(ctx, config)
	wantError(t, err, nil, "write https://")
}

func TestAnEtcdThatDoesNotAnswerIsNamed(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := Open(ctx, Config{Endpoints: []string{"unix://" + t.TempDir() + "/none"}})
	wantError(t, err, nil, "/none does not answer")
}
