package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// AttachCommand makes 'berth attach'.
func AttachCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach JOB[/INDEX]",
		Short: "Go back to a job that was started with -i or -it",
		Long: `Print an instance's output from its beginning, pass standard input to it, and exit with
its exit status. Leaving never stops the job. On a terminal, Ctrl-P Ctrl-Q leaves.

` + pick.InstanceHelp,
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		return berthsOwn(attach(ctx, sess, c, args[0]))
	})
	return cmd
}

func attach(ctx context.Context, sess *session.Session, c *client.Client, target string) error {
	j, instance, err := pick.LiveInstance(ctx, c, target)
	if err != nil {
		return err
	}
	defer surviveBrokenPipe()()
	out := newOutput(sess, j, false, false)
	out.pacer = newPacer()
	input := func(ctx context.Context) error {
		_, err := passInput(ctx, sess, c, j, instance, out.pacer)
		return err
	}
	return alongside(ctx, input, func(ctx context.Context) error {
		err := out.copy(c.Logs(ctx, client.LogQuery{Instance: instance.ID, Follow: true}))
		if err != nil {
			return err
		}
		return instanceStatus(ctx, c, instance)
	})
}

// instanceStatus waits for the end of an instance to be recorded, which follows that of its output.
func instanceStatus(ctx context.Context, c *client.Client, instance report.Instance) error {
	for _, err := range c.Watch(ctx, client.WatchQuery{Job: pick.JobRef(instance.JobID)}) {
		if err == nil {
			instance, err = c.Instance(ctx, instance.ID)
		}
		if err != nil {
			return err
		}
		if instance.State.Final() {
			break
		}
	}
	return jobStatus(report.Job{State: instance.State, ExitCode: instance.ExitCode}, statusBerthFailed)
}

// alongside runs input beside main, and waits for both. A failure of input ends main, and the end of main ends input.
func alongside(ctx context.Context, input, main func(context.Context) error) error {
	ctx, end := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := input(ctx); err != nil {
			end(err)
		}
	}()
	err := main(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	end(nil)
	<-done
	return err
}

// prepareInput checks that run can pass its input to the jobs, and describes this terminal to those that get one.
func prepareInput(sess *session.Session, jobs []job.Job, detached bool) error {
	for i := range jobs {
		j := &jobs[i]
		switch {
		case !j.TakesInput() || detached:
		case len(jobs) > 1 || j.Size() > 1:
			return session.Usagef("standard input can go to only one instance; run one, or add -d and then use 'berth attach JOB/INDEX'")
		case sess.Stdin == nil:
			return session.Usagef("standard input can be read only once; give -f a path in place of -")
		}
		if j.TTY {
			stated := j.Env
			j.Env = terminalVariables(sess)
			maps.Copy(j.Env, stated)
		}
	}
	return nil
}

func terminalVariables(sess *session.Session) map[string]string {
	env := map[string]string{}
	if term := os.Getenv("TERM"); term != "" {
		env["TERM"] = term
	}
	if keyboard := terminal.KeyboardOf(sess.Stdin); keyboard != nil {
		rows, columns := keyboard.Size()
		env["LINES"], env["COLUMNS"] = strconv.Itoa(rows), strconv.Itoa(columns)
	}
	return env
}

// followWithInput is follow for a job that takes standard input. A filter whose output has a gap has failed.
func followWithInput(ctx, interrupted context.Context, sess *session.Session, c *client.Client, answer report.Submission) error {
	pace := newPacer()
	input := func(ctx context.Context) error { return feedJob(ctx, sess, c, answer.Job, pace) }
	err := alongside(ctx, input, func(ctx context.Context) error {
		return follow(ctx, interrupted, sess, c, []report.Submission{answer}, following{pacer: pace})
	})
	if err == nil && pace.hasLost() && !answer.Job.Spec.TTY {
		return errors.New("the job succeeded, but not all of its output could be passed on")
	}
	return err
}

// feedJob passes standard input to the first of a job's instances that starts. A node may decline one.
func feedJob(ctx context.Context, sess *session.Session, c *client.Client, j report.Job, pace *pacer) error {
	tried := map[string]bool{}
	for _, err := range c.Watch(ctx, client.WatchQuery{Job: pick.JobRef(j.ID)}) {
		var live []report.Instance
		if err == nil {
			live, err = client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.ByID(j.ID), LiveOnly: true}))
		}
		if err != nil {
			return err
		}
		at := slices.IndexFunc(live, func(in report.Instance) bool { return in.Node != "" && in.Version == j.Version && !tried[in.ID] })
		if at < 0 {
			continue
		}
		tried[live[at].ID] = true
		if opened, err := passInput(ctx, sess, c, j, live[at], pace); opened || err != nil {
			return err
		}
	}
	return nil
}

// passInput returns when the instance ends or the user leaves. Until the instance runs, the
// terminal stays as it is, so that Ctrl-C still cancels a job that waits.
func passInput(ctx context.Context, sess *session.Session, c *client.Client, j report.Job, instance report.Instance, pace *pacer) (opened bool, err error) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	name := show.Instance(j.Name, instance.Index)
	input := client.Input{Stdin: pacedReader{ctx, pace, sess.Stdin}, Logged: pace.setLogged, Opened: func() { opened = true }}
	restore := func() {}
	if keyboard := terminal.KeyboardOf(sess.Stdin); keyboard != nil && j.Spec.TTY {
		input.Resize = windowSizes(ctx, keyboard)
		input.Stdin = &detachKeys{Reader: sess.Stdin, detach: func() { leave(errDetached) }}
		input.Opened = func() {
			opened = true
			undo, err := keyboard.MakeRaw(sess.Stderr)
			if err != nil {
				leave(err)
				return
			}
			restore = undo
		}
	}
	err = c.Attach(ctx, instance.ID, input)
	restore()
	switch {
	case errors.Is(err, errDetached):
		sess.Notef("%s goes on; 'berth attach %[1]s' returns to it", name)
		return opened, session.Exit{}
	case err != nil:
		return opened, fmt.Errorf("%w\n%s was not stopped; see 'berth ps %s'", err, name, j.Name)
	}
	return opened, nil
}

var errDetached = errors.New("the user has detached")

func windowSizes(ctx context.Context, keyboard *terminal.Keyboard) <-chan client.WindowSize {
	sizes := make(chan client.WindowSize)
	go keyboard.WatchSize(ctx, func(rows, columns int) {
		select {
		case sizes <- client.WindowSize{Rows: rows, Columns: columns}:
		case <-ctx.Done():
		}
	})
	return sizes
}

// detachKeys watches a keyboard for Ctrl-P Ctrl-Q. It does not hold the Ctrl-P back, which a shell's
// history needs at once. Nor does it pass on the keyboard's end, which means that the terminal has gone.
type detachKeys struct {
	io.Reader
	detach func()
	last   byte
}

func (d *detachKeys) Read(p []byte) (int, error) {
	const ctrlP, ctrlQ = 0x10, 0x11
	n, err := d.Reader.Read(p)
	for _, key := range p[:n] {
		if d.last == ctrlP && key == ctrlQ {
			err = errDetached
		}
		d.last = key
	}
	if err != nil {
		d.detach()
		return 0, errDetached
	}
	return n, nil
}
