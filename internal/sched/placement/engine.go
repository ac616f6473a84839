package placement

import (
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/undo"
)

// Engine holds the nodes and what runs on them, and chooses among them.
type Engine struct {
	index
	compiler compiler
	thrifty  thrifty
	// ranking is the memory that [Engine.match] reuses.
	ranking matches
	// slots is the memory that a search for a reservation reuses.
	slots []slot
	// vacancies has the counts that were made at vacanciesEpoch; see [Engine.MightFit].
	vacancies      map[shape]vacancies
	vacanciesEpoch uint64
}

// New returns an engine with no nodes.
func New() *Engine {
	e := &Engine{}
	e.init()
	e.compiler.init(&e.meter)
	e.thrifty.engine = e
	return e
}

// Journal records the engine's changes during a trial. State that is kept beside
// the engine uses it too, and is then put back with it.
func (e *Engine) Journal() *undo.Journal { return &e.journal }

// Meter counts the engine's work.
func (e *Engine) Meter() *effort.Meter { return &e.meter }

// Suppose runs trial and undoes what it did.
func (e *Engine) Suppose(trial func()) { e.journal.Suppose(trial) }
