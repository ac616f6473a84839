package demo

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

// backdropJobs has a file for each owner, and one with a new version of the admin's service.
//
//go:embed backdrop
var backdropJobs embed.FS

// backdropOwners submit in this order, after the admin.
var backdropOwners = []client.TokenRequest{
	{Name: "alice", Team: "vision", Share: 2},
	{Name: "bob", Team: "language"},
	{Name: "carol", Team: "vision"},
}

// addBackdrop gives the demo's console something to show: racks of external nodes, several owners' work,
// a queue, a rollover, cordons, drift and a month of usage. Commands never run on external nodes, so the examples are
// placed as before. It returns the number of nodes.
func addBackdrop(ctx context.Context, box *sandbox) (int, error) {
	c, nodes := box.client, backdropNodes()
	if err := c.AddNodes(ctx, nodes, nil); err != nil {
		return 0, err
	}
	if err := c.Cordon(ctx, []string{"r5-03", "r5-04", "r10-09"}); err != nil {
		return 0, err
	}
	if err := c.CordonDevices(ctx, []string{"r1-14"}, map[string][]string{"gpu": {"5"}}); err != nil {
		return 0, err
	}
	if err := submitBackdrop(ctx, c, "admin"); err != nil {
		return 0, err
	}
	for _, owner := range backdropOwners {
		if err := addOwner(ctx, box, owner); err != nil {
			return 0, err
		}
	}
	if err := submitBackdrop(ctx, c, "rollover"); err != nil {
		return 0, err
	}
	if err := box.server.AddPastUsage(ctx, pastUsage()); err != nil {
		return 0, err
	}
	_, err := c.ChangeAttributes(ctx, fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{
		{Where: "rack=r4, pool=memory", Attributes: []fleet.Attribute{{Name: "disk", Value: "ssd"}}},
	}})
	return len(nodes), err
}

func addOwner(ctx context.Context, box *sandbox, owner client.TokenRequest) error {
	// An agent that is not root cannot keep users apart, and so would not run a user's commands. The token never leaves this process.
	owner.Role = client.RoleAdmin
	_, token, err := box.client.CreateToken(ctx, owner)
	if err != nil {
		return err
	}
	c, err := client.New(client.Options{Addr: box.server.Addr, Token: token})
	if err != nil {
		return err
	}
	defer c.Close()
	return submitBackdrop(ctx, c, owner.Name)
}

func submitBackdrop(ctx context.Context, c *client.Client, stem string) error {
	name := "backdrop/" + stem + ".yaml"
	text, err := backdropJobs.ReadFile(name)
	if err != nil {
		return err
	}
	file, err := files.Read(name, bytes.NewReader(text))
	if err != nil {
		return err
	}
	jobs, err := jobfile.Read(file, jobfile.Options{})
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if _, err := c.Submit(ctx, j); err != nil {
			return err
		}
	}
	return nil
}

func backdropNodes() (nodes []fleet.Node) {
	// With the agents, which are in r1 to r3, each rack has 18 nodes.
	racks := []struct {
		zone, card, driver   string
		general, memory, gpu int
	}{
		{"east", "A100", "550.90.07", 10, 3, 2},
		{"east", "", "", 14, 3, 0},
		{"west", "L40S", "535.183.01", 10, 3, 2},
		{"east", "H100", "560.35.03", 9, 3, 6},
		{"east", "H100", "560.35.03", 9, 3, 6},
		{"east", "", "", 14, 4, 0},
		{"west", "L40S", "550.127.05", 10, 3, 5},
		{"west", "H100", "560.35.03", 11, 3, 4},
		{"west", "", "", 14, 4, 0},
		{"north", "A100", "550.90.07", 11, 3, 4},
		{"north", "L40S", "550.127.05", 12, 3, 3},
		{"north", "", "", 14, 4, 0},
	}
	for r, rack := range racks {
		for slot := range rack.general + rack.memory + rack.gpu {
			n := fleet.Node{ID: fmt.Sprintf("r%d-%02d", r+1, slot+1)}
			attributes := fmt.Sprintf("zone=%s rack=r%d ", rack.zone, r+1)
			switch {
			case slot < rack.general:
				n.Resources = job.Resources{CPU: 32_000, Memory: 128 << 30}
				kinds := []string{"disk=ssd", "disk=nvme", "disk=ssd spot", "disk=hdd"}
				attributes += "pool=general " + kinds[(slot/2+r)%len(kinds)]
			case slot < rack.general+rack.memory:
				n.Resources = job.Resources{CPU: 48_000, Memory: 512 << 30}
				attributes += "pool=memory disk=nvme"
			default:
				n.Resources = job.Resources{CPU: 64_000, Memory: 512 << 30, GPU: 8000}
				attributes += "pool=gpu disk=nvme card=" + rack.card + " gpu.model=" + rack.card + " driver=" + rack.driver
			}
			for pair := range strings.FieldsSeq(attributes) {
				name, value, _ := strings.Cut(pair, "=")
				n.Attributes = append(n.Attributes, fleet.Attribute{Name: name, Value: value})
			}
			nodes = append(nodes, n)
		}
	}
	return nodes
}
