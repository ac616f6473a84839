package cluster

import (
	"time"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// InstanceRecord is one instance. The fields that most running instances leave at zero are in two parts; see [part].
type InstanceRecord struct {
	ID, Job        uint64
	Version, Index int
	// Node is set from placement on. One that waits for its predecessor or its victims has one too, to keep its place.
	Node string

	Created, Started Instant
	// PlacedAt is when it ceased to wait and began to count as its owner's use. It is 0 if it never did.
	PlacedAt Instant
	// Queued is when it began to wait for a node, or will after backing off.
	Queued Instant
	// ReadinessSince, if it is after Started, is when the clock of its Readiness began. A load sets it, so it is not stored.
	ReadinessSince Instant

	Standing  placement.Standing
	Phase     Phase
	Wait      Wait
	Role      Role
	Stop      StopCause
	Readiness Readiness
	// Kill ends the grace period of a Stop.
	Kill bool
	// Requeued follows a victim. It waits however long it must, whatever its job says of waiting.
	Requeued bool
	// Declines counts the tries in a row of this index that nodes could not start.
	Declines uint8

	*InstanceEnding
	*InstanceExtras
}

// InstanceEnding is zero until the instance has ended, or has a reason to.
type InstanceEnding struct {
	// Outcome has a State only once it has ended. Until then its Reason is that of Stop, or says that its probe fails.
	Outcome
	Ended Instant
	// PeakMemory, in bytes, and CPUTime are what its processes used. They are 0 until it ends, and if nothing was measured.
	PeakMemory int64
	CPUTime    time.Duration
}

// InstanceExtras is for devices, ports, moves and trouble.
type InstanceExtras struct {
	Devices   []placement.Device
	NodeShare placement.NodeShare
	// Ports is nil until its agent has chosen them. It is never changed.
	Ports map[string]int
	// ProbeSays is how its probe last failed. That may quote a command or its output, so it is no part of Reason, which anyone may read.
	ProbeSays string

	// SilentSince is when its node's silence began to count toward replaceAfter.
	SilentSince Instant
	// KillAt is when a forced drain will set Kill.
	KillAt Instant

	// Replaces is the instance that this one succeeds in a move.
	Replaces uint64
	// Awaits has the instances that must end before a claim starts. It is replaced and never changed.
	Awaits []uint64
	// Failures counts the quick ends in a row of this index, and Avoid lists their nodes.
	Failures int
	Avoid    []string
	// Follows is the instance whose end by itself this one is a restart after, or 0.
	Follows uint64
	// Retried counts the retries that its index has used, this instance included.
	Retried int32
	// AvoidDevices has those on which its last tries failed, if any. It is replaced and never changed.
	AvoidDevices *placement.NodeDevices
	// LostOutput counts the bytes of output that its node has not kept.
	LostOutput int64
}

// Outcome is a state, and for a final one how it came about.
type Outcome struct {
	State         report.State
	Reason        string
	ExitCode      int32
	Exited        bool // a process ended, so ExitCode counts
	Unschedulable bool
}

// StopCause says why Berth stops an instance, which decides what follows it.
// The numbers are stored.
type StopCause uint8

// The causes.
const (
	NotStopped StopCause = iota
	ByUser
	ByScaling
	ByReplacement // a successor has been made
	ByGang        // another member failed
	ByTimeLimit
	ByDrain      // forced
	ByNodeFault  // its node could not start it
	ByPreemption // work that is not preemptible needs its room
	ByParent     // a job that had to succeed first did not
	ByNotReady   // it has failed its probe
)
