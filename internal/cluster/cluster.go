package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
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
	// maxPlanned bounds the memory of a dry run.
	maxPlanned = 200_000
)

// Cluster is all the state. It is for one goroutine.
type Cluster struct {
	config   Config
	now      Instant
	counters Counters
	counts   Counts
	// offline is set for a cluster made from a file, whose jobs lack their commands.
	offline bool

	sched *sched.Scheduler[*instance]
	// These three are the scheduler's.
	engine  *placement.Engine
	journal *undo.Journal
	meter   *effort.Meter

	nodes      map[string]*node
	hosts      map[string][]*node // by lower-case host name, and by address
	sortedIDs  []string           // nil when stale
	attributes *attribute.Store
	// unjoined has the names that hold attributes and are no node's, by lower case.
	unjoined map[string]string

	names     names
	jobs      idList[jobState]
	instances idList[instance]
	owners    map[string]*owner
	unixIDs   map[uint32]bool // those that owners have
	// rollouts has the jobs whose rollout is running.
	rollouts map[*jobState]struct{}
	timers   heap.Heap[*instance]
	history  history

	batch     *Batch // nil if none is open
	todo      todo
	changed   changes
	storedMix storedMix
	// dryRun follows a trial, to say what it did. It is nil at other times, and its methods then do nothing.
	dryRun *dryRun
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
	config.SliceEffort = cmp.Or(config.SliceEffort, 10*effort.Millisecond)
	scheduler := sched.New[*instance]()
	engine := scheduler.Engine()
	return &Cluster{
		config: config, now: 1,
		sched: scheduler, engine: engine, journal: engine.Journal(), meter: engine.Meter(),
		nodes: map[string]*node{}, hosts: map[string][]*node{}, attributes: attribute.NewStore(), unjoined: map[string]string{},
		names: newNames(), owners: map[string]*owner{}, unixIDs: map[uint32]bool{},
		rollouts: map[*jobState]struct{}{}, timers: heap.New(byDueTime, nil),
	}
}

// nodeIDs lists the nodes in order. The caller must not change the list.
func (c *Cluster) nodeIDs() []string {
	if c.sortedIDs == nil {
		c.sortedIDs = slices.Sorted(maps.Keys(c.nodes))
	}
	return c.sortedIDs
}
