package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

// statusInterrupted is what a shell gives for Ctrl-C.
const statusInterrupted = 130

// attend follows submitted jobs to their ends, and gives the status of the first that did not succeed.
func (a *app) attend(ctx, interrupted context.Context, c *client.Client, answers []report.Submission) error {
	defer outliveReader()()
	results := make([]error, len(answers))
	var all sync.WaitGroup
	for i, answer := range answers {
		all.Go(func() { results[i] = a.attendOne(ctx, interrupted, c, answer, len(answers) > 1) })
	}
	all.Wait()
	return cmp.Or(results...)
}

// outliveReader turns the death that a closed pipe brings into a failed write.
func outliveReader() (release func()) { return holdSignals(syscall.SIGPIPE) }

func holdSignals(signals ...os.Signal) (release func()) {
	held := make(chan os.Signal, 1)
	signal.Notify(held, signals...)
	return func() { signal.Stop(held) }
}

func (a *app) attendOne(ctx, interrupted context.Context, c *client.Client, answer report.Submission, named bool) error {
	ctx, leave := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer leave(nil)
	j := answer.Job
	helpers.Go(func() {
		select {
		case <-ctx.Done():
		case <-interrupted.Done():
			if wait, err := a.stopSubmitted(ctx, c, answer); err != nil {
				leave(fmt.Errorf("%s may still be running; stop it with 'berth stop %[1]s': %w", answer.Job.Name, err))
			} else if !wait {
				leave(exit{status: statusInterrupted})
			}
		}
	})
	if j.Reason != "" && !j.State.Final() {
		a.noteWaiting(j)
	}
	helpers.Go(func() { a.narrate(ctx, c, answer.Job) })

	out := a.newOutput(j, j.Count > 1 || named, named)
	if answer.Outcome == report.Replaced {
		out.skip = earlierVersions(ctx, c, j)
	}
	err := out.copy(c.Logs(ctx, client.LogQuery{Job: client.ByID(j.ID), Follow: true}))
	if err == nil {
		j, err = ended(c.Wait(ctx, client.ByID(j.ID)))
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%w\n%s was not stopped; see 'berth ps %[2]s'", err, answer.Job.Name)
	case interrupted.Err() != nil && j.State == report.Stopped:
		return jobStatus(j, statusInterrupted)
	}
	// A lone instance's status speaks for itself, and its log may have given the reason.
	evident := !out.prefixed && (j.Reason == "" || out.endsWith(j.Reason))
	if j.State != report.Succeeded && !evident {
		a.noteEnd(j)
	}
	return jobStatus(j, statusOwn)
}

// earlierVersions picks the instances that a replacement has stopped.
func earlierVersions(ctx context.Context, c *client.Client, j report.Job) map[string]bool {
	earlier := map[string]bool{}
	for instance, err := range c.Instances(ctx, client.InstanceQuery{Job: client.ByID(j.ID)}) {
		if err == nil && instance.Version < j.Version {
			earlier[instance.ID] = true
		}
	}
	return earlier
}

// jobStatus is never success for a job that did not succeed, even if its process exited with 0.
func jobStatus(j report.Job, otherwise int) error {
	switch {
	case j.State == report.Succeeded:
		return nil
	case j.ExitCode != nil && *j.ExitCode != 0:
		return exit{status: *j.ExitCode}
	}
	return exit{status: otherwise}
}

func (a *app) noteWaiting(j report.Job) {
	switch {
	case j.Waiting == 0:
		a.notef("%s: %s", j.Name, j.Reason)
	case j.Active == 0:
		a.notef("%s is waiting: %s", j.Name, j.Reason)
	default:
		a.notef("%s has %d placed and %d waiting: %s", j.Name, j.Active, j.Waiting, j.Reason)
	}
}

func (a *app) noteEnd(j report.Job) {
	a.notef("%s is %s: %s", j.Name, j.State, endText(j.ExitCode, j.Reason))
	if j.Unschedulable {
		a.notef("'berth explain %s' says what would help", j.Name)
	}
}

func endText(code *int, reason string) string {
	switch {
	case code == nil:
		return reason
	case reason == "":
		return fmt.Sprintf("exit %d", *code)
	}
	return fmt.Sprintf("exit %d, %s", *code, reason)
}

// narrate says when a job, as last seen, begins or ceases to wait. Trouble
// with the watch is left to the calls that matter, which meet it too.
func (a *app) narrate(ctx context.Context, c *client.Client, last report.Job) {
	// A long queue's reason changes with each instance that ends.
	const quietFor = 10 * time.Second
	said := time.Now()
	for update, err := range c.Watch(ctx, client.WatchQuery{Job: jobRef(last.ID)}) {
		if err != nil {
			return
		}
		for _, j := range update.Jobs {
			switch {
			case j.State.Final():
				return
			case j.Reason == last.Reason || j.Cause == report.CauseStopping:
				continue
			case j.Reason == "":
				a.notef("%s is placed", j.Name)
			case last.Waiting > 0 && j.Waiting > 0 && time.Since(said) < quietFor:
				continue
			default:
				a.noteWaiting(j)
			}
			last, said = j, time.Now()
		}
	}
}
