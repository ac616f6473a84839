package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/input/scalar"
)

// supervisorName, as a process's first argument, makes it a supervisor.
const supervisorName = "berth-supervisor"

// agentFD is the socket on which a supervisor is given instances; see [pool].
const agentFD = 3

// A supervisor takes over here and not in main. That spares it much
// of the time and memory of initialising the server's packages, and keeps it on
// the main thread, whose death is what sends the command its parent-death signal.
func init() {
	if len(os.Args) == 3 && os.Args[0] == helperName {
		syscall.Exit(helperMain(os.Args[1], os.Args[2]))
	}
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	if err := serve(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// serve supervises instances of one table, one after another.
func serve(tableDir string) error {
	retireOnSignal()
	hideInheritedFiles()
	_ = os.WriteFile("/proc/self/comm", []byte(supervisorName), 0) // on Linux, top would show "exe"
	for {
		h, err := receiveHandover(agentFD, tableDir)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if reusable, err := supervise(h); err != nil || !reusable {
			return err
		}
		h.close()
		_, _ = syscall.Write(agentFD, []byte{0}) // if the agent has gone, the next read says so
	}
}

// retireOnSignal lets an instance run on through the ordinary signals, but takes none after it. So an
// idle supervisor does not hold up a systemd unit that is stopping, nor start work there that would then be killed.
func retireOnSignal() {
	signals := make(chan os.Signal, 1)
	// Caught and not ignored, because the command would inherit an ignored signal.
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	go func() {
		<-signals
		_ = syscall.Shutdown(agentFD, syscall.SHUT_RDWR) // a handover that was sent already can still be read
	}()
}

func supervise(h handover) (reusable bool, _ error) {
	var in intent
	if err := errors.Join(unix.Dup2(int(h.crash.Fd()), syscall.Stderr), readRecord(h.dir, intentFile, &in)); err != nil {
		return false, err
	}
	outcome, reusable := run(h, in)
	outcome.Ended = time.Now()
	if err := writeRecord(h.dir, outcomeFile, outcome); err != nil {
		return false, err
	}
	h.events.Close() // the agent need not wait for the disk
	return reusable, errors.Join(syncPath(filepath.Join(h.dir, outcomeFile)), syncPath(h.dir))
}

// run also reports whether the supervisor is as it was before, and so may take another instance.
// After a failed start or a call it is not: those leave to its exit whatever they still have open.
// Nor is it after a container, whose namespaces it shares.
func run(h handover, in intent) (_ Outcome, reusable bool) {
	dir := h.dir
	output := &recorder{dir: dir, segmentSize: in.Segment, limit: in.LogLimit, tell: h.wakeAgent}
	defer output.close()
	group := cgroup(in.Cgroup)
	defer group.remove()
	l := launch{spec: in.Spec, cgroup: group, output: output}
	defer func() { l.created.cleanUp() }()

	// Here and not in the agent, so that a node's starts wait for the disk together and not in turn.
	if err := syncPath(filepath.Dir(dir)); err != nil {
		return declined(fmt.Errorf("storing its record: %w", err)), false
	}
	if err := becomeSubreaper(in.Mark); err != nil {
		return declined(err), false
	}
	ctx, end := context.WithCancel(context.Background())
	defer end()
	orders := readOrders(ctx, h.control, output)
	if in.Spec.Upload != "" {
		var outcome Outcome
		if l.upload, outcome = awaitSupply(dir, uploadFile, noUploadFile, orders); l.upload == nil {
			return outcome, false
		}
	}
	start := l.start
	if in.Spec.Container != nil {
		var outcome Outcome
		if l.image, outcome = awaitImage(dir, orders); l.image == nil {
			return outcome, false
		}
		start = func() error { return l.startContainer(dir) }
	}
	err := withJobOOMScore(start)
	if err != nil {
		_ = os.RemoveAll(l.created.Scratch) // it can hold only the upload, and no record will name it
	}
	if _, ok := errors.AsType[nodeFault](err); ok {
		return declined(err), false
	}
	if err != nil {
		outcome := cannotStart(err)
		outcome.Reason = cmp.Or(group.oomReason(in.Spec.Memory), outcome.Reason)
		output.note(outcome.Reason)
		return outcome, false
	}
	calls := newCallServer(&l)
	recordStart := sync.OnceFunc(func() {
		if err := writeRecord(dir, startedFile, l.created); err != nil {
			fmt.Fprintln(os.Stderr, err) // the command runs, and must be seen to its end all the same
		}
	})
	outcome := superviseCommand(l.pid, in.Spec, l.image.stopSignal(), group, orders, calls, func() {
		calls.open(dir)
		recordStart()
		h.wakeAgent(eventChanged)
	})
	recordStart()
	if *outcome.ExitCode != 0 && !outcome.Stopped {
		outcome.Reason = cmp.Or(group.oomReason(in.Spec.Memory), outcome.Reason)
	}
	called := calls.close()
	if l.image != nil && *outcome.ExitCode == runcExecFailed && !outcome.Stopped {
		if err := l.explainExec(); err != nil {
			failure := cannotStart(err)
			outcome.ExitCode, outcome.Reason = failure.ExitCode, failure.Reason
			output.note(outcome.Reason)
		}
	}
	if !l.streams.terminal {
		l.streams.input.Close() // a terminal's is its output too, which the recorder has yet to drain
	}
	return outcome, !called && l.image == nil
}

// announceAfter is how long a command runs before the agent hears of its start. A shorter one's start
// and end are one fact and so one commit, and the next task does not wait behind two.
const announceAfter = 10 * time.Millisecond

// superviseCommand returns once the command and all its descendants have ended. It calls announce if that takes long enough.
func superviseCommand(pid int, spec Spec, stopSignal syscall.Signal, group cgroup, orders <-chan byte, calls *callServer, announce func()) Outcome {
	exited, emptied := reap(pid)
	announceDue := time.After(announceAfter)
	var limit, kill <-chan time.Time
	if spec.TimeLimit > 0 {
		limit = time.After(spec.TimeLimit)
	}
	processes := tree{main: pid}
	var outcome Outcome
	terminate := func() {
		limit = nil
		if kill == nil {
			kill = time.After(spec.StopGrace)
		}
		if stopSignal != syscall.SIGTERM && outcome.ExitCode == nil {
			// Such a command winds its own workers down. nginx's would drop their requests at a SIGTERM.
			_ = syscall.Kill(pid, stopSignal) // it may have just ended
			_ = syscall.Kill(pid, syscall.SIGCONT)
		} else {
			processes.terminate()
		}
		calls.hangUp()
	}
	for pause := 5 * time.Millisecond; ; {
		select {
		case <-announceDue:
			announce()
		case order := <-orders:
			// A command that has ended by itself was not stopped, whatever it left behind.
			outcome.Stopped = outcome.Stopped || outcome.ExitCode == nil
			if order == orderKill {
				limit, kill = nil, time.After(0)
			} else if kill == nil {
				terminate()
			}
		case <-limit:
			outcome.Stopped, outcome.TimedOut = true, true
			outcome.Reason = fmt.Sprintf("reached its time limit of %s", scalar.FormatDuration(spec.TimeLimit))
			terminate()
		case e := <-calls.execs:
			calls.start(e, outcome.ExitCode != nil)
		case exit := <-exited:
			if !exit.main {
				calls.reaped(exit)
				continue
			}
			outcome.setStatus(exit.status)
			// A command may have been started since the reaper looked for survivors.
			if exit.survivors || len(calls.running) > 0 {
				terminate()
			}
			limit = nil
		case <-kill:
			// Again and again: a process may fork between being seen and being killed.
			group.kill()
			processes.kill()
			kill = time.After(pause)
			pause = min(2*pause, time.Second)
		case reaped := <-emptied:
			processes.abandon()
			outcome.PeakMemory, outcome.CPUTime = measure(group, reaped)
			return outcome
		}
	}
}

func (o *Outcome) setStatus(status syscall.WaitStatus) {
	o.ExitCode = new(exitCode(status))
	if status.Signaled() && !o.Stopped {
		o.Reason = fmt.Sprintf("killed by signal %d", int(status.Signal()))
		name := unix.SignalName(status.Signal())
		if name != "" {
			o.Reason += " (" + name + ")"
		}
	}
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

type exit struct {
	pid    int
	status syscall.WaitStatus
	// main marks the instance's own command, and survivors that it has left processes behind.
	main, survivors bool
}

// reap collects every child. Orphans become the supervisor's children, so
// having none is proof that the whole tree has ended.
func reap(main int) (<-chan exit, <-chan usage) {
	exited, emptied := make(chan exit), make(chan usage)
	var reaped usage
	wait := func(options int) (x exit, err error) {
		var used syscall.Rusage
		x.pid, err = syscall.Wait4(-1, &x.status, options, &used)
		reaped.add(&used)
		return x, err
	}
	go func() {
		for {
			x, err := wait(0)
			if errors.Is(err, syscall.ECHILD) {
				emptied <- reaped
				return
			}
			if x.pid == main {
				main = 0 // the number is free for reuse
				other, err := wait(syscall.WNOHANG)
				x.main, x.survivors = true, !errors.Is(err, syscall.ECHILD)
				exited <- x
				x = other
			}
			if x.pid > 0 {
				exited <- x
			}
		}
	}()
	return exited, emptied
}
