package leader

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var admin = cluster.Caller{Name: "admin", Admin: true}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// start runs a server until stop is called or the test ends.
func start(t testing.TB, config store.Config, address string) (l *Leader, stop func()) {
	t.Helper()
	s, err := store.Open(t.Context(), config)
	must(t, err)
	l, err = New(t.Context(), s, Config{Address: address})
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- l.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		s.Close()
	})
	t.Cleanup(stop)
	must(t, l.Ready(t.Context()))
	return l, stop
}

func startAlone(t testing.TB) *Leader {
	l, _ := start(t, store.Config{Dir: t.TempDir()}, "alone")
	return l
}

func addNode(id string) func(*cluster.Cluster) error {
	return func(c *cluster.Cluster) error {
		return c.AddNodes(admin, nil, []fleet.Node{{ID: id, Resources: job.Resources{CPU: 1_000_000_000, Memory: 1 << 50}}})
	}
}

func submit(j job.Job) func(*cluster.Cluster) error {
	return func(c *cluster.Cluster) error {
		j.Hold = true
		_, err := c.Submit(admin, []job.Job{j}, false)
		return err
	}
}

func nodes(t testing.TB, l *Leader) (ids []string) {
	t.Helper()
	must(t, l.Do(t.Context(), func(c *cluster.Cluster) error {
		list, _, err := c.Nodes("", cluster.Page{})
		for _, n := range list {
			ids = append(ids, n.ID)
		}
		return err
	}))
	return ids
}

func instances(t testing.TB, l *Leader, name string) (list []report.Instance) {
	t.Helper()
	must(t, l.Do(t.Context(), func(c *cluster.Cluster) (err error) {
		list, _, err = c.Instances(admin, cluster.InstanceQuery{Job: name}, cluster.Page{})
		return err
	}))
	return list
}

// block occupies the loop until release is called.
func block(t *testing.T, l *Leader) (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	go func() {
		_ = l.Do(context.Background(), func(*cluster.Cluster) error { close(entered); <-released; return nil })
	}()
	<-entered
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func TestWhatWasAnsweredIsThereAfterARestart(t *testing.T) {
	config := store.Config{Dir: t.TempDir()}
	l, stop := start(t, config, "a")
	var mu sync.Mutex
	var acknowledged []string
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := range 10_000 {
				id := fmt.Sprintf("n%d-%d", client, i)
				if err := l.Do(t.Context(), addNode(id)); err != nil {
					if !errors.Is(err, ErrUnavailable) {
						t.Error(err)
					}
					return
				}
				mu.Lock()
				acknowledged = append(acknowledged, id)
				mu.Unlock()
			}
		})
	}
	eventually(t, "there is some load", func() bool { return l.Revision() > 30 })
	stop()
	clients.Wait()

	again, _ := start(t, config, "a")
	slices.Sort(acknowledged)
	if got := nodes(t, again); !slices.Equal(slices.Sorted(slices.Values(got)), acknowledged) {
		t.Errorf("%d nodes were acknowledged, and %d are there", len(acknowledged), len(got))
	}
	if again.ClusterID() != l.ClusterID() || again.Revision() < l.Revision() {
		t.Errorf("cluster %s at %d became %s at %d", l.ClusterID(), l.Revision(), again.ClusterID(), again.Revision())
	}
}

