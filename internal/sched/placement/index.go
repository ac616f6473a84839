package placement

import (
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
)

// index holds the nodes and allocations, as the sets that conditions are made from.
// It knows which nodes pass a test, and nothing of which is best.
//
// Some sets follow every change: the states, the columns of attributes, the classes
// of free room and the labels. Others are made when first asked for, and dropped when
// unused: the tallies of instances, which then follow every change too, and the sets
// that rules allow, which catch up through the change log when they are next read.
//
// Nodes are numbered in order of id, so that the first member of a set wins a tie.
// A new node gets the next number all the same, and when enough are out of order,
// all are numbered again. Keeping strict order would shift every set for each new node.
type index struct {
	workspace
	journal undo.Journal

	byID map[string]*node
	// nodes is by number, with nil where a node has left. Those below sorted are in order of id.
	nodes   []*node
	sorted  int
	changes changeLog

	all nodeset.Dense
	// Every filter reads these, and they are usually empty or nearly so.
	down, cordoned, faulty, external nodeset.Sparse
	// exclusive has the nodes that run commands only for some users.
	exclusive nodeset.Dense
	// withTakenPorts has those whose agents have found some port in use.
	withTakenPorts nodeset.Dense
	// withoutImages has those that cannot run images. platforms has the nodes of each platform, and holding those with each image, by digest.
	withoutImages      nodeset.Dense
	platforms, holding map[string]*nodeset.Sparse
	// partlyCordoned has the nodes with a cordon on some device.
	partlyCordoned nodeset.Sparse
	// withGPUs has the nodes with any GPU, and usingGPUs those where some of one is taken.
	withGPUs, usingGPUs nodeset.Dense

	// capacity is the whole fleet's, and fleetEpoch grows with every change to a node.
	capacity   job.Resources
	fleetEpoch uint64

	columns map[string]*column
	// byOwner is set once a rule has named one owner's attribute. Until then no
	// memory goes to such columns.
	byOwner bool
	sets    cache[cachedSet]

	classes classes
	rooms   []room  // by node number
	freeGPU []int64 // by node number: what is left on all its open cards
	// noShares is set if no instance gets a [NodeShare].
	noShares bool
	// By resource, spare has the nodes with any of it free, and offering those with any at all, cordoned or not.
	spare, offering map[string]*nodeset.Sparse
	// roomTouched has the nodes whose room has changed since the thrifty strategy last looked.
	roomTouched nodeset.Dense
	// roomEpoch grows with every change to a node, its room or a reservation.
	roomEpoch uint64
	// reservations are in no order.
	reservations []*reservation
	// sawMutual is set once one has kept out a request for its mutual rules.
	sawMutual bool

	// preemptible counts the allocations that are.
	preemptible int
	clearings   clearings

	allocations   int
	restoringMany bool
	labels        labelIndex
	byName        bool // labels holds the jobs' names too
	tallies       cache[tally]
	counting      Watchlist[*tally]
	guards        map[string]*guard
	guarding      Watchlist[*guard]
	met           []*guard // the memory that guardsOn reuses

	corrections corrections
}

func (ix *index) init() {
	ix.byID = map[string]*node{}
	ix.roomEpoch = 1
	ix.columns = map[string]*column{}
	ix.spare = map[string]*nodeset.Sparse{}
	ix.offering = map[string]*nodeset.Sparse{}
	ix.platforms = map[string]*nodeset.Sparse{}
	ix.holding = map[string]*nodeset.Sparse{}
	ix.labels = labelIndex{}
	ix.guards = map[string]*guard{}
	ix.sets.init(512, ix.dropCachedSet)
	ix.tallies.init(0, ix.dropTally)
	ix.renumber(0)
}

// begin starts a question, and returns the mark that end takes. Only between
// questions may nodes be renumbered and caches swept.
func (ix *index) begin() int {
	if ix.lent == 0 {
		ix.meter.Checkpoint()
		if len(ix.nodes)-ix.sorted > ix.tailLimit() || len(ix.nodes) > 2*len(ix.byID)+64 {
			ix.renumber(ix.tailLimit())
		}
		ix.sets.sweep()
		ix.tallies.sweep()
	}
	return ix.lent
}
