package cluster

import (
	"fmt"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Scale changes a live job's count, and restarts nothing.
func (c *Cluster) Scale(by Caller, ref string, count int) error {
	j, err := c.ownJob(&by, ref)
	if err != nil {
		return err
	}
	name := j.Name
	switch {
	case count < 0 || count > job.MaxCount:
		return refusal.New(refusal.Invalid, "the count %d is not between 0 and the limit of %d", count, job.MaxCount)
	case !j.isLive() || j.Stopped:
		return refusal.New(refusal.Conflict, "job %q has ended or is stopping; submit it again to run it", name)
	case j.current().recovered:
		return refusal.New(refusal.Conflict, "job %q was recovered after a restore, and its command is not known; stop instances with 'berth stop %[1]s/INDEX', or submit it again with --replace", name)
	case count > j.Count && by.Name == j.Owner && !by.Admin && !j.current().hasRightsOf(by.UnixUser, by.Admin):
		return refusal.New(refusal.Denied, "job %q runs with the account or the role of another token; submit it again with this one", name)
	case j.current().spec.IsGang():
		return refusal.New(refusal.Conflict, "job %q is a gang, whose members know its size; submit it again with the new count", name)
	}
	if err := c.budget(&by).spend(j.current().spec, count, j); err != nil {
		return refusal.New(refusal.Denied, "job %q: %w", name, err)
	}
	if err := c.checkLive(count - j.Count); err != nil {
		return err
	}
	c.record(report.Event{Actor: by.Name, Action: "job.scale", Job: name, Detail: fmt.Sprintf("from %d to %d", j.Count, count)})
	c.scale(j, count)
	c.proceed()
	return nil
}

// standsForIndex reports whether an instance is the one by which its index goes on.
// An index has two live instances while it moves, and then that is the later.
func (in *instance) standsForIndex() bool {
	return !in.hasEnded() && in.Role != Predecessor && (in.Stop == NotStopped || in.restarts() && in.Stop >= ByTimeLimit)
}

func (c *Cluster) scale(j *jobState, count int) {
	c.meter.Spend(scanEffort * j.instances.len())
	c.meter.Checkpoint()
	taken, stopping := make(map[int]bool, j.waiting+j.active), map[int]bool{}
	for in := range j.live() {
		if in.Stop != NotStopped && in.version.spec.ReplaceAfter == job.Never {
			stopping[in.Index] = true
		}
		if in.standsForIndex() {
			taken[in.Index] = true
		}
	}
	v, more, next := j.current(), count-j.Count-j.Surplus, j.NextIndex
	// A service is kept at its count. Other work counts its finished indexes too, and never runs one again.
	if v.spec.Restart == job.RestartAlways || v.spec.Hold {
		more, next = count-len(taken), 0
	}
	for ; more > 0; next++ {
		if !taken[next] {
			c.launch(v, InstanceRecord{Index: next, Wait: waitIf(stopping[next], ForPredecessors)})
			more--
		}
	}
	c.editJob(j, func() { j.Count, j.NextIndex, j.Surplus = count, max(j.NextIndex, next), -more })
	c.startShrink(j)
	c.noteEnding(j)
}
