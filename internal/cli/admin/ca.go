package admin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
)

// CACommand makes 'berth ca'.
func CACommand(sess *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "ca",
		Short: "Print the cluster's CA certificate, for curl and other tools",
		Example: `  berth ca > ca.pem
  curl --cacert ca.pem -H "Authorization: Bearer $BERTH_TOKEN" https://10.0.0.5:7420/ws/v1/cluster/nodes`,
		Args: cmdline.ArgsBetween(0, 0),
		RunE: sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			info, err := c.Info(ctx)
			fmt.Fprint(sess.Stdout, info.CACertificate)
			return err
		}),
	}
}
