package jobs

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

// ScaleCommand makes 'berth scale'.
func ScaleCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scale JOB COUNT",
		Short: "Change how many instances a job has",
		Long: `Change the number of a live job's instances, without restarting any. Scaling down
stops those whose removal leaves the most even spread, so the indexes that remain
may have gaps.`,
		Example:           "  berth scale web 5",
		Args:              cmdline.ArgsBetween(2, 2),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		count, err := cmdline.WholeNumber(args[1], 0)
		if err != nil {
			return session.Usagef("the count: %w; write berth scale %s 3", err, name)
		}
		if err := c.Scale(ctx, client.Named(name), count, p.Options(false)...); err != nil {
			return err
		}
		if p.DryRun {
			return change.PrintPreview(sess, p)
		}
		j, err := changedJob(ctx, sess, c, name)
		if err != nil {
			return err
		}
		if p.Format.IsJSON() {
			return sess.Stdout.JSON(j)
		}
		sess.Stdout.Linef("%s is scaled to %s.", name, terminal.Plural(j.Count, "instance"))
		return nil
	})
	return cmd
}

// changedJob gets a job that was just changed, and says why it waits, if it does.
func changedJob(ctx context.Context, sess *session.Session, c *client.Client, name string) (report.Job, error) {
	j, err := c.Job(ctx, client.Named(name))
	if err == nil && j.Waiting > 0 {
		noteWaiting(sess, j)
	}
	return j, err
}
