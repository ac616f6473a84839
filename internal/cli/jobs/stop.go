package jobs

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/change"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// stopTarget is a target with the job that it means, as that stood before the stop.
type stopTarget struct {
	target pick.Target
	job    report.Job
}

// StopCommand makes 'berth stop'.
func StopCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop (JOB[/INDEX]... | --owner NAME)",
		Short: "Stop jobs, or single instances",
		Long: `Stop jobs or single instances, which are then not restarted. Each process gets SIGTERM,
and SIGKILL after the job's grace period (run's --stop-grace). The command returns
once they have ended, but it does not wait for a node that is down.

` + pick.JobHelp,
		Example: `  berth stop train web/2 @41
  berth stop --force --owner alice`,
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	detach := cmd.Flags().BoolP("detach", "d", false, "return without waiting for them to end")
	force := cmd.Flags().Bool("force", false, "send SIGKILL at once, even to instances that are already stopping")
	owner := cmd.Flags().String("owner", "", "stop every live job of the user with this `NAME`")
	p := change.AddPreviewFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !cmd.Flags().Changed("owner"):
			return cmdline.ArgsBetween(1, -1)(cmd, args)
		case *owner == "":
			return session.Usagef("--owner: it is empty; give the name of a user's token")
		case len(args) > 0:
			return session.Usagef("--owner stops all of someone's jobs; drop it, or drop %s", args[0])
		}
		return nil
	}
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if p.DryRun && len(args) > 1 {
			return session.Usagef("--dry-run takes one job at a time; give it only %s", args[0])
		}
		if p.IsPromised() && len(args) > 1 {
			return session.Usagef("--expect takes one job at a time; give it only %s", args[0])
		}
		var all []stopTarget
		if *owner != "" {
			all, err = stopOwner(ctx, c, *owner, p.Options(*force))
		} else {
			all, err = stopTargets(ctx, c, args, p.Options(*force))
		}
		if err != nil {
			return err
		}
		if p.DryRun {
			return change.PrintPreview(sess, p)
		}
		jobs := make([]report.Job, len(all))
		for i, s := range all {
			jobs[i], err = reportStop(ctx, sess, c, s, !*detach, *force, p.Format)
			if err != nil {
				return err
			}
		}
		if p.Format.IsJSON() {
			return sess.Stdout.JSON(map[string]any{"jobs": jobs})
		}
		if len(all) == 0 {
			sess.Stdout.Linef("%s has no live job.", *owner)
		}
		return nil
	})
	return cmd
}

// stopTargets checks them all first, so that one wrong name stops nothing.
func stopTargets(ctx context.Context, c *client.Client, args []string, options []client.ChangeOption) (all []stopTarget, err error) {
	for _, arg := range args {
		var s stopTarget
		s.target, err = pick.ParseTarget(arg)
		if err != nil {
			return nil, err
		}
		s.job, err = c.Job(ctx, client.Named(s.target.Job))
		if err == nil && len(args) > 1 {
			err = s.stop(ctx, c, client.DryRun(nil))
		}
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	for _, s := range all {
		if err := s.stop(ctx, c, options...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s stopTarget) stop(ctx context.Context, c *client.Client, options ...client.ChangeOption) error {
	if s.target.Index != nil {
		return c.StopInstance(ctx, client.ByID(s.job.ID), *s.target.Index, options...)
	}
	return c.Stop(ctx, client.ByID(s.job.ID), options...)
}

func stopOwner(ctx context.Context, c *client.Client, owner string, options []client.ChangeOption) (all []stopTarget, err error) {
	ids, err := c.StopOwner(ctx, owner, options...)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		j, err := c.Job(ctx, client.ByID(id))
		if err != nil {
			return nil, err
		}
		j.State = report.Running // it was live when it was stopped
		all = append(all, stopTarget{pick.Target{Job: j.Name}, j})
	}
	return all, nil
}

// reportStop says what became of a target.
func reportStop(ctx context.Context, sess *session.Session, c *client.Client, s stopTarget, wait, forced bool, f *cmdline.Format) (report.Job, error) {
	outcome := "is stopping"
	switch {
	case s.job.State.Final():
		outcome = "had ended already"
		noteLiveJobOfSameName(ctx, sess, c, s)
	case wait:
		slow := time.AfterFunc(time.Second, func() {
			if !forced {
				sess.Notef("%s has its grace period in which to end; Ctrl-C stops only this wait, and --force kills it now", s.target)
			}
		})
		silent, err := awaitStop(ctx, c, s)
		slow.Stop()
		if err != nil {
			return s.job, err
		}
		outcome = "has stopped"
		if silent != "" {
			outcome = "will stop when node " + silent + " is heard from again"
		}
	}
	if !f.IsJSON() {
		sess.Stdout.Linef("%s %s.", s.target, outcome)
	}
	return c.Job(ctx, client.ByID(s.job.ID))
}

// noteLiveJobOfSameName points to a live job that the caller may have meant, where the name led to their own finished one.
func noteLiveJobOfSameName(ctx context.Context, sess *session.Session, c *client.Client, s stopTarget) {
	for j, err := range c.Jobs(ctx, client.JobQuery{LiveOnly: true}) {
		if err == nil && j.Name == s.target.Job {
			sess.Notef("that is your own %s; the live one belongs to %s, and is %s", j.Name, j.Owner, pick.JobRef(j.ID))
		}
	}
}

// awaitStop returns when nothing is left to stop but on silent nodes, and names one of those.
func awaitStop(ctx context.Context, c *client.Client, s stopTarget) (silent string, err error) {
	for _, err := range c.Watch(ctx, client.WatchQuery{Job: pick.JobRef(s.job.ID)}) {
		if err != nil {
			return "", err
		}
		live, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.ByID(s.job.ID), LiveOnly: true}))
		silent, ending := "", false
		for _, instance := range live {
			if instance.Stopping && s.target.Has(instance.Index) {
				silent = instance.Node
				ending = ending || instance.State != report.Unknown
			}
		}
		if err != nil || !ending {
			return silent, err
		}
	}
	return "", ctx.Err()
}
