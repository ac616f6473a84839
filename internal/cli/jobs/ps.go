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

// PsCommand makes 'berth ps'.
func PsCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ps [JOB[/INDEX]]",
		Short: "List jobs' instances, and why they wait",
		Long: `List live and recently finished instances. DETAIL says why an instance waits or has
ended, whether a service's is ready, and whether it has drifted, which means that its
rules no longer hold where it runs. TIME is how long it has waited or run, and ID is
the id of its job. With JOB, finished instances also show their peak memory and
CPU time.

An index that keeps ending soon after its start has one row, which gives the count and
the last error. With --state or -o json, each of those instances is listed.

Below the table come the progress of each rollover, rollback, drain or rebalance, and
what is holding it up.

` + pick.JobHelp,
		Example: `  berth ps --mine --state failed --since 1d
  berth ps --owner alice --live`,
		Args:              cmdline.ArgsBetween(0, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	var q client.InstanceQuery
	cmd.Flags().BoolVar(&q.LiveOnly, "live", false, "leave out finished instances")
	cmd.Flags().StringVar(&q.Node, "node", "", "list only instances that run or ran on this `NODE`")
	addFilterFlags(cmd, &q.Filter)
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if err := checkFilterFlags(cmd, q.Filter); err != nil {
			return err
		}
		var t pick.Target
		if len(args) > 0 {
			t, err = pick.ParseTarget(args[0])
			if err != nil {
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
		if len(q.Filter.States) == 0 {
			list.Instances = foldCrashLoops(list.Instances)
		}
		printInstances(sess, list, time.Now(), t.Job != "")
		printJobNotes(sess, list)
		return nil
	})
	return cmd
}

