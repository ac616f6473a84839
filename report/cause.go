package report

import "time"

// Cause says, for programs, what the Reason beside it says for people. It is empty
// where the state says it all. Later versions may add causes.
type Cause string

// Why an instance, or a job, waits.
const (
	CauseQueued       Cause = "QUEUED"       // it has yet to be tried
	CauseNoNode       Cause = "NO_NODE"      // no node can take it now
	CauseCapped       Cause = "CAPPED"       // its owner runs as much as their caps allow
	CauseThrottled    Cause = "THROTTLED"    // its job runs as many as its maxRunning allows
	CauseParents      Cause = "PARENTS"      // other jobs must end first
	CauseBackoff      Cause = "BACKOFF"      // it follows a failure
	CausePredecessors Cause = "PREDECESSORS" // the job's stopping instances must end first
	CausePreempting   Cause = "PREEMPTING"   // it has a place, and the preemptible work there must end first
	CausePulling      Cause = "PULLING"      // it has a node, which is fetching its image
	CausePaused       Cause = "PAUSED"       // by a restore
	CauseRevoked      Cause = "REVOKED"      // its owner's last token was
	CauseNodeSilent   Cause = "NODE_SILENT"
)

// Why an instance is stopping, or it or its job has ended.
const (
	CauseStopped       Cause = "STOPPED" // by its owner or an admin
	CauseScaledDown    Cause = "SCALED_DOWN"
	CauseReplaced      Cause = "REPLACED"
	CauseGang          Cause = "GANG"          // another member failed
	CauseParentFailed  Cause = "PARENT_FAILED" // a job that had to succeed first did not
	CauseTimeLimit     Cause = "TIME_LIMIT"
	CauseDrained       Cause = "DRAINED"
	CausePreempted     Cause = "PREEMPTED"  // it gives way to other work, and is queued again
	CauseNodeFault     Cause = "NODE_FAULT" // its node could not start it
	CauseCouldNotStart Cause = "COULD_NOT_START"
	CauseUnschedulable Cause = "UNSCHEDULABLE"
	CauseNotReady      Cause = "NOT_READY" // it failed its probe for too long; or it runs, and fails it now
)

// What else a live job's reason may be about. One that is scaled to 0 has CauseScaledDown.
const (
	CauseStopping       Cause = "STOPPING"
	CauseRolloutHalted  Cause = "ROLLOUT_HALTED"
	CauseRolloutBlocked Cause = "ROLLOUT_BLOCKED"
	CauseRolledBack     Cause = "ROLLED_BACK" // its newest version failed; this stays until it is submitted again
	CauseRecovered      Cause = "RECOVERED"   // it was found running after a restore
)

// Rollout is the replacing of a job's instances, a few at a time.
type Rollout struct {
	Kind  RolloutKind  `json:"kind"`
	State RolloutState `json:"state"`
	// Moved counts the instances replaced so far, and Outdated those still of an earlier version.
	Moved    int       `json:"moved"`
	Outdated int       `json:"outdated"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// FromVersion is the version that a rollback has left, or 0.
	FromVersion int `json:"fromVersion,omitempty"`
	// Reason says why the rollout has halted or a version was rolled back, and FailedInstance is the id of the instance that failed.
	Reason         string `json:"reason,omitempty"`
	FailedInstance string `json:"failedInstance,omitempty"`
}

// RolloutKind is what set a rollout going.
type RolloutKind string

// The kinds of rollout.
const (
	Rollover       RolloutKind = "ROLLOVER"
	ManualRollback RolloutKind = "ROLLBACK"
	Drain          RolloutKind = "DRAIN"
	Rebalance      RolloutKind = "REBALANCE"
)

// RolloutState is how a rollout stands. The job's Reason says why one is blocked or halted.
type RolloutState string

// The states of a rollout.
const (
	RolloutRunning     RolloutState = "RUNNING"
	RolloutBlocked     RolloutState = "BLOCKED"      // a successor has no place; it goes on once there is one
	RolloutHalted      RolloutState = "HALTED"       // a successor failed, and there is no version to go back to
	RolloutRollingBack RolloutState = "ROLLING_BACK" // the new version failed, and its instances are being replaced
	RolloutRolledBack  RolloutState = "ROLLED_BACK"  // they all have been
	RolloutDone        RolloutState = "DONE"
)
