package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (a *app) nodeShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NODE", Short: "Show a node's capacity, work and attributes", Args: between(1, 1)}
	format := formatFlag(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		n, err := c.Node(ctx, args[0])
		if err != nil {
			return err
		}
		if format.json() {
			return a.stdout.json(n)
		}
		instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Node: n.ID, LiveOnly: true}))
		if err != nil {
			return err
		}
		a.printNode(n, instances)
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

func (a *app) printNode(n report.Node, instances []report.Instance) {
	kind := "agent; memory requests are reservations, not limits"
	if n.External {
		kind = "external; it takes held jobs only"
	} else if n.Enforced {
		kind = "agent; memory requests are limits"
	}
	t := a.stdout.table()
	t.row(bold("Node"), n.ID)
	t.row(bold("Host"), n.Host)
	t.row(bold("State"), nodeState(n))
	t.row(bold("Kind"), kind)
	if len(n.Accounts) > 0 {
		t.row(bold("Users"), usersText(n.Accounts))
	}
	if len(n.CordonedDevices) > 0 {
		t.row(yellow("Cordoned"), devicesText(n.CordonedDevices))
	}
	if n.Fault != "" {
		t.row(red("Fault"), n.Fault)
	}
	for _, warning := range n.Warnings {
		t.row(yellow("Warning"), warning)
	}
	t.print()

	section := func(t *table) {
		if len(t.rows) > 1 {
			a.stdout.linef("")
			t.print()
		}
	}
	t = a.stdout.table("RESOURCE", "USED", "CAPACITY")
	for _, name := range n.Capacity.Names() {
		t.row(name, job.FormatQuantity(name, n.Used.Get(name)), job.FormatQuantity(name, n.Capacity.Get(name)))
	}
	section(t)
	t = a.stdout.table("DEVICE", "USED")
	for _, d := range n.Devices {
		used := fmt.Sprintf("%g%%", float64(d.Used)/10)
		if d.Cordoned {
			used += ", cordoned"
		}
		t.row(d.Resource+"="+d.Name, used)
	}
	section(t)
	t = a.stdout.table("INSTANCE", "STATE", "DEVICES")
	for _, in := range instances {
		t.row(instanceName(in.Job, in.Index), in.State, devicesText(in.Devices))
	}
	section(t)
	t = a.stdout.table("ATTRIBUTE", "TYPE", "OWNER", "VALUE")
	for i, attribute := range n.Owned {
		t.row(attribute.Name, attribute.Type, attribute.Owner, ownedValue(n.Owned, i))
	}
	section(t)
}
