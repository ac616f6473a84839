package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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

func (c *Cluster) scale(j *jobState, count int) {
	// An index has two live instances while it moves; the later one speaks for it.
	latest, stopping := map[int]*instance{}, map[int]bool{}
	for in := range j.live() {
		if in.Stop != NotStopped && in.version.spec.ReplaceAfter == job.Never {
			stopping[in.Index] = true
		}
		if in.Role != Predecessor && (in.Stop == NotStopped || in.restarts() && in.Stop >= ByTimeLimit) {
			latest[in.Index] = in
		}
	}
	v, more, next := j.current(), count-j.Count, j.NextIndex
	// A service is kept at its count. Other work counts its finished indexes too, and never runs one again.
	service := v.spec.Restart == job.RestartAlways || v.spec.Hold
	if service {
		more, next = count-len(latest), 0
	}
	for ; more > 0; next++ {
		if latest[next] == nil {
			c.launch(v, InstanceRecord{Index: next, Wait: waitIf(stopping[next], ForPredecessors)})
			more--
		}
	}
	c.editJob(j, func() { j.Count, j.NextIndex = count, max(j.NextIndex, next) })
	if more < 0 {
		reason := fmt.Sprintf("scaled down to %d", count)
		leaving := c.leastMissed(j, slices.Collect(maps.Values(latest)), -more)
		for in := range j.live() {
			if leaving[in.Index] {
				c.stop(in, ByScaling, reason)
			}
		}
	}
	c.noteEnding(j)
}

// leastMissed picks count indexes to remove: those that have no node, then those
// on silent nodes, and then one by one the instance whose going leaves the best spread.
func (c *Cluster) leastMissed(j *jobState, list []*instance, count int) map[int]bool {
	const running = 2
	worth := func(in *instance) int {
		switch in.Phase {
		case Waiting:
			return 0
		case Silent:
			return 1
		}
		return running
	}
	slices.SortFunc(list, func(a, b *instance) int { return cmp.Or(worth(a)-worth(b), b.Index-a.Index) })
	leaving := make(map[int]bool, count)
	c.engine.Suppose(func() {
		remove := func(in *instance) {
			if in.allocation().Placed() {
				c.engine.Remove(in.allocation())
			}
		}
		for in := range j.live() {
			if in.Stop != NotStopped && in.Stop < ByTimeLimit || in.Role == Predecessor {
				remove(in)
			}
		}
		for len(list) > 0 && len(leaving) < count && (worth(list[0]) < running || len(leaving)+len(list) <= count) {
			leaving[list[0].Index] = true
			remove(list[0])
			list = list[1:]
		}
		if len(list) == 0 || len(leaving) == count {
			return
		}
		crowd := c.crowdOf(j, list, false)
		for len(leaving) < count {
			in, _ := crowd.Pop()
			leaving[in.Index] = true
			remove(in)
		}
	})
	return leaving
}
