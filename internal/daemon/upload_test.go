package daemon_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server/store/storetest"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func upload(t *testing.T, c *client.Client, content []byte) client.Uploaded {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "in"), content, 0o644))
	uploaded, err := c.Upload(t.Context(), dir, nil)
	check(t, err)
	return uploaded
}

func storedUploads(s *daemontest.Server) []string {
	found, _ := filepath.Glob(filepath.Join(s.DataDir, "uploads", "[0-9a-f]*-????????????????*"))
	return found
}

func TestAnUploadOutlastsTheLeader(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	etcd := daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	leader := daemontest.Start(t, daemon.Config{Etcd: etcd})
	follower := daemontest.Start(t, daemon.Config{Etcd: etcd})
	c := follower.Admin
	upload(t, c, nil)
	daemontest.Eventually(t, "the follower is in touch", func() bool { return len(storedUploads(follower)) == 1 })

	content := make([]byte, 6<<20)
	rand.Read(content)
	first := upload(t, c, content)
	if len(storedUploads(follower)) != 2 {
		t.Fatal("the upload was answered before the follower had it")
	}
	if again := upload(t, c, content); first.Known || !again.Known || again.Digest != first.Digest {
		t.Errorf("got %+v, and then %+v", first, again)
	}
	_, err := c.Submit(ctx, job.Job{Name: "copy", Upload: first.Digest, Command: []string{"cp", "in", "out"}})
	check(t, err)
	leader.Stop()

	// The node fetches, and the user downloads, through a server that does not lead.
	daemontest.Eventually(t, "the follower leads", func() bool {
		info, err := c.Info(ctx)
		return err == nil && info.Leader == follower.Advertised
	})
	third := daemontest.Start(t, daemon.Config{Etcd: etcd, Agent: daemontest.Agent("here")})
	if ended, err := c.Wait(ctx, client.Named("copy")); err != nil || ended.State != report.Succeeded {
		t.Fatalf("got %+v, %v", ended, err)
	}
	instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.Named("copy")}))
	check(t, err)
	local := t.TempDir()
	_, err = third.Admin.Download(ctx, instances[0].ID, client.Download{Path: "out", Dir: local, Name: "got"})
	check(t, err)
	if got, _ := os.ReadFile(filepath.Join(local, "got")); string(got) != string(content) {
		t.Errorf("%d bytes came back, of %d", len(got), len(content))
	}
}

func TestALeaderThatMissedAnUploadGetsItFromAFollower(t *testing.T) {
	t.Parallel()
	config := daemon.Config{Etcd: daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}, DownAfter: 200 * time.Millisecond}
	old := daemontest.Start(t, config)
	_, err := old.Admin.Submit(t.Context(), job.Job{Upload: upload(t, old.Admin, nil).Digest, Command: []string{"true"}})
	check(t, err)
	old.Stop()
	fresh := daemontest.Start(t, config)
	old.Restart()
	daemontest.Eventually(t, "the new leader has the upload", func() bool { return len(storedUploads(fresh)) == 1 })
}

func TestAnInstanceThatWaitsForALostUploadCanBeStopped(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	check(t, s.Admin.Cordon(ctx, []string{"here"}))
	_, err := s.Admin.Submit(ctx, job.Job{Name: "lost", Upload: upload(t, s.Admin, nil).Digest, Command: []string{"true"}})
	check(t, err)
	check(t, os.Remove(storedUploads(s)[0]))
	check(t, s.Admin.Uncordon(ctx, []string{"here"}))
	daemontest.Eventually(t, "the instance has a supervisor", func() bool {
		found, _ := filepath.Glob(filepath.Join(s.DataDir, "instances", "i-*", "lock"))
		return len(found) > 0
	})
	check(t, s.Admin.Stop(ctx, client.Named("lost")))
	if ended, err := s.Admin.Wait(ctx, client.Named("lost")); err != nil || ended.State != report.Stopped {
		t.Fatalf("got %+v, %v", ended, err)
	}
}
