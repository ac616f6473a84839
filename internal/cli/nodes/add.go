package nodes

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/table"
)

func addCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add -f FILE",
		Short: "Register or update external nodes from a cluster file",
		Long: `Register external nodes, or update them. An external node has no agent: Berth decides
what goes on it, and another system runs the work. It takes only jobs submitted with
--hold. To add a machine that runs commands, use 'berth start --join' on it.`,
		Example: `  berth node add -f cluster.yaml
  berth node add -f fleet.csv --columns cpu=cores,memory=ram_bytes`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	path := cmd.Flags().StringP("file", "f", "", "the cluster `FILE`, in YAML, JSON, CSV or .xlsx; - is standard input")
	named := cmd.Flags().String("columns", "", "the `COLUMNS` of a CSV or .xlsx file that hold node names and capacity, as node=asset,cpu=cores,memory=ram:Gi")
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return session.Usagef("no file is given; write 'berth node add -f FILE'")
		}
		capacity, err := table.ParseColumns(*named)
		if err != nil {
			return session.Usagef("--columns: %w", err)
		}
		cluster, err := session.ReadFile(sess, *path, func(file *files.File) (fleet.Snapshot, error) { return clusterfile.Read(file, capacity) })
		if err != nil {
			return err
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		if err := c.AddNodes(cmd.Context(), cluster.Nodes, cluster.Types, p.Options(false)...); err != nil {
			return err
		}
		if len(cluster.Running)+len(cluster.Jobs) > 0 {
			sess.Warn("the file also lists work, which is left out; hold room for it with 'berth run --hold'")
		}
		var ids, down []string
		for _, n := range cluster.Nodes {
			ids = append(ids, n.ID)
			if n.Down && !n.Cordoned {
				down = append(down, n.ID)
			}
		}
		if down != nil {
			sess.Warn("the file marks " + show.Nodes(down) + " as down, but an external node is always up; keep work away with 'berth node cordon'")
		}
		return change.PrintResult(sess, p, "Registered "+show.Nodes(ids), nil)
	}
	return cmd
}
