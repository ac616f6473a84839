package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/input/scalar"
)

// supervisorName, as a process's first argument, makes it a supervisor.
const supervisorName = "berth-supervisor"

// The descriptors that a supervisor inherits.
const (
	lockFD = 3 + iota
	controlFD
	eventsFD
)

// A supervisor takes over here and not in main. That spares each instance much
// of the time and memory of initialising the server's packages, and keeps it on
// the main thread, whose death is what sends the command its parent-death signal.
func init() {
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	if err := supervise(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func supervise(dir string) error {
	// Caught and not ignored, because the command would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	for fd := lockFD; fd <= eventsFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	var in intent
	if err := errors.Join(readRecord(dir, intentFile, &in), syscall.SetNonblock(eventsFD, true)); err != nil {
		return err
	}
	outcome := run(dir, in)
	outcome.Ended = time.Now()
	if err := writeRecord(dir, outcomeFile, outcome); err != nil {
		return err
	}
	syscall.Close(eventsFD) // the agent need not wait for the disk
	return errors.Join(syncPath(filepath.Join(dir, outcomeFile)), syncPath(dir))
}

// What a byte in the events FIFO says.
const (
	eventChanged byte = '!'
	eventLoss    byte = 'l' // output has begun to be lost
)

// wakeAgent may find the FIFO full, and then the agent has news waiting anyway.
func wakeAgent(event byte) { _, _ = syscall.Write(eventsFD, []byte{event}) }

func run(dir string, in intent) Outcome {
	output := &recorder{dir: dir, segmentSize: in.Segment, limit: in.LogLimit, tell: wakeAgent}
	defer output.close()
	group := cgroup(in.Cgroup)
	defer group.remove()
	l := launch{spec: in.Spec, cgroup: group, output: output}
	defer func() { l.created.cleanUp() }()

	if err := becomeSubreaper(in.Mark); err != nil {
		return declined(err)
	}
	err := withJobOOMScore(l.start)
	if _, ok := errors.AsType[nodeFault](err); ok {
		return declined(err)
	}
	if err != nil {
		outcome := cannotStart(err)
		outcome.Reason = cmp.Or(group.oomReason(in.Spec.Memory), outcome.Reason)
		output.note(outcome.Reason)
		return outcome
	}
	calls := serveCalls(dir, &l)
	defer calls.close()
	if err := writeRecord(dir, startedFile, l.created); err != nil {
		fmt.Fprintln(os.Stderr, err) // the command runs, and must be seen to its end all the same
	}
	wakeAgent(eventChanged)
	outcome := superviseCommand(l.pid, in.Spec, group, readOrders(output), calls)
	outcome.PeakMemory, outcome.CPUTime = measure(group)
	if *outcome.ExitCode != 0 && !outcome.Stopped {
		outcome.Reason = cmp.Or(group.oomReason(in.Spec.Memory), outcome.Reason)
	}
	return outcome
}

// superviseCommand returns once the command and all its descendants have ended.
func superviseCommand(pid int, spec Spec, group cgroup, orders <-chan byte, calls *callServer) Outcome {
	exited, emptied := reap(pid)
	var limit, kill <-chan time.Time
	if spec.TimeLimit > 0 {
		limit = time.After(spec.TimeLimit)
	}
	processes := tree{main: pid}
	terminate := func() {
		limit = nil
		if kill == nil {
			kill = time.After(spec.StopGrace)
		}
		processes.terminate()
		calls.hangUp()
	}
	var outcome Outcome
	for pause := 5 * time.Millisecond; ; {
		select {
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
		case <-emptied:
			processes.abandon()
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
func reap(main int) (<-chan exit, <-chan struct{}) {
	exited, emptied := make(chan exit), make(chan struct{})
	go func() {
		defer close(emptied)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, 0, nil)
			if errors.Is(err, syscall.ECHILD) {
				return
			}
			if pid == main {
				main = 0 // the number is free for reuse
				var otherStatus syscall.WaitStatus
				other, err := syscall.Wait4(-1, &otherStatus, syscall.WNOHANG, nil)
				exited <- exit{pid: pid, status: status, main: true, survivors: !errors.Is(err, syscall.ECHILD)}
				pid, status = other, otherStatus
			}
			if pid > 0 {
				exited <- exit{pid: pid, status: status}
			}
		}
	}()
	return exited, emptied
}
