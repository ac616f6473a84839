package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/berth/berth/internal/server/store/storetest"
)

func eachKind(t *testing.T, quota int64, test func(*testing.T, Config)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, Config{Dir: t.TempDir(), Quota: quota})
	})
	t.Run("external", func(t *testing.T) {
		t.Parallel()
		etcd := storetest.Start(t, 1, func(c *embed.Config) { c.QuotaBackendBytes = quota })
		test(t, Config{Endpoints: etcd.Endpoints()})
	})
}

func TestChurnFarPastTheQuotaFits(t *testing.T) {
	eachKind(t, 10<<20, func(t *testing.T, config Config) {
		s, m := open(t, config), model{}
		w := lead(t, s, m)
		for i := range 250 {
			must(t, m.commit(w, record{fmt.Sprintf("k%04d", i), noise(100 << 10)}, record{fmt.Sprintf("k%04d", i-5), nil}))
			eventually(t, "the log is merged", func() bool { return !w.mergeDue() })
		}
		m.check(t, w)
	})
}

func TestANearlyFullStoreAsksForRestraintUntilRecordsGo(t *testing.T) {
	eachKind(t, 16<<20, func(t *testing.T, config Config) {
		s, m := open(t, config), model{}
		w := lead(t, s, m)
		var deletions []record
		for i := range 100 {
			deletions = append(deletions, record{key: fmt.Sprintf("k%03d", i)})
			must(t, m.commit(w, record{deletions[i].key, noise(chunkSize)}))
			if i%4 == 3 {
				must(t, w.merge(t.Context()))
				w.compactAndShrink()
			}
		}
		eventually(t, "the store says that it is nearly full", func() bool { return w.Room() != nil })
		wantError(t, w.Room(), ErrFull, "quota of 16 MiB")
		must(t, m.commit(w, deletions...))
		eventually(t, "there is room", func() bool { return w.Room() == nil })
		m.check(t, w)
	})
}

// etcd applies the write that crosses its quota and reports an error, so the
// check that matters is that the store holds just the commits that returned nil.
func TestAFullQuotaRefusesCleanlyAndARaisedOneIsTheWayBack(t *testing.T) {
	config, m := Config{Dir: t.TempDir(), Quota: 2 << 20}, model{}
	s := open(t, config)
	w := lead(t, s, m)
	var err error
	for i := 0; err == nil && i < 100; i++ {
		err = m.commit(w, record{fmt.Sprint("k", i), noise(100 << 10)})
	}
	wantError(t, err, ErrFull, "raise the quota")
	w.Resign()
	s.Close()

	config.Quota = 64 << 20
	w = lead(t, open(t, config), m)
	must(t, m.commit(w, record{"more", noise(1 << 20)}))
	m.check(t, w)
}

func TestAnAlarmRaisedByHistoryDoesNotBlockTheElection(t *testing.T) {
	eachKind(t, 2<<20, func(t *testing.T, config Config) {
		s := open(t, config)
		var err error
		for i := 0; err == nil && i < 10_000; i++ {
			_, err = s.client.Put(t.Context(), s.prefix+constantKeys+"churn", string(noise(100<<10)))
		}
		if !isNoSpace(err) {
			t.Fatal("etcd did not fill up:", err)
		}
		must(t, model{}.commit(lead(t, s, nil), record{"k", []byte("v")}))
	})
}

func TestAFullDiskRefusesUntilThereIsSpace(t *testing.T) {
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	var free atomic.Int64
	free.Store(diskReserve - 1)
	s.freeDisk = func() (int64, error) { return free.Load(), nil }
	w := lead(t, s, m)
	wantError(t, w.Room(), ErrFull, "free some space")
	must(t, m.commit(w, record{"from the reserve", []byte("v")}))

	free.Store(diskFloor - 1)
	wantError(t, m.commit(w, record{"refused", []byte("v")}), ErrFull, "31 MiB free")
	if _, err := s.Campaign(t.Context(), "", func(string) {}); !errors.Is(err, ErrFull) {
		t.Fatal("campaigned on a full disk:", err)
	}
	free.Store(1 << 30)
	must(t, lead(t, s, m).Room())
}

func TestTheWriteAheadLogIsTrimmedAndWhatIsLeftOpens(t *testing.T) {
	t.Parallel()
	config, m := Config{Dir: t.TempDir()}, model{}
	s := open(t, config)
	w := lead(t, s, m)
	segments := func() []string {
		names, err := filepath.Glob(filepath.Join(config.Dir, "etcd/member/wal/*.wal"))
		must(t, err)
		return names
	}
	first := segments()[0]
	for range 300 {
		must(t, m.commit(w, record{"large", noise(100 << 10)}))
	}
	eventually(t, "the first segment is removed", func() bool {
		must(t, m.commit(w, record{"small", noise(1)})) // etcd lets go of segments only every so many entries
		return segments()[0] != first
	})
	w.Resign()
	s.Close()
	lead(t, open(t, config), m)
}
