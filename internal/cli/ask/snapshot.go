package ask

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/files/clusterfile"
)

func SnapshotCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write the live cluster as a cluster file",
		Long: `Write all that decides a placement, so that a plan on the file equals the live one.
It holds no secret, environment or command. To keep the cluster itself, see 'berth backup'.`,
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
