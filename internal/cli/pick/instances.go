package pick

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// InstanceHelp is the part of a command's help that explains an argument for one instance.
const InstanceHelp = JobHelp + ` INDEX may be left out
if only one instance runs. Only the job's owner and admins may, and 'berth events' shows it.`

// LiveInstance finds the one instance that JOB or JOB/INDEX means, which must have a node.
func LiveInstance(ctx context.Context, c *client.Client, text string) (report.Job, report.Instance, error) {
	t, err := ParseTarget(text)
	if err != nil {
		return report.Job{}, report.Instance{}, err
	}
	j, err := c.Job(ctx, client.Named(t.Job))
	if err != nil {
		return j, report.Instance{}, err
	}
	live, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.ByID(j.ID), LiveOnly: true}))
	live = slices.DeleteFunc(live, func(in report.Instance) bool { return !t.Has(in.Index) })
	placed := slices.DeleteFunc(slices.Clone(live), func(in report.Instance) bool { return in.Node == "" })
	switch {
	case err != nil:
	case j.State.Final():
		err = fmt.Errorf("%s has ended; it is %s", j.Name, j.State)
	case len(live) == 0:
		err = fmt.Errorf("%s does not run; 'berth ps %s' lists the instances", t, j.Name)
	case len(placed) == 0:
		err = fmt.Errorf("%s has not started: %s", t, live[0].Reason)
	case slices.ContainsFunc(placed, func(in report.Instance) bool { return in.Index != placed[0].Index }):
		err = session.Usagef("%s runs %d instances; name one, as in %[1]s/%[3]d", t, len(placed), placed[0].Index)
	default:
		return j, placed[len(placed)-1], nil // during a rollover, the newer
	}
	return j, report.Instance{}, err
}
