// Package cluster is the state machine of nodes, jobs, instances and the queue.
//
// It is pure: no I/O, no clock, no goroutines. Commands and the time go in, and
// changed records come out of Flush. A command checks everything before it
// changes anything, and places whatever it unblocks before it returns.
//
// Every change to a record goes through an edit method, which keeps the derived
// indexes true and, inside a trial, records how to undo it. That is why a dry
// run can be the real command.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/attribute"
	"github.com/berth/berth/internal/placement"
)

// Config holds the cluster's settings. A zero field means its default.
type Config struct {
	// ReserveAfter is how long a job waits for room before it reserves it.
	ReserveAfter time.Duration
	// Finished instances and events are kept for KeepFor, up to these counts.
	KeepFor                   time.Duration
	KeepInstances, KeepEvents int
}

const (
	maxNodes         = 100_000
	maxLiveInstances = 1_000_000
	// maxPlanned keeps a dry run from stalling the writer.
	maxPlanned = 200_000
)

// Cluster is all the state. It is for one goroutine.
type Cluster struct {
	config   Config
	now      Instant
	counters Counters
	engine   *placement.Engine
	// offline is set for a cluster made from a file, whose jobs lack their commands.
	offline bool

	nodes      map[string]*node
	hosts      map[string][]*node // by lower-case host name, and by address
	sortedIDs  []string           // nil when stale
	attributes *attribute.Store
	// unjoined has the names that hold attributes and are no node's, by lower case.
	unjoined map[string]string

	names     names
	jobs      ledger[jobState]
	instances ledger[instance]
	owners    map[string]*owner
	unixIDs   map[uint32]bool // those that owners have

	queue   queue
	timers  heap[*instance]
	moves   moves
	history history
	// reviewAt is when to reconsider the reservation and stalled moves, or 0.
	reviewAt Instant

	counts  Counts
	changed changes
	preview *preview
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
func (c *Cluster) Counts() Counts { return c.counts }

// New returns an empty cluster.
func New(config Config) *Cluster {
	config.ReserveAfter = cmp.Or(config.ReserveAfter, time.Minute)
	config.KeepFor = cmp.Or(config.KeepFor, 7*24*time.Hour)
	config.KeepInstances = cmp.Or(config.KeepInstances, 100_000)
	config.KeepEvents = cmp.Or(config.KeepEvents, 100_000)
	return &Cluster{
		config: config, now: 1, engine: placement.New(),
		nodes: map[string]*node{}, hosts: map[string][]*node{}, attributes: attribute.NewStore(), unjoined: map[string]string{},
		names: newNames(), owners: map[string]*owner{}, unixIDs: map[uint32]bool{},
		queue: newQueue(), timers: newTimers(), moves: moves{jobs: map[*jobState]struct{}{}, round: 1},
	}
}

// settle places and moves whatever can be, until nothing more can.
func (c *Cluster) settle() {
	for c.placeNext() || c.moveSome() {
	}
	if len(c.moves.jobs) == 0 && c.preview == nil {
		c.moves.effort = 0
	}
	if c.reviewAt == 0 && c.preview == nil && (len(c.queue.forRoom) > 0 || len(c.moves.jobs) > 0 || c.counters.ReservedFor != 0) {
		c.reviewAt = c.now.add(min(max(c.config.ReserveAfter/4, 10*time.Millisecond), time.Second))
	}
}

// nodeIDs lists the nodes in order. The caller must not change the list.
func (c *Cluster) nodeIDs() []string {
	if c.sortedIDs == nil {
		c.sortedIDs = slices.Sorted(maps.Keys(c.nodes))
	}
	return c.sortedIDs
}
