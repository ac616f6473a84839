package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	tablefile "github.com/berth/berth/internal/files/table"
)

func (a *app) nodeAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add -f FILE",
		Short: "Register or update external nodes from a cluster file",
		Long: `Register nodes that have no agent, for a system that only wants placement decisions.
They take held jobs only. A machine that is to run commands joins with 'berth start --join'.`,
		Example: `  berth node add -f cluster.yaml
  berth node add -f fleet.csv --columns cpu=cores,memory=ram_bytes`,
		Args: between(0, 0),
	}
	path := cmd.Flags().StringP("file", "f", "", "the cluster `FILE`, in YAML, JSON, CSV or .xlsx; - is standard input")
	named := cmd.Flags().String("columns", "", "the `COLUMNS` of a table that hold names and capacity, as node=asset,cpu=cores,memory=ram:Gi")
	p := previewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return usagef("no file is given; write 'berth node add -f FILE'")
		}
		capacity, err := tablefile.ParseColumns(*named)
		if err != nil {
			return usagef("--columns: %w", err)
		}
		cluster, err := readFile(a, *path, func(file *files.File) (fleet.Snapshot, error) { return clusterfile.Read(file, capacity) })
		if err != nil {
			return err
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		if err := c.AddNodes(cmd.Context(), cluster.Nodes, cluster.Types, p.options(false)...); err != nil {
			return err
		}
		if len(cluster.Running)+len(cluster.Jobs) > 0 {
			a.warn("the file also lists work, which is left out; hold room for it with 'berth run --hold'")
		}
		var ids, down []string
		for _, n := range cluster.Nodes {
			if ids = append(ids, n.ID); n.Down && !n.Cordoned {
				down = append(down, n.ID)
			}
		}
		if down != nil {
			a.warn("the file says down of " + nodesText(down) + ", but an external node is always up; keep work away with 'berth node cordon'")
		}
		return a.receipt(p, "Registered "+nodesText(ids), nil)
	}
	return cmd
}
