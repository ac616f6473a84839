package cluster

import (
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

const (
	BriefEffort = briefEffort
	LeaveDelay  = leaveDelay
)

// ActiveRequests has what each instance that is placed and has not ended asks for.
func (c *Cluster) ActiveRequests() (requests []job.Resources) {
	for in := range c.instances.after(0) {
		if in.isActive() {
			requests = append(requests, in.version.spec.Request())
		}
	}
	return requests
}

// CapsOfJob gives the resource caps that bind a live job.
func (c *Cluster) CapsOfJob(name string) map[string]int64 { return c.names.live(name).current().caps() }

// AbandonAtCheckpoint runs a question until it has passed so many checkpoints.
func (c *Cluster) AbandonAtCheckpoint(passes int, question func()) (finished bool) {
	return c.meter.Run(func() bool {
		c.meter.Spend(effort.Millisecond) // so that the next checkpoint asks too
		passes--
		return passes < 0
	}, question)
}

// Effort counts all the work that the cluster has done, in about nanoseconds.
func (c *Cluster) Effort() int64 { return c.meter.Spent() }

// ReservedSpec is the version of a job that a node is reserved for.
func (c *Cluster) ReservedSpec(node string) *job.Job {
	for _, holder := range c.sched.Holders() {
		if c.engine.ReservedFor(node) == &holder.Request {
			return versionOfGroup(holder).spec.Whole()
		}
	}
	return nil
}

// NextReview is when reservations are next looked at, or 0.
func (c *Cluster) NextReview() int64 { return c.sched.NextReview() }

// CordonForAWhile closes nodes until reopen is called, which also gives back the reservations that the cordon has cost.
func (c *Cluster) CordonForAWhile(ids []string) (reopen func(more []string)) {
	held := map[*sched.Group[*instance]]sched.Reservation{}
	holders := c.sched.Holders()
	for _, g := range holders {
		held[g], _ = g.Reservation()
	}
	set := func(ids []string, on bool) {
		for _, id := range ids {
			n := c.nodes[id]
			c.editNode(n, func() { n.Cordoned = on })
		}
	}
	set(ids, true)
	return func(more []string) {
		set(append(more, ids...), false)
		for _, g := range holders {
			if g.Waiting() > 0 {
				c.sched.Reserve(g, held[g])
			}
		}
		c.proceed()
	}
}

// IsFirm reports whether a job has a reservation that fair share can no longer give to another.
func (c *Cluster) IsFirm(name string) bool {
	r, _ := c.names.live(name).current().group.Reservation()
	return r.Firm
}

// ReviewNow has the reservations looked at, as a restart does.
func (c *Cluster) ReviewNow() {
	c.sched.SetPatience(c.config.ReserveAfter)
	c.work(c.NewSlice())
}

// AvoidsAny reports whether some job keeps off a node or a device, which neither a snapshot nor the oracle knows of.
func (c *Cluster) AvoidsAny() bool { return c.suspecting.Len()+len(c.avoided) > 0 }
