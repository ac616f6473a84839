package placement

import (
	"math/bits"
	"slices"
	"strings"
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

// lead is the resource that a request is after: GPU, else its first named one,
// else CPU, else memory.
func (q *shape) lead() amount {
	switch {
	case len(q.extras) > 0:
		return q.extras[0]
	case q.need.cpu > 0:
		return amount{"cpu", q.need.cpu}
	}
	return amount{"memory", q.need.memory}
}

// vacancy is what is free on a node, in a form that is equal for nodes that are alike.
type vacancy struct {
	free size
	// gaps has the room on each GPU that has any, least first.
	gaps []int64
	// extras has what is left in all of each other resource, GPU too, by name.
	extras []amount
}

func (v *vacancy) read(n *node) {
	v.free, v.gaps, v.extras = n.free, v.gaps[:0], v.extras[:0]
	for i := range n.stocks {
		s := &n.stocks[i]
		left := s.capacity - s.used
		if s.name == gpu {
			for _, load := range s.load {
				if load < s.unit() {
					v.gaps = append(v.gaps, s.unit()-load)
				}
			}
		} else {
			left = min(left, s.open(amount{s.name, 1}))
		}
		if left > 0 {
			v.extras = append(v.extras, amount{s.name, left})
		}
	}
	slices.Sort(v.gaps)
	slices.SortFunc(v.extras, func(a, b amount) int { return strings.Compare(a.name, b.name) })
}

func (v *vacancy) set(o *vacancy) {
	v.free, v.gaps, v.extras = o.free, append(v.gaps[:0], o.gaps...), append(v.extras[:0], o.extras...)
}

func (v *vacancy) appendKey(key []byte) []byte {
	key = appendInt(appendInt(appendInt(key, v.free.cpu), v.free.memory), int64(len(v.gaps)))
	for _, gap := range v.gaps {
		key = appendInt(key, gap)
	}
	for _, a := range v.extras {
		key = appendInt(appendText(key, a.name), a.units)
	}
	return key
}

// take charges q, whose GPUs are those from gaps[first] on. It leaves gaps out of order.
func (v *vacancy) take(q *shape, first int) {
	v.free = v.free.plus(q.need, -1)
	for i := range v.extras {
		v.extras[i].units -= q.extra(v.extras[i].name).units
	}
	devices, each := q.extra(gpu).split()
	for i := range int(devices) {
		v.gaps[first+i] -= each
	}
}

// supply says how many copies of a would fit, and how much of the resource is in
// pieces large enough for it.
func (v *vacancy) supply(a amount) (copies, reach int64) {
	switch a.name {
	case "cpu":
		reach = v.free.cpu
	case "memory":
		reach = v.free.memory
	default:
		for _, left := range v.extras {
			if left.name == a.name {
				reach = left.units
			}
		}
	}
	if reach < a.units {
		return 0, 0
	}
	if a.name != gpu {
		return reach / a.units, reach
	}
	devices, each := a.split()
	var shares, open int64
	for _, gap := range v.gaps {
		if gap >= each {
			shares, open = shares+int64(uint32(gap)/uint32(each)), open+gap
		}
	}
	if open > reach { // something was placed before its devices had names
		return min(shares/devices, reach/a.units), reach
	}
	if devices > 1 {
		shares /= devices
	}
	return shares, open
}

// kind is the demands that differ only in rules, and in the CPU and memory
// beside their lead resource. They share the work of looking at devices.
type kind struct {
	amounts []amount // the lead first
	shift   int      // from units to grains
	grains  int64    // in one copy
	needs   []size
	most    size // of each in needs
}

func newKind(q *shape) kind {
	k := kind{amounts: q.extras}
	if len(k.amounts) == 0 {
		k.amounts = []amount{q.lead()}
	}
	k.shift = max(0, bits.Len64(uint64(k.amounts[0].units))-grainBits)
	k.grains = k.amounts[0].units >> k.shift
	return k
}

// supply is vacancy.supply for all of k's amounts, with reach in grains.
func (k *kind) supply(v *vacancy) (copies, reach int64) {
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
func (k *kind) usable(free, need size, copies, reach int64) int64 {
	if copies == 0 || !free.holds(need) {
		return 0
	}
	if need.cpu > 0 && copies*need.cpu > free.cpu {
		copies = free.cpu / need.cpu
	}
	if need.memory > 0 && copies*need.memory > free.memory {
		copies = free.memory / need.memory
	}
	return reach + copies*k.grains
}

// bid is what the demands of one kind would pay for a grain on some node.
type bid struct {
	kind   *kind
	prices []int64 // by kind.needs
	total  int64
}

// worth is the sum of price times usable over the bids.
func (v *vacancy) worth(bids []bid) (sum int64) {
	for i := range bids {
		b := &bids[i]
		k := b.kind
		copies, reach := k.supply(v)
		if copies == 0 {
			continue
		}
		if v.free.holds(size{}.plus(k.most, copies)) {
			sum += b.total * (reach + copies*k.grains)
			continue
		}
		for j, need := range k.needs {
			if price := b.prices[j]; price != 0 {
				sum += price * k.usable(v.free, need, copies, reach)
			}
		}
	}
	return sum
}
