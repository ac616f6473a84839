// Package placement decides which node an instance gets, and explains it.
//
// The engine is an index. Nodes have dense numbers, each condition is a set of
// those numbers, and a placement is a few passes of set algebra followed by a
// short walk over nodes ordered by free room. Every answer is exact, and
// depends only on the nodes and allocations, never on the order they came in.
//
// An Engine is for one goroutine: even questions use its scratch space.
package placement

import (
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/internal/sched/undo"
)

// Engine holds the nodes and what runs on them.
type Engine struct {
	byID map[string]*node
	// nodes is by number, with nil where a node has left. Those below sorted are
	// in order of id, so there a set's first member is its lowest id.
	nodes   []*node
	sorted  int
	changes changeLog

	all, down, cordoned, faulty, external nodeset.Dense
	// exclusive has the nodes that run commands only for some users.
	exclusive nodeset.Dense
	// partlyCordoned has the nodes with a cordon on some device.
	partlyCordoned nodeset.Dense

	columns map[string]*column
	// byOwner is set once a rule has named one owner's attribute. Until then no
	// memory goes to such columns.
	byOwner bool
	classes classes
	rooms   []room                     // by node number
	spare   map[string]*nodeset.Sparse // by resource: the nodes with any of it free
	// offering is by resource too: the nodes that have it, free or not, cordoned or not.
	offering map[string]*nodeset.Sparse

	labels      labelIndex
	byName      bool // labels holds the jobs' names too
	guards      map[string]*guard
	guarding    Watchlist[*guard]
	counting    Watchlist[*tally]
	reservation reservation
	mix         mix

	allocations int

	shapes  cache[shape]
	terms   cache[terms]
	sets    cache[cachedSet]
	tallies cache[tally]

	scratch []nodeset.Dense
	lent    int             // scratch[:lent] is in use
	blank   []nodeset.Dense // empty sets, for tallies to reuse
	key     []byte
	met     []*guard
	ranking matches

	journal undo.Journal
	meter   effort.Meter
}

// New returns an engine with no nodes.
func New() *Engine {
	e := &Engine{
		byID:     map[string]*node{},
		columns:  map[string]*column{},
		spare:    map[string]*nodeset.Sparse{},
		offering: map[string]*nodeset.Sparse{},
		labels:   labelIndex{},
		guards:   map[string]*guard{},
	}
	e.shapes.init(4096, nil)
	e.terms.init(4096, nil)
	e.sets.init(512, e.dropCachedSet)
	e.tallies.init(0, e.dropTally)
	e.renumber(0)
	return e
}

// Journal records the engine's changes during a trial. State that is kept beside
// the engine uses it too, and is then put back with it.
func (e *Engine) Journal() *undo.Journal { return &e.journal }

// Meter counts the engine's work.
func (e *Engine) Meter() *effort.Meter { return &e.meter }

// Suppose runs trial and undoes what it did.
func (e *Engine) Suppose(trial func()) { e.journal.Suppose(trial) }

// begin starts a question, and returns the mark that end takes. Only between
// questions may nodes be renumbered and caches swept.
func (e *Engine) begin() int {
	if e.lent == 0 {
		e.meter.Checkpoint()
		if len(e.nodes)-e.sorted > e.tailLimit() || len(e.nodes) > 2*len(e.byID)+64 {
			e.renumber(e.tailLimit())
		}
		e.sets.sweep()
		e.tallies.sweep()
	}
	return e.lent
}

// step counts one round of a long loop, and lets a question be abandoned there.
// Nothing that changes a node, an allocation or a tally may call it.
func (e *Engine) step(units int) {
	e.meter.Spend(units)
	e.meter.Checkpoint()
}

// end takes back the scratch sets lent since mark.
func (e *Engine) end(mark int) { e.lent = mark }

// borrow lends a scratch copy of from, or an empty set if from is nil.
func (e *Engine) borrow(from nodeset.Dense) nodeset.Dense {
	if e.lent == len(e.scratch) {
		e.scratch = append(e.scratch, e.newSet())
	}
	set := e.scratch[e.lent]
	e.lent++
	e.meter.Spend(20 + 2*len(set)) // the copy, and a pass or two by the borrower
	if from == nil {
		clear(set)
	}
	copy(set, from)
	return set
}

func (e *Engine) newSet() nodeset.Dense { return make(nodeset.Dense, len(e.all)) }
