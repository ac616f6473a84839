package cluster

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/berth/berth/fleet"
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
	demands []DemandRecord
	prices  []int64
	lastID  uint64
}

// update adds to d the records that bring the store up to date with mix.
func (s *storedMix) update(mix fleet.Mix, d *Delta) {
	d.Mix = &fleet.Mix{Seen: mix.Seen}
	prices := pricesOf(mix.Demands)
	if !slices.Equal(prices, s.prices) {
		s.prices, d.Prices = prices, prices
	}
	// Demands keep their order and new ones come last, so one walk pairs the two lists.
	unpaired := s.demands
	s.demands = make([]DemandRecord, 0, len(mix.Demands))
	for i := range mix.Demands {
		demand := &mix.Demands[i]
		demand.Price = 0
		for len(unpaired) > 0 && !sameShape(&unpaired[0].Demand, demand) {
			d.Gone.Demands = append(d.Gone.Demands, unpaired[0].ID)
			unpaired = unpaired[1:]
		}
		record := DemandRecord{Demand: *demand}
		changed := len(unpaired) == 0 || unpaired[0].Count != demand.Count
		if len(unpaired) > 0 {
			record.ID = unpaired[0].ID
			unpaired = unpaired[1:]
		} else {
			s.lastID++
			record.ID = s.lastID
		}
		if changed {
			d.Demands = append(d.Demands, record)
		}
		s.demands = append(s.demands, record)
	}
	for _, record := range unpaired {
		d.Gone.Demands = append(d.Gone.Demands, record.ID)
	}
}

// pricesOf leaves out the demands at the end that have no price yet, so a new demand does not change the list.
func pricesOf(demands []fleet.Demand) []int64 {
	priced := len(demands)
	for priced > 0 && demands[priced-1].Price == 0 {
		priced--
	}
	prices := make([]int64, priced)
	for i := range prices {
		prices[i] = demands[i].Price
	}
	return prices
}

func sameShape(a, b *fleet.Demand) bool {
	return reflect.DeepEqual(&a.Resources, &b.Resources) && reflect.DeepEqual(&a.Rules, &b.Rules) && slices.Equal(a.Tolerate, b.Tolerate)
}

// loadMix gives the engine the stored mix. If that is whole in records.Mix, its next change stores it in parts.
func (l *ledger) loadMix(records Records) error {
	if records.Mix == nil {
		return nil
	}
	mix := fleet.Mix{Seen: records.Mix.Seen, Demands: slices.Clone(records.Mix.Demands)}
	slices.SortFunc(records.Demands, func(a, b DemandRecord) int { return cmp.Compare(a.ID, b.ID) })
	l.storedMix = storedMix{demands: records.Demands, prices: records.Prices}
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
	return l.engine.SetMix(mix)
}
