package cli

import (
	"cmp"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/job"
)

func (a *app) tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Make a token for a person, a program or joining machines",
		Long: `Make a token, and print it, this once, on standard output. The name owns the
holder's jobs and is shown in events. The roles:

  viewer  reads, but not jobs' logs, arguments or environments
  user    also runs jobs of its own, within its caps
  admin   does everything
  node    lets machines join; needs no name`,
		Example: `  berth token create alice --unix-user alice --cap gpu=4 --time-limit 2d --ttl 90d
  berth token create grafana --role viewer
  berth token create --role node --ttl 1h`,
		Args: between(0, 1),
	}
	var r client.TokenRequest
	f := cmd.Flags()
	role := wordFlag(cmd, "role", "the `ROLE`, by default user", "viewer", "user", "admin", "node")
	f.StringVar(&r.Name, "name", "", "the holder's `NAME`, in place of the argument")
	durationFlag(cmd, &r.TTL, "ttl", "how long the token lasts (default: until it is revoked)")
	f.StringVar(&r.UnixUser, "unix-user", "", "the `ACCOUNT` that a root agent runs the holder's jobs as (default: an id of their own)")
	f.StringVar(&r.Node, "node", "", "for the role node: let only the node `ID` join")
	amounts := f.StringSlice("cap", nil, "the most that a user's running and waiting jobs may ask for in all, as `cpu=8,memory=32Gi,gpu=2`; 0 allows none")
	priority := f.Int("max-priority", 0, "the highest priority `N` that a user's job may have")
	durationFlag(cmd, &r.Caps.TimeLimit, "time-limit", "the longest that a user's instance may run")
	f.StringSliceVar(&r.Caps.Tolerate, "tolerate", nil, "let a user's jobs onto nodes dedicated to `VALUE[,VALUE]`")
	f.BoolVar(&r.Caps.Mutual, "mutual", false, "let a user's jobs keep others away with mutual rules")
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 && r.Name != "" {
			return usagef("the name is given twice; keep the argument or --name")
		}
		// Zero means no bound to the server, which is the opposite of what someone who types it may want.
		if f.Changed("ttl") && r.TTL == 0 || f.Changed("time-limit") && r.Caps.TimeLimit == 0 {
			return usagef("a time of 0 would allow nothing; give a longer one, or drop the flag for no limit")
		}
		if r.Caps.Resources, err = parseCaps(*amounts); err != nil {
			return err
		}
		if f.Changed("max-priority") {
			r.Caps.MaxPriority = priority
		}
		r.Name, r.Role = cmp.Or(r.Name, strings.Join(args, "")), cmp.Or(client.Role(role.word), client.RoleUser)
		c, err := a.connect()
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
		addr := cmp.Or(info.Leader, c.Addr())
		next := a.firstUse(made, text, addr)
		if format.json() {
			return a.stdout.json(struct {
				client.Token
				Secret  string `json:"token"`
				Command string `json:"command"`
			}{made, text, next})
		}
		a.stdout.linef("%s", text)
		use := "The holder signs in with"
		if made.Role == client.RoleNode {
			use = "To add a machine, run this on it"
		}
		until := "it is revoked"
		if !made.Expires.IsZero() {
			until = made.Expires.Local().Format(time.RFC3339)
		}
		// A script that captures the token leaves standard error to its log.
		if !isTerminal(a.stderr.w) {
			next = a.firstUse(made, "TOKEN", addr)
		}
		a.stderr.linef("This is the %s token %s, good until %s. %s:\n\n  %s\n", made.Role, made.ID, until, use, next)
		if host, _, _ := net.SplitHostPort(addr); token.IsLoopback(host) {
			a.notef("only this machine can reach %s; a server started with --listen 0.0.0.0:7420 lets others in", addr)
		}
		return nil
	}
	return cmd
}

// firstUse is the command that puts a new token to work on another machine.
func (a *app) firstUse(made client.Token, text, addr string) string {
	command := "berth login " + shellWord(addr)
	if made.Role == client.RoleNode {
		command = "berth start --join " + shellWord(addr)
	}
	if command += " --token " + text; made.Node != "" {
		command += " --node-id " + shellWord(made.Node)
	}
	if caFile := cmp.Or(a.caFile, os.Getenv("BERTH_CA_FILE")); caFile != "" {
		command += " --ca-file " + shellWord(caFile)
	}
	return command
}

func parseCaps(amounts []string) (map[string]string, error) {
	caps := map[string]string{}
	for _, item := range amounts {
		name, amount, ok := strings.Cut(item, "=")
		switch name = strings.TrimSpace(name); {
		case !ok:
			return nil, usagef("--cap: %q has no amount; write cpu=8,memory=32Gi,gpu=2", item)
		case caps[name] != "":
			return nil, usagef("--cap: %s is given twice; keep one", name)
		}
		if err := new(job.Resources).Set(name, amount); err != nil {
			return nil, usagef("--cap: %w", err)
		}
		caps[name] = amount
	}
	return caps, nil
}
