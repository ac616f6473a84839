package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
)

// CACommand makes 'berth ca'.
func CACommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ca",
		Short: "Print the cluster's CA certificate, for curl and other tools",
		Example: `  berth ca > ca.pem
  curl --cacert ca.pem -H "Authorization: Bearer $BERTH_TOKEN" https://10.0.0.5:7420/ws/v1/cluster/nodes`,
		Args: cmdline.ArgsBetween(0, 0),
		RunE: sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			info, err := c.Info(ctx)
			fmt.Fprint(sess.Stdout, info.CACertificate)
			return err
		}),
	}
	cmd.AddCommand(rotateCommand(sess))
	return cmd
}

func rotateCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the cluster's certificate authority",
		Long: `Replace the cluster's certificate authority. Agents stay connected, jobs run on, and
tokens stay valid. Servers and agents move to the new authority at once, and a saved
login does when it is next used. Each trusts the old key no longer from then on.

For a grace period, those who still trust the old authority can connect too. Use it to
update the tokens in scripts, and each copy of the output of "berth ca". During it, this
command changes nothing, and says which nodes are behind.`,
		Example: `  berth ca rotate --dry-run
  berth ca rotate --grace 2d
  berth ca rotate --finish`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	var r client.RotationRequest
	f := cmd.Flags()
	cmdline.AddDurationFlag(cmd, &r.Grace, "grace", "how long those who trust the old authority can still connect (default: 7d)")
	f.BoolVar(&r.Finish, "finish", false, "end the grace period now")
	f.BoolVar(&r.Force, "force", false, "finish even if that shuts out nodes that are behind")
	f.BoolVar(&r.DryRun, "dry-run", false, "change nothing; show which nodes would be left behind")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
		if f.Changed("grace") && r.Grace == 0 {
			return session.Usagef("--grace must be above 0; to end it as soon as the agents have moved, rotate and then use --finish")
		}
		rotation, err := c.RotateAuthority(ctx, r)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(rotation)
		}
		printRotation(sess.Stdout, r, rotation)
		return nil
	})
	return cmd
}

func printRotation(out *terminal.Screen, r client.RotationRequest, rotation client.Rotation) {
	ends := rotation.GraceEnds.Local().Format(time.RFC3339)
	switch {
	case r.Finish && !rotation.Changed:
		out.Linef("No rotation is under way, so nothing was changed. The authority's digest is %s.", rotation.Digest)
		return
	case r.Finish && r.DryRun:
		out.Linef("The grace period would end now. Nothing was changed.")
	case r.Finish:
		out.Linef("The grace period is over. A token must now end in _%s.", rotation.Digest)
	case !rotation.Changed:
		out.Linef("A rotation is under way until %s, so nothing was changed. To rotate again, first use --finish.", ends)
	case r.DryRun:
		out.Linef("The certificate authority would be replaced, with a grace period until %s. Nothing was changed.", ends)
	default:
		out.Linef("The certificate authority has been replaced. The grace period lasts until %s, or until 'berth ca rotate --finish'.", ends)
	}
	behind := terminal.SomeOf(rotation.Behind, 20)
	switch {
	case len(rotation.Behind) == 0:
		out.Linef("No node is behind.")
	case r.Finish:
		out.Linef("Behind: %s. An agent that missed the rotation needs a new join token.", behind)
	default:
		out.Linef("Behind: %s. Start or upgrade their agents during the grace period; after it they need a new join token.", behind)
	}
	if !r.Finish && rotation.Digest != "" {
		out.Linef("Saved logins update themselves when they are used. In any other copy of a token, replace what follows its last _ with:\n\n  %s\n", rotation.Digest)
		out.Linef("Give browsers, curl and Prometheus the new output of 'berth ca', in place of the old. Then take a new backup.")
	}
}
