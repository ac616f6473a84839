package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/report"
)

// A claim is a place that is kept for an instance, or for a gang, while the preemptible work in it stops.
//
// The claimants wait ForVictims, with their nodes and devices. The first of them, the lead,
// lists in Awaits the instances that must end. Once none is left they start, out of turn.
// If the place has been lost by then, or a node goes down, they go back to the queue, and the victims
// stop all the same. A claim is wholly in the instances' records, so a restart changes nothing.
//
// A later claim may use what an earlier one leaves of a victim's room, and then awaits that victim too.
// Each was checked against all that held room but for what it awaits, so no order of starts overcommits a node.

// claims has the leads, under the last instance that each awaits. Following
// only that one keeps the end of a victim cheap, however many a gang has.
type claims map[uint64][]*instance

func (c claims) index(lead *instance, sign int32) {
	last := lead.Awaits[len(lead.Awaits)-1]
	if sign > 0 {
		c[last] = append(c[last], lead)
		return
	}
	c[last] = slices.DeleteFunc(c[last], func(in *instance) bool { return in == lead })
	if len(c[last]) == 0 {
		delete(c, last)
	}
}

// leads lists them all, oldest first.
func (c claims) leads() []*instance {
	return slices.SortedFunc(slices.Values(slices.Concat(slices.Collect(maps.Values(c))...)), compareAges)
}

// recordClaim follows a decision that has victims.
func (l *lifecycle) recordClaim(d sched.Decision[*instance]) {
	claimants := make([]*instance, len(d.Placed))
	for i, m := range d.Placed {
		claimants[i] = m.Value
	}
	l.claim(claimants, d.Victims, nil)
}

// claim records the places that claimants hold, and stops the victims. The claimants also await others, which the caller stops.
func (l *lifecycle) claim(claimants []*instance, victims []*placement.Allocation, others []*instance) {
	lead := claimants[0]
	var awaits []uint64
	for _, a := range victims {
		awaits = append(awaits, a.ID)
	}
	for _, in := range others {
		awaits = append(awaits, in.ID)
	}
	for _, in := range claimants {
		a := in.allocation()
		l.setDelay(in, a.Since)
		l.edit(in, func() {
			in.takePlace(a)
			in.Wait = ForVictims
			if in == lead {
				in.Awaits = awaits
			}
		})
	}
	l.noteMatch(lead.version, true)
	awaits = slices.DeleteFunc(slices.Clone(awaits), func(id uint64) bool {
		victim := l.instances.get(id)
		if victim.Phase == Waiting && !slices.Contains(others, victim) {
			l.releasePlace(victim) // it only kept one, and has nothing to stop
			return true
		}
		return false
	})
	for _, a := range victims {
		l.evict(l.instances.get(a.ID), lead.job())
	}
	if len(awaits) != len(lead.Awaits) {
		l.edit(lead, func() { lead.Awaits = awaits })
	}
	l.todo.claims = append(l.todo.claims, lead)
}

// setDelay tells the scheduler when a claimant is expected to start, so that its time limit is not counted from before.
func (l *ledger) setDelay(in *instance, start int64) {
	undo.Set(l.journal, &in.allocation().Delay, start-int64(l.now))
}

func (l *lifecycle) evict(victim *instance, by *jobState) {
	switch {
	case !victim.isActive():
	case victim.Stop != NotStopped:
		l.dryRun.includeStopping(victim)
	default:
		reason := preemptedReason(by.Name, by.Owner)
		l.record(report.Event{
			Actor: "berth", Action: "instance.preempt", Job: victim.job().Name, Node: victim.Node, Detail: fmt.Sprintf("index %d, %s", victim.Index, reason),
		})
		l.stop(victim, ByPreemption, reason)
	}
	if victim.isActive() && victim.version.spec.StopGrace > sched.MostGraceOfVictim {
		l.killWithin(victim, sched.MostGraceOfVictim)
	}
}

func preemptedReason(name, owner string) string {
	if owner == "" {
		return "preempted by " + name
	}
	return "preempted by " + name + " of " + owner
}

// releasePlace takes away the place that was kept for a waiting instance.
func (l *lifecycle) releasePlace(in *instance) {
	l.sched.Release(in.allocation())
	l.edit(in, in.dropPlace)
}

// noteAwaitedEnd has the claims looked at that an instance's end may complete.
func (l *lifecycle) noteAwaitedEnd(in *instance) {
	if len(l.claims) > 0 {
		l.todo.claims = append(l.todo.claims, slices.SortedFunc(slices.Values(l.claims[in.ID]), compareAges)...)
	}
}

// awaited lists the instances of a lead's Awaits that have yet to end.
func (l *ledger) awaited(lead *instance) (list []*instance) {
	l.meter.Spend(scanEffort * len(lead.Awaits))
	for _, id := range lead.Awaits {
		if !l.hasEnded(id) {
			list = append(list, l.instances.get(id))
		}
	}
	return list
}

