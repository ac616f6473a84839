package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

// stopping is a target with the job that it means, as that stood before the stop.
type stopping struct {
	target
	job report.Job
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop (JOB[/INDEX]... | --owner NAME)",
		Short: "Stop jobs, or single instances",
		Long: `Stop jobs or instances for good: SIGTERM, the job's grace period, then SIGKILL.
It returns once they have ended, but does not wait for a node that is down.

` + jobHelp,
		Example: `  berth stop train web/2 @41
  berth stop --force --owner alice`,
		ValidArgsFunction: a.completeJobs,
	}
	detach := cmd.Flags().BoolP("detach", "d", false, "return once the request is stored")
	force := cmd.Flags().Bool("force", false, "send SIGKILL now, also to what is stopping already")
	owner := cmd.Flags().String("owner", "", "stop every live job of the user with this `NAME`")
	p := previewFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !cmd.Flags().Changed("owner"):
			return between(1, -1)(cmd, args)
		case *owner == "":
			return usagef("--owner: it is empty; give the name of a user's token")
		case len(args) > 0:
			return usagef("--owner stops all of someone's jobs; drop it, or drop %s", args[0])
		}
		return nil
	}
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if p.dry && len(args) > 1 {
			return usagef("--dry-run takes one job at a time; give it only %s", args[0])
		}
		var all []stopping
		if *owner != "" {
			all, err = stopOwner(ctx, c, *owner, p.options(*force))
		} else {
			all, err = stopTargets(ctx, c, args, p.options(*force))
		}
		if err != nil {
			return err
		}
		if p.dry {
			return a.printPreview(p)
		}
		jobs := make([]report.Job, len(all))
		for i, s := range all {
			if jobs[i], err = a.seeStopped(ctx, c, s, !*detach, *force, p.format); err != nil {
				return err
			}
		}
		if p.format.json() {
			return a.stdout.json(map[string]any{"jobs": jobs})
		}
		if len(all) == 0 {
			a.stdout.linef("%s has no live job.", *owner)
		}
		return nil
	})
	return cmd
}

// stopTargets checks them all first, so that one wrong name stops nothing.
func stopTargets(ctx context.Context, c *client.Client, args []string, options []client.ChangeOption) (all []stopping, err error) {
	for _, arg := range args {
		var s stopping
		if s.target, err = parseTarget(arg); err != nil {
			return nil, err
		}
		s.job, err = c.Job(ctx, client.Named(s.target.job))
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

func (s stopping) stop(ctx context.Context, c *client.Client, options ...client.ChangeOption) error {
	if s.index != nil {
		return c.StopInstance(ctx, client.ByID(s.job.ID), *s.index, options...)
	}
	return c.Stop(ctx, client.ByID(s.job.ID), options...)
}

func stopOwner(ctx context.Context, c *client.Client, owner string, options []client.ChangeOption) (all []stopping, err error) {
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
		all = append(all, stopping{target{job: j.Name}, j})
	}
	return all, nil
}

// seeStopped says what became of a target.
func (a *app) seeStopped(ctx context.Context, c *client.Client, s stopping, wait, forced bool, f *format) (report.Job, error) {
	outcome := "is stopping"
	switch {
	case s.job.State.Final():
		outcome = "had ended already"
		a.noteNamesake(ctx, c, s)
	case wait:
		slow := time.AfterFunc(time.Second, func() {
			if !forced {
				a.notef("%s has its grace period in which to end; Ctrl-C stops only this wait, and --force kills it now", s.target)
			}
		})
		silent, err := awaitStop(ctx, c, s)
		if slow.Stop(); err != nil {
			return s.job, err
		}
		if outcome = "has stopped"; silent != "" {
			outcome = "will stop when node " + silent + " is heard from again"
		}
	}
	if !f.json() {
		a.stdout.linef("%s %s.", s.target, outcome)
	}
	return c.Job(ctx, client.ByID(s.job.ID))
}

// noteNamesake points to a live job that the caller may have meant, where the name led to their own finished one.
func (a *app) noteNamesake(ctx context.Context, c *client.Client, s stopping) {
	for j, err := range c.Jobs(ctx, client.JobQuery{LiveOnly: true}) {
		if err == nil && j.Name == s.target.job {
			a.notef("that is your own %s; the live one belongs to %s, and is %s", j.Name, j.Owner, jobRef(j.ID))
		}
	}
}

// awaitStop returns when nothing is left to stop but on silent nodes, and names one of those.
func awaitStop(ctx context.Context, c *client.Client, s stopping) (silent string, err error) {
	for _, err := range c.Watch(ctx, client.WatchQuery{Job: jobRef(s.job.ID)}) {
		if err != nil {
			return "", err
		}
		live, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.ByID(s.job.ID), LiveOnly: true}))
		silent, ending := "", false
		for _, instance := range live {
			if instance.Stopping && s.has(instance.Index) {
				silent, ending = instance.Node, ending || instance.State != report.Unknown
			}
		}
		if err != nil || !ending {
			return silent, err
		}
	}
	return "", ctx.Err()
}
