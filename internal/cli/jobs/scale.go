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
		Use:   "scale JOB (COUNT | --max-running N)",
		Short: "Change how many instances a job has, or runs at once",
		Long: `Change the number of a live job's instances, without restarting any. Scaling down
stops those whose removal leaves the most even spread, so the indexes that remain
may have gaps.

With --max-running, change instead how many may run at once. That stops none.`,
		Example:           "  berth scale web 5\n  berth scale sweep --max-running 20",
		Args:              cmdline.ArgsBetween(1, 2),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	most := cmd.Flags().String("max-running", "", "run at most `N` instances at once; 0 lifts the limit")
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		isThrottle := cmd.Flags().Changed("max-running")
		if isThrottle == (len(args) == 2) {
			return session.Usagef("give either a count or --max-running; write berth scale %s 3, or berth scale %[1]s --max-running 3", name)
		}
		if isThrottle {
			return throttle(ctx, sess, c, name, *most, p)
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

func throttle(ctx context.Context, sess *session.Session, c *client.Client, name, text string, p *change.Preview) error {
	most, err := cmdline.WholeNumber(text, 0)
	if err != nil {
		return session.Usagef("--max-running: %w", err)
	}
	if err := c.SetMaxRunning(ctx, client.Named(name), most, p.Options(false)...); err != nil {
		return err
	}
	if p.DryRun {
		return change.PrintPreview(sess, p)
	}
	j, err := c.Job(ctx, client.Named(name))
	if err != nil {
		return err
	}
	if p.Format.IsJSON() {
		return sess.Stdout.JSON(struct {
			report.Job
			MaxRunning int `json:"maxRunning"`
		}{j, j.Spec.MaxRunning})
	}
	sess.Stdout.Linef("%s now runs %s.", name, throttleText(most))
	return nil
}

func throttleText(most int) string {
	if most == 0 {
		return "as many instances as fit"
	}
	return "at most " + terminal.Plural(most, "instance") + " at once"
}

// changedJob gets a job that was just changed, and says why it waits, if it does.
func changedJob(ctx context.Context, sess *session.Session, c *client.Client, name string) (report.Job, error) {
	j, err := c.Job(ctx, client.Named(name))
	if err == nil && j.Waiting > 0 {
		noteWaiting(sess, j)
	}
	return j, err
}
