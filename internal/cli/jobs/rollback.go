package jobs

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
)

// RollbackCommand makes 'berth rollback'.
func RollbackCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback JOB",
		Short: "Take a service back to its previous version",
		Long: `Take a service (a job with restart: always) back to the version that it ran before its
latest rollover, whether or not that has ended. Instances are replaced as in any
rollover, so the service keeps answering.

The command returns at once; 'berth wait --ready JOB' waits for the end.

` + pick.JobHelp,
		Example: `  berth rollback web --dry-run
  berth rollback web && berth wait --ready web`,
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		answer, err := c.Rollback(ctx, client.Named(name), p.Options(false)...)
		if err != nil {
			return err
		}
		j := answer.Job
		switch {
		case p.DryRun:
			sess.Notef("%s would go back from version %d to version %d", j.Name, answer.FromVersion, j.Version)
			return change.PrintPreview(sess, p)
		case p.Format.IsJSON():
			return sess.Stdout.JSON(answer)
		}
		sess.Stdout.Linef("%s is going back from version %d to version %d.", j.Name, answer.FromVersion, j.Version)
		noteWaiting(sess, j)
		return nil
	})
	return cmd
}
