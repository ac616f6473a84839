package ask

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/files/clusterfile"
)

// SnapshotCommand makes 'berth snapshot'.
func SnapshotCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write the live cluster as a cluster file",
		Long: `Print the cluster's nodes and jobs as a cluster file, on which 'berth plan --cluster'
gives the same answers as on the live cluster. The file has no secrets, environments
or commands. To save the cluster so that it can be restored, use 'berth backup'.`,
		Example: `  berth snapshot > now.yaml
  berth plan --cluster now.yaml --without rack=r1`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	format := cmdline.AddFormatFlag(cmd, "yaml", "json")
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
		snapshot, err := c.Snapshot(ctx)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return clusterfile.WriteJSON(sess.Stdout, snapshot)
		}
		return clusterfile.WriteYAML(sess.Stdout, snapshot)
	})
	return cmd
}
