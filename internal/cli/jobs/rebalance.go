package jobs

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
)

func RebalanceCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance [JOB]",
		Short: "Move services that have drifted, or have a better place",
		Long: `Move the instances of restart: always jobs whose hard rules no longer hold, or for
which a better rank or spread is free. Each destination is secured first, and other
work is never touched. It prints the moves that it has set going.`,
		Args:              cmdline.ArgsBetween(0, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		plan, err := c.Rebalance(ctx, name, p.Options(false)...)
		if err != nil {
			return err
		}
		if p.DryRun {
			return change.PrintPreview(sess, p)
		}
		return show.Plan(sess, plan, p.Format)
	})
	return cmd
}
