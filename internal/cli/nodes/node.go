package nodes

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
)

// Command makes 'berth node'.
func Command(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Show, add, remove, cordon or drain nodes"}
	cmd.AddCommand(
		showCommand(sess),
		addCommand(sess),
		removeCommand(sess),
		cordonCommand(sess),
		uncordonCommand(sess),
		drainCommand(sess),
	)
	return cmd
}

// connectTo connects, and lists the nodes that the arguments or --where give.
func connectTo(sess *session.Session, cmd *cobra.Command, targets *pick.Nodes, args []string) (*client.Client, []string, error) {
	if len(args) == 0 && targets.Where == "" {
		return nil, nil, session.Usagef("no node is named; write '%[1]s n1 n2', or '%[1]s --where rack=r1'", cmd.CommandPath())
	}
	if err := targets.AddNames(args...); err != nil {
		return nil, nil, err
	}
	c, err := sess.Connect()
	if err != nil {
		return nil, nil, err
	}
	names, err := targets.Resolve(cmd.Context(), c)
	return c, names, err
}
