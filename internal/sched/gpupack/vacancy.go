package gpupack

import (
	"slices"
	"strings"
)

// Vacancy is what is free on a node.
type Vacancy struct {
	Free Size
	// Gaps has the room on each GPU that has any.
	Gaps []int64
	// Extras has what is left in all of each other resource that has any, GPU too.
	Extras []Amount
}

// normalize makes v equal for nodes that are alike.
func (v *Vacancy) normalize() {
	slices.Sort(v.Gaps)
	slices.SortFunc(v.Extras, func(a, b Amount) int { return strings.Compare(a.Name, b.Name) })
}

// set copies o, into the memory that v has.
func (v *Vacancy) set(o *Vacancy) {
	v.Free = o.Free
	v.Gaps = append(v.Gaps[:0], o.Gaps...)
	v.Extras = append(v.Extras[:0], o.Extras...)
}

func (v *Vacancy) appendKey(key []byte) []byte {
	key = appendSize(key, v.Free)
	key = appendInt(key, int64(len(v.Gaps)))
	for _, gap := range v.Gaps {
		key = appendInt(key, gap)
	}
	return appendAmounts(key, v.Extras)
}

// take charges need, whose GPUs are those from Gaps[first] on. It leaves Gaps out of order.
func (v *Vacancy) take(need *Need, first int) {
	v.Free.CPU -= need.CPU
	v.Free.Memory -= need.Memory
	for i := range v.Extras {
		v.Extras[i].Units -= unitsOf(need.Extras, v.Extras[i].Name)
	}
	devices, each := splitGPU(unitsOf(need.Extras, GPU))
	for i := range int(devices) {
		v.Gaps[first+i] -= each
	}
}

// supply says how many copies of a would fit, and how much of the resource is in
// pieces large enough for it.
func (v *Vacancy) supply(a Amount) (copies, reach int64) {
	switch a.Name {
	case "cpu":
		reach = v.Free.CPU
	case "memory":
		reach = v.Free.Memory
	default:
		reach = unitsOf(v.Extras, a.Name)
	}
	if reach < a.Units {
		return 0, 0
	}
	if a.Name != GPU {
		return reach / a.Units, reach
	}
	devices, each := splitGPU(a.Units)
	var shares, open int64
	for _, gap := range v.Gaps {
		if gap >= each {
			shares += int64(uint32(gap) / uint32(each))
			open += gap
		}
	}
	if open > reach { // something was placed before its devices had names
		return min(shares/devices, reach/a.Units), reach
	}
	if devices > 1 {
		shares /= devices
	}
	return shares, open
}
