package placement

import (
	"math"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// The thrifty strategy gives each node a worth: the sum, over the demands in the
// mix, of the demand's price times what the node offers it. A placement goes
// where it lowers that the least. mix.go learns the demands and prices them,
// thrifty_value.go works out a worth, and thrifty_market.go shares the work
// among nodes that are alike.

const (
	noRoom = math.MaxInt64
	// mostQuotes bounds the memory of remembered quotes, at 32 bytes each.
	mostQuotes = 1 << 18
)

// quote is what placing one size of request in a lot would cost.
type quote struct {
	stamp uint64 // of the lot
	// loss is on the best GPU, which has gap free, and plain on the one that pickDevices takes.
	loss, plain, gap int64
}

// auction finds the candidate with the least loss.
type auction struct {
	engine     *Engine
	market     *market
	shape      *shape
	candidates nodeset.Dense
	ahead      bool
	quotes     []quote

	best *node
	loss int64
}

// pickThrifty is pick for the thrifty strategy.
func (e *Engine) pickThrifty(q *shape, candidates nodeset.Dense, ahead bool) (*node, []Device) {
	count := candidates.Count()
	if count == 0 {
		return nil, nil
	}
	m := e.currentMarket()
	a := auction{engine: e, market: m, shape: q, candidates: candidates, ahead: ahead, quotes: m.quotesFor(q), loss: noRoom - 1}
	unseen := 0
	if count > len(m.byKey) {
		a.walkLots()
		unseen = e.sorted
	}
	for i := range candidates.From(unseen) {
		a.offer(e.nodes[i])
	}
	if a.best == nil || len(q.extras) == 0 {
		return a.best, nil
	}
	devices := a.best.pickDevices(q)
	if best := a.quotes[m.lotOf[a.best.number].slot]; best.loss < best.plain && !a.heeds(a.best) {
		// Only a share of one GPU has a choice, and GPUs come first among the devices.
		s := a.best.stock(gpu)
		devices[0].Name = s.devices[slices.Index(s.load, s.unit()-best.gap)]
	}
	return a.best, devices
}

// walkLots offers the first candidate of each lot that could win. Reserved room
// sets a node apart from its lot, so those up to the first without any are offered too.
func (a *auction) walkLots() {
	for slot, stamp := range a.market.stamps {
		if q := &a.quotes[slot]; stamp == 0 || q.stamp == stamp && q.loss > a.loss {
			continue
		}
		for i := range a.market.lots[slot].nodes.Among(a.candidates) {
			n := a.engine.nodes[i]
			if a.offer(n); !a.heeds(n) || a.quotes[slot].loss > a.loss {
				break
			}
		}
	}
}

// heeds reports whether n has reserved room that the request must leave. That is
// the least loaded devices, which pickDevices' choice keeps clear of.
func (a *auction) heeds(n *node) bool { return n.reserved > 0 && !a.ahead }

func (a *auction) offer(n *node) {
	l := a.market.lotOf[n.number]
	q := &a.quotes[l.slot]
	if stamp := a.market.stamps[l.slot]; q.stamp != stamp {
		*q = quote{loss: noRoom}
		if a.engine.fits(n, a.shape, true) {
			*q = a.market.appraise(l, a.shape)
		}
		q.stamp = stamp
	}
	loss := q.loss
	if loss <= a.loss && a.heeds(n) {
		if loss = q.plain; !a.engine.fits(n, a.shape, false) {
			return
		}
	}
	if loss < a.loss || loss == a.loss && n.spec.ID < a.best.spec.ID {
		a.best, a.loss = n, loss
	}
}

// quotesFor returns the remembered quotes for requests of q's size, one for each slot.
func (m *market) quotesFor(q *shape) []quote {
	if m.quoted > mostQuotes {
		clear(m.quotes)
		m.quoted = 0
	}
	m.key = appendAmounts(appendInt(appendInt(m.key[:0], q.need.cpu), q.need.memory), q.extras)
	quotes := m.quotes[string(m.key)]
	if quotes == nil {
		quotes = new([]quote)
		m.quotes[string(m.key)] = quotes
		m.quoted += 4 + len(m.key)/32
	}
	more := len(m.lots) - len(*quotes)
	*quotes, m.quoted = append(*quotes, make([]quote, more)...), m.quoted+more
	return *quotes
}

// appraise tries q, which fits, on each of the lot's GPUs that differ. Of those
// that tie, the fullest wins.
func (m *market) appraise(l *lot, q *shape) quote {
	bids := m.bidsOf(l.audience)
	if l.value < 0 {
		l.value = l.worth(bids)
	}
	lossAt := func(first int) int64 {
		m.scratch.set(&l.vacancy)
		m.scratch.take(q, first)
		return l.value - m.scratch.worth(bids)
	}
	_, each := q.extra(gpu).split()
	fullest, _ := slices.BinarySearch(l.gaps, each)
	best := quote{loss: lossAt(fullest)}
	best.plain = best.loss
	for i := fullest + 1; each > 0 && i < len(l.gaps); i++ {
		if l.gaps[i] == l.gaps[i-1] {
			continue
		}
		if loss := lossAt(i); loss < best.loss {
			best.loss, best.gap = loss, l.gaps[i]
		}
	}
	return best
}
