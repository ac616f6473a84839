package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs JOB[/INDEX]",
		Short: "Print what a job has written",
		Long: `Print a job's standard output and standard error, restarts included. Where there
are several instances, each line begins with its index. Lost output is reported.

` + jobHelp,
		Args:              between(1, 1),
		ValidArgsFunction: a.completeJobs,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the job has ended")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		t, err := parseTarget(args[0])
		if err != nil {
			return err
		}
		j, err := c.Job(ctx, client.Named(t.job))
		if err != nil {
			return err
		}
		switch {
		case j.Spec.Hold:
			a.notef("%s only holds capacity, so it has no output", j.Name)
		case j.State == report.Pending && j.Reason != "":
			a.noteWaiting(j)
		}
		out := a.newOutput(j, t.index == nil && j.Count > 1, false)
		err = out.copy(c.Logs(ctx, client.LogQuery{Job: client.ByID(j.ID), Index: t.index, Follow: *follow}))
		if err == nil && out.incomplete {
			return exit{status: statusFailed}
		}
		return err
	})
	return cmd
}
