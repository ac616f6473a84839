// Testcluster starts real servers and agents, runs a command whose environment
// names them, and cleans up. The SDKs' tests run under it; see sdk/README.md.
//
//	testcluster BERTH COMMAND [ARG...]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/berth/berth/internal/registry/registrytest"
)

// skipped is the status by which run.sh knows that this machine lacks something.
const skipped = 77

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: testcluster BERTH COMMAND [ARG...]")
		os.Exit(2)
	}
	status, err := run(os.Args[1], os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "testcluster:", err)
		status = max(status, 1)
	}
	os.Exit(status)
}

func run(berth string, command []string) (status int, err error) {
	if err := registrytest.Installed(); err != nil {
		return skipped, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "berth-sdk")
	if err != nil {
		return 0, err
	}
	c := &cluster{berth: berth, dir: dir}
	defer func() { err = errors.Join(err, c.clear()) }()
	if err := c.start(ctx); err != nil {
		return 0, err
	}

	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = append(cleanEnvironment(), c.env...)
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = 10 * time.Second
	err = child.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), 1), nil
	}
	return 0, err
}
