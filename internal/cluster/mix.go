package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
)

// DemandRecord is one demand of the learned mix, without its price. IDs rise in the mix's order.
type DemandRecord struct {
	ID uint64
	fleet.Demand
}

// storedMix is the learned mix as the store has it.
//
// A submission changes one demand's count, and a review changes every price. So
// each demand is a record of its own, and the prices are one short list. Flush
// compares the engine's mix with this copy, and stores the difference.
type storedMix struct {
	demands []storedDemand
	prices  []int64
	lastID  uint64
}

type storedDemand struct {
	id      uint64
	request *placement.Request
	count   int64
}

// update adds to d the records that bring the store up to date with the engine's mix.
func (s *storedMix) update(engine *placement.Engine, d *Delta) {
	seen, demands := engine.Demands()
	d.Mix = &fleet.Mix{Seen: seen}
	s.updatePrices(demands, d)
	// Demands keep their order and new ones come last, so one walk pairs the two lists.
	unpaired := s.demands
	s.demands = s.demands[:0]
	for _, demand := range demands {
		for len(unpaired) > 0 && unpaired[0].request != demand.Request {
			d.Gone.Demands = append(d.Gone.Demands, unpaired[0].id)
			unpaired = unpaired[1:]
		}
		stored := storedDemand{count: -1, request: demand.Request}
		if len(unpaired) > 0 {
			stored, unpaired = unpaired[0], unpaired[1:]
		} else {
			s.lastID++
			stored.id = s.lastID
		}
		if stored.count != demand.Count {
			stored.count, demand.Price = demand.Count, 0
			d.Demands = append(d.Demands, DemandRecord{stored.id, demand.Describe()})
		}
		s.demands = append(s.demands, stored)
	}
	for _, stored := range unpaired {
		d.Gone.Demands = append(d.Gone.Demands, stored.id)
	}
}

// updatePrices leaves out the demands at the end that have no price yet, so a new demand does not change the list.
func (s *storedMix) updatePrices(demands []placement.Demand, d *Delta) {
	for len(demands) > 0 && demands[len(demands)-1].Price == 0 {
		demands = demands[:len(demands)-1]
	}
	if slices.EqualFunc(demands, s.prices, func(demand placement.Demand, price int64) bool { return demand.Price == price }) {
		return
	}
	s.prices = make([]int64, len(demands))
	for i, demand := range demands {
		s.prices[i] = demand.Price
	}
	d.Prices = s.prices
}

// loadMix gives the engine the stored mix. If that is whole in records.Mix, its next change stores it in parts.
func (l *ledger) loadMix(records Records) error {
	if records.Mix == nil {
		return nil
	}
	mix := fleet.Mix{Seen: records.Mix.Seen, Demands: slices.Clone(records.Mix.Demands)}
	slices.SortFunc(records.Demands, func(a, b DemandRecord) int { return cmp.Compare(a.ID, b.ID) })
	l.storedMix = storedMix{prices: records.Prices}
	for _, record := range records.Demands {
		mix.Demands = append(mix.Demands, record.Demand)
		l.storedMix.lastID = record.ID
	}
	if len(records.Prices) > len(mix.Demands) {
		return fmt.Errorf("it has %d prices for %d demands", len(records.Prices), len(mix.Demands))
	}
	for i, price := range records.Prices {
		mix.Demands[i].Price = price
	}
	if err := l.engine.SetMix(mix); err != nil {
		return err
	}
	_, demands := l.engine.Demands()
	for i, demand := range demands[len(records.Mix.Demands):] {
		l.storedMix.demands = append(l.storedMix.demands, storedDemand{records.Demands[i].ID, demand.Request, demand.Count})
	}
	return nil
}
