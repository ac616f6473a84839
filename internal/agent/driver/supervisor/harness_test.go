package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const patience = time.Minute

// open gives a table that stops its instances when the test ends.
func open(t testing.TB, dir string) *Table {
	t.Helper()
	table, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for id, p := range table.All() {
			if err := p.Stop(); err != nil {
				t.Error(err)
			}
			outcome(t, p)
			eventually(t, "the supervisor has exited", func() bool { return !p.supervised() })
			if crash, _ := os.ReadFile(filepath.Join(p.dir, crashFile)); len(crash) > 0 {
				t.Errorf("the supervisor of %s said: %s", id, crash)
			}
			if err := table.Remove(id); err != nil {
				t.Error(err)
			}
		}
		table.Close()
	})
	return table
}

func shell(script string) Spec {
	return Spec{Command: []string{"sh", "-c", script}, StopGrace: time.Hour}
}

func start(t testing.TB, spec Spec) *Process {
	t.Helper()
	return open(t, t.TempDir()).Start("1", spec)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func outcome(t testing.TB, p *Process) Outcome {
	t.Helper()
	for timeout := time.After(patience); ; {
		status, news := p.next()
		if status.Outcome != nil {
			return *status.Outcome
		}
		select {
		case <-news:
		case <-timeout:
			t.Fatal("the instance did not end")
		}
	}
}

func wantExit(t testing.TB, p *Process, code int) Outcome {
	t.Helper()
	o := outcome(t, p)
	if o.ExitCode == nil {
		t.Fatalf("no exit status, want %d: %s", code, o.Reason)
	}
	if *o.ExitCode != code {
		_, stderr := output(t, p)
		t.Fatalf("exit status %d, want %d; reason %q, stderr %q", *o.ExitCode, code, o.Reason, stderr)
	}
	return o
}

func chunks(t testing.TB, p *Process, from Offsets, follow bool) (all []Chunk) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := p.Output(ctx, from, follow, func(batch []Chunk) error { all = append(all, batch...); return nil }); err != nil {
		t.Fatal(err)
	}
	return all
}

func join(all []Chunk) (stdout, stderr string) {
	streams := map[bool][]byte{}
	for _, c := range all {
		streams[c.Stderr] = append(streams[c.Stderr], c.Data...)
	}
	return string(streams[false]), string(streams[true])
}

func output(t testing.TB, p *Process) (stdout, stderr string) {
	t.Helper()
	return join(chunks(t, p, Offsets{}, false))
}

// lines waits for n lines of standard output.
func lines(t testing.TB, p *Process, n int) []string {
	t.Helper()
	var stdout string
	eventually(t, "the job has printed "+strconv.Itoa(n)+" lines", func() bool {
		stdout, _ = output(t, p)
		return strings.Count(stdout, "\n") >= n
	})
	return strings.Split(stdout, "\n")[:n]
}

// gate gives a shell command that waits, and a function that lets it pass.
func gate(t testing.TB) (wait string, release func()) {
	path := filepath.Join(t.TempDir(), "gate")
	return "until [ -e '" + path + "' ]; do sleep 0.01; done", func() {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
