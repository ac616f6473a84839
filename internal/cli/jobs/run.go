package jobs

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/jobflags"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

type runFlags struct {
	detach, replace bool
	downloads       []string
	preview         *change.Preview
	job             *jobflags.Flags
}

// RunCommand makes 'berth run'.
func RunCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] (-- COMMAND... | -f FILE | --image NAME)",
		Short: "Run a command as a job on the cluster",
		Long: `Submit a job, print its output, and exit with its exit status. Status 125 means that
Berth itself failed. If the job has to wait, run says why.

Ctrl-C or SIGTERM stops the job, unless it had been submitted before this command.
With -it, Ctrl-C goes to the job once it runs, and Ctrl-P Ctrl-Q leaves it running.

` + jobflags.RulesHelp,
		Example: `  berth run --on 'disk=ssd, cpu.cores>=16' -- make test
  berth run -d --name db --count 3 --label app:db --not-with 'app=db @rack' -- ./db
  berth run --upload . --download out -- make
  berth run --image python:3.12 --mount /data:/data:ro -- python /data/train.py
  berth run -it --gpu 1 -- bash
  berth run --dry-run -f jobs.yaml`,
	}
	f := &runFlags{}
	cmd.Flags().BoolVarP(&f.detach, "detach", "d", false, "submit the job, print its name, and return without waiting")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "if a different job of this name is still live, stop it and start this one")
	cmd.Flags().StringArrayVar(&f.downloads, "download", nil, "when the job ends, copy `PATH` from its directory to this one; may be repeated")
	f.preview = change.AddPreviewFlags(cmd)
	f.job = jobflags.Add(cmd)
	cmd.Flags().SetInterspersed(false) // flags after the program's name are the program's
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() < 0 && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(args[0])) {
			return session.Usagef("%s looks like a job file; write -f before it, or -- if it is a program", args[0])
		}
		return berthsOwn(run(cmd.Context(), sess, f, args))
	}
	return cmd
}

// berthsOwn gives Berth's own failures their status, in a command that otherwise exits with the user's.
func berthsOwn(err error) error {
	_, hasStatus := errors.AsType[session.Exit](err)
	if err != nil && !hasStatus && session.StatusOf(err) != session.StatusUsage {
		return session.Exit{Status: statusBerthFailed, Cause: err}
	}
	return err
}

func run(ctx context.Context, sess *session.Session, f *runFlags, command []string) error {
	if f.preview.Format.IsJSON() && !f.detach && !f.preview.DryRun {
		return session.Usagef("-o json is for -d and --dry-run, as standard output is otherwise the job's; add one, or drop it")
	}
	switch {
	case slices.Contains(f.downloads, ""):
		return session.Usagef("--download: it is empty; give a path, or drop the flag")
	case f.detach && f.downloads != nil:
		return session.Usagef("--download is for a run that waits for the job; drop -d, or fetch the files later with 'berth cp JOB:PATH LOCAL'")
	}
	jobs, err := jobflags.Read(sess, f.job, command, jobfile.Options{})
	if err != nil {
		return err
	}
	if err := prepareInput(sess, jobs, f.detach); err != nil {
		return err
	}
	c, err := sess.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	if f.preview.DryRun {
		if err := jobflags.Upload(ctx, sess, nil, jobs); err != nil {
			return err
		}
		if _, err := c.SubmitAll(ctx, jobs, f.preview.Options(f.replace)...); err != nil {
			return err
		}
		return change.PrintPreview(sess, f.preview)
	}
	began := time.Now()
	if err := jobflags.Upload(ctx, sess, c, jobs); err != nil {
		return err
	}
	interrupted := ctx
	if !f.detach {
		var stop context.CancelFunc
		interrupted, stop = session.Interruptible(ctx)
		defer stop()
	}
	// Ctrl-C does not cut this short: only the answer says what there is to stop.
	answers, err := c.SubmitAll(ctx, jobs, f.preview.Options(f.replace)...)
	if err != nil {
		return err
	}
	for _, answer := range answers {
		sess.Warn(answer.Warnings...)
		noteOutcome(sess, answer, f.detach)
	}
	if f.detach {
		return detach(sess, answers, f.preview.Format)
	}
	if jobs[0].TakesInput() {
		err = followWithInput(ctx, interrupted, sess, c, answers[0])
	} else {
		err = follow(ctx, interrupted, sess, c, answers, following{})
	}
	if f.downloads != nil {
		if failed := downloadResults(ctx, sess, c, answers, f.downloads, began); failed != nil && err == nil {
			return failed
		}
	}
	return err
}

func noteOutcome(sess *session.Session, answer report.Submission, detached bool) {
	j, leave := answer.Job, "; Ctrl-C leaves it running"
	if detached {
		leave = ""
	}
	switch answer.Outcome {
	case report.Attached:
		sess.Notef("%s is live already, and unchanged%s", j.Name, leave)
	case report.Updated:
		throttle := ""
		if j.Spec.MaxRunning > 0 {
			throttle = ", and runs " + throttleText(j.Spec.MaxRunning)
		}
		sess.Notef("%s now has count %d and priority %d%s; nothing restarts%s", j.Name, j.Count, j.Spec.Priority, throttle, leave)
	case report.Rolling:
		sess.Notef("%s is rolling over to version %d%s", j.Name, j.Version, leave)
	case report.Replaced:
		sess.Notef("%s replaces the live job of that name", j.Name)
	case report.Created:
		if !detached && j.Spec.Hold && !j.State.Final() {
			sess.Notef("%s holds its place until it is stopped; Ctrl-C stops it", j.Name)
		} else if !detached && j.Spec.Restart == job.RestartAlways {
			sess.Notef("%s runs until it is stopped; Ctrl-C stops it", j.Name)
		}
	}
}

func detach(sess *session.Session, answers []report.Submission, f *cmdline.Format) (err error) {
	if f.IsJSON() {
		err = sess.Stdout.JSON(map[string]any{"submissions": answers})
	}
	for _, answer := range answers {
		j := answer.Job
		if !f.IsJSON() {
			sess.Stdout.Linef("%s", j.Name)
		}
		if j.State == report.Failed {
			noteEnd(sess, j)
			err = session.Exit{Status: statusBerthFailed}
		} else {
			noteWaiting(sess, j)
		}
	}
	noteQueued(sess, answers)
	return err
}
