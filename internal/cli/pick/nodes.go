package pick

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

// Nodes are the nodes that a command is aimed at: by name, or with --where.
type Nodes struct {
	Names []string
	Where string
}

// AddWhereFlag adds --where. Names from the arguments are added with [Nodes.AddNames].
func AddWhereFlag(cmd *cobra.Command) *Nodes {
	t := &Nodes{}
	cmd.Flags().Var(t, "where", "act on the nodes that match `SELECTOR`, such as rack=r1")
	return t
}

func (t *Nodes) String() string { return t.Where }

// Type implements pflag.Value.
func (t *Nodes) Type() string { return "SELECTOR" }

// Set refuses an unset shell variable, which would quietly widen a change.
func (t *Nodes) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("the selector is empty; give one such as rack=r1, or NODE_ID for every node")
	}
	t.Where = text
	return nil
}

// AddNames takes arguments that each hold names with commas or white space between.
func (t *Nodes) AddNames(args ...string) error {
	for _, arg := range args {
		if strings.ContainsAny(arg, "=<>!") {
			return session.Usagef("%q is not a node's name; name the nodes first, as n1,n2, or pick them with --where SELECTOR", arg)
		}
		names := strings.Fields(strings.ReplaceAll(arg, ",", " "))
		if len(names) == 0 {
			return session.Usagef("the list of nodes is empty; name some, as n1,n2")
		}
		t.Names = append(t.Names, names...)
	}
	if t.Where != "" && t.Names != nil {
		return session.Usagef("both nodes and --where are given; keep one")
	}
	return nil
}

// Resolve gives the names, or the ids that the selector matches now.
func (t *Nodes) Resolve(ctx context.Context, c *client.Client) (names []string, err error) {
	if t.Where == "" {
		return t.Names, nil
	}
	for n, err := range c.Nodes(ctx, t.Where) {
		if err != nil {
			return nil, err
		}
		names = append(names, n.ID)
	}
	if names == nil {
		return nil, session.Usagef("no node matches '%s'; 'berth nodes %s' may say why", t.Where, terminal.ShellWord(t.Where))
	}
	return names, nil
}

// NodesNamed finds the node with an id, or else every node on a host.
func NodesNamed(ctx context.Context, c *client.Client, name string) (nodes []report.Node, err error) {
	one, lookupErr := c.Node(ctx, name)
	if lookupErr == nil {
		return []report.Node{one}, nil
	}
	// The server calls a name invalid if several nodes share it.
	if !errors.Is(lookupErr, client.ErrInvalid) {
		return nil, lookupErr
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
		return nil, lookupErr
	}
	return nodes, nil
}

// IsNode reports whether name is the id of a node.
func IsNode(ctx context.Context, c *client.Client, name string) bool {
	n, err := c.Node(ctx, name)
	return err == nil && n.ID == name
}
