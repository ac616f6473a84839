package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/server/yarn"
)

// statusHadoop is how every failure of Hadoop's command ends, and so what its users' scripts test for.
const statusHadoop = 255

func (a *app) yarnCommand(grammar yarn.Grammar) *cobra.Command {
	cmd := &cobra.Command{
		Use:   string(grammar),
		Short: "Change or list attributes as in YARN's design, YARN-3409",
		// The grammar reads the flags, which may have one dash.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := a.runYarn(cmd.Context(), grammar, args)
			if err != nil && grammar == yarn.Hadoop {
				return exit{statusHadoop, err}
			}
			return err
		},
	}
	if grammar == yarn.Hadoop {
		cmd.Short = "Change or list attributes as Hadoop's command does"
	}
	cmd.SetHelpFunc(func(*cobra.Command, []string) { fmt.Fprint(a.stdout, grammar.Usage()) })
	return cmd
}

func (a *app) runYarn(ctx context.Context, grammar yarn.Grammar, args []string) error {
	command, err := grammar.Parse(args)
	if err != nil {
		return usagef("%w", err)
	}
	if command.Help {
		fmt.Fprint(a.stdout, grammar.Usage())
		return nil
	}
	a.addr, a.token, a.caFile = cmp.Or(command.Addr, a.addr), cmp.Or(command.Token, a.token), cmp.Or(command.CAFile, a.caFile)
	c, err := a.connect()
	if err != nil {
		return err
	}
	if command.Listing != nil {
		return a.printListing(ctx, c, command.Listing)
	}
	p := &preview{dry: command.DryRun, format: &format{}}
	warnings, err := c.ChangeAttributes(ctx, *command.Change, p.options(false)...)
	if err == nil && p.dry {
		return a.printPreview(p)
	}
	a.warn(warnings...)
	return err
}

func (a *app) printListing(ctx context.Context, c *client.Client, listing *yarn.Listing) error {
	holders, err := client.Collect(c.Attributes(ctx))
	if err != nil {
		return err
	}
	held := make(map[string]bool, len(holders))
	for _, h := range holders {
		held[h.Node] = true
	}
	err = listing.ResolveNodes(func(name string) (ids []string, err error) {
		if held[name] {
			return []string{name}, nil
		}
		nodes, err := nodesNamed(ctx, c, name)
		if errors.Is(err, client.ErrNotFound) {
			return nil, nil
		}
		for _, n := range nodes {
			ids = append(ids, n.ID)
		}
		return ids, err
	})
	if err != nil {
		return err
	}
	warnings, err := listing.Write(a.stdout, holders)
	a.warn(warnings...)
	return err
}
