package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, class error, text string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v; want %v with %q", err, class, text)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func open(t testing.TB, config Config) *Store {
	t.Helper()
	s, err := Open(t.Context(), config)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func campaign(t testing.TB, s *Store) *Writer {
	t.Helper()
	w, err := s.Campaign(t.Context(), "here", func(string) {})
	must(t, err)
	t.Cleanup(w.Resign)
	return w
}

// lead wins a term and checks that it finds exactly want.
func lead(t testing.TB, s *Store, want model) *Writer {
	t.Helper()
	w := campaign(t, s)
	want.check(t, w)
	return w
}

// A model is what the store should hold.
type model map[string][]byte

type record struct {
	key   string
	value []byte // nil deletes
}

func batchOf(list []record) *Batch {
	var b Batch
	for _, r := range list {
		b.Put(r.key, r.value)
	}
	return &b
}

func (m model) commit(w *Writer, records ...record) error {
	if err := w.Commit(batchOf(records)); err != nil {
		return err
	}
	for _, r := range records {
		if m[r.key] = r.value; r.value == nil {
			delete(m, r.key)
		}
	}
	return nil
}

func (m model) check(t testing.TB, w *Writer) {
	t.Helper()
	seen, last := map[string]bool{}, ""
	must(t, w.Load(func(key string, value []byte) error {
		if key < last {
			return fmt.Errorf("%q comes after %q", key, last)
		}
		last = key
		if want, ok := m[key]; !ok || seen[key] || value == nil || !bytes.Equal(value, want) {
			return fmt.Errorf("%q has %d bytes, want %d (expected %t, seen before %t)", key, len(value), len(want), ok, seen[key])
		}
		seen[key] = true
		return nil
	}))
	if len(seen) != len(m) {
		t.Fatalf("loaded %d records, want %d", len(seen), len(m))
	}
}

var allNoise = func() []byte {
	data := make([]byte, 8<<20)
	rand.Read(data)
	return data
}()

// noise does not compress. The same size gives the same bytes.
func noise(size int) []byte { return allNoise[size*7919%(4<<20):][:size] }

func count(t testing.TB, s *Store, keys string) int64 {
	t.Helper()
	got, err := s.client.Get(t.Context(), s.prefix+keys, clientv3.WithPrefix(), clientv3.WithCountOnly())
	must(t, err)
	return got.Count
}

// contents maps each file under dir to its bytes.
func contents(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	}))
	return files
}

func TestCommitsSurviveARestart(t *testing.T) {
	config, m := Config{Dir: filepath.Join(t.TempDir(), "store")}, model{}
	s := open(t, config)
	w := lead(t, s, m)
	must(t, m.commit(w, record{"a", []byte("1")}, record{"empty", []byte{}}, record{"gone", []byte("x")}, record{"a", []byte("2")}))
	must(t, m.commit(w, record{"gone", nil}, record{"never there", nil}))
	must(t, m.commit(w, record{"larger than etcd takes", noise(3 << 20)}))
	if len(s.etcd.Clients)+len(s.etcd.Peers) != 0 {
		t.Error("the embedded etcd listens")
	}
	for _, dir := range []string{config.Dir, filepath.Join(config.Dir, "etcd")} {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v; want mode 0700", dir, info, err)
		}
	}
	w.Resign() // which leaves the leader's key behind, as a crash does
	s.Close()

	w, err := open(t, config).Campaign(t.Context(), "new", func(leader string) {
		if leader != "" {
			t.Errorf("waited for the dead leader %q", leader)
		}
	})
	must(t, err)
	defer w.Resign()
	if m.check(t, w); w.Revision() != 3 {
		t.Errorf("revision %d, want 3", w.Revision())
	}
}

func TestASecondServerOnADirectoryIsRefused(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	open(t, config)
	_, err := Open(t.Context(), config)
	wantError(t, err, nil, "in use by another server")
}

func TestANewerFormatIsRefusedAndUntouched(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	s := open(t, config)
	_, err := s.client.Put(t.Context(), s.prefix+formatKey, "7")
	must(t, err)
	w := campaign(t, s)
	wantError(t, w.Load(nil), ErrUnusable, "has format 7")
	w.Resign()
	s.Close()
	_, err = Open(t.Context(), config)
	wantError(t, err, ErrUnusable, "has format 7")

	must(t, os.WriteFile(filepath.Join(config.Dir, "format"), []byte("8\n"), 0o600))
	before := contents(t, config.Dir)
	_, err = Open(t.Context(), config)
	wantError(t, err, ErrUnusable, "has format 8")
	for path, data := range contents(t, config.Dir) {
		if was, ok := before[path]; !ok || was != data {
			t.Errorf("%s changed", path)
		}
	}
}

func TestDamageIsReportedAndNotReadPast(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	w := lead(t, s, nil)
	for range 3 {
		must(t, model{}.commit(w, record{"k", []byte("some value")}))
	}
	got, err := s.client.Get(t.Context(), w.logKey(2))
	must(t, err)
	_, err = s.client.Put(t.Context(), w.logKey(2), strings.Replace(string(got.Kvs[0].Value), "some", "same", 1))
	must(t, err)
	wantError(t, w.Load(nil), ErrUnusable, "checksum")
	_, err = s.client.Delete(t.Context(), w.logKey(2))
	must(t, err)
	wantError(t, w.Load(nil), ErrUnusable, "is missing")
}

func TestABrokenDatabaseIsAnErrorNotACrash(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	open(t, config).Close()
	must(t, os.WriteFile(filepath.Join(config.Dir, "etcd/member/snap/db"), noise(64<<10), 0o600))
	_, err := Open(t.Context(), config)
	wantError(t, err, ErrUnusable, "restore a backup")
}

func TestAConstantIsMadeOnce(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	got, err := s.Constant(t.Context(), "id", func() ([]byte, error) {
		// Another server gets there in between.
		_, err := s.Constant(context.Background(), "id", func() ([]byte, error) { return []byte("first"), nil })
		return []byte("second"), err
	})
	if err != nil || string(got) != "first" {
		t.Fatalf("got %q, %v", got, err)
	}
}
