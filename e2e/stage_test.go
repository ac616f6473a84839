package e2e

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/registry/registrytest"
)

// passedOn are the variables that a scenario may set for a spawned command, beside those it begins with.
var passedOn = []string{"BERTH_ADDR", "BERTH_TOKEN", "BERTH_DATA_DIR", "BERTH_CA_FILE", "NODE_ID", "INIT_LABELS"}

// stage holds the long-lived processes of one scenario.
type stage struct {
	env      *testscript.Env
	children map[string]*child
	listen   string
	// binary is the berth that is started.
	binary string
	// registry is the latest that was started.
	registry *registrytest.Registry
}

type stageKey struct{}

type child struct {
	*exec.Cmd
	ended  chan struct{}
	window *window // nil unless it runs on a terminal
}

func stageOf(ts *testscript.TestScript) *stage { return ts.Value(stageKey{}).(*stage) }

func (c *child) running() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

func prepareChild(ts *testscript.TestScript, args []string) *child {
	s, name, program := stageOf(ts), args[0], args[1]
	if old := s.children[name]; old != nil && old.running() {
		ts.Fatalf("%s is still running", name)
	}
	if program == "berth" {
		program = s.binary
	}
	c := &child{Cmd: exec.Command(program, args[2:]...), ended: make(chan struct{})}
	c.Dir, c.Env = ts.MkAbs("."), slices.Clone(s.env.Vars)
	for _, variable := range passedOn {
		if value := ts.Getenv(variable); value != "" {
			c.Env = append(c.Env, variable+"="+value)
		}
	}
	return c
}

func spawn(ts *testscript.TestScript, args []string) {
	s, name, c := stageOf(ts), args[0], prepareChild(ts, args)
	stdout, err := os.Create(s.path(name + ".out"))
	ts.Check(err)
	defer stdout.Close()
	stderr, err := os.Create(s.path(name + ".err"))
	ts.Check(err)
	defer stderr.Close()
	c.Stdout, c.Stderr = stdout, stderr
	c.start(ts, name)
}

func (c *child) start(ts *testscript.TestScript, name string) {
	ts.Check(c.Start())
	stageOf(ts).children[name] = c
	go func() {
		_ = c.Wait() // the status is in ProcessState
		close(c.ended)
	}()
}

func (s *stage) path(parts ...string) string {
	return filepath.Join(s.env.WorkDir, filepath.Join(parts...))
}

// start runs berth start, and waits until it has said that it is ready.
func start(ts *testscript.TestScript, name string, flags []string) {
	s := stageOf(ts)
	spawn(ts, append([]string{name, "berth", "start", "--data-dir", s.path("data", name)}, flags...))
	ready := func() bool { return ts.ReadFile(s.path(name+".out")) != "" }
	if await(func() bool { return ready() || !s.children[name].running() }); !ready() {
		ts.Fatalf("%s did not start:\n%s", name, ts.ReadFile(s.path(name+".err")))
	}
}

// nodeFlags make a node the same on every machine, and let its jobs write to the scenario's directory.
// They leave out what the scenario gives itself, as a flag may be given only once.
func nodeFlags(ts *testscript.TestScript, given []string) (flags []string) {
	if !slices.Contains(given, "--resources") {
		flags = append(flags, "--resources", "cpu=4,memory=8Gi")
	}
	if os.Geteuid() == 0 && !slices.Contains(given, "--run-as") && !slices.Contains(given, "--homes") {
		me, err := user.Current()
		ts.Check(err)
		flags = append(flags, "--run-as", me.Username)
	}
	return flags
}

func server(ts *testscript.TestScript, args []string) {
	s, flags := stageOf(ts), []string{"--no-agent"}
	if slices.Contains(args, "--node-id") {
		flags = nodeFlags(ts, args)
	}
	if s.listen == "" {
		s.listen = "127.0.0.1:0"
	}
	start(ts, "server", slices.Concat([]string{"--master", "--listen", s.listen}, flags, args))
	s.listen = strings.TrimSpace(ts.ReadFile(s.path("data", "server", "address")))
	ts.Setenv("BERTH_ADDR", s.listen)
	ts.Setenv("BERTH_TOKEN", strings.TrimSpace(ts.ReadFile(s.path("data", "server", "admin.token"))))
}

func agent(ts *testscript.TestScript, args []string) {
	start(ts, args[0], slices.Concat([]string{"--join", ts.Getenv("BERTH_ADDR"), "--node-id", args[0]}, nodeFlags(ts, args), args[1:]))
}

func named(ts *testscript.TestScript, name string) *child {
	c := stageOf(ts).children[name]
	if c == nil {
		ts.Fatalf("nothing was started as %s", name)
	}
	return c
}

func signal(ts *testscript.TestScript, args []string) {
	number := unix.SignalNum("SIG" + args[1])
	if number == 0 {
		ts.Fatalf("there is no signal %s", args[1])
	}
	if args[0] == "registry" {
		ts.Check(stageOf(ts).registry.Signal(number))
		return
	}
	ts.Check(named(ts, args[0]).Process.Signal(number))
}

func kill9(ts *testscript.TestScript, args []string) {
	c := named(ts, args[0])
	ts.Check(c.Process.Kill())
	<-c.ended
}

func exits(ts *testscript.TestScript, args []string) {
	c := named(ts, args[0])
	if !await(func() bool { return !c.running() }) || strconv.Itoa(c.ProcessState.ExitCode()) != args[1] {
		ts.Fatalf("%s did not exit with %s, but: %v\n%s", args[0], args[1], c.ProcessState, ts.ReadFile(stageOf(ts).path(args[0]+".err")))
	}
}

// clear ends all that the scenario started. Supervisors outlive their agents by
// design; they are left to tidy up once their commands have been killed.
func (s *stage) clear() {
	for _, c := range s.children {
		_ = c.Process.Kill() // it may have ended
		<-c.ended
	}
	begun := time.Now()
	cleared := await(func() bool {
		left := startedUnder(s.env.Getenv("TMPDIR"))
		for _, p := range left {
			if line, _ := p.Cmdline(); !strings.HasPrefix(line, "berth-supervisor") || time.Since(begun) > patience/4 {
				_ = p.Kill()
			}
		}
		return len(left) == 0
	})
	if !cleared {
		s.env.T().Fatal("some processes outlived the scenario")
	}
}

// startedUnder finds the processes that inherited a scenario's own TMPDIR, and
// their children, which do not if they run under another account.
func startedUnder(tmp string) (found []*process.Process) {
	pids, _ := process.Pids()
	for _, pid := range pids {
		p := &process.Process{Pid: pid}
		if env, _ := p.Environ(); slices.Contains(env, "TMPDIR="+tmp) {
			children, _ := p.Children()
			found = append(append(found, p), children...)
		}
	}
	return found
}

func alive(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 1 {
		ts.Fatalf("usage: alive FILE")
	}
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	state, _ := (&process.Process{Pid: int32(pid)}).Status()
	gone := errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) || slices.Contains(state, process.Zombie)
	if gone != negated {
		ts.Fatalf("process %d: alive is %t", pid, !gone)
	}
}