func TestWaitingRequestsShareCommitsAndReadsMakeNone(t *testing.T) {
	l := startAlone(t)
	release := block(t, l)
	var clients sync.WaitGroup
	for i := range 200 {
		clients.Go(func() {
			if err := l.Do(t.Context(), addNode(fmt.Sprint("n", i))); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "all are queued", func() bool { return l.Status().Queued == 200 })
	release()
	clients.Wait()
	commits := l.Status().Commits
	if len(nodes(t, l)) != 200 || commits > 100 || l.Status().Commits != commits {
		t.Errorf("%d nodes in %d commits, and %d after reading", len(nodes(t, l)), commits, l.Status().Commits)
	}
}

func TestARequestThatWasGivenUpNeverRuns(t *testing.T) {
	l := startAlone(t)
	release := block(t, l)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- l.Do(ctx, addNode("late")) }()
	eventually(t, "it is queued", func() bool { return l.Status().Queued == 1 })
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	release()
	if got := nodes(t, l); len(got) != 0 {
		t.Error("it ran:", got)
	}
}

func TestATimerFiresWithNoRequestToPromptIt(t *testing.T) {
	l := startAlone(t)
	must(t, l.Do(t.Context(), addNode("n1")))
	before := l.Revision()
	must(t, l.Do(t.Context(), submit(job.Job{Name: "brief", TimeLimit: time.Second})))
	eventually(t, "the timer's change is committed", func() bool { return l.Revision() >= before+2 })
	if got := instances(t, l, "brief"); got[0].Ended.IsZero() {
		t.Errorf("it is %s", got[0].State)
	}
}

func TestAPanicDropsItsChangesAndKeepsTheTerm(t *testing.T) {
	l := startAlone(t)
	must(t, l.Do(t.Context(), addNode("before")))
	term, err := l.Term(t.Context())
	must(t, err)
	err = l.Update(t.Context(), func(tx Tx) error {
		tx.Put("half", []byte("done"))
		_ = addNode("half")(tx.Cluster)
		panic("oops")
	})
	if err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "nothing was changed") {
		t.Fatalf("got %v, which should say not to retry", err)
	}
	must(t, l.Do(t.Context(), addNode("later")))
	if got := nodes(t, l); !slices.Equal(got, []string{"before", "later"}) || term.Err() != nil {
		t.Errorf("nodes %v, term %v", got, term.Err())
	}
	if r, err := l.Record(t.Context(), "half"); r.Value != nil || err != nil {
		t.Errorf("record %q, %v", r.Value, err)
	}
}

func TestAFullStoreRefusesNewWorkAndLetsItBeFreed(t *testing.T) {
	l, _ := start(t, store.Config{Dir: t.TempDir(), Quota: 16 << 20}, "a")
	must(t, l.Do(t.Context(), submit(job.Job{Name: "old"})))
	const filled = 100
	for i := range filled {
		must(t, l.Update(t.Context(), func(tx Tx) error { tx.Put(fmt.Sprint(i), noise(128<<10)); return nil }))
	}
	change := func(r Request, fn func(*cluster.Cluster) error) error {
		_, err := l.Once(t.Context(), r, func(c *cluster.Cluster) ([]byte, error) { return nil, fn(c) })
		return err
	}
	eventually(t, "new work is refused before it runs", func() bool {
		ran := false
		err := change(Request{}, func(*cluster.Cluster) error { ran = true; return nil })
		return errors.Is(err, ErrFull) && !ran && l.Status().Full
	})
	instances(t, l, "old")
	must(t, change(Request{Frees: true}, func(c *cluster.Cluster) error { return c.Stop(admin, "old", nil) }))
	must(t, l.Update(t.Context(), func(tx Tx) error {
		for i := range filled {
			tx.Put(fmt.Sprint(i), nil)
		}
		return nil
	}))
	eventually(t, "new work is taken", func() bool { return change(Request{}, addNode("new")) == nil })
}

func TestARestoreStartsOneNewEpoch(t *testing.T) {
	l := startAlone(t)
	must(t, l.Do(t.Context(), addNode("n1")))
	var backup bytes.Buffer
	must(t, l.Backup(t.Context(), &backup))
	must(t, l.Do(t.Context(), submit(job.Job{Name: "lost"})))
	lost := instances(t, l, "lost")[0].ID

	config := store.Config{Dir: t.TempDir()}
	s, err := store.Open(t.Context(), config)
	must(t, err)
	must(t, s.Restore(t.Context(), &backup))
	s.Close()
	restored, stop := start(t, config, "b")
	must(t, restored.Do(t.Context(), submit(job.Job{Name: "lost"})))
	if got := instances(t, restored, "lost")[0]; got.ID == lost || got.Node != "n1" || restored.ClusterID() != l.ClusterID() {
		t.Errorf("instance %s on %q after %s, in cluster %s after %s", got.ID, got.Node, lost, restored.ClusterID(), l.ClusterID())
	}
	stop()
	again, _ := start(t, config, "b")
	if nodes(t, again); again.Status().Commits != 0 {
		t.Error("the next start made an epoch too")
	}
}

func TestAnUnreadableRecordStopsTheServer(t *testing.T) {
	s, err := store.Open(t.Context(), store.Config{Dir: t.TempDir()})
	must(t, err)
	defer s.Close()
	w, err := s.Campaign(t.Context(), "", func(string) {})
	must(t, err)
	var b store.Batch
	b.Put("x/strange", []byte("?"))
	must(t, errors.Join(w.Load(nil), w.Commit(&b)))
	w.Resign()
	l, err := New(t.Context(), s, Config{})
	must(t, err)
	if err := l.Run(t.Context()); !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), "x/strange") {
		t.Fatal(err)
	}
	if err := l.Ready(t.Context()); !errors.Is(err, store.ErrUnusable) {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}
