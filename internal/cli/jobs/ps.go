package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

type processList struct {
	Instances []report.Instance `json:"instances"`
	Jobs      []report.Job      `json:"jobs"`
}

func PsCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ps [JOB[/INDEX]]",
		Short: "List instances, and why any waits",
		Long: `List the live instances and the recently finished, with why any waits, has drifted
from its rules or has ended. TIME is how long it has waited or run, and ID is its job's.

` + pick.JobHelp,
		Args:              cmdline.ArgsBetween(0, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	var q client.InstanceQuery
	cmd.Flags().BoolVar(&q.LiveOnly, "live", false, "leave out what has finished")
	cmd.Flags().StringVar(&q.Node, "node", "", "list only what is or was on this `NODE`")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		var t pick.Target
		if len(args) > 0 {
			if t, err = pick.ParseTarget(args[0]); err != nil {
				return err
			}
		}
		list, err := listProcesses(ctx, c, t, q)
		if err != nil {
			return err
		}
		if len(list.Instances) == 0 && q.Node != "" {
			if _, err := c.Node(ctx, q.Node); err != nil {
				return err
			}
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(list)
		}
		printInstances(sess, list, time.Now())
		printJobNotes(sess, list)
		return nil
	})
	return cmd
}

func listProcesses(ctx context.Context, c *client.Client, t pick.Target, q client.InstanceQuery) (list processList, err error) {
	if t.Job == "" {
		list.Jobs, err = client.Collect(c.Jobs(ctx, client.JobQuery{LiveOnly: q.LiveOnly}))
	} else {
		list.Jobs = make([]report.Job, 1)
		list.Jobs[0], err = c.Job(ctx, client.Named(t.Job))
		q.Job = client.ByID(list.Jobs[0].ID)
	}
	if err != nil {
		return list, err
	}
	if list.Instances, err = client.Collect(c.Instances(ctx, q)); err != nil {
		return list, err
	}
	list.Instances = slices.DeleteFunc(list.Instances, func(in report.Instance) bool { return !t.Has(in.Index) })
	// Instances come oldest first, so this keeps jobs, and each index's restarts, in order of age.
	place := map[string]int{}
	for _, in := range list.Instances {
		if place[in.JobID] == 0 {
			place[in.JobID] = len(place) + 1
		}
	}
	slices.SortStableFunc(list.Instances, func(a, b report.Instance) int { return cmp.Or(place[a.JobID]-place[b.JobID], a.Index-b.Index) })
	if q.Node != "" {
		list.Jobs = slices.DeleteFunc(list.Jobs, func(j report.Job) bool { return place[j.ID] == 0 })
	}
	return list, nil
}

func printInstances(sess *session.Session, list processList, now time.Time) {
	// More than so many that wait alike share a row, which names their range.
	const fewAlike = 3
	jobs := map[string]report.Job{}
	for _, j := range list.Jobs {
		jobs[j.ID] = j
	}
	// The column comes after those that scripts count, and only where it tells rows apart.
	shared := slices.ContainsFunc(list.Jobs, func(j report.Job) bool { return j.Owner != list.Jobs[0].Owner })
	headers := []string{"INSTANCE", "STATE", "NODE", "TIME", "ID"}
	if shared {
		headers = append(headers, "OWNER")
	}
	t := sess.Stdout.Table(append(headers, "DETAIL")...)
	for rest := list.Instances; len(rest) > 0; {
		in, n := rest[0], 1
		for in.State == report.Pending && n < len(rest) && rest[n].State == in.State &&
			rest[n].JobID == in.JobID && rest[n].Index == in.Index+n && rest[n].Reason == in.Reason {
			n++
		}
		if n <= fewAlike {
			n = 1
		}
		row := []any{show.Instances(in.Job, in.Index, n), paintState(in), in.Node, elapsed(cmp.Or(in.Ended, now).Sub(cmp.Or(in.Started, in.Created))), pick.JobRef(in.JobID)}
		if shared {
			row = append(row, jobs[in.JobID].Owner)
		}
		t.Row(append(row, detail(in, jobs[in.JobID].Version))...)
		rest = rest[n:]
	}
	t.Print()
}

func paintState(in report.Instance) terminal.Text {
	state := string(in.State)
	switch {
	case in.State == report.Failed || in.State == report.Lost:
		return terminal.Red(state)
	case in.State.Final():
		return terminal.Faint(state)
	case in.State == report.Running && len(in.Drift) == 0:
		return terminal.Green(state)
	default:
		return terminal.Yellow(state)
	}
}

func detail(in report.Instance, latest int) string {
	parts := []string{show.Devices(in.Devices), endText(in.ExitCode, in.Reason)}
	if in.Stopping {
		parts[1] = strings.TrimSuffix("stopping: "+in.Reason, ": ")
	}
	if in.Version < latest && !in.State.Final() && !in.Stopping {
		parts = append(parts, fmt.Sprintf("still version %d of %d", in.Version, latest))
	}
	if in.LostOutput > 0 && in.State.Final() {
		parts = append(parts, fmt.Sprintf("%d bytes of output lost", in.LostOutput))
	} else if in.LostOutput > 0 {
		parts = append(parts, "some output lost")
	}
	if len(in.Drift) > 0 {
		parts = append(parts, "drift: "+strings.Join(in.Drift, "; "))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// elapsed gives the two largest units.
func elapsed(d time.Duration) string {
	s := max(0, int(d/time.Second))
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

func rolloutText(r *report.Rollout) string {
	text := fmt.Sprintf("its %s is %s, with %s moved", strings.ToLower(string(r.Kind)), r.State, terminal.Plural(r.Moved, "instance"))
	if r.Outdated > 0 {
		text += fmt.Sprintf(" and %d still of an earlier version", r.Outdated)
	}
	return text
}

// printJobNotes says what no row does, such as that a rollover has halted.
func printJobNotes(sess *session.Session, list processList) {
	said, drifted := map[[2]string]bool{}, 0
	for _, in := range list.Instances {
		said[[2]string{in.JobID, in.Reason}] = true
		if len(in.Drift) > 0 {
			drifted++
		}
	}
	for _, j := range list.Jobs {
		if !j.State.Final() && j.Reason != "" && j.Cause != report.CauseStopping && !said[[2]string{j.ID, j.Reason}] {
			sess.Stdout.Linef("%s %s", terminal.Yellow(j.Name+":"), j.Reason)
		}
		r := j.Rollout
		if r != nil && r.State != report.RolloutDone {
			sess.Stdout.Linef("%s %s", terminal.Yellow(j.Name+":"), rolloutText(r))
		}
		if j.Forgotten > 0 {
			sess.Notef("%s had %s, which the history no longer keeps", j.Name, terminal.Plural(j.Forgotten, "more finished instance"))
		}
	}
	if drifted > 0 {
		sess.Notef("drift moves nothing; 'berth rebalance --dry-run' shows what could move")
	}
}
