package cluster

import (
	"fmt"

	"github.com/berth/berth/report"
)

// Phase is where an instance is in its life. An instance runs once, on one node:
// a restart or a move makes another with the same index.
type Phase uint8

// The phases.
const (
	// Waiting has no node yet, or only a place that is kept for it. Its [Wait] says why.
	Waiting Phase = iota
	// Placed holds room on a node, whose agent has yet to say that it runs.
	Placed
	// Running has a process, or is held.
	Running
	// Silent was placed or running when its node went down. It keeps its room.
	Silent
	// Abandoned has been given up as LOST, but its process may still run. It keeps
	// its room, and has no labels.
	Abandoned
	// Ended is final, and holds nothing. Its [Outcome] says how it ended.
	Ended
)

var phaseNames = [...]string{"waiting", "placed", "running", "silent", "abandoned", "ended"}

func (p Phase) String() string { return phaseNames[p] }

// actor is who moves an instance from one phase to another.
type actor uint8

const (
	// byScheduler places an instance, or finds that it cannot.
	byScheduler actor = 1 << iota
	// byAgent is a fact or a report from the instance's node.
	byAgent
	// bySilence is the lack of those.
	bySilence
	// byOrder is the server, where there is no process for an agent to stop: the
	// instance waits or is held, or an admin has removed its node.
	byOrder
)

// transitions says who may make each move. There is no other move.
var transitions = [...][len(phaseNames)]actor{
	Waiting: {
		Placed:  byScheduler,
		Running: byScheduler | byAgent, // it is held; or it was started after the backup that has been restored
		Ended:   byScheduler | byOrder,
	},
	Placed:    {Running: byAgent, Silent: bySilence, Ended: byAgent | byOrder},
	Running:   {Silent: bySilence, Ended: byAgent | byOrder},
	Silent:    {Placed: byAgent, Running: byAgent, Abandoned: bySilence, Ended: byAgent | byOrder | bySilence},
	Abandoned: {Ended: byAgent | byOrder},
	Ended:     {Abandoned: byAgent}, // its node was removed, and has come back with it running
}

// enter moves an instance to a phase. It is for use inside an edit.
func (r *InstanceRecord) enter(phase Phase, by actor) {
	if transitions[r.Phase][phase]&by == 0 {
		panic(fmt.Sprintf("instance %d cannot go from %s to %s by actor %d", r.ID, r.Phase, phase, by))
	}
	if r.Phase == Waiting && r.Stop == NotStopped {
		r.Reason = "" // it was why a node declined the one before
	}
	r.Phase, r.Wait, r.Awaits = phase, ForNode, nil
}

// Wait is the one thing that a waiting instance waits for now. It goes through
// those that apply in the reverse of this order, so a node comes last.
type Wait uint8

// The things to wait for.
const (
	// ForNode is in the scheduler's queue.
	ForNode Wait = iota
	// ForRelease is held back by its job's parents or its throttle; see [holdback].
	ForRelease
	// ForResume belongs to a paused job.
	ForResume
	// ForBackoff follows an instance that failed, and waits until its Queued.
	ForBackoff
	// ForPredecessors waits until none of its job's instances is stopping.
	ForPredecessors
	// ForAdmission belongs to a submission of many jobs, of which the earlier are still being placed.
	ForAdmission
	// ForVictims has a place, and waits until the preemptible work in it has ended; see [claims].
	ForVictims
)

// Role is an instance's part in a move.
type Role uint8

// The roles.
const (
	// Sole is in no move.
	Sole Role = iota
	// Successor has yet to stay ready for long enough to be trusted. If it fails, so does the rollout.
	Successor
	// Predecessor has a successor, and so needs no restart.
	Predecessor
	// Newcomer is on probation as a Successor is, but has no predecessor to stop: its index was added, or was empty, during a rollout.
	Newcomer
)

func (r Role) isOnProbation() bool { return r == Successor || r == Newcomer }

// State is the phase as users see it.
func (r *InstanceRecord) State() report.State {
	switch r.Phase {
	case Waiting:
		return report.Pending
	case Placed:
		return report.Placed
	case Running:
		return report.Running
	case Silent:
		return report.Unknown
	}
	return r.Outcome.State
}

func (r *InstanceRecord) hasEnded() bool { return r.Phase >= Abandoned }

// isActive reports whether the instance has been placed and has not ended.
func (r *InstanceRecord) isActive() bool { return r.Phase != Waiting && !r.hasEnded() }

func (r *InstanceRecord) waitsFor(wait Wait) bool { return r.Phase == Waiting && r.Wait == wait }

// holdsNode reports whether the instance takes room on its node.
func (r *InstanceRecord) holdsNode() bool { return r.Node != "" && r.Phase != Ended }

// waitIf is for a new instance, which otherwise waits for no more than its job and its back-off make it.
func waitIf(needed bool, wait Wait) Wait {
	if needed {
		return wait
	}
	return ForNode
}
