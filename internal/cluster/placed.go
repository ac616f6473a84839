package cluster

import (
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
)

// recordPlacements leaves a gang that would take more than a slice to the worker. A group is small, and is recorded at once.
func (l *lifecycle) recordPlacements(members []*sched.Member[*instance]) {
	if int64(len(members)-1)*editEffort > l.config.SliceEffort && members[0].Value.version.parts == nil {
		instances := make([]*instance, len(members))
		for i, m := range members {
			instances[i] = m.Value
		}
		l.recordGangLater(instances)
		return
	}
	for _, m := range members {
		l.recordPlacement(m.Value)
	}
	if len(members) == 0 {
		return
	}
	for _, v := range members[0].Value.version.withGroup() {
		l.namePeers(v)
	}
}

// recordPlacement records the node that an instance has just been given. One
// that still waits for its predecessors only keeps the place.
func (l *lifecycle) recordPlacement(in *instance) {
	a, starts := in.allocation(), in.Wait != ForPredecessors
	l.edit(in, func() {
		in.takePlace(a)
		if starts {
			in.PlacedAt = l.now
		}
		switch {
		case !starts:
		case in.version.spec.Hold:
			in.enter(Running, byScheduler)
			in.Started = l.now
		default:
			in.enter(Placed, byScheduler)
		}
	})
	if !starts {
		return
	}
	l.counts.Placed++
	l.todo.unreviewed = true
	l.dryRun.notePlaced(in)
	l.noteMatch(in.version, true)
	if in.Role.isOnProbation() && in.version.spec.Hold {
		l.trust(in)
	}
}

// namePeers records the addresses of a gang that has just been placed, for its members to be told.
func (l *lifecycle) namePeers(v *version) {
	if !v.spec.IsGang() || v.spec.Hold {
		return
	}
	peers := make([]string, v.spec.Count)
	for in := range v.job.live() {
		if in.version == v && in.isActive() && in.Stop == NotStopped && in.Index < len(peers) {
			peers[in.Index] = l.nodes[in.Node].address()
		}
	}
	l.editJob(v.job, func() { v.job.Peers, v.job.Rendezvous, v.job.Succeeded = peers, nil, 0 })
	l.introduce(v)
}

// noteMatch holds back the clock of v's matchTimeout for as long as some node qualifies.
func (l *lifecycle) noteMatch(v *version, matches bool) {
	if v.spec.MatchTimeout == 0 || l.journal.InTrial() { // no time passes in one
		return
	}
	x := v.more()
	if matches || !x.unmatched {
		x.matchFrom = l.now
	}
	x.unmatched = !matches
}

// question asks the engine about v's next instance.
func (l *lifecycle) question(v *version) placement.Question {
	count := v.group.Waiting()
	if count == 0 {
		count = v.job.Count
	}
	return placement.Question{
		Request: v.request(), Count: max(count, 1), Options: l.sched.Options(&v.group), Waiting: l.sched.WaitingRequests(),
		WithGroup: v.parts != nil && v.group.IsReady(),
	}
}
