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

// ResumeCommand makes 'berth resume'.
func ResumeCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [JOB]",
		Short: "Let paused jobs start instances again",
		Long: `Let paused jobs start instances again. A restore pauses every job, because it may have
run since the backup was taken. Stop the jobs that must not run again, and then resume
the others: all at once without JOB, or one at a time.

A job is also paused when its owner's last token is revoked. Such a job is resumed only
if you name it.`,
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
