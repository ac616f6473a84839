package container

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
)

// Try says why the node cannot run images, and what to do about it, or else returns nil.
//
// Too much can be in the way to look for each: the kernel, its settings, a security module, the data
// directory's file system. So it starts a container, in a table that has only trials. The
// image is empty, and the trial has passed if runc gets as far as to miss the command.
func Try(trials *supervisor.Table) error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux runs images")
	}
	container, err := newContainer()
	if err != nil {
		return err
	}
	if err := trials.CheckDisk(); err != nil {
		return err
	}
	spec := supervisor.Spec{Command: []string{"trial"}, Container: container}
	if !container.Rootless {
		spec.Account = "nobody"
	}
	id := rand.Text()
	p := trials.Start(id, spec)
	_ = p.SupplyImage(supervisor.Image{}) // if there is no record to add it to, the outcome says why
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	status, err := p.Await(ctx, func(supervisor.Status) bool { return false })
	if err != nil {
		return errors.Join(errors.New("a trial container did not end; check that runc works"), p.Kill())
	}
	for id, other := range trials.All() {
		_ = other.Kill()      // an agent that was killed may have left one waiting
		_ = trials.Remove(id) // and then that goes after the next trial
	}
	const notFound = 127
	outcome := status.Outcome
	if outcome.ExitCode != nil && *outcome.ExitCode == notFound {
		return nil
	}
	reason := strings.ReplaceAll(strings.TrimPrefix(outcome.Reason, "could not start: "), id, "trial")
	if container.Rootless {
		return fmt.Errorf("a trial container failed (%s); allow the agent's account user namespaces, or run the agent as root", reason)
	}
	return fmt.Errorf("a trial container failed (%s); images need Linux 5.12 and runc 1.1 or later, and the right to make namespaces", reason)
}
