package store

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"testing"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/store/storetest"
)

func constant(text string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(text), nil }
}

// backedUp returns a backup of a store with a base, a log and a constant, and what a restore should load.
func backedUp(t *testing.T) ([]byte, model) {
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	_, err := s.Constant(t.Context(), "id", constant("original"))
	must(t, err)
	w := lead(t, s, m)
	for i := range 20 {
		must(t, m.commit(w, record{fmt.Sprint("k", i), noise(i * i * 1000)}))
	}
	must(t, w.merge(t.Context()))
	must(t, m.commit(w, record{"k3", nil}, record{"k4", []byte("newer")}))
	want := maps.Clone(m)
	want[RestoredKey] = []byte{}

	// A reader that stalls holds up neither commits nor merges, and sees none of them.
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(w.Backup(t.Context(), writer)) }()
	var data bytes.Buffer
	_, err = io.CopyN(&data, reader, 1)
	must(t, err)
	must(t, m.commit(w, record{"later", []byte("x")}))
	must(t, w.merge(t.Context()))
	_, err = io.Copy(&data, reader)
	must(t, err)
	return data.Bytes(), want
}

func TestABackupMovesAClusterToAnExternalEtcd(t *testing.T) {
	data, want := backedUp(t)
	s := open(t, Config{Endpoints: storetest.Start(t, 1, nil).Endpoints()})
	must(t, s.Restore(t.Context(), bytes.NewReader(data)))
	if id, err := s.Constant(t.Context(), "id", constant("fresh")); string(id) != "original" {
		t.Errorf("the constant is %q, %v", id, err)
	}
	w := lead(t, s, want)
	if w.Revision() < 1<<40 {
		t.Errorf("revision %d may be one that the lost cluster reached", w.Revision())
	}
	wantError(t, s.Restore(t.Context(), bytes.NewReader(data)), nil, "already holds a cluster")
	want.check(t, w)
}

func TestABadBackupChangesNothing(t *testing.T) {
	data, _ := backedUp(t)
	flipped := bytes.Clone(data)
	flipped[len(data)/2] ^= 1
	s := open(t, Config{Dir: t.TempDir()})
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "not a backup"},
		{noise(10_000), "not a backup"},
		{data[:20], "cut short"},
		{data[:len(data)-1], "cut short"},
		{append(bytes.Clone(data), '\n'), "altered"},
		{flipped, "altered"},
		{bytes.Replace(data, []byte("backup "+formatText), []byte("backup 9"), 1), "the backup has format 9"},
	} {
		err := s.Restore(t.Context(), bytes.NewReader(c.data))
		if wantError(t, err, nil, c.want); refusal.ClassOf(err) != refusal.Invalid {
			t.Errorf("%v is not a refusal", err)
		}
		wantError(t, CheckBackup(bytes.NewReader(c.data)), nil, c.want)
	}
	if n := count(t, s, ""); n != 1 {
		t.Errorf("etcd has %d keys, want only the format", n)
	}
}

func TestARestoreCutShortIsRefusedUntilItIsRunAgain(t *testing.T) {
	data, want := backedUp(t)
	s := open(t, Config{Dir: t.TempDir()})
	kv := injectFaults(s)
	kv.set(crashAfter(6))
	wantError(t, s.Restore(t.Context(), bytes.NewReader(data)), errCrash, "")
	kv.set(nil)
	_, err := s.Constant(t.Context(), "id", constant("fresh"))
	wantError(t, err, ErrUnusable, "run it again")
	wantError(t, campaign(t, s).Load(nil), ErrUnusable, "run it again")
	must(t, s.Restore(t.Context(), bytes.NewReader(data)))
	lead(t, s, want)
}
