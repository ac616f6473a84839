package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func drainCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain (NODE... | --where SELECTOR)",
		Short: "Move work off nodes, and wait until they are empty",
		Long: `Empty nodes for maintenance. The nodes are cordoned, and the instances of services (jobs
with restart: always) move to other nodes. Other instances run until they end, unless
--force stops them; each then gets at most 30 seconds to exit.

The command waits until the nodes are empty and what has moved is ready, and fails if a
moved instance does. The drain goes on if the command is interrupted; 'berth node
uncordon' ends it.`,
		Example: `  berth node drain n1
  berth node drain --where rack=r1 --dry-run`,
	}
	targets := pick.AddWhereFlag(cmd)
	force := cmd.Flags().Bool("force", false, "stop the instances that cannot be moved")
	detach := cmd.Flags().BoolP("detach", "d", false, "start the drain, and return without waiting")
	var timeout time.Duration
	cmdline.AddDurationFlag(cmd, &timeout, "timeout", "fail if the nodes are not drained after this long; the drain goes on")
	p := change.AddPreviewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, names, err := connectTo(sess, cmd, targets, args)
		if err != nil {
			return err
		}
		plan, err := c.Drain(cmd.Context(), names, p.Options(*force)...)
		if err != nil {
			return err
		}
		if p.DryRun {
			return change.PrintResult(sess, p, "Drained "+show.Nodes(names), nil)
		}
		if !*detach {
			plan.Warnings = []string{} // they say what stays, as the wait will
		}
		if p.Format.IsJSON() || plan.Omitted || len(plan.Placements)+len(plan.Stops)+len(plan.Drift)+len(plan.Unplaced)+len(plan.Warnings) > 0 {
			if err := show.Plan(sess, plan, p.Format); err != nil {
				return err
			}
		}
		outcome := "Draining"
		if !*detach {
			if err := awaitDrained(cmd.Context(), sess, c, names, timeout); err != nil {
				return err
			}
			outcome = "Drained"
		}
		if !p.Format.IsJSON() {
			sess.Stdout.Linef("%s %s.", outcome, show.Nodes(names))
		}
		return nil
	}
	return cmd
}

// awaitDrained looks at one node at a time, so that its cost does not grow with the drain.
func awaitDrained(ctx context.Context, sess *session.Session, c *client.Client, names []string, timeout time.Duration) error {
	ids, err := drainedIDs(ctx, c, names)
	if err != nil {
		return err
	}
	begun := time.Now()
	told := map[string]bool{}
	for pause := 20 * time.Millisecond; len(ids) > 0; {
		n, err := c.Node(ctx, ids[0])
		switch {
		case errors.Is(err, client.ErrNotFound), err == nil && n.Instances == 0 && len(n.DrainAwaits) == 0 && n.DrainFailure == "":
			ids = ids[1:]
			continue
		case err != nil:
			return fmt.Errorf("%w; the drain goes on", err)
		case n.DrainFailure != "":
			return fmt.Errorf("%s is not drained, and stays cordoned: %s", n.ID, n.DrainFailure)
		case !n.Cordoned:
			return fmt.Errorf("%s was uncordoned, which ended its drain, and still has %s", n.ID, terminal.Plural(n.Instances, "instance"))
		}
		blockers, err := drainBlockers(ctx, c, n)
		if err != nil {
			return fmt.Errorf("%w; the drain goes on", err)
		}
		for _, blocker := range blockers {
			line := n.ID + " waits for " + blocker
			if !told[line] {
				told[line] = true
				sess.Notef("%s", line)
			}
		}
		isLate := timeout > 0 && time.Since(begun) >= timeout
		if isLate && n.Instances == 0 {
			return fmt.Errorf("%s is empty, but %s is still not ready after %s; the drain goes on", n.ID, n.DrainAwaits[0], (*cmdline.Duration)(&timeout))
		}
		if isLate {
			return fmt.Errorf("%s still has %s after %s; the drain goes on, and --force stops what cannot move", n.ID, terminal.Plural(n.Instances, "instance"), (*cmdline.Duration)(&timeout))
		}
		time.Sleep(pause)
		pause = min(2*pause, time.Second)
	}
	return nil
}

// drainedIDs resolves names as the server did. The addresses of nodes are not
// listed, so one that several share stands for all that are draining.
func drainedIDs(ctx context.Context, c *client.Client, names []string) (ids []string, err error) {
	for _, name := range names {
		nodes, err := pick.NodesNamed(ctx, c, name)
		if errors.Is(err, client.ErrInvalid) {
			nodes, err = client.Collect(c.Nodes(ctx, ""))
			nodes = slices.DeleteFunc(nodes, func(n report.Node) bool { return !n.Draining })
		}
		if err != nil {
			return nil, err
		}
		for _, n := range nodes {
			ids = append(ids, n.ID)
		}
	}
	return ids, nil
}

// drainBlockers says, for each job that keeps a node from being empty, why.
func drainBlockers(ctx context.Context, c *client.Client, n report.Node) (blockers []string, err error) {
	if n.Instances == 0 {
		for _, name := range n.DrainAwaits {
			blockers = append(blockers, name+" to be ready where it has moved to")
		}
		return blockers, nil
	}
	instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Node: n.ID, LiveOnly: true}))
	if err != nil {
		return nil, err
	}
	if n.State == report.Down {
		return []string{"its agent to return, as its work may still run; 'berth node remove' gives that up as lost"}, nil
	}
	const mostJobs = 20
	var seen []string
	for _, in := range instances {
		if slices.Contains(seen, in.JobID) || len(seen) == mostJobs {
			continue
		}
		seen = append(seen, in.JobID)
		j, err := c.Job(ctx, client.ByID(in.JobID))
		switch {
		case errors.Is(err, client.ErrNotFound):
		case err != nil:
			return nil, err
		case in.Stopping:
			blockers = append(blockers, in.Job+" to stop")
		case j.Spec.Restart == job.RestartAlways:
			blockers = append(blockers, in.Job+" to move: "+whyNotMoved(j))
		default:
			blockers = append(blockers, in.Job+" to end, as only restart: always work is moved; --force stops it")
		}
	}
	return blockers, nil
}

func whyNotMoved(j report.Job) string {
	if j.Reason == "" || j.Cause == report.CauseRolledBack {
		return "its successor is starting"
	}
	return j.Reason
}
