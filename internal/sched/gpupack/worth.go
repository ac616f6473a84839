package gpupack

import (
	"math/bits"
	"slices"
)

// What a node offers one demand is measured in grains of the demand's lead
// resource, sized so that a copy is fewer than 1<<grainBits of them. Room for more
// than mostCopies is as good as endless. So a node offers under 1<<23 grains, and
// the sum of price times offer over a whole mix fits an int64.
const (
	grainBits  = 10
	mostCopies = 1 << 12
	mostGrains = mostCopies << grainBits
)

// kind is the demands that differ only in rules, and in the CPU and memory
// beside their lead resource. They share the work of looking at devices.
type kind struct {
	amounts []Amount // the lead first
	shift   int      // from units to grains
	grains  int64    // in one copy
	sizes   []Size
	most    Size // of each in sizes
}

func newKind(need *Need) *kind {
	k := &kind{amounts: need.Extras}
	if len(k.amounts) == 0 {
		k.amounts = []Amount{need.Lead()}
	}
	k.shift = max(0, bits.Len64(uint64(k.amounts[0].Units))-grainBits)
	k.grains = k.amounts[0].Units >> k.shift
	return k
}

// addSize returns the position of s in k.sizes.
func (k *kind) addSize(s Size) int {
	at := slices.Index(k.sizes, s)
	if at >= 0 {
		return at
	}
	k.sizes = append(k.sizes, s)
	k.most = Size{max(k.most.CPU, s.CPU), max(k.most.Memory, s.Memory)}
	return len(k.sizes) - 1
}

// supply is Vacancy.supply for all of k's amounts, with reach in grains.
func (k *kind) supply(v *Vacancy) (copies, reach int64) {
	copies, reach = v.supply(k.amounts[0])
	for _, a := range k.amounts[1:] {
		others, _ := v.supply(a)
		copies = min(copies, others)
	}
	return min(copies, mostCopies), min(reach>>k.shift, mostGrains)
}

// usable is what a node offers one demand: nothing if no copy fits, else the
// grains within its reach plus those that copies of it would really take. The
// first term minds broken devices, and the second the CPU and memory beside them.
func (k *kind) usable(free, need Size, copies, reach int64) int64 {
	if copies == 0 || !free.holds(need) {
		return 0
	}
	if need.CPU > 0 && copies*need.CPU > free.CPU {
		copies = free.CPU / need.CPU
	}
	if need.Memory > 0 && copies*need.Memory > free.Memory {
		copies = free.Memory / need.Memory
	}
	return reach + copies*k.grains
}

// kindPrices adds up the prices of the demands of one kind that may use some node.
type kindPrices struct {
	kind   *kind
	bySize []int64
	total  int64
}

// worth is the sum of price times usable over the demands.
func (v *Vacancy) worth(prices []kindPrices) (sum int64) {
	for i := range prices {
		p := &prices[i]
		k := p.kind
		copies, reach := k.supply(v)
		if copies == 0 {
			continue
		}
		// If CPU and memory limit none of the sizes, they are all offered the same.
		if v.Free.holds(Size{copies * k.most.CPU, copies * k.most.Memory}) {
			sum += p.total * (reach + copies*k.grains)
			continue
		}
		for j, price := range p.bySize {
			if price != 0 {
				sum += price * k.usable(v.Free, k.sizes[j], copies, reach)
			}
		}
	}
	return sum
}
