package cluster

import (
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/indexset"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Records is the durable state. Everything else in a Cluster is worked out from it.
type Records struct {
	Counters   *Counters
	Nodes      []*NodeRecord
	Attributes []attribute.Set
	Owners     []*OwnerRecord
	Teams      []*TeamRecord
	Jobs       []*JobRecord
	Specs      []SpecRecord
	Instances  []*InstanceRecord
	Events     []report.Event
	NodeEdits  []NodeEdit
	Usage      []*UsageRecord

	Reservations []ReservationRecord

	// Mix is what the thrifty strategy has learned. Its demands are in Demands, and their
	// prices, in the same order, in Prices. In format 1 and in a [Copy], Mix is whole instead.
	Mix     *fleet.Mix
	Demands []DemandRecord
	Prices  []int64

	// IsAdmin is not stored, and may be nil. Format 1 did not record whether an
	// admin submitted a job, so [Load] asks this of each owner that has no record.
	IsAdmin func(owner string) bool
}

// OwnerRecord is someone who has, or once had, a job, or whom an admin has given a team, a share or caps.
// It is never removed.
type OwnerRecord struct {
	Name string
	// UnixID is the user and group id of their jobs that are bound to no account.
	UnixID uint32
	// Account is their recent use and run times, as of the last Flush.
	Account sched.Record
	Stop    OwnerStop
	// Share weighs them within their Team or, if that is empty, against teams and other lone owners. 0 means 1.
	Team  string
	Share int
	Caps  OwnerCaps
}

// TeamRecord is a team whose share has been set. Its members are the owners who name it.
type TeamRecord struct {
	Name string
	// Share weighs it against other teams and lone owners. 0 means 1.
	Share int
}

// OwnerStop is an order to stop the owner's jobs that has yet to reach those with ids
// above After and up to Last. The zero OwnerStop is none.
type OwnerStop struct {
	By          string
	Kill        bool
	After, Last uint64
}

// Instant is nanoseconds since 1970, and 0 for never. It takes a third of the
// memory of a time.Time.
type Instant int64

func (i Instant) add(d time.Duration) Instant {
	if sum := i + Instant(d); sum >= i || d < 0 {
		return sum
	}
	return 1<<63 - 1
}

func (i Instant) time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(i)).UTC()
}

// Counters is the state of which there is one: the last ids given out.
type Counters struct {
	Job, Instance, Event, NodeEdit uint64
	// OpenBatch is the number of the [Batch] whose jobs are being stored, or 0.
	OpenBatch uint64
	// EditsAccepted is set while the stored NodeEdits are a whole [FleetChange], or the rest of one.
	EditsAccepted bool
}

// ReservationRecord is the room kept for a job's waiting instances.
type ReservationRecord struct {
	Job     uint64
	Version int
	sched.Reservation
}

// NodeRecord is a node, but for its attributes.
type NodeRecord struct {
	ID, Host  string
	Addresses []string
	// AgentID is the random id of the agent's data directory. Every process on
	// the node was assigned to that agent, as a new one makes them all LOST.
	AgentID   string
	External  bool
	Resources job.Resources
	Devices   map[string][]string
	Enforced  bool
	Warnings  []string
	// UnavailableDevices is as in [NodeReport].
	UnavailableDevices []UnavailableDevice
	// Fault and Accounts are as in [fleet.Node].
	Fault    string
	Accounts []string
	// Advertised and TakenPorts are as in [NodeReport].
	Advertised string
	TakenPorts []int
	// Platform and NoImages are as in [fleet.Node].
	Platform, NoImages string

	DownSince Instant
	Cordoned  bool
	Draining  bool
	// Forced makes a drain stop what it cannot move.
	Forced bool
	// DrainedJobs are the services that its drain has had to move, since DrainBegan. The list is replaced and never changed.
	DrainedJobs []uint64
	DrainBegan  Instant
	// CordonedDevices is nil or has sorted names. It is replaced and never changed, as the engine shares it.
	CordonedDevices map[string][]string
	// Suspicions is replaced and never changed.
	Suspicions []Suspicion
}

// NodeEdit is one node's part in a change to the fleet. It has been checked, and cannot fail.
type NodeEdit struct {
	// Number gives the order of those that are stored.
	Number uint64
	Action NodeAction
	// Node is an id, or for attributes any holder.
	Node, Actor string

	Record     *NodeRecord
	Attributes []fleet.Attribute
	Devices    map[string][]string
	Force      bool
	// Detail is that of its event.
	Detail string
}

// NodeAction is what a NodeEdit does. The numbers are stored.
type NodeAction uint8

