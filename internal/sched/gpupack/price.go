package gpupack

import "math/big"

// TopPrice is the price of the dearest demand. The others are in proportion.
const TopPrice = 1 << 30

// Prices gives each demand, in order, a price in proportion to its weighted count
// over what the model's nodes could still give it. Every count must be above 0.
func (m *Model) Prices() []int64 {
	supplies := m.supplies()
	scarcities, top := make([]big.Int, len(m.demands)), new(big.Int)
	for i, d := range m.demands {
		scarcity := &scarcities[i]
		scarcity.Lsh(big.NewInt(d.Count*weight(d.Need)), 64)
		scarcity.Quo(scarcity, big.NewInt(supplies[i]))
		if scarcity.Cmp(top) > 0 {
			top = scarcity
		}
	}
	prices := make([]int64, len(m.demands))
	var price big.Int
	for i := range prices {
		price.Mul(&scarcities[i], big.NewInt(TopPrice))
		price.Quo(&price, top)
		prices[i] = max(1, price.Int64())
	}
	m.meter.Spend(300 * len(prices))
	return prices
}

// weight is how much each request counts. Those for CPU and memory alone
// have many places to go, and little to strand. Shares of a GPU count most, as
// only they can use what is left of a device.
func weight(need *Need) int64 {
	lead := need.Lead()
	switch {
	case len(need.Extras) == 0:
		return 1
	case lead.Name == GPU && lead.Units < wholeGPU:
		return 96
	}
	return 32
}

// supplies is what the whole fleet offers each demand, plus a few copies, so that
// a demand with next to nothing left is dear but does not drown out the others.
func (m *Model) supplies() []int64 {
	const spareCopies = 4
	supplies := make([]int64, len(m.demands))
	for i, d := range m.demands {
		supplies[i] = 2 * spareCopies * m.kinds[d.kind].grains // usable counts a copy twice
	}
	copies, reach := make([]int64, len(m.kinds)), make([]int64, len(m.kinds))
	for _, g := range m.groups {
		m.meter.Spend(2 * m.evaluationEffort())
		m.meter.Checkpoint()
		for i, k := range m.kinds {
			copies[i], reach[i] = k.supply(&g.vacancy)
		}
		nodes := int64(g.nodes.Count())
		for i := range m.demands {
			d := &m.demands[i]
			if g.profile.passes[d.Filter] {
				supplies[i] += nodes * m.kinds[d.kind].usable(g.vacancy.Free, d.Need.Size, copies[d.kind], reach[d.kind])
			}
		}
	}
	return supplies
}
