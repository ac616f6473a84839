package ask

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/jobflags"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

// PlanCommand makes 'berth plan'.
func PlanCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [flags] [-- COMMAND...]",
		Short: "Show where jobs would be placed, without running them",
		Long: `Show where jobs would be placed, in the order given, on the live cluster or on a
cluster file. Nothing is changed. Describe the jobs with the flags and files of
'berth run'; no command is needed. The exit status is 1 if any instance finds no node.

` + jobflags.RulesHelp,
		Example: `  berth plan --count 3 --on disk=ssd --spread rack
  berth plan --cluster fleet.csv -f jobs.yaml
  berth plan --without rack=r2
  berth plan --cluster kubectl-dump.json -f deployment.yaml`,
	}
	q := addQuestionFlags(cmd)
	flags := jobflags.Add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stray, command := cmdline.SplitAtDash(cmd, args)
		if len(stray) > 0 {
			return session.Usagef("%q is an unexpected argument; write -f before a job file, -- before a command, or 'berth explain JOB' for a submitted job", stray[0])
		}
		whatIf, err := q.whatIf()
		if err != nil {
			return err
		}
		var jobs []job.Job
		described := flags.AnyGiven() || len(command) > 0
		if described || len(whatIf.Without)+len(whatIf.Changes) == 0 {
			jobs, err = jobflags.Read(sess, flags, command, jobfile.Options{CommandOptional: true})
			if err == nil {
				err = jobflags.Upload(cmd.Context(), sess, nil, jobs)
			}
			if err != nil {
				return err
			}
		}
		adviser, err := openSource(sess, cmd, q, flags.Manifests)
		if err != nil {
			return err
		}
		defer adviser.Close()
		_, isDump := adviser.(kubeDump)
		if isDump && !described {
			jobs = nil // the pending pods are the work
		}
		plan, err := adviser.Plan(cmd.Context(), jobs, whatIf)
		if err != nil {
			return err
		}
		if err := show.Plan(sess, plan, q.format); err != nil || len(plan.Unplaced) == 0 {
			return err
		}
		sess.Notef("%d placed and %d not; 'berth explain' takes the same flags, and says what would help", len(plan.Placements), len(plan.Unplaced))
		return session.Exit{Status: session.StatusFailed}
	}
	return cmd
}
