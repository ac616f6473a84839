package supervisor

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// family starts a child, one in a session of its own, and a daemon with no
// parent, environment or descriptor left to know it by. Each prints its pid.
const family = `sh -c 'echo $$; exec sleep 600' &
setsid sh -c 'echo $$; exec sleep 600' &
(setsid env -i /bin/sh -c 'echo $$; exec /bin/sleep 600 <&- >&- 2>&-' &)
`

func tasks(t *testing.T, pids []string) (found []proc) {
	t.Helper()
	for _, text := range pids {
		pid, _ := strconv.Atoi(text)
		member, ok := readProc(pid)
		if !ok {
			t.Fatalf("process %q is not running", text)
		}
		found = append(found, member)
		t.Cleanup(func() { member.signal(syscall.SIGKILL) })
	}
	return found
}

func running(member proc) bool {
	now, ok := readProc(member.pid)
	return ok && now.identity == member.identity && !now.zombie
}

func wantGone(t *testing.T, members []proc) {
	t.Helper()
	for _, member := range members {
		if running(member) {
			t.Errorf("process %d outlived its instance", member.pid)
		}
	}
}

func stop(t *testing.T, p *Process) {
	t.Helper()
	if err := p.Stop(); err != nil {
		t.Fatal(err)
	}
}

func TestStopTerminatesTheWholeTree(t *testing.T) {
	p := start(t, shell(family+"echo $$; exec sleep 600"))
	members := tasks(t, lines(t, p, 4))
	members[0].signal(syscall.SIGSTOP)
	stop(t, p)
	if o := wantExit(t, p, 143); !o.Stopped || o.TimedOut {
		t.Errorf("outcome %+v", o)
	}
	wantGone(t, members)
}

func TestStopKillsWhatOutlastsTheGrace(t *testing.T) {
	spec := shell("trap '' TERM; " + family + "echo $$; exec sleep 600")
	spec.StopGrace = 100 * time.Millisecond
	p := start(t, spec)
	members := tasks(t, lines(t, p, 4))
	asked := time.Now()
	stop(t, p)
	if o := wantExit(t, p, 137); !o.Stopped || o.Ended.Sub(asked) < spec.StopGrace {
		t.Errorf("outcome %+v, asked at %v", o, asked)
	}
	wantGone(t, members)
}

func TestStopGivesOneSignalAndTimeToCleanUp(t *testing.T) {
	wait, release := gate(t)
	p := start(t, shell("trap 'echo term' TERM; echo up; "+wait+"; exit 0"))
	lines(t, p, 1)
	stop(t, p)
	lines(t, p, 2)
	stop(t, p)
	release()
	o := wantExit(t, p, 0)
	if stdout, _ := output(t, p); stdout != "up\nterm\n" || !o.Stopped {
		t.Errorf("printed %q; outcome %+v", stdout, o)
	}
}

func TestStopAtOnceIsNotMissed(t *testing.T) {
	p := start(t, Spec{Command: []string{"sleep", "600"}, StopGrace: time.Hour})
	stop(t, p)
	wantExit(t, p, 143)
}

func TestWhatTheCommandLeavesBehindIsEnded(t *testing.T) {
	for name, c := range map[string]struct {
		prelude string
		grace   time.Duration
	}{"by SIGTERM": {"", time.Hour}, "by SIGKILL": {"trap '' TERM; ", 50 * time.Millisecond}} {
		t.Run(name, func(t *testing.T) {
			wait, release := gate(t)
			spec := shell(c.prelude + family + wait + "; exit 5")
			spec.StopGrace = c.grace
			p := start(t, spec)
			members := tasks(t, lines(t, p, 3))
			release()
			if o := wantExit(t, p, 5); o.Stopped {
				t.Errorf("outcome %+v", o)
			}
			wantGone(t, members)
		})
	}
}

func TestPipeHeldOutsideTheTreeDoesNotDelayTheEnd(t *testing.T) {
	wait, release := gate(t)
	p := start(t, shell("echo $$; "+wait+"; echo bye"))
	held, err := os.OpenFile("/proc/"+lines(t, p, 1)[0]+"/fd/1", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	release()
	wantExit(t, p, 0)
	if stdout, _ := output(t, p); !strings.HasSuffix(stdout, "bye\n") {
		t.Errorf("printed %q", stdout)
	}
}

func TestTimeLimitNeedsNoAgent(t *testing.T) {
	dir := t.TempDir()
	table, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	p := table.Start("1", Spec{Command: []string{"sleep", "600"}, TimeLimit: 100 * time.Millisecond, StopGrace: time.Hour})
	table.Close()
	eventually(t, "the supervisor has exited", func() bool { return !p.supervised() })
	if o := wantExit(t, open(t, dir).Get("1"), 143); !o.Stopped || !o.TimedOut || !strings.Contains(o.Reason, "time limit of 100ms") {
		t.Errorf("outcome %+v", o)
	}
}

func TestSupervisorShrugsOffOrdinarySignals(t *testing.T) {
	wait, release := gate(t)
	p := start(t, shell("echo $PPID; "+wait))
	tasks(t, lines(t, p, 1))[0].signal(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	release()
	wantExit(t, p, 0)
}

func TestKilledSupervisorLeavesNothingRunning(t *testing.T) {
	for _, agent := range []string{"watching", "away"} {
		t.Run(agent, func(t *testing.T) {
			bystander := start(t, shell("echo $$; exec sleep 600"))
			other := tasks(t, lines(t, bystander, 1))[0]
			dir := t.TempDir()
			table, err := Open(dir, "")
			if err != nil {
				t.Fatal(err)
			}
			p := table.Start("1", shell("echo $PPID; echo $$; trap '' TERM; "+family+"exec sleep 600"))
			members := tasks(t, lines(t, p, 5))
			if agent == "away" {
				table.Close()
			} else {
				defer table.Close()
			}
			members[0].signal(syscall.SIGKILL)
			if agent == "away" {
				eventually(t, "the command has died with its supervisor", func() bool { return !running(members[1]) })
				p = open(t, dir).Get("1")
			}
			if o := outcome(t, p); o.ExitCode != nil || !strings.Contains(o.Reason, "supervisor") {
				t.Errorf("outcome %+v", o)
			}
			wantGone(t, members[1:])
			if !running(other) {
				t.Error("another instance's process was killed")
			}
			if err := os.RemoveAll(p.created().Scratch); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestSignalSparesAReusedPid(t *testing.T) {
	wait, release := gate(t)
	p := start(t, shell("echo $$; "+wait))
	earlier := tasks(t, lines(t, p, 1))[0]
	earlier.start = "1"
	earlier.signal(syscall.SIGKILL)
	release()
	wantExit(t, p, 0)
}

func TestTaskWithAnOddNameIsRead(t *testing.T) {
	odd := filepath.Join(t.TempDir(), "a) Z 1 (b")
	if err := os.Symlink("/bin/sh", odd); err != nil {
		t.Fatal(err)
	}
	p := start(t, Spec{Command: []string{odd, "-c", "echo $$; echo $PPID; sleep 600; true"}})
	if members := tasks(t, lines(t, p, 2)); members[0].parent != members[1].pid || members[0].zombie {
		t.Errorf("read %+v", members)
	}
}
