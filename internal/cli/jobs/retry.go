package jobs

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// RetryCommand makes 'berth retry'.
func RetryCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry JOB",
		Short: "Run again the indexes of a job that did not succeed",
		Long: `Run again the indexes of a job that failed or were stopped, print their output, and exit
with the job's status, as run does. A gang runs again whole. Your jobs that ended because
they were to run after this one come back, and wait for it again.

Ctrl-C stops the job, unless it was still live before this command.`,
		Example: `  berth retry sweep
  berth retry -d build`,
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	detached := cmd.Flags().BoolP("detach", "d", false, "print the job's name, and return without waiting")
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if p.Format.IsJSON() && !*detached && !p.DryRun {
			return session.Usagef("-o json is for -d and --dry-run, as standard output is otherwise the job's; add one, or drop it")
		}
		body := sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			return retry(ctx, sess, c, args, p, *detached)
		})
		return berthsOwn(body(cmd, args))
	}
	return cmd
}

func retry(ctx context.Context, sess *session.Session, c *client.Client, args []string, p *change.Preview, detached bool) error {
	name, err := pick.OptionalJob(args)
	if err != nil {
		return err
	}
	before, err := c.Job(ctx, client.Named(name))
	if err != nil {
		return err
	}
	interrupted, stop := session.Interruptible(ctx)
	defer stop()
	answer, err := c.Retry(ctx, client.ByID(before.ID), p.Options(false)...)
	if err != nil {
		return err
	}
	if p.DryRun {
		return change.PrintPreview(sess, p)
	}
	answer.Job.Spec = before.Spec
	sess.Notef("%s runs these indexes again: %s", before.Name, abridge(answer.Indexes))
	submission := report.Submission{Job: answer.Job, Outcome: report.Updated}
	if answer.Reopened {
		submission.Outcome = report.Created
	}
	switch {
	case !detached:
		return follow(ctx, interrupted, sess, c, []report.Submission{submission}, following{afterInstance: answer.AfterInstance})
	case p.Format.IsJSON():
		return sess.Stdout.JSON(answer)
	}
	return detach(sess, []report.Submission{submission}, p.Format)
}
