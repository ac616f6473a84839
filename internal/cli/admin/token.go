package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/report"
)

// TokenCommand makes 'berth token'.
func TokenCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Make, list and revoke tokens"}
	cmd.AddCommand(tokenCreateCommand(sess), tokenListCommand(sess), tokenRevokeCommand(sess))
	return cmd
}

func tokenListCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the tokens, without their secrets", Args: cmdline.ArgsBetween(0, 0)}
	all := cmd.Flags().BoolP("all", "a", false, "also list the credential of each node")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
		tokens, err := c.Tokens(ctx)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(map[string]any{"tokens": tokens})
		}
		t := sess.Stdout.Table("ID", "NAME", "ROLE", "EXPIRES", "TERMS")
		hidden := 0
		for _, one := range tokens {
			if one.Node != "" && !*all {
				hidden++
				continue
			}
			t.Row(one.ID, one.Name, one.Role, tokenExpiry(one), tokenTerms(one))
		}
		t.Print()
		if hidden > 0 {
			sess.Notef("--all adds the credentials of nodes: %d", hidden)
		}
		return nil
	})
	return cmd
}

func tokenExpiry(t client.Token) terminal.Text {
	switch {
	case t.Expires.IsZero():
		return terminal.Text{Plain: "never"}
	case t.Expires.Before(time.Now()):
		return terminal.Red("expired")
	}
	return terminal.Text{Plain: t.Expires.Local().Format(time.RFC3339)}
}

// tokenTerms gives the flags that would make such a token.
func tokenTerms(t client.Token) string {
	var flags []string
	add := func(flag, value string) {
		if value != "" {
			flags = append(flags, flag, terminal.ShellWord(value))
		}
	}
	add("--node", t.Node)
	add("--unix-user", t.UnixUser)
	add("--team", t.Team)
	if t.Share > 1 {
		add("--share", fmt.Sprint(t.Share))
	}
	add("--cap", show.Caps(t.Caps.Resources))
	if t.Caps.MaxPriority != nil {
		add("--max-priority", fmt.Sprint(*t.Caps.MaxPriority))
	}
	if t.Caps.TimeLimit > 0 {
		add("--time-limit", scalar.FormatDuration(t.Caps.TimeLimit))
	}
	add("--tolerate", strings.Join(t.Caps.Tolerate, ","))
	if t.Caps.Mutual {
		flags = append(flags, "--mutual")
	}
	return strings.Join(flags, " ")
}

func tokenRevokeCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke (ID | NAME | TOKEN)",
		Short: "Revoke a token",
		Long: `Revoke a token, and close its open connections. Give its id, the token itself, or its
name if no other token has that name.

The holder's running instances go on, and nodes that joined with the token stay in the
cluster. If it was a user's last token, their jobs are paused: nothing of theirs starts
or restarts.`,
		Args: cmdline.ArgsBetween(1, 1),
	}
	dry := cmd.Flags().Bool("dry-run", false, "change nothing; show which token would be revoked")
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		tokens, err := c.Tokens(ctx)
		if err != nil {
			return err
		}
		target, err := findToken(tokens, args[0])
		if err != nil {
			return err
		}
		own, _ := token.Parse(c.Token())
		if own.ID == target.ID && isOnlyAdmin(tokens, target) {
			return fmt.Errorf("%s is the only admin's token; first make another with 'berth token create NAME --role admin'", target.ID)
		}
		if *dry {
			sess.Stdout.Linef("Would revoke %s, the %s token of %s.", target.ID, target.Role, target.Name)
			return notePaused(ctx, sess, c, tokens, target)
		}
		if err := c.RevokeToken(ctx, target.ID); err != nil {
			return err
		}
		sess.Stdout.Linef("Revoked %s, the %s token of %s.", target.ID, target.Role, target.Name)
		ids := joinTokensFor(tokens, target)
		if len(ids) > 0 {
			sess.Warn("an agent that was given a join token will trade it for a new credential; to keep it out, revoke that too: " + terminal.SomeOf(ids, 5))
		}
		if own.ID == target.ID {
			return nil
		}
		return notePaused(ctx, sess, c, tokens, target)
	})
	return cmd
}

func isLive(t client.Token) bool { return t.Expires.IsZero() || t.Expires.After(time.Now()) }

// isOnlyAdmin reports whether revoking a token would leave the cluster without an admin.
func isOnlyAdmin(tokens []client.Token, revoked client.Token) bool {
	isOtherAdmin := func(t client.Token) bool { return t.ID != revoked.ID && t.Role == client.RoleAdmin && isLive(t) }
	return revoked.Role == client.RoleAdmin && !slices.ContainsFunc(tokens, isOtherAdmin)
}

// notePaused says what becomes of the jobs of someone whose last token is the revoked one.
func notePaused(ctx context.Context, sess *session.Session, c *client.Client, tokens []client.Token, revoked client.Token) error {
	runsJobs := func(t client.Token) bool { return t.Role == client.RoleUser || t.Role == client.RoleAdmin }
	isAnother := func(t client.Token) bool {
		return t.ID != revoked.ID && t.Name == revoked.Name && runsJobs(t) && isLive(t)
	}
	if !runsJobs(revoked) || slices.ContainsFunc(tokens, isAnother) {
		return nil
	}
	jobs, err := client.Collect(c.Jobs(ctx, client.JobQuery{LiveOnly: true}))
	jobs = slices.DeleteFunc(jobs, func(j report.Job) bool { return j.Owner != revoked.Name })
	if len(jobs) > 0 {
		sess.Notef("%s has no other token, which pauses %s: what runs goes on, but nothing starts or restarts; 'berth stop --owner %[1]s' ends them",
			terminal.ShellWord(revoked.Name), terminal.Plural(len(jobs), "live job"))
	}
	return err
}

// joinTokensFor lists the live join tokens that could replace a node's revoked credential.
func joinTokensFor(tokens []client.Token, revoked client.Token) (ids []string) {
	for _, t := range tokens {
		if revoked.Node != "" && t.Role == client.RoleNode && t.Node == "" && isLive(t) {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// findToken never repeats more of the text than an id, as it may be a secret.
func findToken(tokens []client.Token, text string) (client.Token, error) {
	if whole, err := token.Parse(text); err == nil {
		text = whole.ID
	}
	var found client.Token
	var ids []string
	for _, t := range tokens {
		if t.ID == text {
			return t, nil
		}
		if t.Name == text {
			found = t
			ids = append(ids, t.ID)
		}
	}
	switch len(ids) {
	case 0:
		return found, fmt.Errorf("no token has the id or name %.12q; 'berth token ls' lists them", text)
	case 1:
		return found, nil
	}
	return found, session.Usagef("%s has %d tokens; give one's id: %s", text, len(ids), terminal.SomeOf(ids, 5))
}
