package owners

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/input/scalar"
)

// OwnerCommand makes 'berth owner'.
func OwnerCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "owner", Short: "List and change owners' teams, shares and caps"}
	cmd.AddCommand(ownerListCommand(sess), ownerSetCommand(sess))
	return cmd
}

func ownerListCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "ls", Aliases: []string{"list"},
		Short: "List the owners of jobs and tokens",
		Long: `List the owners of jobs and tokens. CAPS has those that 'berth owner set' has set;
'berth token ls' shows all that hold for each token.`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
		owners, err := c.Owners(ctx)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(map[string]any{"owners": owners})
		}
		printOwners(sess, owners...)
		return nil
	})
	return cmd
}

func printOwners(sess *session.Session, owners ...client.Owner) {
	t := sess.Stdout.Table("OWNER", "TEAM", "SHARE", "CAPS")
	for _, o := range owners {
		t.Row(o.Name, o.Team, o.Share, capFlags(o.Caps))
	}
	t.Print()
}

// capFlags gives the flags that would set such caps.
func capFlags(caps client.OwnerCaps) string {
	var flags []string
	if len(caps.Resources) > 0 {
		flags = append(flags, "--cap "+show.Caps(caps.Resources))
	}
	if caps.MaxPriority != nil {
		flags = append(flags, fmt.Sprint("--max-priority ", *caps.MaxPriority))
	} else if caps.NoMaxPriority {
		flags = append(flags, "--max-priority none")
	}
	if caps.TimeLimit != nil && *caps.TimeLimit > 0 {
		flags = append(flags, "--time-limit "+scalar.FormatDuration(*caps.TimeLimit))
	} else if caps.TimeLimit != nil {
		flags = append(flags, "--time-limit none")
	}
	return strings.Join(flags, " ")
}

func ownerSetCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Change an owner's team, share or caps",
		Long: `Change an owner's team, share or caps, at once and without a new token. What you leave
out stays as it is, and nothing that runs is stopped.

A cap that is set here takes the place of the same cap in all of the owner's tokens.
"none" lifts it, whatever they say, and --clear goes back to what they say. Caps do not
bind an admin's token.`,
		Example: `  berth owner set alice --team vision --share 2
  berth owner set alice --cap gpu=10 --time-limit none
  berth owner set alice --clear team,cap`,
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteOwners(sess),
	}
	var to client.OwnerChange
	f := cmd.Flags()
	f.StringVar(&to.Team, "team", "", "put the owner in this `TEAM`")
	share := f.Int("share", 0, "the owner's weight `N` within their team or, without one, against teams and other lone owners")
	amounts := f.StringSlice("cap", nil, "the most that their jobs may hold at once, as `cpu=8,gpu=2,memory=none`; more work waits, and 0 allows none")
	f.Func("max-priority", "the highest priority `N` that their jobs may have, or none", func(text string) error { return setMaxPriority(&to.Caps, text) })
	f.Func("time-limit", "the longest `TIME` that their new jobs' instances may run, or none", func(text string) error { return setTimeLimit(&to.Caps, text) })
	f.StringSliceVar(&to.Clear, "clear", nil, "forget each `SETTING`: team, share, cap, max-priority or time-limit")
	cmdline.CompleteWith(cmd, "clear", "team", "share", "cap", "max-priority", "time-limit")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("team", pick.CompleteTeams(sess)))
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if f.Changed("team") && to.Team == "" {
			return session.Usagef("--team: the name is empty; to take an owner out of their team, use --clear team")
		}
		if f.Changed("share") {
			to.Share = share
		}
		to.Caps.Resources, err = cmdline.ParseCaps(*amounts, true)
		if err != nil {
			return session.Usagef("--cap: %w", err)
		}
		if cmp.Or(to.Team, capFlags(to.Caps)) == "" && to.Share == nil && len(to.Clear) == 0 {
			return session.Usagef("there is nothing to change; give --team, --share, --cap, --max-priority, --time-limit or --clear")
		}
		owner, err := c.SetOwner(ctx, args[0], to, p.Options(false)...)
		switch {
		case err != nil:
			return err
		case p.DryRun:
			return change.PrintPreview(sess, p)
		case p.Format.IsJSON():
			return sess.Stdout.JSON(owner)
		}
		printOwners(sess, owner)
		return nil
	})
	return cmd
}

func setMaxPriority(caps *client.OwnerCaps, text string) error {
	caps.MaxPriority, caps.NoMaxPriority = nil, text == "none"
	if caps.NoMaxPriority {
		return nil
	}
	priority, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a priority; write a whole number such as 10, or none", text)
	}
	caps.MaxPriority = new(int(priority))
	return nil
}

func setTimeLimit(caps *client.OwnerCaps, text string) (err error) {
	caps.TimeLimit = new(time.Duration)
	if text == "none" {
		return nil
	}
	*caps.TimeLimit, err = scalar.ParseDuration(text)
	if err == nil && *caps.TimeLimit == 0 {
		return fmt.Errorf("%q would allow nothing; give a longer time, or none for no limit", text)
	}
	return err
}
