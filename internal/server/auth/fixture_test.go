package auth

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/job"
)

var writeFixture = flag.Bool("write-fixture", false, "write the data directory of the present format to testdata; never replace that of a released format")

var fixtureCaps = map[string]int64{"cpu": 8000, "gpu": 0}

func fixture(format int) string { return fmt.Sprintf("testdata/format%d.zip", format) }

// This is the lowest package that sees every kind of stored data, so the test of all of them is here.
func TestDataOfEveryFormatSoFarStillOpens(t *testing.T) {
	if *writeFixture {
		makeFixture(t)
	}
	for format := 1; format <= store.Format; format++ {
		archive, err := zip.OpenReader(fixture(format))
		must(t, err)
		defer archive.Close()
		dir := t.TempDir()
		must(t, os.CopyFS(dir, archive))
		checkFixture(t, dir, dir)

		backup, err := archive.Open("backup")
		must(t, err)
		restored := t.TempDir()
		restore(t, restored, backup)
		checkFixture(t, restored, dir)
	}
}

func restore(t *testing.T, dir string, backup io.Reader) {
	s, err := store.Open(t.Context(), store.Config{Dir: dir})
	must(t, err)
	defer s.Close()
	must(t, s.Restore(t.Context(), backup))
}

func checkFixture(t *testing.T, dir, tokens string) {
	text, err := os.ReadFile(filepath.Join(tokens, "alice.token"))
	must(t, err)
	alice, err := token.Parse(string(text))
	must(t, err)
	s := start(t, store.Config{Dir: dir})
	if id := s.identity(alice); id.Name != "alice" || id.UnixUser != "alice" || !maps.Equal(id.Caps.Resources, fixtureCaps) || alice.CA != s.Digest() {
		t.Errorf("alice is %+v", id)
	}
	must(t, s.leader.Do(t.Context(), func(c *cluster.Cluster) error {
		db, err := c.Job(cluster.Caller{Admin: true}, "db")
		if err != nil || db.Owner != "alice" || db.Active != 2 || db.Waiting != 1 || len(db.Spec.Affinities) != 1 {
			return fmt.Errorf("db is %+v: %w", db, err)
		}
		if nodes, _, err := c.Nodes("disk=ssd", cluster.Page{}); len(nodes) != 2 {
			return fmt.Errorf("%d nodes have the attribute: %w", len(nodes), err)
		}
		return nil
	}))
}

func makeFixture(t *testing.T) {
	dir, s := t.TempDir(), startAlone(t)
	alice := s.create(Grant{Name: "alice", Role: User, UnixUser: "alice", Caps: cluster.Caps{Resources: fixtureCaps}})
	must(t, os.WriteFile(filepath.Join(dir, "alice.token"), []byte(alice.String()), 0o600))
	must(t, s.leader.Do(t.Context(), func(c *cluster.Cluster) error {
		var nodes []fleet.Node
		for i, disk := range []string{"ssd", "ssd", "hdd"} {
			nodes = append(nodes, fleet.Node{ID: fmt.Sprint("n", i), Resources: job.Resources{CPU: 1000, Memory: 1 << 30}, Attributes: []fleet.Attribute{{Name: "disk", Value: disk}}})
		}
		return c.AddNodes(s.identity(s.admin).Caller(), nil, nodes)
	}))
	// A restore writes the base, so what follows is in the log, and the fixture has both.
	var backup bytes.Buffer
	must(t, s.leader.Backup(t.Context(), &backup))
	restore(t, dir, &backup)
	s = start(t, store.Config{Dir: dir})

	onSSD, err := affinity.ParseRule("on", "disk=ssd")
	must(t, err)
	_, err = s.leader.Once(t.Context(), leader.Request{Caller: "alice", ID: "first"}, func(c *cluster.Cluster) ([]byte, error) {
		_, err := c.Submit(s.identity(alice).Caller(), []job.Job{{Name: "db", Count: 3, Hold: true, Resources: job.Resources{CPU: 1000}, Affinities: []affinity.Rule{onSSD}}}, false)
		return []byte("answer"), err
	})
	must(t, err)
	must(t, s.leader.Backup(t.Context(), &backup))
	must(t, os.WriteFile(filepath.Join(dir, "backup"), backup.Bytes(), 0o600))
	s.stop()

	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	must(t, os.WriteFile(fixture(store.Format), data.Bytes(), 0o644))
}
