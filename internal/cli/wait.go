package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait JOB...",
		Short: "Wait for jobs to end, and exit with their status",
		Long: `Wait for jobs to end. The exit status is that of the first one named that did
not succeed, or 1 if it had none. Ctrl-C leaves the jobs running.

` + jobHelp,
		Args:              between(1, -1),
		ValidArgsFunction: a.completeJobs,
	}
	placed := cmd.Flags().Bool("placed", false, "wait only until every instance has a node")
	var timeout time.Duration
	durationFlag(cmd, &timeout, "timeout", "give up after this long, with status 1")
	format := formatFlag(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		// All are found first, so that a wrong name is not learnt of hours later.
		jobs := make([]report.Job, len(args))
		for i := range args {
			name, err := optionalJob(args[i:])
			if err != nil {
				return err
			}
			if jobs[i], err = c.Job(ctx, client.Named(name)); err != nil {
				return err
			}
		}
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		var result error
		for i := range jobs {
			if jobs[i], err = a.waitFor(ctx, c, jobs[i], *placed); err != nil {
				return err
			}
			if j := jobs[i]; j.State.Final() && j.State != report.Succeeded {
				a.noteEnd(j)
				result = cmp.Or(result, jobStatus(j, statusFailed))
			}
		}
		if format.json() {
			err = a.stdout.json(map[string]any{"jobs": jobs})
		}
		return cmp.Or(err, result)
	})
	return cmd
}

func (a *app) waitFor(ctx context.Context, c *client.Client, j report.Job, placed bool) (report.Job, error) {
	if j.State.Final() {
		return j, nil
	}
	if j.Waiting > 0 && j.Reason != "" {
		a.noteWaiting(j)
	}
	if placed {
		return ended(c.WaitPlaced(ctx, client.ByID(j.ID)))
	}
	return ended(c.Wait(ctx, client.ByID(j.ID)))
}

// ended takes finding no node as one more way for a job to end.
func ended(j report.Job, err error) (report.Job, error) {
	if failed, ok := errors.AsType[*client.UnschedulableError](err); ok {
		return failed.Job, nil
	}
	return j, err
}
