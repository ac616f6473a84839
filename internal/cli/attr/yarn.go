package attr

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/server/yarn"
)

// statusHadoop is how every failure of Hadoop's command ends, and so what its users' scripts test for.
const statusHadoop = 255

// YarnCommand makes the command for one of YARN's two grammars.
func YarnCommand(sess *session.Session, grammar yarn.Grammar) *cobra.Command {
	cmd := &cobra.Command{
		Use:   string(grammar),
		Short: "Change or list attributes with the syntax proposed in YARN-3409",
		// The grammar reads the flags, which may have one dash.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := runYarn(cmd.Context(), sess, grammar, args)
			if err != nil && grammar == yarn.Hadoop {
				return session.Exit{Status: statusHadoop, Cause: err}
			}
			return err
		},
	}
	if grammar == yarn.Hadoop {
		cmd.Short = "Change or list attributes with the syntax of Hadoop's 'yarn nodeattributes'"
	}
	cmd.SetHelpFunc(func(*cobra.Command, []string) { fmt.Fprint(sess.Stdout, grammar.Usage()) })
	return cmd
}

func runYarn(ctx context.Context, sess *session.Session, grammar yarn.Grammar, args []string) error {
	command, err := grammar.Parse(args)
	if err != nil {
		return session.Usagef("%w", err)
	}
	if command.Help {
		fmt.Fprint(sess.Stdout, grammar.Usage())
		return nil
	}
	sess.Addr = cmp.Or(command.Addr, sess.Addr)
	sess.Token = cmp.Or(command.Token, sess.Token)
	sess.CAFile = cmp.Or(command.CAFile, sess.CAFile)
	c, err := sess.Connect()
	if err != nil {
		return err
	}
	if command.Listing != nil {
		return printListing(ctx, sess, c, command.Listing)
	}
	p := &change.Preview{DryRun: command.DryRun, Format: &cmdline.Format{}}
	warnings, err := c.ChangeAttributes(ctx, *command.Change, p.Options(false)...)
	if err == nil && p.DryRun {
		return change.PrintPreview(sess, p)
	}
	sess.Warn(warnings...)
	return err
}

func printListing(ctx context.Context, sess *session.Session, c *client.Client, listing *yarn.Listing) error {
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
		nodes, err := pick.NodesNamed(ctx, c, name)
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
	warnings, err := listing.Write(sess.Stdout, holders)
	sess.Warn(warnings...)
	return err
}
