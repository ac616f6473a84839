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

// RebalanceCommand makes 'berth rebalance'.
func RebalanceCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance [JOB]",
		Short: "Move services' instances to nodes that suit their rules better",
		Long: `Move the instances of services (jobs with restart: always) that have drifted, which
means that their required rules no longer hold, or for which a node is free that
better meets their preferences, spread or pack. Without JOB, every service is considered.

Room on the new node is reserved before an instance is stopped, and other jobs are
never touched. The command prints the moves that it has started.`,
		Example: `  berth rebalance --dry-run
  berth rebalance web`,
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
