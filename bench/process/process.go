// Package process runs the servers under test, on Linux.
package process

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Process is a running server.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a program until ctx ends or Kill is called. Its output goes to a file in dir.
func Start(ctx context.Context, dir, program string, args ...string) (*Process, error) {
	return StartWith(ctx, nil, dir, program, args...)
}

// StartWith is Start with more variables in the environment.
func StartWith(ctx context.Context, env []string, dir, program string, args ...string) (*Process, error) {
	p := &Process{exec.CommandContext(ctx, program, args...), filepath.Join(dir, filepath.Base(program)+".log"), make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.Env = append(os.Environ(), env...)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Await reports an early end, with the log
	}()
	return p, nil
}

// Kill returns once the process has gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Signal sends the process one.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Await tries ready until it succeeds, the process ends or five minutes pass.
func (p *Process) Await(ready func() error) error {
	deadline := time.After(5 * time.Minute)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-p.exited:
		case <-deadline:
		}
		log, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s is not ready: %w; its log ends:\n%s", p.cmd.Path, err, log[max(len(log)-2000, 0):])
	}
}

// Usage is what a process has taken.
type Usage struct {
	// Resident and Peak are bytes in memory, mapped files included.
	Resident, Peak int64
	CPU            time.Duration
}

// Measure adds up the usage of processes.
func Measure(processes ...*Process) (u Usage, _ error) {
	for _, p := range processes {
		dir := fmt.Sprint("/proc/", p.cmd.Process.Pid)
		status, err := os.ReadFile(dir + "/status")
		if err != nil {
			return u, err
		}
		stat, err := os.ReadFile(dir + "/stat")
		if err != nil {
			return u, err
		}
		_, resident, _ := strings.Cut(string(status), "VmRSS:")
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		// User and system time are the 12th and 13th fields after the name, in hundredths of a second.
		times := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[11:13]
		for i, text := range []string{resident, peak, times[0], times[1]} {
			var n int64
			if _, err := fmt.Sscan(text, &n); err != nil {
				return u, fmt.Errorf("reading %s: %w", dir, err)
			}
			switch i {
			case 0:
				u.Resident += n << 10
			case 1:
				u.Peak += n << 10
			default:
				u.CPU += time.Duration(n) * 10 * time.Millisecond
			}
		}
	}
	return u, nil
}

// FreePorts finds ports on 127.0.0.1 that nothing listens on.
func FreePorts(count int) (ports []string, _ error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// Scratch makes a new directory under parent, and gives its absolute path.
func Scratch(parent string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err == nil {
		err = os.MkdirAll(parent, 0o755)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "run")
}
