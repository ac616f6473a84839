package cluster

import "github.com/berth/berth/internal/sched/effort"

const BriefEffort = briefEffort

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
