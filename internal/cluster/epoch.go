package cluster

import (
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

const awaitingAgent = "its agent has not reported since the cluster was restored"

// NewEpoch follows a restore from a backup. The cluster may have lived on after
// the backup was taken, so ids jump past any that it could have given out, and
// no live job starts an instance until an admin resumes it.
func (c *Cluster) NewEpoch() {
	// No cluster gives out an id every microsecond.
	floor := uint64(c.now / 1000)
	c.counters.Job, c.counters.Instance, c.counters.Event = max(c.counters.Job, floor), max(c.counters.Instance, floor), max(c.counters.Event, floor)
	for _, holder := range c.sched.Holders() {
		c.sched.CancelReservation(holder)
	}
	// Until its agent has said what runs there, a node's free room is not known.
	for _, id := range c.AgentNodes() {
		n := c.nodes[id]
		c.editNode(n, func() { n.Fault = awaitingAgent })
	}
	for j := range c.jobs.after(0) {
		// Holding twice runs nothing twice.
		if j.isLive() && !j.current().spec.Hold {
			c.pause(j, func() { j.Paused = true })
		}
	}
	c.record(report.Event{Actor: "berth", Action: "cluster.restore"})
}

// Resume lets a paused job start instances again. With no job named, it resumes
// those that a restore paused, and not those whose owner's last token was revoked.
func (c *Cluster) Resume(by Caller, ref string) error {
	if !by.Admin {
		return refusal.New(refusal.Denied, "only an admin can say that paused work may start")
	}
	event := report.Event{Actor: by.Name, Action: "job.resume"}
	if ref == "" {
		for j := range c.jobs.after(0) {
			if j.Paused {
				c.pause(j, func() { j.Paused = false })
			}
		}
	} else {
		j, err := c.findJob(&by, ref)
		if err != nil {
			return err
		}
		if live := c.names.live(ref); live != nil && live != j {
			return refusal.New(refusal.Conflict, "your own job %q has ended; to resume that of %s, write %s", ref, live.Owner, ByID(formatID(live.ID)))
		}
		c.pause(j, func() { j.Paused, j.Revoked = false, false })
		event.Job = j.Name
	}
	c.record(event)
	c.proceed()
	return nil
}

// pause changes whether a job is paused, and has its instances follow.
func (c *Cluster) pause(j *jobState, change func()) {
	c.finishPlacingOf(j)
	wasPaused := j.isPaused()
	c.editJob(j, change)
	if j.isPaused() == wasPaused {
		return
	}
	for in := range j.live() {
		switch {
		case in.waitsFor(ForNode) || in.waitsFor(ForResume):
			c.edit(in, func() { c.endWait(in) })
		case in.isActive() && in.Started == 0:
			n := c.nodes[in.Node]
			note(&c.ledger, &c.changed.nodes, n, &n.mark, touched) // its agent is told to start it, or no longer is
		case j.isPaused() && in.isMovable():
			c.evictIfForced(in) // it can have no successor now
		}
	}
	c.todo.moves.resume(j)
}
