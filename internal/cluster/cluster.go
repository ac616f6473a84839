package cluster

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

// Config holds the cluster's settings. A zero field means its default.
type Config struct {
	// ReserveAfter is how long a job waits for room before it reserves it.
	ReserveAfter time.Duration
	// Finished instances and events are kept for KeepFor, up to these counts.
	KeepFor                   time.Duration
	KeepInstances, KeepEvents int
	// SliceEffort is the work that is done before other commands get their turn.
	SliceEffort int64
}

const (
	maxNodes         = 100_000
	maxLiveInstances = 1_000_000
	maxWaitingOfUser = 250_000
	// maxIndex bounds one that a file or an agent states, as a set of indexes takes a bit for each below its highest.
	maxIndex = 100 * job.MaxCount
	// maxPlanned bounds the memory of a dry run.
	maxPlanned = 200_000
)

// Cluster takes commands and answers questions. It is for one goroutine.
type Cluster struct {
	worker
	batch *Batch // nil if none is open
	// fleetChange has begun and is not yet accepted, or is nil.
	fleetChange *FleetChange
	// planned, if set, takes the edits of a command on the fleet, which then changes nothing.
	planned *[]NodeEdit
}

// Counts is the cluster in numbers.
type Counts struct {
	NodesUp, NodesDown int
	// Jobs counts the live ones; Waiting and Active their instances without and with a node.
	Jobs, Waiting, Active int
	// Placed counts placements since the cluster was loaded.
	Placed uint64
}

// Counts returns the present counts.
func (l *ledger) Counts() Counts { return l.counts }

// New returns an empty cluster.
func New(config Config) *Cluster {
	config.ReserveAfter = cmp.Or(config.ReserveAfter, sched.DefaultPatience)
	config.KeepFor = cmp.Or(config.KeepFor, 7*24*time.Hour)
	config.KeepInstances = cmp.Or(config.KeepInstances, 100_000)
	config.KeepEvents = cmp.Or(config.KeepEvents, 100_000)
	config.SliceEffort = cmp.Or(config.SliceEffort, 10*effort.Millisecond)
	return &Cluster{worker: worker{lifecycle{ledger: newLedger(config)}}}
}
