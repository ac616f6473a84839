package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// ListCommand makes 'berth nodes'.
func ListCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes [SELECTOR]",
		Short: "List the nodes, or those that match a selector",
		Long: `List nodes, with each resource as used/capacity. Give a selector to list only the nodes
whose attributes match it; each attribute that it tests then gets a column.

IMAGES is the platform of the container images that a node runs. Where it is "no",
'berth node show' says why, and what to install.`,
		Example: `  berth nodes
  berth nodes 'gpu.memory>=40Gi, gpu.driver>=550.9' --show gpu.model
  berth nodes '!rack' -o id`,
		Args: cmdline.ArgsBetween(0, 1),
	}
	shown := cmd.Flags().StringSlice("show", nil, "add a column for each of these attributes, as `NAME[,NAME]`")
	format := cmdline.AddFormatFlag(cmd, "text", "json", "id")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var selector affinity.Selector
		if len(args) > 0 {
			selector, err = affinity.ParseSelector(affinity.Resource, args[0])
			if err != nil {
				return session.Usagef("%w", err)
			}
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		nodes, err := client.Collect(c.Nodes(cmd.Context(), selector.String()))
		if err != nil {
			return err
		}
		switch {
		case format.IsJSON():
			err = sess.Stdout.JSON(map[string]any{"nodes": nodes})
		case format.Name == "id":
			for _, n := range nodes {
				sess.Stdout.Linef("%s", n.ID)
			}
		case len(nodes) > 0:
			printNodes(sess, nodes, attributeColumns(selector, *shown))
			if len(nodes) > 10 {
				sess.Notef("that is %s", terminal.Plural(len(nodes), "node"))
			}
		}
		explainMatch(cmd.Context(), sess, c, selector, len(nodes))
		return err
	}
	return cmd
}

// explainMatch adds notes on why a selector matched less than expected, such as a misspelt name or
// values that a comparison could not read.
func explainMatch(ctx context.Context, sess *session.Session, c *client.Client, selector affinity.Selector, matched int) {
	if selector == nil {
		if matched == 0 {
			sess.Notef("there are no nodes; join one with 'berth start --join', or register some with 'berth node add -f FILE'")
		}
		return
	}
	if matched == 0 {
		sess.Notef("no node matches '%s'", selector)
		if len(selector) == 1 && selector[0].Op == affinity.Exists && pick.IsNode(ctx, c, selector[0].Key) {
			sess.Notef("the argument tests attributes; for that node, write 'berth node show %s'", selector[0].Key)
			return
		}
	}
	rule := affinity.Rule{Kind: affinity.Resource, Type: affinity.Required, Selector: selector}
	probe := job.Job{Name: "nodes", Hold: true, Affinities: []affinity.Rule{rule}}
	// The listing stands without its remarks, so their failure is not the command's.
	explanation, _ := c.Explain(ctx, client.Question{Job: &probe})
	for _, note := range explanation.Notes {
		sess.Notef("%s", note)
	}
	if matched > 0 {
		return
	}
	names := attributeColumns(selector, nil)
	at := slices.IndexFunc(names, func(name string) bool { return name == "cpu" || name == "memory" || name == "gpu" })
	if at >= 0 {
		sess.Notef("a selector tests attributes, not capacity; to see where an amount fits, write 'berth explain --%s AMOUNT'", names[at])
	} else if len(explanation.Notes) == 0 && names != nil {
		sess.Notef("'berth attr ls --name %s' lists the values that nodes have", strings.Join(names, ","))
	}
}

func attributeColumns(selector affinity.Selector, shown []string) (names []string) {
	for _, o := range selector {
		if o.Op != affinity.NotExists && o.Key != fleet.NodeID && !slices.Contains(names, o.Key) && !slices.Contains(shown, o.Key) {
			names = append(names, o.Key)
		}
	}
	return append(names, shown...)
}

