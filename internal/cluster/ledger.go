package cluster

import (
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
)

// ledger is the records, and all that must change in step with them: the indexes, the
// scheduler's queue, the next [Delta] and the undo journal. It decides nothing. Its
// methods cannot reach the [Cluster] above it, so no edit can set off another.
type ledger struct {
	registry
	config   Config
	now      Instant
	counters Counters
	counts   Counts
	// offline is set for a cluster made from a file, whose jobs lack their commands.
	offline bool
	// isCopy is set for one made from a [Copy], which answers one question and lacks the owners' usage.
	isCopy bool

	sched *sched.Scheduler[*instance]
	// These three are the scheduler's.
	engine  *placement.Engine
	journal *undo.Journal
	meter   *effort.Meter

	names     names
	jobs      idList[jobState]
	instances idList[instance]
	owners    map[string]*owner
	teams     map[string]*team
	groups    groups
	ties      ties
	unixIDs   map[uint32]bool // those that owners have
	// rollouts has the jobs whose rollout is running. rolloutsDue is set if each is to have a turn.
	rollouts    map[*jobState]struct{}
	rolloutsDue bool
	timers      heap.Heap[*instance]
	claims      claims
	history     history
	// suspecting has the live jobs that hold a suspect, and avoided the nodes with a spot that all jobs avoid.
	suspecting heap.Heap[*jobState]
	avoided    []*node
	// unwatchedUntil is the end of the last time in which agents' news was held up.
	unwatchedUntil Instant
	// avoidanceDue is set if some job may have no place left but one that it avoids.
	avoidanceDue bool
	// releases has the jobs that may have instances to release. One may be there twice.
	releases []*jobState

	spares    spares
	templates compact.Table
	// These are the reason of a stop, and the detail of an end.
	lastStop, lastEnd lastText

	// loading is set while stored records are put in, which are no changes to store.
	loading bool
	// storedReservations is what the store has, as of the last Flush.
	storedReservations []ReservationRecord
	changed            changes
	flushed            Delta // the memory of the last
	storedMix          storedMix
	// dryRun follows a trial, to say what it did. It is nil at other times, and its methods then do nothing.
	dryRun *dryRun
}

func newLedger(config Config) ledger {
	scheduler := sched.New[*instance]()
	scheduler.SetTime(1)
	scheduler.SetPatience(config.ReserveAfter)
	engine := scheduler.Engine()
	return ledger{
		registry: newRegistry(), config: config, now: 1,
		sched: scheduler, engine: engine, journal: engine.Journal(), meter: engine.Meter(),
		names: newNames(), groups: groups{}, ties: ties{}, owners: map[string]*owner{}, teams: map[string]*team{}, unixIDs: map[uint32]bool{},
		rollouts: map[*jobState]struct{}{}, timers: heap.New(byDueTime, nil), suspecting: heap.New(bySuspectsDue, nil), claims: claims{},
	}
}

// retryRollouts follows a change that may have opened a place for a successor.
func (l *ledger) retryRollouts() { l.rolloutsDue = len(l.rollouts) > 0 }
