package nodes

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func showCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "show NODE", Short: "Show a node's capacity, work and attributes", Args: cmdline.ArgsBetween(1, 1)}
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		n, err := c.Node(ctx, args[0])
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(n)
		}
		instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Node: n.ID, LiveOnly: true}))
		if err != nil {
			return err
		}
		printNode(sess, n, instances)
		return nil
	})
	return cmd
}

func usersText(accounts []string) string {
	if accounts[0] == fleet.AnyAccount {
		return "admins, and tokens made with --unix-user; its agent has no Unix ids to give to others"
	}
	return "admins, and tokens made with --unix-user " + accounts[0] + "; its agent is not root"
}

func printNode(sess *session.Session, n report.Node, instances []report.Instance) {
	kind := "agent; memory requests are reservations, not limits"
	if n.External {
		kind = "external; it takes held jobs only"
	} else if n.Enforced {
		kind = "agent; memory requests are limits"
	}
	t := sess.Stdout.Table()
	t.Row(terminal.Bold("Node"), n.ID)
	t.Row(terminal.Bold("Host"), n.Host)
	t.Row(terminal.Bold("State"), nodeState(n))
	t.Row(terminal.Bold("Kind"), kind)
	if n.NoImages != "" {
		t.Row(terminal.Bold("Images"), "none can run: "+n.NoImages)
	} else if n.Platform != "" {
		t.Row(terminal.Bold("Images"), n.Platform)
	}
	if len(n.Accounts) > 0 {
		t.Row(terminal.Bold("Users"), usersText(n.Accounts))
	}
	if len(n.CordonedDevices) > 0 {
		t.Row(terminal.Yellow("Cordoned"), show.Devices(n.CordonedDevices))
	}
	if n.Fault != "" {
		t.Row(terminal.Red("Fault"), n.Fault)
	}
	for _, s := range n.Suspicions {
		t.Row(terminal.Yellow("Suspect"), suspicionText(s))
	}
	for _, warning := range n.Warnings {
		t.Row(terminal.Yellow("Warning"), warning)
	}
	t.Print()

	section := func(t *terminal.Table) {
		if len(t.Rows) > 1 {
			sess.Stdout.Linef("")
			t.Print()
		}
	}
	t = sess.Stdout.Table("RESOURCE", "USED", "CAPACITY")
	for _, name := range n.Capacity.Names() {
		t.Row(name, job.FormatQuantity(name, n.Used.Get(name)), job.FormatQuantity(name, n.Capacity.Get(name)))
	}
	section(t)
	t = sess.Stdout.Table("DEVICE", "USED")
	for _, d := range n.Devices {
		used := fmt.Sprintf("%g%%", float64(d.Used)/10)
		if d.Cordoned {
			used += ", cordoned"
		}
		t.Row(d.Resource+"="+d.Name, used)
	}
	section(t)
	t = sess.Stdout.Table("INSTANCE", "STATE", "DEVICES")
	for _, in := range instances {
		t.Row(show.Instance(in.Job, in.Index), in.State, show.Devices(in.Devices))
	}
	section(t)
	t = sess.Stdout.Table("INSTANCE", "SHARE THAT CAME WITH ITS GPUS")
	for _, in := range instances {
		if !in.NodeShare.IsZero() {
			t.Row(show.Instance(in.Job, in.Index), in.NodeShare.String())
		}
	}
	section(t)
	t = sess.Stdout.Table("ATTRIBUTE", "TYPE", "OWNER", "VALUE")
	for i, attribute := range n.Owned {
		t.Row(attribute.Name, attribute.Type, attribute.Owner, show.OwnedValue(n.Owned, i))
	}
	section(t)
}
