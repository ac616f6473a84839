package nodes

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
)

func cordonCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cordon (NODE... | --where SELECTOR)",
		Short: "Keep new work off nodes, or off some of their devices",
		Long: `Stop placing new instances on nodes or, with --device, only on those devices.
Instances that already run there are not touched; 'berth node drain' moves them.`,
		Example: `  berth node cordon n1
  berth node cordon n1 --device gpu=3`,
	}
	cordon := cordonChange{done: "Cordoned", ofNodes: (*client.Client).Cordon, ofDevices: (*client.Client).CordonDevices}
	return cordon.bind(sess, cmd)
}

func uncordonCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uncordon (NODE... | --where SELECTOR)",
		Short: "Allow new work on nodes or devices again",
		Long: `Allow new instances on nodes again, and end any drain of them. Devices are cordoned
separately: uncordoning a node leaves its devices cordoned, and uncordoning devices
with --device leaves their node as it is.

Jobs that avoid a node or its devices after failing there try them again at once.`,
		Example: `  berth node uncordon n1
  berth node uncordon n1 --device gpu=3`,
	}
	uncordon := cordonChange{done: "Uncordoned", ofNodes: (*client.Client).Uncordon, ofDevices: (*client.Client).UncordonDevices, warnings: stillCordoned}
	return uncordon.bind(sess, cmd)
}

// cordonChange is what differs between cordon and uncordon.
type cordonChange struct {
	done      string
	ofNodes   func(*client.Client, context.Context, []string, ...client.ChangeOption) error
	ofDevices func(*client.Client, context.Context, []string, map[string][]string, ...client.ChangeOption) error
	// warnings may be nil.
	warnings func(ctx context.Context, c *client.Client, names []string, ofDevices bool) []string
}

// bind gives cmd its flags and its action.
func (cc cordonChange) bind(sess *session.Session, cmd *cobra.Command) *cobra.Command {
	targets := pick.AddWhereFlag(cmd)
	p := change.AddPreviewFlags(cmd)
	flags := cmd.Flags().StringArray("device", nil, cmd.Name()+" only these devices, as `RESOURCE=NAME[,NAME]`; GPUs by name or UUID; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		devices, err := parseDevices(*flags)
		if err != nil {
			return err
		}
		c, names, err := connectTo(sess, cmd, targets, args)
		if err != nil {
			return err
		}
		if len(devices) > 0 {
			err = cc.ofDevices(c, cmd.Context(), names, devices, p.Options(false)...)
		} else {
			err = cc.ofNodes(c, cmd.Context(), names, p.Options(false)...)
		}
		if err != nil {
			return err
		}
		var warnings []string
		if cc.warnings != nil {
			warnings = cc.warnings(cmd.Context(), c, names, len(devices) > 0)
		}
		return change.PrintResult(sess, p, cc.done+" "+devicesOn(devices, names), warnings)
	}
	return cmd
}

// stillCordoned warns of what an uncordon left closed: the nodes if it was of devices, and else their devices.
func stillCordoned(ctx context.Context, c *client.Client, names []string, ofDevices bool) (warnings []string) {
	const mostWarnings = 10
	named := map[string]bool{}
	for _, name := range names {
		named[name] = true
	}
	// The change stands without its warnings, so a failure here is not the command's.
	nodes, _ := client.Collect(c.Nodes(ctx, ""))
	for _, n := range nodes {
		switch {
		case !named[n.ID] && !named[n.Host]:
		case ofDevices && n.Cordoned:
			warnings = append(warnings, fmt.Sprintf("%[1]s itself stays cordoned; 'berth node uncordon %[1]s' opens it", n.ID))
		case !ofDevices && len(n.CordonedDevices) > 0:
			closed := show.Devices(n.CordonedDevices)
			warnings = append(warnings, fmt.Sprintf("%s on %s stays cordoned; --device opens a device", closed, n.ID))
		}
	}
	if len(warnings) > mostWarnings {
		return append(warnings[:mostWarnings], "more stays cordoned; see 'berth nodes'")
	}
	return warnings
}

// parseDevices refuses an empty value, as an unset shell variable would else widen the change to the whole node.
func parseDevices(flags []string) (map[string][]string, error) {
	devices, err := facts.ParseDevices(flags)
	if err != nil {
		return nil, session.Usagef("--device: %v", err)
	}
	return devices, nil
}

// devicesOn gives "gpu=3 on n1", or with no devices just "n1".
func devicesOn(devices map[string][]string, nodes []string) string {
	if len(devices) == 0 {
		return show.Nodes(nodes)
	}
	return show.Devices(devices) + " on " + show.Nodes(nodes)
}
