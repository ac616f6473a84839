package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

type runFlags struct {
	detach, replace bool
	preview         *preview
	job             *jobFlags
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] (-- COMMAND... | -f FILE)",
		Short: "Run a command on the nodes that its rules choose",
		Long: `Submit a job, show its output, and exit with its status; 125 is Berth's own failure.
Ctrl-C or SIGTERM stops the job, unless it was live already. While it waits, it says why.

` + rulesHelp,
		Example: `  berth run --on 'disk=ssd, cpu.cores>=16' -- make test
  berth run -d --name db --count 3 --label app:db --not-with 'app=db @rack' -- ./db
  berth run --dry-run -f jobs.yaml`,
	}
	f := &runFlags{}
	cmd.Flags().BoolVarP(&f.detach, "detach", "d", false, "print the job's name and return, once it is stored")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "stop a different live job of this name, and start this one")
	f.preview, f.job = previewFlags(cmd), addJobFlags(cmd)
	cmd.Flags().SetInterspersed(false) // flags after the program's name are the program's
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() < 0 && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(args[0])) {
			return usagef("%s looks like a job file; write -f before it, or -- if it is a program", args[0])
		}
		err := a.run(cmd.Context(), f, args)
		if _, settled := errors.AsType[exit](err); err != nil && !settled && statusOf(err) != statusUsage {
			return exit{statusOwn, err}
		}
		return err
	}
	return cmd
}

func (a *app) run(ctx context.Context, f *runFlags, command []string) error {
	if f.preview.format.json() && !f.detach && !f.preview.dry {
		return usagef("-o json is for -d and --dry-run, as standard output is otherwise the job's; add one, or drop it")
	}
	jobs, err := a.readJobs(f.job, command, jobfile.Options{})
	if err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	if f.preview.dry {
		if _, err := c.SubmitAll(ctx, jobs, f.preview.options(f.replace)...); err != nil {
			return err
		}
		return a.printPreview(f.preview)
	}
	interrupted := ctx
	if !f.detach {
		var stop context.CancelFunc
		interrupted, stop = interruptible(ctx)
		defer stop()
	}
	// Ctrl-C does not cut this short: only the answer says what there is to stop.
	answers, err := c.SubmitAll(ctx, jobs, f.preview.options(f.replace)...)
	if err != nil {
		return err
	}
	for _, answer := range answers {
		a.warn(answer.Warnings...)
		a.noteOutcome(answer, f.detach)
	}
	if f.detach {
		return a.detach(answers, f.preview.format)
	}
	return a.attend(ctx, interrupted, c, answers)
}

func (a *app) noteOutcome(answer report.Submission, detached bool) {
	j, leave := answer.Job, "; Ctrl-C leaves it running"
	if detached {
		leave = ""
	}
	switch answer.Outcome {
	case report.Attached:
		a.notef("%s is live already, and unchanged%s", j.Name, leave)
	case report.Updated:
		a.notef("%s now has count %d and priority %d; nothing restarts%s", j.Name, j.Count, j.Spec.Priority, leave)
	case report.Rolling:
		a.notef("%s is rolling over to version %d%s", j.Name, j.Version, leave)
	case report.Replaced:
		a.notef("%s replaces the live job of that name", j.Name)
	case report.Created:
		if !detached && j.Spec.Hold && !j.State.Final() {
			a.notef("%s holds its place until it is stopped; Ctrl-C stops it", j.Name)
		} else if !detached && j.Spec.Restart == job.RestartAlways {
			a.notef("%s runs until it is stopped; Ctrl-C stops it", j.Name)
		}
	}
}

func (a *app) detach(answers []report.Submission, f *format) (err error) {
	if f.json() {
		err = a.stdout.json(map[string]any{"submissions": answers})
	}
	for _, answer := range answers {
		j := answer.Job
		if !f.json() {
			a.stdout.linef("%s", j.Name)
		}
		if j.State == report.Failed {
			a.noteEnd(j)
			err = exit{status: statusOwn}
		} else if j.Reason != "" {
			a.noteWaiting(j)
		}
	}
	return err
}

// startedHere reports whether Ctrl-C may stop the job: work that was live before is not this command's to end.
func startedHere(answer report.Submission) bool {
	return answer.Outcome == report.Created || answer.Outcome == report.Replaced
}

// stopSubmitted stops what this command started, and reports whether to wait for its end.
func (a *app) stopSubmitted(ctx context.Context, c *client.Client, answer report.Submission) (bool, error) {
	j, err := c.Job(ctx, client.ByID(answer.Job.ID))
	switch {
	case err != nil || j.State.Final():
		return true, err
	case !startedHere(answer) || j.Version != answer.Job.Version:
		a.notef("%s goes on, as this command did not start what it runs; 'berth stop %[1]s' stops it", j.Name)
		return false, nil
	}
	if err := c.Stop(ctx, client.ByID(j.ID)); err != nil {
		return false, err
	}
	a.notef("stopping %s; another Ctrl-C stops only the wait for its end", j.Name)
	return true, nil
}
