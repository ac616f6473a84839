package admin

import (
	"cmp"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/login/token"
)

func tokenCreateCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Make a token for a person, a program or joining machines",
		Long: `Make a token, and print it on standard output. It cannot be shown again. NAME becomes
the owner of the holder's jobs, and is shown in events. The roles are:

  viewer  can read, except for jobs' logs, arguments and environments
  user    can also run jobs of their own, within the token's caps
  admin   can do everything
  node    lets machines join the cluster; needs no name`,
		Example: `  berth token create alice --unix-user alice --cap gpu=4 --time-limit 2d --ttl 90d
  berth token create bob --team vision --share 2
  berth token create grafana --role viewer
  berth token create --role node --ttl 1h`,
		Args: cmdline.ArgsBetween(0, 1),
	}
	var r client.TokenRequest
	f := cmd.Flags()
	role := cmdline.AddWordFlag(cmd, "role", "the token's `ROLE` (user unless given)", "viewer", "user", "admin", "node")
	f.StringVar(&r.Name, "name", "", "the holder's `NAME`, in place of the argument")
	cmdline.AddDurationFlag(cmd, &r.TTL, "ttl", "how long the token lasts (default: until it is revoked)")
	f.StringVar(&r.UnixUser, "unix-user", "", "run the holder's jobs as this Unix `ACCOUNT` on agents that run as root (default: a user id of their own)")
	f.StringVar(&r.Node, "node", "", "with --role node, let only the node `ID` join")
	f.StringVar(&r.Team, "team", "", "put the owner in this `TEAM`, for all their tokens")
	f.IntVar(&r.Share, "share", 0, "the owner's weight `N` within their team or, without one, against teams and other lone owners (at first 1)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("team", pick.CompleteTeams(sess)))
	amounts := f.StringSlice("cap", nil, "the most that a user's jobs may hold at once, as `cpu=8,memory=32Gi,gpu=2`; more work waits, and 0 allows none")
	priority := f.Int("max-priority", 0, "the highest priority `N` that a user's job may have; without it, a priority above 0 orders only their own jobs")
	cmdline.AddDurationFlag(cmd, &r.Caps.TimeLimit, "time-limit", "the longest that a user's instance may run")
	f.StringSliceVar(&r.Caps.Tolerate, "tolerate", nil, "let a user's jobs run on nodes dedicated to `VALUE[,VALUE]`")
	f.BoolVar(&r.Caps.Mutual, "mutual", false, "let a user's jobs have mutual rules, which keep other jobs away")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 && r.Name != "" {
			return session.Usagef("the name is given twice; keep the argument or --name")
		}
		// Zero means no bound to the server, which is the opposite of what someone who types it may want.
		if f.Changed("ttl") && r.TTL == 0 || f.Changed("time-limit") && r.Caps.TimeLimit == 0 {
			return session.Usagef("a time of 0 would allow nothing; give a longer one, or drop the flag for no limit")
		}
		r.Caps.Resources, err = cmdline.ParseCaps(*amounts, false)
		if err != nil {
			return session.Usagef("--cap: %w", err)
		}
		if f.Changed("share") && r.Share == 0 {
			return session.Usagef("--share: 0 would never have a turn; give 1 or more, or use --cap to allow nothing")
		}
		if f.Changed("max-priority") {
			r.Caps.MaxPriority = priority
		}
		r.Name = cmp.Or(r.Name, strings.Join(args, ""))
		r.Role = cmp.Or(client.Role(role.Value), client.RoleUser)
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		info, err := c.Info(cmd.Context())
		if err != nil {
			return err
		}
		made, text, err := c.CreateToken(cmd.Context(), r)
		if err != nil {
			return err
		}
		if made.OwnerCaps {
			sess.Notef("the caps that 'berth owner set' gave %s take the place of the same caps in this token; 'berth owner ls' shows them", made.Name)
		}
		addr := cmp.Or(info.Leader, c.Addr())
		next := firstCommand(sess, made, text, addr)
		if format.IsJSON() {
			return sess.Stdout.JSON(struct {
				client.Token
				Secret  string `json:"token"`
				Command string `json:"command"`
			}{made, text, next})
		}
		sess.Stdout.Linef("%s", text)
		use := "The holder signs in with"
		if made.Role == client.RoleNode {
			use = "To add a machine, run this on it"
		}
		until := "it is revoked"
		if !made.Expires.IsZero() {
			until = made.Expires.Local().Format(time.RFC3339)
		}
		// A script that captures the token leaves standard error to its log.
		if !sess.Stderr.IsTerminal() {
			next = firstCommand(sess, made, "TOKEN", addr)
		}
		sess.Stderr.Linef("This is the %s token %s, good until %s. %s:\n\n  %s\n", made.Role, made.ID, until, use, next)
		if made.Role == client.RoleNode {
			sess.Stderr.Linef("With Berth's package, write 'sudo berth join' in place of 'berth start --join', and the agent runs as a service.")
		}
		host, _, _ := net.SplitHostPort(addr)
		if token.IsLoopback(host) {
			sess.Notef("only this machine can reach %s; a server started with --listen 0.0.0.0:7420 lets others in", addr)
		}
		return nil
	}
	return cmd
}

// firstCommand is the command that puts a new token to work on another machine.
func firstCommand(sess *session.Session, made client.Token, text, addr string) string {
	command := "berth login " + terminal.ShellWord(addr)
	if made.Role == client.RoleNode {
		command = "berth start --join " + terminal.ShellWord(addr)
	}
	command += " --token " + text
	if made.Node != "" {
		command += " --node-id " + terminal.ShellWord(made.Node)
	}
	caFile := cmp.Or(sess.CAFile, os.Getenv("BERTH_CA_FILE"))
	if caFile != "" {
		command += " --ca-file " + terminal.ShellWord(caFile)
	}
	return command
}
