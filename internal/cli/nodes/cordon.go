package nodes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
)

func cordonCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cordon (NODE... | --where SELECTOR)",
		Short: "Keep new work off nodes, or off some of their devices",
		Long:  "Keep new work off nodes, or with --device only off those devices. What runs there stays.",
		Example: `  berth node cordon n1
  berth node cordon n1 --device gpu=3`,
	}
	targets, p := pick.AddWhereFlag(cmd), change.AddPreviewFlags(cmd)
	flags := cmd.Flags().StringArray("device", nil, "close only these devices, as `RESOURCE=NAME[,NAME]`; may be repeated")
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
			err = c.CordonDevices(cmd.Context(), names, devices, p.Options(false)...)
		} else {
			err = c.Cordon(cmd.Context(), names, p.Options(false)...)
		}
		if err != nil {
			return err
		}
		return change.PrintResult(sess, p, "Cordoned "+devicesOn(devices, names), nil)
	}
	return cmd
}

func uncordonCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uncordon (NODE... | --where SELECTOR)",
		Short: "Open nodes or devices to work again, ending a drain",
		Long: `Open nodes to work again, ending a drain. Their cordoned devices stay closed:
only --device opens a device, and it leaves the node as it is.`,
		Example: `  berth node uncordon n1
  berth node uncordon n1 --device gpu=3`,
	}
	targets, p := pick.AddWhereFlag(cmd), change.AddPreviewFlags(cmd)
	flags := cmd.Flags().StringArray("device", nil, "open only these devices, as `RESOURCE=NAME[,NAME]`; may be repeated")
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
			err = c.UncordonDevices(cmd.Context(), names, devices, p.Options(false)...)
		} else {
			err = c.Uncordon(cmd.Context(), names, p.Options(false)...)
		}
		if err != nil {
			return err
		}
		return change.PrintResult(sess, p, "Uncordoned "+devicesOn(devices, names), stillCordoned(cmd.Context(), c, names, len(devices) > 0))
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

// parseDevices reads gpu=2,3 and also gpu=2,gpu=3. It refuses an unset shell
// variable, which would widen the change to the whole node.
func parseDevices(flags []string) (map[string][]string, error) {
	devices := map[string][]string{}
	for _, text := range flags {
		resource := ""
		for name := range strings.SplitSeq(text, ",") {
			if before, after, ok := strings.Cut(name, "="); ok {
				resource, name = strings.TrimSpace(before), after
			}
			name = strings.TrimSpace(name)
			if resource == "" || name == "" {
				return nil, session.Usagef("--device: %q lacks a resource or a device's name; write it as gpu=3 or board=rpi-a,rpi-b", text)
			}
			if !slices.Contains(devices[resource], name) {
				devices[resource] = append(devices[resource], name)
			}
		}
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
