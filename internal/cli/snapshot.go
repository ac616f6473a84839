package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/files/clusterfile"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write the live cluster as a cluster file",
		Long: `Write all that decides a placement, so that a plan on the file equals the live one.
It holds no secret, environment or command. To keep the cluster itself, see 'berth backup'.`,
		Example: `  berth snapshot > now.yaml
  berth plan --cluster now.yaml --without rack=r1`,
		Args: between(0, 0),
	}
	format := formatFlag(cmd, "yaml", "json")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		snapshot, err := c.Snapshot(ctx)
		if err != nil {
			return err
		}
		if format.json() {
			return clusterfile.WriteJSON(a.stdout, snapshot)
		}
		return clusterfile.WriteYAML(a.stdout, snapshot)
	})
	return cmd
}