func printNodes(sess *session.Session, nodes []report.Node, names []string) {
	resources := []string{"cpu", "memory"}
	if slices.ContainsFunc(nodes, func(n report.Node) bool { return n.Capacity.GPU > 0 }) {
		resources = append(resources, "gpu")
	}
	headers := []string{"NODE", "STATE"}
	for _, resource := range resources {
		headers = append(headers, strings.ToUpper(resource))
	}
	headers = append(headers, "INSTANCES")
	headers = append(headers, names...)
	showsImages := names == nil && slices.ContainsFunc(nodes, func(n report.Node) bool { return !n.External })
	if showsImages {
		headers = append(headers, "IMAGES")
	}
	if names == nil {
		headers = append(headers, "ATTRIBUTES")
	}
	t := sess.Stdout.Table(headers...)
	for _, n := range nodes {
		row := []any{n.ID, nodeState(n)}
		for _, resource := range resources {
			row = append(row, nodeLoad(n, resource))
		}
		row = append(row, n.Instances)
		for _, name := range names {
			row = append(row, attributeCell(n, name))
		}
		if showsImages {
			row = append(row, cmp.Or(n.Platform, "no"))
		}
		if names == nil {
			row = append(row, chosenAttributes(n))
		}
		t.Row(row...)
	}
	t.Print()
	noteTroubles(sess, nodes)
}

// noteTroubles points out the faults, cordoned devices and warnings that the table has no room for.
func noteTroubles(sess *session.Session, nodes []report.Node) {
	faulty := slices.DeleteFunc(slices.Clone(nodes), func(n report.Node) bool { return n.Fault == "" })
	for _, n := range faulty[:min(len(faulty), 5)] {
		sess.Notef("%s takes no work: %s", n.ID, n.Fault)
	}
	noteSuspicions(sess, nodes)
	var closed, troubled []string
	for _, n := range nodes {
		if len(n.Warnings) > 0 {
			troubled = append(troubled, n.ID)
		}
		if len(n.CordonedDevices) > 0 {
			closed = append(closed, show.Devices(n.CordonedDevices)+" on "+n.ID)
		}
	}
	if len(closed) > 0 {
		sess.Notef("cordoned devices: %s", terminal.SomeOf(closed, 5))
	}
	if len(troubled) > 0 {
		sess.Notef("there are warnings on %s; see 'berth node show %s'", terminal.SomeOf(troubled, 3), troubled[0])
	}
}

func nodeState(n report.Node) terminal.Text {
	text, paint := string(n.State), terminal.Green
	if n.Draining {
		text, paint = text+",draining", terminal.Yellow
	} else if n.Cordoned {
		text, paint = text+",cordoned", terminal.Yellow
	}
	if suspectState(n) != "" {
		text, paint = text+","+suspectState(n), terminal.Yellow
	}
	if n.Fault != "" {
		text += ",faulty"
	}
	if n.State == report.Down || n.Fault != "" {
		paint = terminal.Red
	}
	return paint(text)
}

// nodeLoad gives used/capacity. Real machines have odd amounts of memory, so that is rounded.
func nodeLoad(n report.Node, resource string) string {
	format := func(amount int64) string {
		text := job.FormatQuantity(resource, amount)
		if resource != "memory" || len(text) <= len("1023Mi") || amount < 1<<30 {
			return text
		}
		return strconv.FormatFloat(float64(amount)/(1<<30), 'f', 1, 64) + "Gi"
	}
	if n.Capacity.Get(resource)+n.Used.Get(resource) == 0 {
		return ""
	}
	load := format(n.Used.Get(resource)) + "/" + format(n.Capacity.Get(resource))
	cordoned := 0
	for _, d := range n.Devices {
		if d.Resource == resource && d.Cordoned {
			cordoned++
		}
	}
	if cordoned > 0 {
		load += fmt.Sprintf(" (%d cordoned)", cordoned)
	}
	return load
}

// attributeCell takes a name as a rule does, with or without an owner's prefix.
func attributeCell(n report.Node, name string) string {
	if value, ok := n.Attributes[name]; ok {
		return show.Value(value)
	}
	for _, a := range n.Owned {
		if a.Owner.Prefix()+a.Name == name {
			return show.Value(a.Value)
		}
	}
	return "-"
}

// chosenAttributes skips the facts that every agent detects, which would bury the rest. The GPU model
// is the exception, and comes first, as people choose nodes by it.
func chosenAttributes(n report.Node) string {
	const most, model = 6, "gpu.model"
	var words []string
	if value, ok := n.Attributes[model]; ok {
		words = append(words, show.Attribute(model, value))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		byAdmin := func(a fleet.Attribute) bool { return a.Name == name && a.Owner == fleet.OwnerAdmin }
		detected := !n.External && facts.Detects(name) && !slices.ContainsFunc(n.Owned, byAdmin)
		if name != model && name != fleet.NodeID && !detected {
			words = append(words, show.Attribute(name, n.Attributes[name]))
		}
	}
	if len(words) > most {
		words = append(words[:most], fmt.Sprintf("(%d more)", len(words)-most))
	}
	return strings.Join(words, " ")
}
