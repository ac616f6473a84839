package cli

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
	tablefile "github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/report"
)

func (a *app) attrListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ls [NODE... | --where SELECTOR]",
		Aliases: []string{"list"},
		Short:   "Sum up the attributes by name, or list those of some nodes",
		Long: `List attributes: a line for each name, for each value of the names that --name
gives, or for each attribute of the nodes that are named; --by chooses.
The CSV has the admin's attributes, and 'berth attr import' reads it back.`,
		Example: `  berth attr ls
  berth attr ls --name gpu.model --where 'gpu.count>=4'
  berth attr ls n1
  berth attr ls -o csv > attributes.csv`,
	}
	targets := whereFlag(cmd)
	names := cmd.Flags().StringSlice("name", nil, "only the attributes `NAME[,NAME]`")
	owner := wordFlag(cmd, "owner", "only those that this `OWNER` has set", string(fleet.OwnerAdmin), string(fleet.OwnerNode))
	by := wordFlag(cmd, "by", "give a line to each `THING`", "name", "value", "node")
	format := formatFlag(cmd, "text", "json", "csv")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := targets.name(args...); err != nil {
			return err
		}
		if by.word != "" && format.name != "text" {
			return usagef("--by is for text, and -o %s goes by node; drop one", format.name)
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		holders, err := pickHolders(cmd.Context(), c, targets)
		if err != nil {
			return err
		}
		a.keepNames(holders, *names)
		if format.name == "csv" && owner.word == "" {
			owner.word = string(fleet.OwnerAdmin)
		}
		for i, h := range holders {
			holders[i].Attributes = slices.DeleteFunc(h.Attributes, func(a fleet.Attribute) bool { return owner.word != "" && string(a.Owner) != owner.word })
		}
		switch {
		case format.json():
			return a.stdout.json(map[string]any{"nodes": holders})
		case format.name == "csv":
			rows := make([]fleet.NodeAttributes, len(holders))
			for i, h := range holders {
				rows[i] = fleet.NodeAttributes{Node: h.Node, Attributes: h.Attributes}
			}
			return tablefile.WriteAttributes(a.stdout, rows)
		case !slices.ContainsFunc(holders, func(h report.Holder) bool { return len(h.Attributes) > 0 }):
			a.notef("there are no such attributes; 'berth attr set' adds some")
		case by.word == "node" || by.word == "" && len(args) > 0:
			a.printByNode(holders)
		case by.word == "value" || by.word == "" && *names != nil:
			a.printByValue(holders)
		default:
			a.printByName(holders)
		}
		return nil
	}
	return cmd
}

func pickHolders(ctx context.Context, c *client.Client, targets *nodeTargets) ([]report.Holder, error) {
	holders := []report.Holder{}
	if targets.where != "" {
		for n, err := range c.Nodes(ctx, targets.where) {
			if err != nil {
				return nil, err
			}
			holders = append(holders, report.Holder{Node: n.ID, Known: true, Attributes: n.Owned})
		}
		return holders, nil
	}
	var all []report.Holder
	for _, name := range targets.names {
		nodes, err := nodesNamed(ctx, c, name)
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
			if all, failure = client.Collect(c.Attributes(ctx)); failure != nil {
				return nil, failure
			}
		}
		at := slices.IndexFunc(all, func(h report.Holder) bool { return !h.Known && strings.EqualFold(h.Node, name) })
		if at < 0 && slices.ContainsFunc(all, func(h report.Holder) bool {
			return slices.ContainsFunc(h.Attributes, func(a fleet.Attribute) bool { return a.Name == name })
		}) {
			return nil, usagef("%q is an attribute, not a node; write --name %s", name, name)
		} else if at < 0 {
			return nil, err
		}
		holders = append(holders, report.Holder{Node: all[at].Node, Attributes: slices.Clone(all[at].Attributes)})
	}
	if targets.names == nil {
		return client.Collect(c.Attributes(ctx))
	}
	// A node that is named twice would be counted twice, and its CSV refused.
	seen := map[string]bool{}
	return slices.DeleteFunc(holders, func(h report.Holder) (again bool) {
		again, seen[h.Node] = seen[h.Node], true
		return again
	}), nil
}

func (a *app) keepNames(holders []report.Holder, names []string) {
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
			a.warn(fmt.Sprintf("none of these nodes has %q%s", name, spelling.Hint(name, slices.Collect(maps.Keys(seen))...)))
		}
	}
}

func (a *app) printByNode(holders []report.Holder) {
	t := a.stdout.table("NODE", "ATTRIBUTE", "TYPE", "OWNER", "VALUE")
	for _, h := range holders {
		for i, attribute := range h.Attributes {
			value := ownedValue(h.Attributes, i)
			if !h.Known {
				value = yellow(value.text + " (no such node has joined)")
			}
			t.row(h.Node, attribute.Name, attribute.Type, attribute.Owner, value)
		}
	}
	t.print()
}

// overridden relies on the order of a node's attributes: by name, and the admin's first.
func overridden(list []fleet.Attribute, i int) bool { return i > 0 && list[i-1].Name == list[i].Name }

func ownedValue(list []fleet.Attribute, i int) painted {
	if overridden(list, i) {
		return faint(valueText(list[i].Value) + " (overridden)")
	}
	return painted{text: valueText(list[i].Value)}
}

// oneWord is a flag's value that is one of a few words.
type oneWord struct {
	word  string
	known []string
}

func wordFlag(cmd *cobra.Command, name, usage string, known ...string) *oneWord {
	w := &oneWord{known: known}
	cmd.Flags().Var(w, name, usage+": "+strings.Join(known, " or "))
	offer(cmd, name, known...)
	return w
}

func (w *oneWord) String() string { return w.word }
func (w *oneWord) Type() string   { return "WORD" }

func (w *oneWord) Set(text string) error {
	if w.word = strings.ToLower(text); !slices.Contains(w.known, w.word) {
		return fmt.Errorf("there is no %q; write %s", text, strings.Join(w.known, " or "))
	}
	return nil
}
