package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

func (a *app) nodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Show, add, remove, cordon or drain nodes"}
	cmd.AddCommand(
		a.nodeShowCommand(),
		a.nodeAddCommand(),
		a.nodeRemoveCommand(),
		a.nodeCordonCommand(),
		a.nodeUncordonCommand(),
		a.nodeDrainCommand(),
	)
	return cmd
}

func (a *app) nodeRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove (NODE... | --where SELECTOR)",
		Aliases: []string{"rm"},
		Short:   "Forget nodes and their attributes",
		Long:    "Forget nodes and their attributes. Instances that were still there are LOST.",
	}
	targets, p := whereFlag(cmd), previewFlags(cmd)
	force := cmd.Flags().Bool("force", false, "remove a node that is up even if it has work or an agent")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, names, err := a.connectTo(cmd, targets, args)
		if err != nil {
			return err
		}
		var warnings []string
		if *force {
			warnings = rejoining(cmd.Context(), c, names)
		}
		if err := c.RemoveNodes(cmd.Context(), names, p.options(*force)...); err != nil {
			return err
		}
		return a.receipt(p, "Removed "+nodesText(names), warnings)
	}
	return cmd
}

// rejoining warns of the removed nodes whose agents will bring them back.
func rejoining(ctx context.Context, c *client.Client, names []string) []string {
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
	return []string{"an agent that still runs on " + someOf(ids, 3) + " joins again at once, uncordoned and without the admin's attributes, but for berth.*; stop it, and remove the node again"}
}

// connectTo connects, and lists the nodes that the arguments or --where give.
func (a *app) connectTo(cmd *cobra.Command, targets *nodeTargets, args []string) (*client.Client, []string, error) {
	if len(args) == 0 && targets.where == "" {
		return nil, nil, usagef("no node is named; write '%[1]s n1 n2', or '%[1]s --where rack=r1'", cmd.CommandPath())
	}
	if err := targets.name(args...); err != nil {
		return nil, nil, err
	}
	c, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	names, err := targets.list(cmd.Context(), c)
	return c, names, err
}
