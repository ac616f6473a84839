package cluster

import (
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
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
	Spec    *compact.Job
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
