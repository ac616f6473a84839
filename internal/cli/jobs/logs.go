package jobs

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// LogsCommand makes 'berth logs'.
func LogsCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs JOB[/INDEX]",
		Short: "Print a job's output",
		Long: `Print a job's standard output and standard error, including those of earlier restarts.
If the job has several instances, each line begins with its instance's index. If any
output was lost, a note says so.

` + pick.JobHelp,
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing new output until the job ends")
	tail := cmd.Flags().IntP("tail", "n", 0, "start with the last `N` lines of each index's latest instance")
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		q := client.LogQuery{Follow: *follow}
		if *tail < 0 {
			return session.Usagef("--tail: give 0 or more lines, or leave it out for all")
		}
		if cmd.Flags().Changed("tail") {
			q.Tail = tail
		}
		t, err := pick.ParseTarget(args[0])
		if err != nil {
			return err
		}
		j, err := c.Job(ctx, client.Named(t.Job))
		if err != nil {
			return err
		}
		switch {
		case j.Spec.Hold:
			sess.Notef("%s only holds capacity, so it has no output", j.Name)
		case j.State == report.Pending:
			noteWaiting(sess, j)
		}
		out := newOutput(sess, j, t.Index == nil && j.Count > 1, false)
		q.Job, q.Index = client.ByID(j.ID), t.Index
		err = out.copy(c.Logs(ctx, q))
		if err == nil && out.incomplete {
			return session.Exit{Status: session.StatusFailed}
		}
		return err
	})
	return cmd
}
