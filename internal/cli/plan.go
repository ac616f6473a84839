package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [flags] [-- COMMAND...]",
		Short: "Show where jobs would land, and change nothing",
		Long: `Show where jobs would land, taken in order, on the live cluster or on a cluster file.
It takes the flags and files of run, and needs no command. It exits with 1 if
anything is left unplaced.

` + rulesHelp,
		Example: `  berth plan --count 3 --on disk=ssd --spread rack
  berth plan --cluster fleet.csv -f jobs.yaml
  berth plan --without rack=r2
  berth plan --cluster kubectl-dump.json -f deployment.yaml`,
	}
	q, flags := addQuestionFlags(cmd), addJobFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stray, command := splitAtDash(cmd, args)
		if len(stray) > 0 {
			return usagef("what is %q? Write -f before a job file, -- before a command, or 'berth explain JOB' for a submitted job", stray[0])
		}
		whatIf, err := q.whatIf()
		if err != nil {
			return err
		}
		var jobs []job.Job
		described := flags.anyGiven() || len(command) > 0
		if described || len(whatIf.Without)+len(whatIf.Changes) == 0 {
			if jobs, err = a.readJobs(flags, command, jobfile.Options{CommandOptional: true}); err != nil {
				return err
			}
		}
		adviser, err := a.adviser(cmd, q, flags.manifests)
		if err != nil {
			return err
		}
		defer adviser.Close()
		if _, isDump := adviser.(dumped); isDump && !described {
			jobs = nil // the pending pods are the work
		}
		plan, err := adviser.Plan(cmd.Context(), jobs, whatIf)
		if err != nil {
			return err
		}
		if err := a.printPlan(plan, q.format); err != nil || len(plan.Unplaced) == 0 {
			return err
		}
		a.notef("%d placed and %d not; 'berth explain' takes the same flags, and says what would help", len(plan.Placements), len(plan.Unplaced))
		return exit{status: statusFailed}
	}
	return cmd
}
