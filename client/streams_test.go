package client_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func puller[T any](t *testing.T, items iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(items)
	t.Cleanup(stop)
	return func() T {
		t.Helper()
		item, err, ok := next()
		if !ok || err != nil {
			t.Fatalf("the stream ended: %v", err)
		}
		return item
	}
}

func TestLogsAndAWaitOutlastARestart(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	lost := make(chan error, 10)
	c := s.Client(client.Options{DataDir: s.DataDir, OnDisconnect: func(err error) { lost <- err }})
	gate := filepath.Join(t.TempDir(), "gate")
	script := `echo before; echo grumble >&2; for i in $(seq 1200); do [ -e "$0" ] && break; sleep 0.1; done; seq 50000; exit 3`
	submit(t, c, job.Job{Name: "talk", Command: []string{"sh", "-c", script, gate}})
	ended := make(chan string)
	go func() {
		status, err := c.Wait(t.Context(), client.Named("talk"))
		if err != nil || status.ExitCode == nil {
			ended <- fmt.Sprint(status, err)
			return
		}
		ended <- fmt.Sprint(status.State, " ", *status.ExitCode)
	}()

	var stdout, stderr strings.Builder
	restarted := false
	for output, err := range c.Logs(t.Context(), client.LogQuery{Job: client.Named("talk"), Follow: true}) {
		if err != nil || output.Problem != "" || output.Dropped != 0 || output.Node != "here" {
			t.Fatalf("got %+v, %v", output, err)
		}
		map[bool]*strings.Builder{false: &stdout, true: &stderr}[output.Stderr].Write(output.Data)
		if !restarted && stdout.Len() > 0 && stderr.Len() > 0 {
			s.Stop()
			check(t, os.WriteFile(gate, nil, 0o600))
			s.Restart()
			restarted = true
		}
	}
	var want strings.Builder
	for i := range 50000 {
		fmt.Fprintln(&want, i+1)
	}
	if stdout.String() != "before\n"+want.String() || stderr.String() != "grumble\n" {
		t.Errorf("got %d bytes, %.40q..., and %q", stdout.Len(), stdout.String(), stderr.String())
	}
	if got := <-ended; got != "FAILED 3" {
		t.Errorf("the wait gave %s", got)
	}
	if len(lost) == 0 {
		t.Error("the loss of the server was not told")
	}
}

func TestLogsArePickedByJobIndexOrInstance(t *testing.T) {
	t.Parallel()
	c := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")}).Admin
	// The instances run in turn, so following has to take up each as it is placed.
	submit(t, c, job.Job{Name: "count", Count: 3, Resources: job.Resources{CPU: 8000}, Command: []string{"printenv", "BERTH_INDEX"}}, held(t, "idle"))
	check(t, c.Stop(t.Context(), client.Named("idle")))
	read := func(q client.LogQuery) string {
		lines := names(t, c.Logs(t.Context(), q), func(o client.Output) string { return string(o.Data) + o.Problem })
		slices.Sort(lines)
		return strings.Join(lines, "")
	}
	count := client.Named("count")
	if got := read(client.LogQuery{Job: count, Follow: true}); got != "0\n1\n2\n" {
		t.Errorf("following gave %q", got)
	}
	instances, err := client.Collect(c.Instances(t.Context(), client.InstanceQuery{Job: count}))
	check(t, err)
	for q, want := range map[client.LogQuery]string{
		{Job: count}:                "0\n1\n2\n",
		{Job: count, Index: new(1)}: "1\n",
		{Instance: instances[2].ID}: fmt.Sprintln(instances[2].Index),
		{Job: client.Named("idle")}: "",
	} {
		if got := read(q); got != want {
			t.Errorf("%+v gave %q, want %q", q, got, want)
		}
	}
	_, err = client.Collect(c.Logs(t.Context(), client.LogQuery{Job: count, Index: new(7)}))
	wantError(t, err, client.ErrNotFound, "no instance with the index 7")
}

func TestFollowedEventsAreNeitherRepeatedNorLost(t *testing.T) {
	s := start(t, 2)
	c, ctx := s.Admin, t.Context()
	check(t, c.Cordon(ctx, []string{"n1"}))
	next := puller(t, c.Events(ctx, client.EventQuery{Node: "n1", Last: 1, Follow: true}))
	expect := func(action string) {
		t.Helper()
		if event := next(); event.Action != action || event.Node != "n1" || event.Actor != "admin" {
			t.Fatalf("got %+v, want %s", event, action)
		}
	}
	expect("node.cordon")
	check(t, c.Cordon(ctx, []string{"n2"}))
	check(t, c.Uncordon(ctx, []string{"n1"}))
	expect("node.uncordon")
	s.Restart()
	check(t, c.Cordon(ctx, []string{"n1"}))
	expect("node.cordon")
}

