package store

import (
	"errors"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/berth/berth/internal/server/store/storetest"
)

func dialEtcd(t *testing.T, endpoints []string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// compacts has w do a round of its maintenance, and reports whether etcd lost history by it.
func compacts(t *testing.T, w *Writer) bool {
	t.Helper()
	before, err := w.store.client.Get(t.Context(), w.key(formatKey))
	must(t, err)
	must(t, model{}.commit(w, record{key: "absent"}))
	must(t, w.merge(t.Context()))
	w.compactAndShrink()
	_, err = w.store.client.Get(t.Context(), w.key(formatKey), clientv3.WithRev(before.Header.Revision))
	if !errors.Is(err, rpctypes.ErrCompacted) {
		must(t, err)
	}
	return err != nil
}

func TestCompactionStopsWhenAnotherTenantComes(t *testing.T) {
	t.Parallel()
	put := func(key string) func(*testing.T, []string) {
		return func(t *testing.T, endpoints []string) {
			_, err := dialEtcd(t, endpoints).Put(t.Context(), key, "v")
			must(t, err)
		}
	}
	cluster := func(prefix string) func(*testing.T, []string) {
		return func(t *testing.T, endpoints []string) { open(t, Config{Endpoints: endpoints, Prefix: prefix}) }
	}
	for name, arrive := range map[string]func(*testing.T, []string){
		"a key before Berth's":        put("\x00"),
		"a key after Berth's":         put("/registry/pods/a"),
		"a cluster beside the prefix": cluster("/berth2"),
		"a cluster within the prefix": cluster("/berth/lab"),
		"a key that came and went": func(t *testing.T, endpoints []string) {
			put("/lock")(t, endpoints)
			_, err := dialEtcd(t, endpoints).Delete(t.Context(), "/lock")
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := Config{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
			w := lead(t, open(t, config), nil)
			if !compacts(t, w) {
				t.Fatal("alone, it did not compact")
			}
			arrive(t, config.Endpoints)
			for range 2 {
				if compacts(t, w) {
					t.Fatal("it dropped another tenant's history")
				}
			}
			w.Resign()
			w = lead(t, open(t, config), nil)
			if compacts(t, w) {
				t.Fatal("after a restart, it dropped another tenant's history")
			}
			w.Resign()
			config.MayCompact = true
			if !compacts(t, lead(t, open(t, config), nil)) {
				t.Fatal("told that it may, it did not compact")
			}
		})
	}
}

func TestCompactionResumesOnceAnotherTenantsHistoryIsGone(t *testing.T) {
	t.Parallel()
	s := open(t, Config{Endpoints: storetest.Start(t, 1, nil).Endpoints()})
	w := lead(t, s, nil)
	_, err := s.client.Put(t.Context(), "/other", "v")
	must(t, err)
	gone, err := s.client.Delete(t.Context(), "/other")
	must(t, err)
	if compacts(t, w) {
		t.Fatal("it dropped another tenant's history")
	}
	_, err = s.client.Compact(t.Context(), gone.Header.Revision)
	must(t, err)
	if !compacts(t, w) {
		t.Fatal("alone again, it did not compact")
	}
}

// The namespace package is what etcd's proxy uses for --namespace.
func TestATenantThatANamespaceHidesKeepsItsHistory(t *testing.T) {
	t.Parallel()
	endpoints := storetest.Start(t, 1, nil).Endpoints()
	confined := dialEtcd(t, endpoints)
	confined.KV, confined.Watcher = namespace.NewKV(confined.KV, "ns"), namespace.NewWatcher(confined.Watcher, "ns")
	w := lead(t, open(t, Config{Endpoints: endpoints, Client: confined}), nil)
	_, err := dialEtcd(t, endpoints).Put(t.Context(), "/other", "v")
	must(t, err)
	if compacts(t, w) {
		t.Fatal("it dropped another tenant's history")
	}
}

func TestAFullSharedEtcdIsLeftAloneAndTheAdvisedStepsBringBerthBack(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	endpoints := storetest.Start(t, 1, func(c *embed.Config) { c.QuotaBackendBytes = 2 << 20 }).Endpoints()
	s, other := open(t, Config{Endpoints: endpoints}), dialEtcd(t, endpoints)
	first, err := other.Put(ctx, "/other", "first")
	for i := 0; err == nil && i < 10_000; i++ {
		_, err = other.Put(ctx, "/other", string(noise(100<<10)))
	}
	if !isNoSpace(err) {
		t.Fatal("etcd did not fill up:", err)
	}

	_, err = s.Campaign(ctx, "here", func(string) {})
	for _, advice := range []string{"'compact', 'defrag' and 'alarm disarm'", string(errOtherKeys), "--auto-compaction-retention", "--etcd-compact"} {
		wantError(t, err, ErrFull, advice)
	}
	old, err := other.Get(ctx, "/other", clientv3.WithRev(first.Header.Revision))
	must(t, err)
	alarms, err := other.AlarmList(ctx)
	must(t, err)
	if string(old.Kvs[0].Value) != "first" || len(alarms.Alarms) != 1 {
		t.Fatalf("the first value is %.20q, and the alarms are %v", old.Kvs[0].Value, alarms.Alarms)
	}

	did := func(_ any, err error) { t.Helper(); must(t, err) }
	did(other.Compact(ctx, old.Header.Revision, clientv3.WithCompactPhysical()))
	did(other.Defragment(ctx, endpoints[0]))
	did(other.AlarmDisarm(ctx, &clientv3.AlarmMember{}))
	must(t, model{}.commit(lead(t, s, nil), record{"k", []byte("v")}))
}