func (l *ledger) hasEnded(id uint64) bool {
	in := l.instances.get(id)
	return in == nil || in.hasEnded()
}

// claimants lists the instances that share a claim with one: the lead, and then by index.
func (l *ledger) claimants(in *instance) (list []*instance) {
	if !in.version.spec.IsGang() {
		return []*instance{in}
	}
	for _, v := range in.version.withGroup() {
		l.meter.Spend(scanEffort * v.job.instances.len())
		for other := range v.job.live() {
			if other.version == v && other.waitsFor(ForVictims) {
				list = append(list, other)
			}
		}
	}
	slices.SortStableFunc(list, func(a, b *instance) int { return cmp.Or(len(b.Awaits)-len(a.Awaits), a.Index-b.Index) })
	return list
}

// startNextClaim looks at one claim that may be complete, and reports whether there was one.
func (w *worker) startNextClaim() bool {
	if len(w.todo.claims) == 0 {
		return false
	}
	lead := w.todo.claims[0]
	w.todo.claims = w.todo.claims[1:]
	if !lead.waitsFor(ForVictims) {
		return true
	}
	left := lead.Awaits
	for len(left) > 0 && w.hasEnded(left[len(left)-1]) {
		w.meter.Spend(scanEffort)
		left = left[:len(left)-1]
	}
	switch {
	case len(left) == 0:
		w.startClaim(w.claimants(lead))
	case len(left) < len(lead.Awaits):
		w.edit(lead, func() { lead.Awaits = left })
	}
	return true
}

func (l *lifecycle) startClaim(claimants []*instance) {
	if claimants[0].job().isPaused() || !l.stillFit(claimants) {
		l.releaseClaim(claimants[0])
		return
	}
	members := make([]*sched.Member[*instance], len(claimants))
	for i, in := range claimants {
		l.engine.SetSince(in.allocation(), int64(l.now))
		l.setDelay(in, int64(l.now))
		members[i] = &in.member
	}
	l.recordPlacements(members)
}

// stillFit reports whether claimants' nodes will still do, as they may have changed during the grace. Neighbours
// were judged when the claim was made, as for any placement. Judging them again would let a victim that has
// found other room nearby undo the claim, and be evicted again without end.
func (l *lifecycle) stillFit(claimants []*instance) (fit bool) {
	l.engine.Suppose(func() {
		// Other claims on those nodes would count twice, with their victims.
		cleared := map[string]bool{}
		for _, in := range claimants {
			if cleared[in.Node] {
				continue
			}
			cleared[in.Node] = true
			for _, other := range l.nodes[in.Node].instances {
				if other.waitsFor(ForVictims) {
					l.engine.Remove(other.allocation())
				}
			}
		}
		fit = !slices.ContainsFunc(claimants, func(in *instance) bool {
			request := in.version.request()
			if !l.nodes[in.Node].offers(in.Devices) || !l.engine.Reaches(request, in.Node) || !l.engine.HasRoom(request, in.Node) {
				return true
			}
			l.engine.Restore(&placement.Allocation{}, request, in.Node, in.Devices)
			return false
		})
	})
	return fit
}

// offers reports whether the node has all of some devices, with no cordon.
func (n *node) offers(devices []placement.Device) bool {
	return !slices.ContainsFunc(devices, func(d placement.Device) bool {
		return fleet.IsCordoned(n.CordonedDevices, d.Resource, d.Name) || !slices.Contains(placement.DeviceNames(n.Resources, n.Devices)[d.Resource], d.Name)
	})
}

// releaseClaim sends an instance back to the queue, with its gang, if it has a claim.
func (l *lifecycle) releaseClaim(claimant *instance) {
	if !claimant.waitsFor(ForVictims) {
		return
	}
	for _, in := range l.claimants(claimant) {
		followsStopping := in.followsStopping()
		l.releasePlace(in)
		l.setDelay(in, int64(l.now))
		l.edit(in, func() {
			in.Awaits, in.Wait = nil, l.nextWait(in.job(), &in.InstanceRecord)
			if followsStopping {
				in.Wait = ForPredecessors
			}
		})
	}
}

// followsStopping reports whether a waiting instance must not start before its job's stopping instances have ended.
func (in *instance) followsStopping() bool {
	return in.Wait == ForPredecessors || in.Wait == ForVictims && in.Role == Successor && in.job().stopping > 0
}

// releaseSilentClaims ends the claims that wait on a node which is down, as it may never answer.
func (l *lifecycle) releaseSilentClaims() {
	isDown := func(in *instance) bool { return l.nodes[in.Node].DownSince != 0 }
	for _, lead := range l.claims.leads() {
		if slices.ContainsFunc(l.claimants(lead), isDown) || slices.ContainsFunc(l.awaited(lead), isDown) {
			l.releaseClaim(lead)
		}
	}
}

