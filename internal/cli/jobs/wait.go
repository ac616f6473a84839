package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// WaitCommand makes 'berth wait'.
func WaitCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait JOB...",
		Short: "Wait for jobs to end, and exit with their status",
		Long: `Wait for jobs to end, and exit with 0 if they all succeeded. Otherwise, exit with the
status of the first job named that did not succeed, or with 1 if it has no status.
A job that only a parent or its group has ended counts last.
Ctrl-C ends the wait, and leaves the jobs running.

With --ready, exit with 0 once every instance is ready in its job's newest version.
If that version is rolled back, or was before this command, or the job ends, print the
reason and the failed instance's last lines, and exit with 1. The same goes for an
instance that was not ready by its deadline, or has kept crashing for a minute.

` + pick.JobHelp,
		Example: `  berth wait build test
  berth run -d -f web.yaml && berth wait --ready web --timeout 10m`,
		Args:              cmdline.ArgsBetween(1, -1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	placed := cmd.Flags().Bool("placed", false, "wait only until every instance has a node")
	ready := cmd.Flags().Bool("ready", false, "wait until every instance is ready in the newest version, and fail if that is rolled back")
	var timeout time.Duration
	cmdline.AddDurationFlag(cmd, &timeout, "timeout", "give up after this long, with status 1")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if *placed && *ready {
			return session.Usagef("--ready includes --placed; keep one")
		}
		// All are found first, so that a wrong name is not learnt of hours later.
		jobs := make([]report.Job, len(args))
		for i := range args {
			name, err := pick.OptionalJob(args[i:])
			if err != nil {
				return err
			}
			jobs[i], err = c.Job(ctx, client.Named(name))
			if err != nil {
				return err
			}
		}
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		results := make([]error, len(jobs))
		for i := range jobs {
			if *ready {
				jobs[i], results[i], err = waitReady(ctx, sess, c, jobs[i])
			} else {
				jobs[i], results[i], err = waitForEnd(ctx, sess, c, jobs[i], *placed)
			}
			if err != nil {
				return err
			}
		}
		if format.IsJSON() {
			err = sess.Stdout.JSON(map[string]any{"jobs": jobs})
		}
		return cmp.Or(err, decisive(results))
	})
	return cmd
}

// waitForEnd gives the job's exit status as its result, apart from the error of a wait that failed.
func waitForEnd(ctx context.Context, sess *session.Session, c *client.Client, j report.Job, placed bool) (_ report.Job, result, err error) {
	j, err = waitFor(ctx, sess, c, j, placed)
	if err == nil && j.State.Final() && j.State != report.Succeeded {
		noteEnd(sess, j)
		result = jobStatus(j, session.StatusFailed)
	}
	return j, result, err
}

func waitFor(ctx context.Context, sess *session.Session, c *client.Client, j report.Job, placed bool) (report.Job, error) {
	if j.State.Final() {
		return j, nil
	}
	if j.Cause == report.CauseQueued {
		j = awaitTurn(ctx, c, j)
	}
	if j.Waiting > 0 {
		noteWaiting(sess, j)
	}
	wait := c.Wait
	if placed {
		wait = c.WaitPlaced
	}
	latest, err := wait(ctx, client.ByID(j.ID))
	if errors.Is(err, client.ErrTimeout) && latest.ID == "" {
		// The time ran out before the server's first answer.
		return j, fmt.Errorf("job %s is still %s: %w", j.Name, j.State, err)
	}
	return session.Ended(latest, err)
}

// jobStatus is never success for a job that did not succeed, even if its process exited with 0.
func jobStatus(j report.Job, otherwise int) error {
	if j.State == report.Succeeded {
		return nil
	}
	exit := session.Exit{Status: otherwise}
	if j.ExitCode != nil && *j.ExitCode != 0 {
		exit.Status = *j.ExitCode
	}
	if j.Cause == report.CauseParentFailed || j.Spec.Group != "" && j.State == report.Stopped {
		return knockOnError{exit}
	}
	return exit
}

// knockOnError is the status of a job that has ended for another's sake: a parent's, or that of a job in its group.
type knockOnError struct{ session.Exit }

// decisive picks the status of several jobs: that of the first with a failure of its own, if any has one.
func decisive(statuses []error) (first error) {
	for _, status := range statuses {
		knockOn, isKnockOn := errors.AsType[knockOnError](status)
		if isKnockOn {
			first = cmp.Or(first, error(knockOn.Exit))
		} else if status != nil {
			return status
		}
	}
	return first
}

// statusBerthFailed is run's status when Berth itself fails, which must not be taken for one of the job's.
const statusBerthFailed = 125
