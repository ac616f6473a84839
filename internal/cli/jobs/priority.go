package jobs

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// prioritized is the JSON of 'berth priority'. A job's own leaves out its spec, and so its priority.
type prioritized struct {
	report.Job
	Priority int      `json:"priority"`
	Warnings []string `json:"warnings"`
}

// PriorityCommand makes 'berth priority'.
func PriorityCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "priority JOB N",
		Short: "Move a job up or down the queue",
		Long: `Change the priority of a live job, without restarting it. Waiting jobs with a higher
priority go first; the default is 0, and a job below 0 lets everyone else's go ahead.

A priority above 0 orders only your own jobs, unless you are an admin or your token has
a --max-priority.`,
		Example: `  berth priority deadline 5
  berth priority sweep -1`,
		Args:              cmdline.ArgsBetween(2, 2),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	cmdline.AllowNegativeLast(cmd)
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		priority, err := cmdline.WholeNumber(args[1], math.MinInt32)
		if err != nil {
			return session.Usagef("the priority: %w; write berth priority %s 5", err, name)
		}
		warnings, err := c.SetPriority(ctx, client.Named(name), priority, p.Options(false)...)
		if err != nil {
			return err
		}
		if p.DryRun {
			return change.PrintPreview(sess, p) // the plan has the warnings
		}
		sess.Warn(warnings...)
		j, err := changedJob(ctx, sess, c, name)
		if err != nil {
			return err
		}
		if p.Format.IsJSON() {
			return sess.Stdout.JSON(prioritized{j, j.Spec.Priority, append([]string{}, warnings...)})
		}
		sess.Stdout.Linef("%s now has priority %d.", name, j.Spec.Priority)
		return nil
	})
	return cmd
}