// loadClaims comes after the instances have been loaded.
func (l *lifecycle) loadClaims() {
	seen := map[*version]bool{}
	for in := range l.instances.after(0) {
		if !in.waitsFor(ForVictims) || seen[in.version] {
			continue
		}
		claimants := l.claimants(in)
		seen[in.version] = len(claimants) > 1
		var victims []*placement.Allocation
		for _, victim := range l.awaited(claimants[0]) {
			victims = append(victims, victim.allocation())
		}
		goneBy := l.sched.GoneBy(victims)
		for _, claimant := range claimants {
			l.engine.SetSince(claimant.allocation(), goneBy)
			l.setDelay(claimant, goneBy)
		}
		l.todo.claims = append(l.todo.claims, claimants[0])
	}
}

// requeue follows the end of a victim. It has not failed, so its index goes on with no back-off, whatever the job's restart policy.
func (l *lifecycle) requeue(victim *instance, role Role) {
	j, old := victim.job(), l.instances.get(victim.Replaces)
	isGang := victim.version.spec.IsGang()
	switch {
	case role == Successor && old.staysOn():
		l.edit(old, func() { old.Role = Sole }) // the rollout will try again
		return
	case victim.State() == report.Succeeded && !victim.restarts():
		l.recordResult(victim)
		return
	case isGang && j.waiting > 0:
		return // an earlier member's end has queued them all
	}
	v, indexes := l.nextVersion(victim), []int{victim.Index}
	if isGang {
		indexes = indexesBelow(v.spec.Count)
	}
	record := InstanceRecord{Wait: waitIf(isGang, ForPredecessors), Requeued: true, Role: victim.roleOfNext(role, v)}.writable()
	record.keepRetries(victim)
	for _, record.Index = range indexes {
		l.launch(v, record)
	}
}

// endsByItself reports whether a victim's process ended before the order to stop reached it. In a gang
// that cannot be told from its failing at the loss of a peer, so there the eviction takes the blame.
func (in *instance) endsByItself(fact Fact) bool {
	if in.Stop != ByPreemption || in.version.spec.IsGang() {
		return false
	}
	return fact.TimedOut || fact.State == report.Succeeded || fact.State == report.Failed
}

// moveByEvicting is move for an instance that must move, and whose successor has a place only if preemptible work gives way.
func (l *lifecycle) moveByEvicting(old *instance) bool {
	j := old.job()
	v, leaving, count := j.current(), []*instance{old}, 1
	if !l.engine.MayEvict(v.request()) || !l.capsAllowMove(old) {
		return false
	}
	isWhole := v.spec.IsGang() || old.version.spec.IsGang()
	if isWhole {
		leaving, count = slices.Collect(j.live()), j.Count
	}
	x, found, beside := l.findMove(v, leaving, count)
	if !found {
		return false
	}
	beside = beside && !isWhole && l.mayOverlap(old)
	byIndex := map[int]*instance{}
	for _, in := range leaving {
		byIndex[in.Index] = in
		l.edit(in, func() { in.Role = Predecessor })
	}
	successors := make([]*instance, count)
	for i, place := range x.Places {
		record := successorOf(old, ForVictims)
		if isWhole {
			record.Index = i
		}
		if byIndex[record.Index] != nil {
			record.Replaces = byIndex[record.Index].ID
		}
		successors[i] = l.launch(v, record)
		l.sched.Occupy(successors[i].allocation(), &v.group, place)
		l.sched.Added(successors[i].allocation(), l.sched.GoneBy(x.Victims))
	}
	if beside {
		leaving = nil
	}
	if v.spec.IsGang() {
		l.claim(successors, x.Victims, leaving)
	} else {
		for _, in := range successors {
			l.claim([]*instance{in}, x.Victims, leaving)
		}
	}
	for _, in := range leaving {
		l.retire(in)
	}
	return true
}

// findMove looks for places with the leaving instances gone. beside says that the first would do with the first of those still there.
func (l *lifecycle) findMove(v *version, leaving []*instance, count int) (x placement.Eviction, found, beside bool) {
	l.engine.Suppose(func() {
		for _, in := range leaving {
			if in.allocation().Placed() {
				l.engine.Remove(in.allocation())
			}
		}
		x, found = l.sched.FindEviction(&v.group, count)
	})
	if !found || x.Places[0].Node == leaving[0].Node {
		return x, found, false
	}
	l.engine.Suppose(func() {
		for _, a := range x.Victims {
			l.engine.Remove(a)
		}
		beside = l.engine.PlaceOn(&placement.Allocation{}, v.request(), x.Places[0].Node, placement.Options{Pass: placement.PassAll})
	})
	return x, true, beside
}
