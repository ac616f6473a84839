package cluster

import "github.com/berth/berth/internal/input/indexset"

// JobRecord is one run of a job's name. The fields that most jobs leave at zero are in two parts; see [part].
type JobRecord struct {
	ID              uint64
	Name, Owner     string
	Version         int
	Count, Priority int
	// NextIndex is above every index used, so that finished work is never given out again.
	NextIndex int
	// Batch is the number of the [Batch] that made it, or 0.
	Batch     uint64
	Submitted Instant
	// Missing counts the instances that are yet to be launched, in the free indexes from GrowFrom on.
	// With Gated, they wait for all that are stopping. Like Dismissal, Renewing, Picked and Surplus,
	// they say what the instances have yet to show of the latest commands; see [adjustment].
	Missing, GrowFrom int
	Gated             bool
	// Renewing is set while moves to other versions are called off, and their instances that have not started are made again.
	Renewing bool
	// OwnPriority is set if a Priority above 0 orders only its owner's jobs.
	OwnPriority bool
	// AwaitsParents is set until its parents have let it start.
	AwaitsParents bool
	// Paused is set by a restore, until an admin lets the job start instances again.
	Paused bool
	// Revoked pauses it too, from the loss of its owner's last token.
	Revoked bool

	*JobEndings
	*JobExtras
}

// JobEndings is zero until the job, or one of its indexes, has ended or been told to.
type JobEndings struct {
	Ended Instant
	// Result is the worst end that any index has come to for good.
	Result Outcome
	// These say how each index has ended for good, as history may forget its instances. The sets are changed in place.
	Succeeded                     int
	FailedIndexes, StoppedIndexes indexset.Set
	Forgotten                     int
	Dismissal                     Dismissal
	Stopped                       bool
	// ParentFailed is set if a parent will never let it start.
	ParentFailed bool
	// Reviving is set from a retry until its dependants have been brought back.
	Reviving bool
}

// JobExtras is for services, gangs, sweeps and trouble.
type JobExtras struct {
	// TimeoutFrom is when its scheduleTimeout was last started again, or 0.
	TimeoutFrom Instant
	// MaxRunning is the present throttle, or 0.
	MaxRunning int
	// Picked, unless it is empty, has the only indexes that count as free. It is replaced and never changed.
	Picked indexset.Set
	// Surplus counts the indexes that a lower count has yet to stop.
	Surplus int

	Rollout Rollout
	// Parallel is the present one. LastVersion is the highest number given out, or 0 if there has been only one.
	Parallel, LastVersion int
	// Previous is nil if there is no version to go back to. Rejection is set from a rollback for a failure
	// until the job is next submitted. Both are replaced and never changed.
	Previous  *Previous
	Rejection *Rejection
	// Peers has, by index, the addresses at which a gang was last placed. It is replaced and never changed.
	Peers []string
	// Rendezvous has the variables by which that gang's members find each other, and their group. It is
	// nil until all their ports are known, and none may start before then. It too is replaced and never changed.
	Rendezvous map[string]string
	// PlacingFrom is the lowest instance id of a gang whose nodes are being recorded, or 0; see [gangPlacement].
	PlacingFrom uint64
	// Suspects are those of the present version, the longest unchanged first. The list is replaced and never changed.
	Suspects []Suspect
	Loop     LoopNote

	// Unseen counts the indexes of a recovered version that no agent was found to run. Nobody knows how they ended.
	Unseen int
}

// Dismissal is an order to stop all of a job's instances. The zero Dismissal is none.
type Dismissal struct {
	Reason string
	Cause  StopCause
	Kill   bool
}
