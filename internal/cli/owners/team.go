package owners

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
)

// TeamCommand makes 'berth team'.
func TeamCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "team", Short: "List teams, and change their shares"}
	cmd.AddCommand(teamListCommand(sess), teamSetCommand(sess))
	return cmd
}

func teamListCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the teams, with their shares and members", Args: cmdline.ArgsBetween(0, 0)}
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
		teams, err := c.Teams(ctx)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(map[string]any{"teams": teams})
		}
		printTeams(sess, teams...)
		return nil
	})
	return cmd
}

func printTeams(sess *session.Session, teams ...client.Team) {
	t := sess.Stdout.Table("TEAM", "SHARE", "MEMBERS")
	for _, team := range teams {
		t.Row(team.Name, team.Share, strings.Join(team.Members, ","))
	}
	t.Print()
}

func teamSetCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set TEAM --share N",
		Short: "Change a team's share",
		Long: `Change a team's share, which weighs it against other teams and owners who are in none.
A team's share is 1 until it is set. 'berth owner set' puts owners in teams.`,
		Example:           "  berth team set vision --share 3",
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteTeams(sess),
	}
	share := cmd.Flags().Int("share", 0, "the team's weight `N`")
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		if !cmd.Flags().Changed("share") {
			return session.Usagef("there is nothing to change; give --share N")
		}
		team, err := c.SetTeam(ctx, args[0], *share, p.Options(false)...)
		if err != nil {
			return err
		}
		if len(team.Members) == 0 {
			sess.Notef("%s has no members; 'berth owner set NAME --team %[1]s' adds one", terminal.ShellWord(team.Name))
		}
		switch {
		case p.DryRun:
			return change.PrintPreview(sess, p)
		case p.Format.IsJSON():
			return sess.Stdout.JSON(team)
		}
		printTeams(sess, team)
		return nil
	})
	return cmd
}
