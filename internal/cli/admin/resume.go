package admin

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
)

func ResumeCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [JOB]",
		Short: "Let paused jobs start instances again",
		Long: `After a restore, no job starts an instance, as it may have run since the backup
was taken. Stop those that must not run again, then resume the rest, or one job.
A job that is paused because its owner's last token was revoked must be named.`,
		Args:              cmdline.ArgsBetween(0, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		if err := c.Resume(ctx, name, p.Options(false)...); err != nil {
			return err
		}
		if p.DryRun {
			return change.PrintPreview(sess, p)
		}
		if p.Format.IsJSON() {
			return sess.Stdout.JSON(map[string]string{"resumed": cmp.Or(name, "*")})
		}
		sess.Stdout.Linef("%s may start instances again.", cmp.Or(name, "Every job that a restore paused"))
		return nil
	})
	return cmd
}
