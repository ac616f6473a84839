package placement

import (
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// market sorts the nodes into lots, so that one evaluation serves all that are
// alike to every demand. It is only a cache: it lasts while the prices and the
// nodes' descriptions do, and any other market would give the same answers.
type market struct {
	epoch  uint64
	kinds  []*kind
	buyers []buyer

	// By node number. A node in moved has changed since it was put in its lot.
	audiences []*audience
	lotOf     []*lot
	moved     nodeset.Dense

	lots   []*lot // by slot; those in unused have no node
	unused []*lot
	byKey  map[string]*lot
	// stamps is by slot, and 0 for an unused one. No two lots ever get the same,
	// so a quote for a slot's former lot is never taken for the present one's.
	stamps    []uint64
	lastStamp uint64

	// quotes has, for each size of request, a quote by slot.
	quotes map[string]*[]quote
	quoted int // their length in all

	scratch vacancy
	key     []byte
}

// buyer is a demand as a market knows it: by positions in kinds, in that kind's
// needs, and in an audience's admits.
type buyer struct {
	kind, need, filter int
	price              int64
}

// audience is the demands whose rules admit a node.
type audience struct {
	id     int64
	admits []byte // by filter: 1 or 0
	bids   []bid  // nil until needed
}

// lot is the nodes with one audience and the same room free.
type lot struct {
	vacancy
	audience *audience
	nodes    nodeset.Sparse
	key      string
	slot     int
	// value is the vacancy's worth, or -1 until that is needed.
	value int64
}

// touch notes that n's room has changed. Work that never meets thrifty pays only this.
func (m *mix) touch(n *node, epoch uint64) {
	if m.market != nil && m.market.epoch == epoch {
		m.market.moved.Put(n.number, true)
	}
}

// currentMarket returns the market of the priced demands, with every node in its lot.
func (e *Engine) currentMarket() *market {
	m := e.mix.market
	if m == nil || m.epoch != e.changes.epoch {
		m = e.newMarket(slices.DeleteFunc(slices.Clone(e.mix.demands), func(d demand) bool { return d.price == 0 }))
		e.mix.market = m
	}
	for i := range m.moved.All() {
		m.sort(e.nodes[i])
	}
	clear(m.moved)
	return m
}

func (e *Engine) newMarket(demands []demand) *market {
	m := &market{
		epoch: e.changes.epoch, audiences: make([]*audience, len(e.nodes)), lotOf: make([]*lot, len(e.nodes)), moved: e.newSet(),
		byKey: map[string]*lot{}, quotes: map[string]*[]quote{},
	}
	var filters []nodeset.Dense
	filterAt, kindAt := map[string]int{}, map[string]int{}
	for _, d := range demands {
		q, b, known := d.request.shape, buyer{price: d.price}, false
		if b.filter, known = filterAt[q.filter.key]; !known {
			b.filter, filterAt[q.filter.key] = len(filters), len(filters)
			filters = append(filters, e.filter(d.request))
		}
		k := newKind(q)
		m.key = appendAmounts(m.key[:0], k.amounts)
		if b.kind, known = kindAt[string(m.key)]; !known {
			b.kind, kindAt[string(m.key)] = len(m.kinds), len(m.kinds)
			m.kinds = append(m.kinds, new(k))
		}
		b.need = m.kinds[b.kind].addNeed(q.need)
		m.buyers = append(m.buyers, b)
	}
	audiences, admits := map[string]*audience{}, []byte{}
	for i := range e.all.All() {
		admits = admits[:0]
		for _, filter := range filters {
			admits = appendFlag(admits, filter.Has(i))
		}
		a := audiences[string(admits)]
		if a == nil {
			a = &audience{id: int64(len(audiences)), admits: slices.Clone(admits)}
			audiences[string(admits)] = a
		}
		m.audiences[i] = a
		m.sort(e.nodes[i])
	}
	return m
}

func appendAmounts(key []byte, amounts []amount) []byte {
	for _, a := range amounts {
		key = appendInt(appendText(key, a.name), a.units)
	}
	return key
}

func (k *kind) addNeed(need size) int {
	if at := slices.Index(k.needs, need); at >= 0 {
		return at
	}
	k.needs, k.most = append(k.needs, need), size{max(k.most.cpu, need.cpu), max(k.most.memory, need.memory)}
	return len(k.needs) - 1
}

// sort moves n to the lot of its present room.
func (m *market) sort(n *node) {
	old, audience := m.lotOf[n.number], m.audiences[n.number]
	m.scratch.read(n)
	m.key = m.scratch.appendKey(appendInt(m.key[:0], audience.id))
	l := m.byKey[string(m.key)]
	if l == nil {
		l = m.newLot()
		l.set(&m.scratch)
		l.audience, l.key, l.value = audience, string(m.key), -1
		m.byKey[l.key] = l
	}
	if l == old {
		return
	}
	l.nodes.Put(n.number, true)
	if m.lotOf[n.number] = l; old == nil {
		return
	}
	if old.nodes.Put(n.number, false); old.nodes.Empty() {
		delete(m.byKey, old.key)
		m.stamps[old.slot], m.unused = 0, append(m.unused, old)
	}
}

func (m *market) newLot() (l *lot) {
	if last := len(m.unused) - 1; last >= 0 {
		l, m.unused = m.unused[last], m.unused[:last]
	} else {
		l = &lot{slot: len(m.lots)}
		m.lots, m.stamps = append(m.lots, l), append(m.stamps, 0)
	}
	m.lastStamp++
	m.stamps[l.slot] = m.lastStamp
	return l
}

func (m *market) bidsOf(a *audience) []bid {
	if a.bids != nil {
		return a.bids
	}
	bids := make([]bid, len(m.kinds))
	for _, buyer := range m.buyers {
		if a.admits[buyer.filter] == 0 {
			continue
		}
		b := &bids[buyer.kind]
		if b.kind == nil {
			b.kind, b.prices = m.kinds[buyer.kind], make([]int64, len(m.kinds[buyer.kind].needs))
		}
		b.prices[buyer.need] += buyer.price
		b.total += buyer.price
	}
	a.bids = slices.DeleteFunc(bids, func(b bid) bool { return b.kind == nil })
	return a.bids
}

// supplies is what the whole fleet offers each demand, plus a few copies, so that
// a demand with next to nothing left is dear but does not drown out the others.
func (m *market) supplies() []int64 {
	const spareCopies = 4
	supplies := make([]int64, len(m.buyers))
	for i, b := range m.buyers {
		supplies[i] = 2 * spareCopies * m.kinds[b.kind].grains // usable counts a copy twice
	}
	copies, reach := make([]int64, len(m.kinds)), make([]int64, len(m.kinds))
	for _, l := range m.lots {
		for i, k := range m.kinds {
			copies[i], reach[i] = k.supply(&l.vacancy)
		}
		nodes := int64(l.nodes.Count())
		for i, b := range m.buyers {
			if k := m.kinds[b.kind]; l.audience.admits[b.filter] != 0 {
				supplies[i] += nodes * k.usable(l.free, k.needs[b.need], copies[b.kind], reach[b.kind])
			}
		}
	}
	return supplies
}
