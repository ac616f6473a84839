package placement

import (
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// workspace is what a question works with: the meter, and sets to write in, so that
// placing allocates no memory. Sets are lent as on a stack. A function that keeps none
// of those it borrows starts with defer end(lent).
type workspace struct {
	meter effort.Meter
	// width is the length of every dense set.
	width   int
	scratch []nodeset.Dense
	lent    int // scratch[:lent] is in use
	// These are for caches to reuse. The blank ones are empty.
	blank, stale []nodeset.Dense
}

// step counts one round of a long loop, and lets a question be abandoned there.
// Nothing that changes a node, an allocation or a tally may call it.
func (w *workspace) step(units int) {
	w.meter.Spend(units)
	w.meter.Checkpoint()
}

// resize makes all later sets wide enough for so many nodes.
func (w *workspace) resize(nodes int) {
	w.width = nodes/64 + 1
	w.scratch, w.blank, w.stale = nil, nil, nil
}

// borrow lends a scratch copy of from, or an empty set if from is nil.
func (w *workspace) borrow(from nodeset.Dense) nodeset.Dense {
	if w.lent == len(w.scratch) {
		w.scratch = append(w.scratch, w.newSet())
	}
	set := w.scratch[w.lent]
	w.lent++
	w.meter.Spend(20 + 2*len(set)) // the copy, and a pass or two by the borrower
	if from == nil {
		clear(set)
	}
	copy(set, from)
	return set
}

// end takes back the scratch sets lent since mark.
func (w *workspace) end(mark int) { w.lent = mark }

func (w *workspace) newSet() nodeset.Dense { return make(nodeset.Dense, w.width) }

// blankSet gives an empty set to keep.
func (w *workspace) blankSet() nodeset.Dense { return w.takeSpareSet(&w.blank) }

// anySet gives a set to keep, for a caller who overwrites all of it.
func (w *workspace) anySet() nodeset.Dense { return w.takeSpareSet(&w.stale) }

// recycle takes back a set that blankSet gave.
func (w *workspace) recycle(empty nodeset.Dense) { keepSpareSet(&w.blank, empty) }

func (w *workspace) takeSpareSet(spare *[]nodeset.Dense) nodeset.Dense {
	last := len(*spare) - 1
	if last < 0 {
		w.meter.Spend(50 + 2*w.width)
		return w.newSet()
	}
	set := (*spare)[last]
	*spare = (*spare)[:last]
	return set
}

func keepSpareSet(spare *[]nodeset.Dense, set nodeset.Dense) {
	if len(*spare) < 512 {
		*spare = append(*spare, set)
	}
}
