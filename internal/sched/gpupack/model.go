package gpupack

import (
	"slices"

	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// Demand is one shape of request among the usual work.
type Demand struct {
	Need *Need
	// Filter numbers the set of nodes that its rules allow; see [Model.SetFilters].
	Filter int
	// Count is how often it was asked for, and Price what [Model.Prices] last made of that.
	Count, Price int64
}

// Model sorts the nodes into groups, so that one evaluation serves all that are
// alike to every demand. It is only a cache: it lasts while the prices do, and any
// other model of the same nodes would give the same answers.
type Model struct {
	meter   *effort.Meter
	demands []indexedDemand
	kinds   []*kind

	profiles map[string]*profile
	// profileOf and slotOf are by node number. A node that is in no group has the slot -1.
	profileOf []*profile
	slotOf    []int32

	groups []*group // by slot; those in unused have no node
	unused []*group
	byKey  map[string]*group
	// stamps is by slot, and 0 for an unused one. No two groups ever get the same,
	// so a loss in a slot's former group is never taken for the present one's.
	stamps    []uint64
	lastStamp uint64

	// losses has, for each size of request, a loss by slot.
	losses     map[string]*[]Loss
	lossesKept int // their length in all

	scratch Vacancy
	key     []byte
}

// indexedDemand adds a demand's positions in Model.kinds, and in that kind's sizes.
type indexedDemand struct {
	Demand
	kind, size int
}

// profile is what the nodes that pass the same filters have in common.
type profile struct {
	id     int64
	passes []bool       // by filter
	prices []kindPrices // nil until needed
}

// group is the nodes with one profile and the same room free.
type group struct {
	vacancy Vacancy
	profile *profile
	nodes   nodeset.Sparse
	key     string
	slot    int
	// worth is the vacancy's, or -1 until that is needed.
	worth int64
}

// NewModel returns a model with no nodes, for node numbers below limit.
func NewModel(demands []Demand, limit int, meter *effort.Meter) *Model {
	m := &Model{
		meter: meter, profileOf: make([]*profile, limit), slotOf: slices.Repeat([]int32{-1}, limit),
		profiles: map[string]*profile{}, byKey: map[string]*group{}, losses: map[string]*[]Loss{},
	}
	kindAt := map[string]int{}
	for _, d := range demands {
		k := newKind(d.Need)
		m.key = appendAmounts(m.key[:0], k.amounts)
		at, known := kindAt[string(m.key)]
		if !known {
			at = len(m.kinds)
			kindAt[string(m.key)] = at
			m.kinds = append(m.kinds, k)
		}
		m.demands = append(m.demands, indexedDemand{Demand: d, kind: at, size: m.kinds[at].addSize(d.Need.Size)})
	}
	meter.Spend(300 * len(demands))
	return m
}

// SetFilters reads which of the demands' filters have a node. [Model.SetVacancy] must follow.
func (m *Model) SetFilters(number int, filters []nodeset.Dense) {
	m.meter.Spend(30 + 2*len(filters))
	m.key = m.key[:0]
	for _, filter := range filters {
		var passes byte
		if filter.Has(number) {
			passes = 1
		}
		m.key = append(m.key, passes)
	}
	p := m.profiles[string(m.key)]
	if p == nil {
		p = &profile{id: int64(len(m.profiles))}
		for _, passes := range m.key {
			p.passes = append(p.passes, passes == 1)
		}
		m.profiles[string(m.key)] = p
	}
	m.profileOf[number] = p
}

// SetVacancy moves a node to the group of its present room. It may reorder v's lists.
func (m *Model) SetVacancy(number int, v *Vacancy) {
	m.meter.Spend(150)
	profile := m.profileOf[number]
	v.normalize()
	m.key = v.appendKey(appendInt(m.key[:0], profile.id))
	g := m.byKey[string(m.key)]
	if g == nil {
		g = m.newGroup()
		g.vacancy.set(v)
		g.profile, g.key, g.worth = profile, string(m.key), -1
		m.byKey[g.key] = g
	}
	if g.slot != int(m.slotOf[number]) {
		m.Remove(number)
		g.nodes.Put(number, true)
		m.slotOf[number] = int32(g.slot)
	}
}

// Remove forgets a node, if the model has it.
func (m *Model) Remove(number int) {
	if m.slotOf[number] < 0 {
		return
	}
	g := m.groups[m.slotOf[number]]
	m.slotOf[number] = -1
	g.nodes.Put(number, false)
	if g.nodes.Empty() {
		delete(m.byKey, g.key)
		m.stamps[g.slot] = 0
		m.unused = append(m.unused, g)
	}
}

// PassSameFilters reports whether the demands' rules cannot tell two nodes apart.
func (m *Model) PassSameFilters(a, b int) bool { return m.profileOf[a] == m.profileOf[b] }

// Groups counts the groups that have a node.
func (m *Model) Groups() int { return len(m.byKey) }

func (m *Model) newGroup() (g *group) {
	last := len(m.unused) - 1
	if last >= 0 {
		g, m.unused = m.unused[last], m.unused[:last]
	} else {
		g = &group{slot: len(m.groups)}
		m.groups = append(m.groups, g)
		m.stamps = append(m.stamps, 0)
	}
	m.lastStamp++
	m.stamps[g.slot] = m.lastStamp
	return g
}

// pricesFor gathers, by kind, the prices of the demands that a profile admits.
func (m *Model) pricesFor(p *profile) []kindPrices {
	if p.prices != nil {
		return p.prices
	}
	m.meter.Spend(20 * len(m.demands))
	prices := make([]kindPrices, len(m.kinds))
	for _, d := range m.demands {
		if !p.passes[d.Filter] {
			continue
		}
		own := &prices[d.kind]
		if own.kind == nil {
			own.kind = m.kinds[d.kind]
			own.bySize = make([]int64, len(own.kind.sizes))
		}
		own.bySize[d.size] += d.Price
		own.total += d.Price
	}
	p.prices = slices.DeleteFunc(prices, func(own kindPrices) bool { return own.kind == nil })
	return p.prices
}

// evaluationEffort is the cost of looking at one vacancy for every demand.
func (m *Model) evaluationEffort() int { return 30 + 20*len(m.kinds) + 2*len(m.demands) }
