package attr

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/report"
)

func importCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Set attributes from a spreadsheet",
		Long: `Set attributes from a CSV or .xlsx file that has a row for each node. FILE may be - for
standard input, or FILE.xlsx#SHEET for one sheet.

The column headed node, host or name identifies the node. Every other column is an
attribute, and its header may give a type, as in driver:VERSION. An empty cell changes
nothing. With --where, only the rows of matching nodes are imported.`,
		Example: `  berth attr import inventory.csv --dry-run
  berth attr ls -o csv > all.csv   # edit it, then:
  berth attr import all.csv --replace`,
		Args: cmdline.ArgsBetween(1, 1),
	}
	replace := cmd.Flags().Bool("replace", false, "replace the attributes that admins have set on each node with its row, so that an empty cell removes one; berth.* are kept")
	named := cmd.Flags().String("columns", "", "the column that names the nodes, as `node=COLUMN`")
	e := addEditFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, op := cmd.Context(), fleet.Update
		if *replace {
			op = fleet.Replace
		}
		columns, err := table.ParseColumns(*named)
		if err != nil {
			return session.Usagef("--columns: %w", err)
		}
		nodeHeader := columns[table.NodeColumn].Header
		delete(columns, table.NodeColumn)
		if len(columns) > 0 {
			return session.Usagef("--columns: an import sets no capacity; write only node=COLUMN")
		}
		rows, err := session.ReadFile(sess, args[0], func(file *files.File) ([]fleet.NodeAttributes, error) {
			return table.Attributes(file, op, nodeHeader)
		})
		if err != nil {
			return err
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		if e.nodes.Where != "" {
			rows, err = rowsWhere(ctx, sess, c, rows, e.nodes.Where)
			if err != nil {
				return err
			}
		}
		before, err := client.Collect(c.Attributes(ctx))
		if err != nil {
			return err
		}
		warnings, err := e.send(ctx, c, op, rows)
		if err != nil {
			return err
		}
		err = change.PrintResult(sess, e.preview, importText(op, rows, before), warnings)
		if len(warnings) > 0 && !slices.ContainsFunc(before, func(h report.Holder) bool { return h.Known }) {
			sess.Notef("the cluster has no nodes; to register these without agents, write 'berth node add -f %s'", terminal.ShellWord(args[0]))
		}
		return err
	}
	return cmd
}

func rowsWhere(ctx context.Context, sess *session.Session, c *client.Client, rows []fleet.NodeAttributes, selector string) (kept []fleet.NodeAttributes, err error) {
	ids, hosts := map[string]bool{}, map[string][]string{}
	for n, err := range c.Nodes(ctx, selector) {
		if err != nil {
			return nil, err
		}
		host := strings.ToLower(n.Host)
		ids[n.ID] = true
		hosts[host] = append(hosts[host], n.ID)
	}
	skipped := 0
	for _, row := range rows {
		targets := hosts[strings.ToLower(row.Node)]
		if ids[row.Node] {
			targets = []string{row.Node}
		} else if targets == nil || pick.IsNode(ctx, c, row.Node) {
			skipped++
			continue
		}
		for _, id := range targets {
			kept = append(kept, fleet.NodeAttributes{Node: id, Attributes: row.Attributes})
		}
	}
	if kept == nil {
		return nil, session.Usagef("no row has the id or host name of a node that matches '%s'; nothing was changed", selector)
	}
	if skipped > 0 {
		sess.Notef("--where leaves out %s", terminal.Plural(skipped, "row"))
	}
	return kept, nil
}

// importText compares the rows with what was there. Only the server knows which
// nodes a host name or an address means, so such rows are counted apart.
func importText(op fleet.Operation, rows []fleet.NodeAttributes, before []report.Holder) string {
	holders := make(map[string][]fleet.Attribute, len(before))
	for _, h := range before {
		holders[h.Node] = h.Attributes
	}
	var values, added, changed, same, removed, other int
	for _, row := range rows {
		values += len(row.Attributes)
		list, known := holders[row.Node]
		if !known {
			other += len(row.Attributes)
			continue
		}
		old := map[string]string{}
		for _, a := range list {
			if a.Owner == fleet.OwnerAdmin {
				old[a.Name] = a.Value
			}
		}
		for _, a := range row.Attributes {
			name := strings.TrimPrefix(a.Name, fleet.OwnerAdmin.Prefix())
			value, there := old[name]
			switch {
			case !there:
				added++
			case value == a.Value:
				same++
			default:
				changed++
			}
			delete(old, name)
		}
		for name := range old {
			if op == fleet.Replace && !attribute.IsProtected(name) {
				removed++
			}
		}
	}
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(added, "new")
	add(changed, "changed")
	add(same, "as before")
	add(other, "for hosts or unknown nodes")
	add(removed, "removed")
	text := fmt.Sprintf("Imported %s in %s", terminal.Plural(values, "value"), terminal.Plural(len(rows), "row"))
	if len(parts) > 0 {
		text += ": " + strings.Join(parts, ", ")
	}
	return text
}
