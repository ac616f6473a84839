package cluster

import (
	"slices"

	"github.com/berth/berth/internal/placement"
	"github.com/berth/berth/job"
)

// waitersBefore gives the jobs that would be offered a mend's room before the job
// of this priority and id. Only an explanation that tries a mend pays for the list.
func (c *Cluster) waitersBefore(priority int, id uint64) func() []placement.Waiter {
	return func() (waiters []placement.Waiter) {
		var before []*version
		for _, l := range c.queue.lines {
			for _, v := range l.members.items {
				if v.job.Priority > priority || v.job.Priority == priority && v.job.ID < id {
					before = append(before, v)
				}
			}
		}
		slices.SortFunc(before, compareTurns)
		for _, v := range before {
			waiters = append(waiters, placement.Waiter{
				Tenant: &v.tenant, Count: v.ready.len(), Priority: v.job.Priority, Ahead: c.isAhead(v.job.Priority, v.job.ID),
			})
		}
		return waiters
	}
}

// mayAlter gives the test of whether the caller's token allows a mended job. It
// is nil if the token refuses the job as it is, which a note says instead.
func (by *Caller) mayAlter(spec *job.Job) func(*job.Job) bool {
	if by.Caps.allow(spec) != nil {
		return nil
	}
	return func(mended *job.Job) bool { return by.Caps.allow(mended) == nil }
}
