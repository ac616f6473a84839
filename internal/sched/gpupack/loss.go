package gpupack

import (
	"iter"
	"math"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

const (
	// NoRoom is the loss on a node that the request does not fit.
	NoRoom = math.MaxInt64
	// mostLosses bounds the memory of remembered losses, at 32 bytes each.
	mostLosses = 1 << 18
)

// Loss is how much worth a node would lose by taking a request.
type Loss struct {
	// Fullest is the loss if it takes the fullest GPUs that have room.
	Fullest int64
	// Least is the loss on the best GPU. If that is lower, the best has Gap free.
	Least, Gap int64

	stamp uint64 // of the group
}

// Losses are those of one size of request. They hold until the model next changes.
type Losses struct {
	model  *Model
	need   *Need
	bySlot []Loss
}

// Losses returns what is remembered for need's size, to be filled in as it is asked for.
func (m *Model) Losses(need *Need) Losses {
	if m.lossesKept > mostLosses {
		clear(m.losses)
		m.lossesKept = 0
	}
	m.key = appendAmounts(appendSize(m.key[:0], need.Size), need.Extras)
	losses := m.losses[string(m.key)]
	if losses == nil {
		losses = new([]Loss)
		m.losses[string(m.key)] = losses
		m.lossesKept += 4 + len(m.key)/32
	}
	more := len(m.groups) - len(*losses)
	*losses = append(*losses, make([]Loss, more)...)
	m.lossesKept += more
	m.meter.Spend(50 + 2*len(m.groups))
	return Losses{model: m, need: need, bySlot: *losses}
}

// Groups yields the nodes of each group, but for those whose least loss is known to
// be above *limit. The loop may lower the limit.
func (l *Losses) Groups(limit *int64) iter.Seq[*nodeset.Sparse] {
	return func(yield func(*nodeset.Sparse) bool) {
		for slot, stamp := range l.model.stamps {
			known := &l.bySlot[slot]
			if stamp == 0 || known.stamp == stamp && known.Least > *limit {
				continue
			}
			if !yield(&l.model.groups[slot].nodes) {
				return
			}
		}
	}
}

// Known returns the loss on a node, or nil if that has yet to be evaluated.
func (l *Losses) Known(number int) *Loss {
	slot := l.model.slotOf[number]
	if l.bySlot[slot].stamp != l.model.stamps[slot] {
		return nil
	}
	return &l.bySlot[slot]
}

// Evaluate works out the loss on a node, for its whole group. fits says whether the request has room there.
func (l *Losses) Evaluate(number int, fits bool) *Loss {
	g := l.model.groups[l.model.slotOf[number]]
	loss := Loss{Least: NoRoom}
	if fits {
		loss = l.model.evaluate(g, l.need)
	}
	loss.stamp = l.model.stamps[g.slot]
	l.bySlot[g.slot] = loss
	return &l.bySlot[g.slot]
}

// evaluate tries need, which fits, on each of the group's GPUs that differ. Of those
// that tie, the fullest wins.
func (m *Model) evaluate(g *group, need *Need) Loss {
	prices, gaps := m.pricesFor(g.profile), g.vacancy.Gaps
	if g.worth < 0 {
		g.worth = g.vacancy.worth(prices)
	}
	lossAt := func(first int) int64 {
		m.meter.Spend(m.evaluationEffort())
		m.scratch.set(&g.vacancy)
		m.scratch.take(need, first)
		return g.worth - m.scratch.worth(prices)
	}
	_, each := splitGPU(unitsOf(need.Extras, GPU))
	fullest, _ := slices.BinarySearch(gaps, each)
	best := Loss{Fullest: lossAt(fullest)}
	best.Least = best.Fullest
	for i := fullest + 1; each > 0 && i < len(gaps); i++ {
		if gaps[i] == gaps[i-1] {
			continue
		}
		loss := lossAt(i)
		if loss < best.Least {
			best.Least, best.Gap = loss, gaps[i]
		}
	}
	return best
}