func listProcesses(ctx context.Context, c *client.Client, t pick.Target, q client.InstanceQuery) (list processList, err error) {
	if t.Job == "" {
		ofJobs := q.Filter
		ofJobs.States = nil // a job that runs may have instances that failed
		list.Jobs, err = client.Collect(c.Jobs(ctx, client.JobQuery{LiveOnly: q.LiveOnly, Filter: ofJobs}))
	} else {
		list.Jobs = make([]report.Job, 1)
		list.Jobs[0], err = c.Job(ctx, client.Named(t.Job))
		q.Job = client.ByID(list.Jobs[0].ID)
	}
	if err != nil {
		return list, err
	}
	list.Instances, err = client.Collect(c.Instances(ctx, q))
	if err != nil {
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
	if q.Node != "" || len(q.Filter.States) > 0 {
		list.Jobs = slices.DeleteFunc(list.Jobs, func(j report.Job) bool { return place[j.ID] == 0 })
	}
	return list, nil
}

func printInstances(sess *session.Session, list processList, now time.Time, oneJob bool) {
	jobs := map[string]report.Job{}
	for _, j := range list.Jobs {
		jobs[j.ID] = j
	}
	// The OWNER column comes after those that scripts count, and only where it tells rows apart.
	shared := slices.ContainsFunc(list.Jobs, func(j report.Job) bool { return j.Owner != list.Jobs[0].Owner })
	headers := []string{"INSTANCE", "STATE", "NODE", "TIME", "ID"}
	if shared {
		headers = append(headers, "OWNER")
	}
	measured := oneJob && slices.ContainsFunc(list.Instances, func(in report.Instance) bool { return in.PeakMemory > 0 })
	if measured {
		headers = append(headers, "PEAK-MEMORY", "CPU-TIME")
	}
	t := sess.Stdout.Table(append(headers, "DETAIL")...)
	for rest := list.Instances; len(rest) > 0; {
		in := rest[0]
		n := sharingRow(rest)
		since := cmp.Or(in.Started, in.Created)
		until := cmp.Or(in.Ended, now)
		row := []any{show.Instances(in.Job, in.Index, n), paintState(in), in.Node, terminal.Elapsed(until.Sub(since)), pick.JobRef(in.JobID)}
		if shared {
			row = append(row, jobs[in.JobID].Owner)
		}
		if measured {
			row = append(row, usedCells(in)...)
		}
		t.Row(append(row, detail(in, jobs[in.JobID]))...)
		rest = rest[n:]
	}
	t.Print()
}

// sharingRow returns how many of the first instances go in one row. Consecutive
// instances that wait, or have ended unplaced, for the same reason share a row, unless they are only a few.
func sharingRow(instances []report.Instance) int {
	const few = 3
	first := instances[0]
	n := 0
	for _, in := range instances {
		isNext := in.JobID == first.JobID && in.Index == first.Index+n
		isUnplaced := in.State == report.Pending || in.State.Final() && in.Node == ""
		if !isNext || !isUnplaced || in.State != first.State || in.Reason != first.Reason {
			break
		}
		n++
	}
	if n <= few {
		return 1
	}
	return n
}

func paintState(in report.Instance) terminal.Text {
	state := string(in.State)
	switch {
	case in.State == report.Failed || in.State == report.Lost:
		return terminal.Red(state)
	case in.State.Final():
		return terminal.Faint(state)
	case in.State == report.Running && len(in.Drift) == 0 && in.Crashes == 0 && in.Cause != report.CauseNotReady:
		return terminal.Green(state)
	default:
		return terminal.Yellow(state)
	}
}

func detail(in report.Instance, j report.Job) string {
	status := endText(in.ExitCode, in.Reason)
	if in.Stopping {
		status = strings.TrimSuffix("stopping: "+in.Reason, ": ")
	}
	parts := []string{readiness(in, j), show.Devices(in.Devices), status}
	if !in.State.Final() {
		parts = append(parts, show.Endpoints(in))
	}
	if !in.NodeShare.IsZero() && !in.State.Final() {
		parts = append(parts, "node share "+in.NodeShare.String())
	}
	switch {
	case in.State.Final() || in.Stopping:
	case in.Version < j.Version:
		parts = append(parts, fmt.Sprintf("still version %d of %d", in.Version, j.Version))
	case in.Version > j.Version && j.Version > 0:
		parts = append(parts, fmt.Sprintf("still version %d, going back to %d", in.Version, j.Version))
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

// usedCells gives an instance's peak memory and CPU time.
func usedCells(in report.Instance) []any {
	if in.PeakMemory == 0 {
		return []any{"", ""}
	}
	memory := fmt.Sprintf("%.1fMi", float64(in.PeakMemory)/(1<<20))
	if in.PeakMemory >= 1<<30 {
		memory = fmt.Sprintf("%.1fGi", float64(in.PeakMemory)/(1<<30))
	}
	if in.CPUTime < time.Minute {
		return []any{memory, fmt.Sprintf("%.2fs", in.CPUTime.Seconds())}
	}
	return []any{memory, terminal.Elapsed(in.CPUTime)}
}

// printJobNotes says what no row of the table does, such as that a version was rolled back.
func printJobNotes(sess *session.Session, list processList) {
	type jobReason struct{ id, reason string }
	inTable := map[jobReason]bool{}
	drifted := false
	for _, in := range list.Instances {
		inTable[jobReason{in.JobID, in.Reason}] = true
		drifted = drifted || len(in.Drift) > 0
	}
	for _, j := range list.Jobs {
		label := terminal.Yellow(j.Name + ":")
		if isHeldUp(j) && !inTable[jobReason{j.ID, j.Reason}] {
			sess.Stdout.Linef("%s %s", label, j.Reason)
		}
		if isRollingOut(j) {
			sess.Stdout.Linef("%s %s", label, rolloutText(j))
		}
		if j.Forgotten > 0 {
			sess.Notef("%s had %s, which the history no longer keeps", j.Name, terminal.Plural(j.Forgotten, "more finished instance"))
		}
	}
	if drifted {
		sess.Notef("instances that have drifted stay where they are; 'berth rebalance --dry-run' shows what could move")
	}
}
