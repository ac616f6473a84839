package attr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/report"
)

func listCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ls [NODE... | --where SELECTOR]",
		Aliases: []string{"list"},
		Short:   "List attributes by name, by value or by node",
		Long: `List attributes. By default there is a line for each attribute name. With --name there
is one for each value, and with NODE arguments one for each attribute of each node.
Use --by to choose another of these views.

With -o csv, it writes the attributes that admins have set, in the form that
'berth attr import' reads.`,
		Example: `  berth attr ls
  berth attr ls --name gpu.model --where 'gpu.count>=4'
  berth attr ls n1
  berth attr ls -o csv > attributes.csv`,
	}
	targets := pick.AddWhereFlag(cmd)
	names := cmd.Flags().StringSlice("name", nil, "list only the attributes `NAME[,NAME]`")
	owner := cmdline.AddWordFlag(cmd, "owner", "list only the attributes set by this `OWNER`", string(fleet.OwnerAdmin), string(fleet.OwnerNode))
	by := cmdline.AddWordFlag(cmd, "by", "the `VIEW`, by what each line stands for", "name", "value", "node")
	format := cmdline.AddFormatFlag(cmd, "text", "json", "csv")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := targets.AddNames(args...); err != nil {
			return err
		}
		if by.Value != "" && format.Name != "text" {
			return session.Usagef("--by is for text, and -o %s goes by node; drop one", format.Name)
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		holders, err := listAttributes(cmd.Context(), c, targets)
		if err != nil {
			return err
		}
		keepNames(sess, holders, *names)
		if format.Name == "csv" && owner.Value == "" {
			owner.Value = string(fleet.OwnerAdmin)
		}
		keepOwner(holders, fleet.Owner(owner.Value))
		switch {
		case format.IsJSON():
			return sess.Stdout.JSON(map[string]any{"nodes": holders})
		case format.Name == "csv":
			rows := make([]fleet.NodeAttributes, len(holders))
			for i, h := range holders {
				rows[i] = fleet.NodeAttributes{Node: h.Node, Attributes: h.Attributes}
			}
			return table.WriteAttributes(sess.Stdout, rows)
		case !slices.ContainsFunc(holders, func(h report.Holder) bool { return len(h.Attributes) > 0 }):
			sess.Notef("no attribute matches; 'berth attr set' adds some")
		case by.Value == "node" || by.Value == "" && len(args) > 0:
			printByNode(sess, holders)
		case by.Value == "value" || by.Value == "" && *names != nil:
			printByValue(sess, holders)
		default:
			printByName(sess, holders)
		}
		return nil
	}
	return cmd
}

// listAttributes fetches the attributes of the picked nodes, or of all. A name may also
// be that of a node which has attributes, but has not joined yet.
func listAttributes(ctx context.Context, c *client.Client, targets *pick.Nodes) ([]report.Holder, error) {
	holders := []report.Holder{}
	if targets.Where != "" {
		for n, err := range c.Nodes(ctx, targets.Where) {
			if err != nil {
				return nil, err
			}
			holders = append(holders, report.Holder{Node: n.ID, Known: true, Attributes: n.Owned})
		}
		return holders, nil
	}
	var all []report.Holder
	for _, name := range targets.Names {
		nodes, err := pick.NodesNamed(ctx, c, name)
		for _, n := range nodes {
			holders = append(holders, report.Holder{Node: n.ID, Known: true, Attributes: n.Owned})
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, client.ErrNotFound) {
			return nil, err
		}
		if all == nil {
			var failure error
			all, failure = client.Collect(c.Attributes(ctx))
			if failure != nil {
				return nil, failure
			}
		}
		at := slices.IndexFunc(all, func(h report.Holder) bool { return !h.Known && strings.EqualFold(h.Node, name) })
		if at < 0 && hasAttribute(all, name) {
			return nil, session.Usagef("%q is an attribute, not a node; write --name %s", name, name)
		}
		if at < 0 {
			return nil, err
		}
		holders = append(holders, report.Holder{Node: all[at].Node, Attributes: slices.Clone(all[at].Attributes)})
	}
	if targets.Names == nil {
		return client.Collect(c.Attributes(ctx))
	}
	// A node that is named twice would be counted twice, and its CSV refused.
	seen := map[string]bool{}
	return slices.DeleteFunc(holders, func(h report.Holder) bool {
		again := seen[h.Node]
		seen[h.Node] = true
		return again
	}), nil
}

func hasAttribute(holders []report.Holder, name string) bool {
	for _, h := range holders {
		if slices.ContainsFunc(h.Attributes, func(a fleet.Attribute) bool { return a.Name == name }) {
			return true
		}
	}
	return false
}

// keepOwner drops the attributes of other owners. With no owner, it keeps all.
func keepOwner(holders []report.Holder, owner fleet.Owner) {
	if owner == "" {
		return
	}
	for i, h := range holders {
		holders[i].Attributes = slices.DeleteFunc(h.Attributes, func(a fleet.Attribute) bool { return a.Owner != owner })
	}
}

// keepNames drops all but the named attributes, and warns of a name that no node has.
func keepNames(sess *session.Session, holders []report.Holder, names []string) {
	if names == nil {
		return
	}
	seen := map[string]bool{}
	for i, h := range holders {
		holders[i].Attributes = slices.DeleteFunc(h.Attributes, func(a fleet.Attribute) bool {
			owned := a.Owner.Prefix() + a.Name
			seen[a.Name], seen[owned] = true, true
			return !slices.Contains(names, a.Name) && !slices.Contains(names, owned)
		})
	}
	for _, name := range names {
		if !seen[name] {
			sess.Warn(fmt.Sprintf("none of these nodes has %q%s", name, spelling.Hint(name, slices.Collect(maps.Keys(seen))...)))
		}
	}
}

func printByNode(sess *session.Session, holders []report.Holder) {
	t := sess.Stdout.Table("NODE", "ATTRIBUTE", "TYPE", "OWNER", "VALUE")
	for _, h := range holders {
		for i, attribute := range h.Attributes {
			value := show.OwnedValue(h.Attributes, i)
			if !h.Known {
				value = terminal.Yellow(value.Plain + " (no such node has joined)")
			}
			t.Row(h.Node, attribute.Name, attribute.Type, attribute.Owner, value)
		}
	}
	t.Print()
}
