package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// sequence runs instances one after another, each once the last one's supervisor is free.
type sequence struct {
	*testing.T
	table *Table
	count int
}

func newSequence(t *testing.T) *sequence {
	s := &sequence{T: t, table: open(t, t.TempDir())}
	s.table.pool.idleFor = patience
	return s
}

// start has the script print its supervisor's pid first.
func (s *sequence) start(script string, edits ...func(*Spec)) (*Process, proc) {
	s.Helper()
	spec := shell("echo $PPID; " + script)
	for _, edit := range edits {
		edit(&spec)
	}
	s.count++
	p := s.table.Start(strconv.Itoa(s.count), spec)
	return p, tasks(s.T, []string{strings.TrimSpace(lines(s, p, 1)[0])})[0]
}

func (s *sequence) run(script string, edits ...func(*Spec)) (*Process, proc) {
	s.Helper()
	p, supervisor := s.start(script, edits...)
	wantExit(s, p, 0)
	s.awaitIdle(1)
	return p, supervisor
}

func (s *sequence) awaitIdle(count int) {
	s.Helper()
	eventually(s, "a supervisor is idle", func() bool {
		s.table.pool.mu.Lock()
		defer s.table.pool.mu.Unlock()
		return len(s.table.pool.idle) >= count
	})
}

func TestAnInstanceGetsNothingOfItsSupervisorsLast(t *testing.T) {
	s := newSequence(t)
	descriptors := func(supervisor proc) int {
		entries, _ := os.ReadDir("/proc/" + strconv.Itoa(supervisor.pid) + "/fd")
		return len(entries)
	}
	const describe = "echo $PATH; ls /proc/$$/fd; cat /proc/self/oom_score_adj; umask"
	fresh, first := s.run(describe)
	before := descriptors(first)

	large, _ := s.run("dd if=/dev/urandom of=/dev/null bs=128M count=1 iflag=fullblock", func(spec *Spec) {
		spec.Env, spec.Stdin = map[string]string{"PATH": "/of/the/last:" + os.Getenv("PATH")}, true
	})
	s.run("true", func(spec *Spec) { spec.TTY = true })
	stopped, _ := s.start("exec sleep 600")
	for range 3 {
		stop(t, stopped)
	}
	wantExit(t, stopped, 143)
	s.awaitIdle(1)

	p, last := s.run(describe)
	if last.identity != first.identity {
		t.Fatalf("the supervisor was %d, and then %d", first.pid, last.pid)
	}
	want, _ := output(t, fresh)
	if got, stderr := output(t, p); got != want || stderr != "" {
		t.Errorf("printed %q and %q, but under a new supervisor %q", got, stderr, want)
	}
	small, big := outcome(t, p), outcome(t, large)
	if small.Stopped || big.PeakMemory < 128<<20 || small.PeakMemory >= 128<<20 || small.CPUTime >= big.CPUTime {
		t.Errorf("outcome %+v, after %+v", small, big)
	}
	if after := descriptors(last); after != before {
		t.Errorf("the supervisor had %d descriptors, and has %d", before, after)
	}
}

func TestASupervisorServesOneAccount(t *testing.T) {
	s := newSequence(t)
	_, first := s.run("true")
	wait, release := gate(t)
	defer release()
	_, second := s.start(wait, func(spec *Spec) { spec.Account = strconv.Itoa(os.Geteuid()) })
	if first.identity == second.identity {
		t.Error("two accounts had one supervisor")
	}
}

func TestAReusedSupervisorOutlivesItsAgentAndThenExits(t *testing.T) {
	dir := t.TempDir()
	table, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	table.pool.idleFor = patience
	s := &sequence{T: t, table: table}
	_, first := s.run("true")
	wait, release := gate(t)
	_, busy := s.start(wait + "; exit 7")
	_, idle := s.run("true")
	table.Close()
	eventually(t, "the idle supervisor has exited", func() bool { return !running(idle) })
	if busy.identity != first.identity || !running(busy) {
		t.Fatalf("supervisor %d is not %d, or has exited", busy.pid, first.pid)
	}
	adopted := open(t, dir).Get("2")
	release()
	wantExit(t, adopted, 7)
	eventually(t, "the other has exited", func() bool { return !running(busy) })
}

func TestAnIdleSupervisorExpires(t *testing.T) {
	s := newSequence(t)
	s.table.pool.idleFor = 0
	wait, release := gate(t)
	_, supervisor := s.start(wait)
	release()
	eventually(t, "it has exited", func() bool { return !running(supervisor) })
}

func TestAnIdleSupervisorEndsOnASignalAndCostsNoInstance(t *testing.T) {
	s := newSequence(t)
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		_, supervisor := s.run("true")
		supervisor.signal(signal)
		eventually(t, "it has been reaped", func() bool {
			_, exists := readProc(supervisor.pid)
			return !exists
		})
	}
	s.run("true")
}

func TestAnInstanceThatIsHandedOverRunsOnceThoughItsAgentHasGone(t *testing.T) {
	dir, work := t.TempDir(), t.TempDir()
	table, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	table.pool.idleFor = patience
	_, supervisor := (&sequence{T: t, table: table}).run("true")
	supervisor.signal(syscall.SIGSTOP)
	spec := shell("echo ran >>runs")
	spec.Workdir = work
	table.Start("late", spec)
	table.Close()

	p := open(t, dir).Start("late", spec)
	if !p.supervised() {
		t.Error("an instance on its way to a supervisor seems to have none")
	}
	supervisor.signal(syscall.SIGCONT)
	wantExit(t, p, 0)
	if runs, _ := os.ReadFile(filepath.Join(work, "runs")); string(runs) != "ran\n" {
		t.Errorf("runs: %q", runs)
	}
}

func TestASupervisorThatTookACallExits(t *testing.T) {
	s := newSequence(t)
	p, supervisor := s.start("cat", func(spec *Spec) { spec.Stdin = true })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	call, err := p.Call(ctx, Request{Writer: "w"})
	if err == nil {
		err = call.Send(Frame{Kind: FrameEOF})
	}
	if err != nil {
		t.Fatal(err)
	}
	wantExit(t, p, 0)
	if _, err := call.Receive(); err == nil || ctx.Err() != nil {
		t.Errorf("the call was not closed: %v", err)
	}
	eventually(t, "it has exited", func() bool { return !running(supervisor) })
}

func TestAnInstanceGetsNoFileThatTheAgentInherited(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inherited")
	for range 2 { // the socket to the agent might take the number of one
		fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer syscall.Close(fd)
	}
	p := start(t, shell("ls -l /proc/$$/fd/"))
	wantExit(t, p, 0)
	if stdout, _ := output(t, p); strings.Contains(stdout, path) {
		t.Errorf("it has:\n%s", stdout)
	}
}