// The actions.
const (
	PutAttributes    NodeAction = iota // Attributes are the whole set
	ReportAttributes                   // Attributes are the node's own
	RetypeAttributes                   // as PutAttributes, with one event for the whole change
	PutNode                            // Record is added, or takes the place of the node's
	AdoptAsNew                         // the node takes the attributes that waited for it
	AdoptAsKnown
	CordonNode
	UncordonNode
	CordonDevices // Devices are all that are now cordoned
	UncordonDevices
	DrainNode
	RemoveNode
)

// SpecRecord is one version of a job, stored once. Its Count and Priority are
// those it was submitted with; the JobRecord has the present ones.
type SpecRecord struct {
	Job     uint64
	Version int
	Spec    *job.Job
	// UnixUser, Admin and Caps, which has its resource caps, describe the token that submitted this version.
	Caps     map[string]int64
	UnixUser string
	Admin    bool
	// Recovered marks a version that is known only from its running instances. Its
	// spec has no real command, so it must never start another.
	Recovered bool
	// Parents has the ids of the jobs in Spec.After, and then of those in Spec.AfterAny. It is replaced and never changed.
	Parents []uint64
}

// JobRecord is one run of a job's name.
type JobRecord struct {
	ID              uint64
	Name, Owner     string
	Version         int
	Count, Priority int
	// OwnPriority is set if a Priority above 0 orders only its owner's jobs.
	OwnPriority bool
	// NextIndex is above every index used, so that finished work is never given out again.
	NextIndex int
	// Batch is the number of the [Batch] that made it, or 0.
	Batch     uint64
	Forgotten int
	Submitted Instant
	Ended     Instant
	// Result is the worst end that any index has come to for good.
	Result Outcome
	// These say how each index has ended for good, as history may forget its instances. The sets are changed in place.
	Succeeded                     int
	FailedIndexes, StoppedIndexes indexset.Set

	// TimeoutFrom is when its scheduleTimeout was last started again, or 0.
	TimeoutFrom Instant
	// MaxRunning is the present throttle, or 0.
	MaxRunning int
	// AwaitsParents is set until its parents have let it start, and ParentFailed if one never will.
	AwaitsParents, ParentFailed bool
	// Reviving is set from a retry until its dependants have been brought back.
	Reviving bool

	// These say what the instances have yet to show of the latest commands; see [adjustment].
	Dismissal Dismissal
	// Renewing is set while moves to other versions are called off, and their instances that have not started are made again.
	Renewing bool
	// Missing counts the instances that are yet to be launched, in the free indexes from GrowFrom on.
	// With Gated, they wait for all that are stopping.
	Missing, GrowFrom int
	Gated             bool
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

	Stopped bool
	// Paused is set by a restore, until an admin lets the job start instances again.
	Paused bool
	// Revoked pauses it too, from the loss of its owner's last token.
	Revoked bool
	// Unseen counts the indexes of a recovered version that no agent was found to run. Nobody knows how they ended.
	Unseen int
}

// Dismissal is an order to stop all of a job's instances. The zero Dismissal is none.
type Dismissal struct {
	Cause  StopCause
	Reason string
	Kill   bool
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

// InstanceRecord is one instance.
type InstanceRecord struct {
	ID, Job        uint64
	Version, Index int
	// Outcome has a State only once it has ended. Until then its Reason is that of Stop, or says that its probe fails.
	Outcome
	// ProbeSays is how its probe last failed. That may quote a command or its output, so it is no part of Reason, which anyone may read.
	ProbeSays string
	// Node is set from placement on. One that waits for its predecessor or its victims has one too, to keep its place.
	Node      string
	Devices   []placement.Device
	NodeShare placement.NodeShare
	// Ports is nil until its agent has chosen them. It is never changed.
	Ports map[string]int

	Created, Started, Ended Instant
	// PlacedAt is when it ceased to wait and began to count as its owner's use. It is 0 if it never did.
	PlacedAt Instant
	// Queued is when it began to wait for a node, or will after backing off.
	Queued Instant
	// SilentSince is when its node's silence began to count toward replaceAfter.
	SilentSince Instant
	// KillAt is when a forced drain will set Kill.
	KillAt Instant
	// ReadinessSince, if it is after Started, is when the clock of its Readiness began. A load sets it, so it is not stored.
	ReadinessSince Instant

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
	// PeakMemory, in bytes, and CPUTime are what its processes used. They are 0 until it ends, and if nothing was measured.
	PeakMemory int64
	CPUTime    time.Duration

	Standing  placement.Standing
	Phase     Phase
	Wait      Wait
	Role      Role
	Stop      StopCause
	Readiness Readiness
	// Declines counts the tries in a row of this index that nodes could not start.
	Declines uint8
	// Kill ends the grace period of a Stop.
	Kill bool
	// Requeued follows a victim. It waits however long it must, whatever its job says of waiting.
	Requeued bool
}
