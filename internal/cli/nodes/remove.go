package nodes

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

func removeCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove (NODE... | --where SELECTOR)",
		Aliases: []string{"rm"},
		Short:   "Remove nodes from the cluster",
		Long: `Remove nodes and their attributes from the cluster. Instances that are still on them
become LOST, so empty the nodes first with 'berth node drain'.`,
	}
	targets := pick.AddWhereFlag(cmd)
	p := change.AddPreviewFlags(cmd)
	force := cmd.Flags().Bool("force", false, "remove a node that is up even if it has instances or a running agent")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, names, err := connectTo(sess, cmd, targets, args)
		if err != nil {
			return err
		}
		var warnings []string
		if *force {
			warnings = rejoinWarnings(cmd.Context(), c, names)
		}
		if err := c.RemoveNodes(cmd.Context(), names, p.Options(*force)...); err != nil {
			return err
		}
		if p.DryRun {
			sess.Warn(warnings...) // the plan does not have them
		}
		return change.PrintResult(sess, p, "Removed "+show.Nodes(names), warnings)
	}
	return cmd
}

// rejoinWarnings warns of the removed nodes whose agents will bring them back.
func rejoinWarnings(ctx context.Context, c *client.Client, names []string) []string {
	// The removal stands without its warning, so a failure here is not the command's.
	nodes, _ := client.Collect(c.Nodes(ctx, ""))
	var ids []string
	for _, n := range nodes {
		if !n.External && n.State == report.Up && (slices.Contains(names, n.ID) || slices.Contains(names, n.Host)) {
			ids = append(ids, n.ID)
		}
	}
	if ids == nil {
		return nil
	}
	return []string{"an agent that still runs on " + terminal.SomeOf(ids, 3) + " joins again at once, uncordoned and " +
		"without the admin's attributes other than berth.*; stop it, and remove the node again"}
}