func TestAWatchResumesFromItsRevision(t *testing.T) {
	s := start(t, 2)
	c, ctx := s.Admin, t.Context()
	next := puller(t, c.Watch(ctx, client.WatchQuery{}))
	first := next()
	if !first.Full || len(first.Nodes) != 2 || len(first.Jobs) != 0 {
		t.Fatalf("the first update is %+v", first)
	}
	submit(t, c, held(t, "db", "on", "rack=r1"))
	check(t, c.RemoveNodes(ctx, []string{"n2"}))

	update := puller(t, c.Watch(ctx, client.WatchQuery{Revision: first.Revision}))()
	if update.Full || len(update.Jobs) != 1 || update.Jobs[0].Active != 1 || !slices.Equal(update.RemovedNodes, []string{"n2"}) {
		t.Fatalf("resuming gave %+v", update)
	}

	// Another job's changes do not show, and a restart hides none of this one's.
	next = puller(t, c.Watch(ctx, client.WatchQuery{Job: "db", Revision: first.Revision}))
	if update = next(); update.Full || len(update.Jobs) != 1 || len(update.Nodes) != 0 {
		t.Fatalf("watching one job gave %+v", update)
	}
	submit(t, c, held(t, "other"))
	s.Restart()
	check(t, c.Stop(ctx, client.Named("db")))
	if update = next(); len(update.Jobs) != 1 || update.Jobs[0].Name != "db" || update.Jobs[0].State != report.Stopped {
		t.Fatalf("after the restart came %+v", update)
	}
}

// The command reads only as fast as it can write, so neither direction may wait for the other.
func TestExecPassesMoreThanAllBuffersHoldBothWaysAtOnce(t *testing.T) {
	t.Parallel()
	c := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")}).Admin
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	submit(t, c, job.Job{Name: "host", Command: []string{"sh", "-c", "echo up; exec sleep 600"}})
	instance := puller(t, c.Logs(ctx, client.LogQuery{Job: client.Named("host"), Follow: true}))().Instance
	const input, burst = 16 << 20, 32 << 20
	var stdout bytes.Buffer
	status, err := c.Exec(ctx, instance, client.Command{
		Args:  []string{"sh", "-c", fmt.Sprintf("head -c %d /dev/zero; cat", burst)},
		Stdin: bytes.NewReader(make([]byte, input)), Stdout: &stdout,
	})
	if err != nil || status != 0 || stdout.Len() != burst+input {
		t.Errorf("got status %d and %d bytes: %v", status, stdout.Len(), err)
	}

	// A signal passes input that is not read. It is sent once the output shows that the input has had time to pile up.
	signals := make(chan syscall.Signal, 1)
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		_, _ = io.CopyN(io.Discard, from, burst)
		signals <- syscall.SIGTERM
	}()
	status, err = c.Exec(ctx, instance, client.Command{
		Args:  []string{"sh", "-c", fmt.Sprintf("head -c %d /dev/zero; exec sleep 600", burst)},
		Stdin: bytes.NewReader(make([]byte, input)), Stdout: to, Signals: signals,
	})
	if err != nil || status != 143 {
		t.Errorf("after a signal, got status %d: %v", status, err)
	}
	check(t, c.Stop(t.Context(), client.Named("host")))
}

func TestAFollowedTailOutlastsARestart(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	c := s.Client(client.Options{DataDir: s.DataDir})
	gate := filepath.Join(t.TempDir(), "gate")
	script := `echo old >&2; for i in $(seq 1200); do [ -e "$0.1" ] && break; sleep 0.1; done; printf '1\n2\n3\n'
		for i in $(seq 1200); do [ -e "$0" ] && break; sleep 0.1; done; seq 4 9; echo new >&2`
	submit(t, c, job.Job{Name: "talk", Command: []string{"sh", "-c", script, gate}})
	whole := puller(t, c.Logs(t.Context(), client.LogQuery{Job: client.Named("talk"), Follow: true}))
	whole()
	check(t, os.WriteFile(gate+".1", nil, 0o600))
	whole()
	// The job is RUNNING once it has a node, but only an instance that is known to have started is tailed.
	daemontest.Eventually(t, "its start was recorded", func() bool {
		for in, err := range c.Instances(t.Context(), client.InstanceQuery{Job: client.Named("talk")}) {
			return err == nil && in.State == report.Running
		}
		return false
	})

	got := map[bool]string{}
	for output, err := range c.Logs(t.Context(), client.LogQuery{Job: client.Named("talk"), Follow: true, Tail: new(2)}) {
		if err != nil || output.Problem != "" || output.Dropped != 0 {
			t.Fatalf("got %+v, %v", output, err)
		}
		if len(got) == 0 {
			s.Stop()
			check(t, os.WriteFile(gate, nil, 0o600))
			s.Restart()
		}
		got[output.Stderr] += string(output.Data)
	}
	if got[false] != "2\n3\n4\n5\n6\n7\n8\n9\n" || got[true] != "new\n" {
		t.Errorf("got %q and %q", got[false], got[true])
	}
}
