package cluster

import (
	"iter"
	"math"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// placeNext takes the scheduler's next decision, and reports whether there was one.
func (c *Cluster) placeNext() bool {
	group := c.sched.Peek()
	if group == nil {
		return false
	}
	v := group.First().Value.version
	decision, _ := c.sched.Next()
	switch decision.Verdict {
	case sched.Placed:
		c.recordPlacements(decision.Placed)
	case sched.Blocked:
		c.lookForMatch(v, nil) // searching the queue for a partner can wait until the time is up
	case sched.MayNotWait:
		c.giveUp(v, "it may not wait, and ", v.waitingInstances())
	case sched.MissesPreference:
		c.giveUp(v, "preferredAntiOtherLabels is set, and ", v.waitingInstances())
	}
	return true
}

func (v *version) waitingInstances() []*instance {
	var list []*instance
	for _, m := range v.group.Members() {
		list = append(list, m.Value)
	}
	return list
}

func (c *Cluster) recordPlacements(members []*sched.Member[*instance]) {
	for _, m := range members {
		c.recordPlacement(m.Value)
	}
	if len(members) > 0 {
		c.namePeers(members[0].Value.version)
	}
}

// recordPlacement records the node that an instance has just been given. One
// that still waits for its predecessors only keeps the place.
func (c *Cluster) recordPlacement(in *instance) {
	a, starts := in.allocation(), in.Wait != ForPredecessors
	c.edit(in, func() {
		in.Node, in.Devices, in.Standing = a.Node(), a.Devices(), a.Standing
		switch {
		case !starts:
		case in.version.spec.Hold:
			in.enter(Running, byScheduler)
			in.Started = c.now
		default:
			in.enter(Placed, byScheduler)
		}
	})
	if !starts {
		return
	}
	c.counts.Placed++
	c.todo.unreviewed = true
	c.dryRun.notePlaced(in)
	c.noteMatch(in.version, true)
	if in.Role == Successor && in.version.spec.Hold {
		c.trust(in)
	}
}

// namePeers records the hosts of a gang that has just been placed, for its members to be told.
func (c *Cluster) namePeers(v *version) {
	if !v.spec.IsGang() || v.spec.Hold {
		return
	}
	peers := make([]string, v.spec.Count)
	for in := range v.job.live() {
		if in.version == v && in.isActive() && in.Stop == NotStopped && in.Index < len(peers) {
			peers[in.Index] = c.nodes[in.Node].host()
		}
	}
	c.editJob(v.job, func() { v.job.Peers = peers })
}

// admitNext gives the next job of a large submission its turn, and reports whether there was one.
func (c *Cluster) admitNext() bool {
	if c.todo.admitted != nil {
		c.learn(c.todo.admitted)
		c.todo.admitted = nil
	}
	if len(c.todo.admissions) == 0 {
		return false
	}
	j := c.todo.admissions[0]
	c.todo.admitted, c.todo.admissions = j, c.todo.admissions[1:]
	for in := range j.live() {
		if in.waitsFor(ForAdmission) {
			c.edit(in, func() { c.endWait(in) })
		}
	}
	return true
}

// learn tells the thrifty strategy of a job that has been submitted and tried.
func (c *Cluster) learn(j *jobState) {
	if c.engine.Learn(j.current().request()) {
		c.changed.mix = true
	}
}

// lookForMatch finds out whether some node qualifies for v, if its matchTimeout
// depends on that. The labels that it needs may come from partners.
func (c *Cluster) lookForMatch(v *version, partners iter.Seq[*placement.Request]) {
	if v.spec.MatchTimeout > 0 {
		q := c.question(v)
		q.Waiting = partners
		c.noteMatch(v, c.engine.IsPossible(q))
	}
}

// noteMatch holds back the clock of v's matchTimeout for as long as some node qualifies.
func (c *Cluster) noteMatch(v *version, matches bool) {
	if c.journal.InTrial() {
		return // no time passes in one
	}
	if matches || !v.unmatched {
		v.matchFrom = c.now
	}
	v.unmatched = !matches
}

// question asks the engine about v's next instance.
func (c *Cluster) question(v *version) placement.Question {
	count := v.group.Waiting()
	if count == 0 {
		count = v.job.Count
	}
	return placement.Question{Request: v.request(), Count: max(count, 1), Options: c.sched.Options(&v.group), Waiting: c.sched.SleepingRequests()}
}

// newcomersTurn is that of a job that has yet to be submitted.
func newcomersTurn(priority int) sched.Turn {
	return sched.Turn{Priority: priority, Job: math.MaxUint64}
}

// giveUp fails instances of v as unschedulable.
func (c *Cluster) giveUp(v *version, why string, list []*instance) {
	q := c.question(v)
	q.Waiting = nil
	outcome := Outcome{State: report.Failed, Reason: "unschedulable: " + why + c.engine.Reason(q), Unschedulable: true}
	for _, in := range list {
		c.end(in, outcome, byScheduler)
	}
}

func (c *Cluster) holdsReservation(j *jobState) bool {
	holder, _ := c.sched.Reservation()
	return holder == j.ID
}

// releaseIdleReservation cancels j's reservation once none of its instances waits for a node.
func (c *Cluster) releaseIdleReservation(j *jobState) {
	if c.holdsReservation(j) && j.firstWaiting() == nil {
		c.sched.CancelReservation()
	}
}
