package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

// nodeTargets are the nodes that a command is aimed at: by name, or with --where.
type nodeTargets struct {
	names []string
	where string
}

func whereFlag(cmd *cobra.Command) *nodeTargets {
	t := &nodeTargets{}
	cmd.Flags().Var(t, "where", "pick the nodes that match a `SELECTOR`")
	return t
}

func (t *nodeTargets) String() string { return t.where }
func (t *nodeTargets) Type() string   { return "SELECTOR" }

// Set refuses an unset shell variable, which would quietly widen a change.
func (t *nodeTargets) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("the selector is empty; give one such as rack=r1, or NODE_ID for every node")
	}
	t.where = text
	return nil
}

// name takes arguments that each hold names with commas or white space between.
func (t *nodeTargets) name(args ...string) error {
	for _, arg := range args {
		if strings.ContainsAny(arg, "=<>!") {
			return usagef("%q is not a node's name; name the nodes first, as n1,n2, or pick them with --where SELECTOR", arg)
		}
		names := strings.Fields(strings.ReplaceAll(arg, ",", " "))
		if len(names) == 0 {
			return usagef("the list of nodes is empty; name some, as n1,n2")
		}
		t.names = append(t.names, names...)
	}
	if t.where != "" && t.names != nil {
		return usagef("both nodes and --where are given; keep one")
	}
	return nil
}

// list gives the names, or the ids that the selector matches now.
func (t *nodeTargets) list(ctx context.Context, c *client.Client) (names []string, err error) {
	if t.where == "" {
		return t.names, nil
	}
	for n, err := range c.Nodes(ctx, t.where) {
		if err != nil {
			return nil, err
		}
		names = append(names, n.ID)
	}
	if names == nil {
		return nil, usagef("no node matches '%s'; 'berth nodes %s' may say why", t.where, shellWord(t.where))
	}
	return names, nil
}

// nodesNamed finds the node with an id, or else every node on a host.
func nodesNamed(ctx context.Context, c *client.Client, name string) (nodes []report.Node, err error) {
	one, several := c.Node(ctx, name)
	if several == nil {
		return []report.Node{one}, nil
	} else if !errors.Is(several, client.ErrInvalid) {
		return nil, several
	}
	host, _, _ := strings.Cut(name, ":")
	for n, err := range c.Nodes(ctx, "") {
		if err != nil {
			return nil, err
		}
		if strings.EqualFold(n.Host, host) {
			nodes = append(nodes, n)
		}
	}
	if nodes == nil { // an address, which only the server can resolve
		return nil, several
	}
	return nodes, nil
}

func isNode(ctx context.Context, c *client.Client, name string) bool {
	n, err := c.Node(ctx, name)
	return err == nil && n.ID == name
}
