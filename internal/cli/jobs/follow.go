package jobs

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// statusInterrupted is what a shell gives for Ctrl-C.
const statusInterrupted = 130

// follow follows submitted jobs to their ends, and gives the status of the first that did not succeed.
func follow(ctx, interrupted context.Context, sess *session.Session, c *client.Client, answers []report.Submission, how following) error {
	defer surviveBrokenPipe()()
	how.named, how.progress = len(answers) > 1, newProgress(sess)
	defer how.progress.status.Close()
	results := make([]error, len(answers))
	var all sync.WaitGroup
	for i, answer := range answers {
		all.Go(func() { results[i] = followOne(ctx, interrupted, sess, c, answer, how) })
	}
	all.Wait()
	return decisive(results)
}

// following is what all the jobs that one command follows have in common.
type following struct {
	// afterInstance leaves out the output of instances up to that id. It may be empty, and pacer nil.
	afterInstance string
	pacer         *pacer
	// follow sets these.
	named    bool
	progress *progress
}

// surviveBrokenPipe makes a write to a closed pipe fail, instead of ending the process with SIGPIPE.
func surviveBrokenPipe() (release func()) { return session.HoldSignals(syscall.SIGPIPE) }

// followOne copies a job's output until the job ends, and returns its status. Meanwhile, one goroutine
// announces waits, and another stops the job on Ctrl-C. The interrupted context is separate from ctx
// because output must keep flowing while the job stops.
func followOne(ctx, interrupted context.Context, sess *session.Session, c *client.Client, answer report.Submission, how following) error {
	ctx, leave := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer leave(nil)
	j := answer.Job
	helpers.Go(func() {
		select {
		case <-ctx.Done():
		case <-interrupted.Done():
			wait, err := stopSubmitted(ctx, sess, c, answer)
			if err != nil {
				leave(fmt.Errorf("%s may still be running; stop it with 'berth stop %[1]s': %w", answer.Job.Name, err))
			} else if !wait {
				leave(session.Exit{Status: statusInterrupted})
			}
		}
	})
	waits := &announcer{sess: sess}
	if isSweep(j) && !j.Spec.TakesInput() {
		waits.progress = how.progress
	}
	if j.Image != "" {
		waits.pulls = newPullFollower(sess, how.progress)
		helpers.Go(func() { waits.pulls.follow(ctx, c, answer.Job) })
	}
	waits.observe(j, time.Now())
	helpers.Go(func() { waits.watch(ctx, c, answer.Job.ID) })

	out := newOutput(sess, j, j.Count > 1 || how.named, how.named)
	out.pacer = how.pacer
	if answer.Outcome == report.Replaced {
		out.skip = earlierVersions(ctx, c, j)
	}
	err := out.copy(c.Logs(ctx, client.LogQuery{Job: client.ByID(j.ID), AfterInstance: how.afterInstance, Follow: true}))
	if err == nil {
		j, err = session.Ended(c.Wait(ctx, client.ByID(j.ID)))
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%w\n%s was not stopped; see 'berth ps %[2]s'", err, answer.Job.Name)
	case interrupted.Err() != nil && j.State == report.Stopped:
		noteSummary(sess, j)
		return jobStatus(j, statusInterrupted)
	}
	// A single instance's exit status needs no note, unless there is a reason that its log has not just printed.
	evident := !out.prefixed && (j.Reason == "" || out.endsWith(j.Reason))
	if j.State != report.Succeeded && !evident {
		noteEnd(sess, j)
	}
	noteSummary(sess, j)
	return jobStatus(j, statusBerthFailed)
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

// startedHere reports whether Ctrl-C may stop the job: work that was live before is not this command's to end.
func startedHere(answer report.Submission) bool {
	return answer.Outcome == report.Created || answer.Outcome == report.Replaced
}

// stopSubmitted stops what this command started, and reports whether to wait for its end.
func stopSubmitted(ctx context.Context, sess *session.Session, c *client.Client, answer report.Submission) (bool, error) {
	j, err := c.Job(ctx, client.ByID(answer.Job.ID))
	switch {
	case err != nil || j.State.Final():
		return true, err
	case !startedHere(answer) || j.Version != answer.Job.Version:
		sess.Notef("%s goes on, as this command did not start what it runs; 'berth stop %[1]s' stops it", j.Name)
		return false, nil
	}
	if err := c.Stop(ctx, client.ByID(j.ID)); err != nil {
		return false, err
	}
	sess.Notef("stopping %s; another Ctrl-C stops only the wait for its end", j.Name)
	return true, nil
}
