package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [JOB]",
		Short: "Let paused jobs start instances again",
		Long: `After a restore, no job starts an instance, as it may have run since the backup
was taken. Stop those that must not run again, then resume the rest, or one job.
A job that is paused because its owner's last token was revoked must be named.`,
		Args:              between(0, 1),
		ValidArgsFunction: a.completeJobs,
	}
	p := previewFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := optionalJob(args)
		if err != nil {
			return err
		}
		if err := c.Resume(ctx, name, p.options(false)...); err != nil {
			return err
		}
		if p.dry {
			return a.printPreview(p)
		}
		if p.format.json() {
			return a.stdout.json(map[string]string{"resumed": cmp.Or(name, "*")})
		}
		a.stdout.linef("%s may start instances again.", cmp.Or(name, "Every job that a restore paused"))
		return nil
	})
	return cmd
}
