package attr

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files/nodetext"
)

// Command makes 'berth attr'.
func Command(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attr",
		Short: "List and change nodes' attributes",
		Long: `Attributes are the facts about nodes, such as rack=r1, that jobs' rules test. A node's
agent reports some, and admins set others. If both set a name, the admin's value wins.

A change applies to all of its nodes or to none. Waiting jobs that it unblocks start at
once, and running instances stay where they are.`,
	}
	cmd.AddCommand(listCommand(sess), setCommand(sess), unsetCommand(sess), importCommand(sess), retypeCommand(sess))
	return cmd
}

// editFlags has the flags that every change of attributes takes.
type editFlags struct {
	nodes   *pick.Nodes
	preview *change.Preview
	strict  bool
}

func addEditFlags(cmd *cobra.Command) *editFlags {
	e := &editFlags{nodes: pick.AddWhereFlag(cmd)}
	cmd.Flags().BoolVar(&e.strict, "fail-on-unknown-nodes", false, "fail if a node is not in the cluster; by default its attributes are kept for when it joins")
	e.preview = change.AddPreviewFlags(cmd)
	return e
}

func (e *editFlags) send(ctx context.Context, c *client.Client, op fleet.Operation, nodes []fleet.NodeAttributes) (warnings []string, err error) {
	return c.ChangeAttributes(ctx, fleet.Change{Operation: op, Nodes: nodes, FailOnUnknownNodes: e.strict}, e.preview.Options(false)...)
}

func setCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set (NODE[,NODE] | --where SELECTOR) NAME[:TYPE][=VALUE]...",
		Short: "Add or overwrite attributes",
		Long: `Add or overwrite attributes on nodes. TYPE is STRING, NUMBER or VERSION, and decides
how values compare. Without it, an attribute keeps the type that it already has.`,
		Example: `  berth attr set n1,n2 rack=r1 ssd driver:VERSION=550.90.07
  berth attr set --where 'gpu.count>=4' berth.dedicated=training --dry-run`,
	}
	replace := cmd.Flags().Bool("replace", false, "also remove all other attributes that admins have set on these nodes, except berth.*")
	e := addEditFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *replace {
			return editAttributes(sess, cmd, e, fleet.Replace, args)
		}
		return editAttributes(sess, cmd, e, fleet.Update, args)
	}
	return cmd
}

func unsetCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unset (NODE[,NODE] | '*' | --where SELECTOR) NAME...",
		Short: "Remove attributes",
		Long: `Remove attributes that an admin has set. Each node that you name must have them.
With '*' (every node) or --where, nodes that do not have them are skipped.`,
		Example: `  berth attr unset n1,n2 ssd
  berth attr unset '*' maintenance`,
	}
	e := addEditFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return editAttributes(sess, cmd, e, fleet.Remove, args) }
	return cmd
}

func editAttributes(sess *session.Session, cmd *cobra.Command, e *editFlags, op fleet.Operation, args []string) error {
	if e.nodes.Where == "" && len(args) > 0 {
		if err := e.nodes.AddNames(args[0]); err != nil {
			return err
		}
		args = args[1:]
	}
	noNodes := e.nodes.Where == "" && e.nodes.Names == nil
	noAttributes := len(args) == 0 && op != fleet.Replace
	if noNodes || noAttributes {
		return session.Usagef("an argument is missing; write %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	}
	attributes, err := parseAttributes(sess, op, args)
	if err != nil {
		return err
	}
	c, err := sess.Connect()
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	for _, arg := range args {
		// Nodes with spaces between would each become an attribute of the first.
		if op != fleet.Remove && !strings.ContainsAny(arg, "=:") && pick.IsNode(ctx, c, arg) {
			return session.Usagef("%q is a node; put commas between nodes, as n1,n2, or write %s= for an attribute of that name", arg, arg)
		}
	}
	names, err := e.nodes.Resolve(ctx, c)
	if err != nil {
		return err
	}
	// The server gets the selector itself, so that picking and changing are one step.
	nodes := []fleet.NodeAttributes{{Where: e.nodes.Where, Attributes: attributes}}
	if e.nodes.Where == "" {
		nodes = make([]fleet.NodeAttributes, len(names))
		for i, name := range names {
			nodes[i] = fleet.NodeAttributes{Node: name, Attributes: attributes}
		}
	}
	warnings, err := e.send(ctx, c, op, nodes)
	if err != nil {
		return err
	}
	return change.PrintResult(sess, e.preview, editText(op, attributes, names), warnings)
}

// runOnAttribute matches a value that seems to hold a further attribute, as in a=1,b=2.
var runOnAttribute = regexp.MustCompile(`,\s*[\w./-]+(:\w+)?=`)

func parseAttributes(sess *session.Session, op fleet.Operation, args []string) (list []fleet.Attribute, err error) {
	if op == fleet.Remove {
		for _, arg := range args {
			name, _, valued := strings.Cut(arg, "=")
			if valued {
				return nil, session.Usagef("unset takes names alone; write %s, and to pick nodes by value add --where %s", name, terminal.ShellWord(arg))
			}
			for name := range strings.SplitSeq(arg, ",") {
				list = append(list, fleet.Attribute{Name: name})
			}
		}
		return list, nil
	}
	for _, arg := range args {
		attribute, err := nodetext.ParseAttribute(arg)
		if err != nil {
			return nil, session.Usagef("%w", err)
		}
		list = append(list, attribute)
		if runOnAttribute.MatchString(attribute.Value) {
			sess.Warn(fmt.Sprintf("%s gets the one value %q; put spaces, not commas, between attributes", attribute.Name, attribute.Value))
		}
	}
	return list, nil
}

func editText(op fleet.Operation, attributes []fleet.Attribute, nodes []string) string {
	words := make([]string, len(attributes))
	for i, a := range attributes {
		words[i] = show.Attribute(a.Name, a.Value)
	}
	what, where := terminal.SomeOf(words, 5), show.Nodes(nodes)
	switch {
	case slices.Contains(nodes, fleet.AllNodes):
		return "Removed " + what + " from every node"
	case op == fleet.Remove:
		return "Removed " + what + " from " + where
	case op == fleet.Update:
		return "Set " + what + " on " + where
	case what == "":
		return "Cleared the admin's attributes on " + where
	}
	return "Replaced the admin's attributes with " + what + " on " + where
}

func retypeCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "retype NAME (STRING | NUMBER | VERSION)",
		Short:   "Change an attribute's type on every node",
		Long:    "Change how an attribute's values compare. Every value must be readable as the new type.",
		Example: "  berth attr retype driver VERSION",
		Args:    cmdline.ArgsBetween(2, 2),
	}
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		to, err := fleet.ParseType(args[1])
		if err != nil {
			return session.Usagef("%w", err)
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		if err := c.Retype(cmd.Context(), args[0], to, p.Options(false)...); err != nil {
			return err
		}
		return change.PrintResult(sess, p, fmt.Sprintf("Made %s a %s", args[0], to), nil)
	}
	return cmd
}
