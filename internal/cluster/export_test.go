package cluster

import (
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

const BriefEffort = briefEffort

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
