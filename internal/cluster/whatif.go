package cluster

import (
	"fmt"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Plan says where jobs would land, in order, and changes nothing. The jobs need no command.
func (c *Cluster) Plan(by Caller, jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	if len(jobs)+len(whatIf.Changes)+len(whatIf.Without) == 0 {
		return report.Plan{}, refusal.New(refusal.Invalid, "there is nothing to plan; give a job or a what-if")
	}
	c.meter.Spend(len(jobs) * editEffort) // even copying very many is too much for the writer
	c.meter.Checkpoint()
	return c.Preview(func() error {
		if err := c.assume(by, whatIf); err != nil || len(jobs) == 0 {
			return err
		}
		answers, err := c.submit(&by, slices.Clone(jobs), nil, checks{planning: true})
		for _, answer := range answers {
			c.dryRun.asked = append(c.dryRun.asked, c.names.latest.get(answer.Job.Name))
			for _, warning := range answer.Warnings {
				c.dryRun.warn(answer.Job.Name + ": " + warning)
			}
		}
		return err
	})
}

// assume makes a what-if true. It is for trials only.
func (c *Cluster) assume(by Caller, whatIf fleet.WhatIf) error {
	for _, change := range whatIf.Changes {
		if _, err := c.ChangeAttributes(by, change); err != nil {
			return err
		}
	}
	var gone []string
	for _, text := range whatIf.Without {
		ids, err := c.Select(text)
		if err != nil {
			return err
		}
		if len(ids) == 0 {
			return refusal.New(refusal.Invalid, "no node matches '%s', so there is nothing to do without; try it with 'berth nodes'", text)
		}
		gone = append(gone, ids...)
	}
	slices.Sort(gone)
	gone = slices.Compact(gone)
	c.finishPlacing()
	for _, id := range gone {
		for _, in := range c.nodes[id].instancesByAge() {
			c.displace(in)
		}
	}
	for _, id := range gone {
		c.loseAll(c.nodes[id], "its node is gone", true)
		c.dropNode(c.nodes[id])
	}
	c.proceed()
	c.finish()
	return nil
}

// displace ends an instance and queues another for its index, whatever its
// restart policy: the question is whether the work has a home. A gang goes whole.
func (c *Cluster) displace(in *instance) {
	if !in.isActive() || in.Stop != NotStopped || in.Role == Predecessor {
		return
	}
	members := []*instance{in}
	if in.version.spec.IsGang() {
		members = slices.Collect(in.job().live())
	}
	for _, m := range members {
		reason := fmt.Sprintf("node %s is gone", in.Node)
		c.edit(m, func() { m.Stop = ByReplacement })
		c.end(m, Outcome{State: report.Stopped, Reason: reason}, byOrder)
		c.launch(m.version, InstanceRecord{Index: m.Index})
	}
}

// assumeReplaced ends the caller's live job of a name, as a submission would put the new job in its place. It is for trials only.
func (c *Cluster) assumeReplaced(by *Caller, name string) (notes []string) {
	j := c.names.live(name)
	if j == nil || by.Name != j.Owner && !c.offline {
		return nil
	}
	c.finishPlacing()
	for in := range j.live() {
		c.edit(in, func() { in.Stop = ByReplacement })
		c.end(in, Outcome{State: report.Stopped, Reason: "replaced"}, byOrder)
	}
	return []string{"a job of that name is live; this is the answer for a job that takes its place"}
}
