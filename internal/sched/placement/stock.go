package placement

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

const (
	gpu = "gpu"
	// idleGPU is the key, among the spare sets, of the nodes with a whole GPU free.
	idleGPU = "\x00gpu"
)

// amount is a request for GPU or for a named resource.
type amount struct {
	name  string
	units int64
}

// stock is a node's GPUs, or its supply of one named resource, less the cordoned devices.
type stock struct {
	name                    string
	capacity, used, lasting int64
	devices                 []string // nil if the units have no names
	load                    []int64  // by device
}

func unitOf(name string) int64 {
	if name == gpu {
		return 1000
	}
	return 1
}

// unit is how much of the resource one device is.
func (s *stock) unit() int64 { return unitOf(s.name) }

func (a amount) isShare() bool { return a.units < unitOf(a.name) }

// split says how many devices a request takes, and how much of each.
func (a amount) split() (devices, each int64) {
	unit := unitOf(a.name)
	return (a.units + unit - 1) / unit, min(a.units, unit)
}

// wasRenamed reports whether a device that s lacks is still among its units under
// another name, or none. GPUs go by numbers until they are given names, so a change
// from numbers to names, or back, is a renaming and not a loss of every card.
func (s *stock) wasRenamed(device string) bool {
	if s.devices == nil || s.name != gpu {
		return s.devices == nil
	}
	isNumbered := func(name string) bool { return strings.IndexAny(name, "0123456789") == 0 }
	return !slices.ContainsFunc(s.devices, func(name string) bool { return isNumbered(name) == isNumbered(device) })
}

// open counts the devices or units that could each give a's share.
func (s *stock) open(a amount) int64 {
	if s == nil {
		return 0
	}
	if s.devices == nil {
		return s.capacity - s.used
	}
	_, each := a.split()
	most, count := s.unit()-each, int64(0)
	for _, load := range s.load {
		if load <= most {
			count++
		}
	}
	return count
}

// gaps adds up what is left on each device.
func (s *stock) gaps() (sum int64) {
	unit := s.unit()
	for _, load := range s.load {
		sum += max(0, unit-load)
	}
	return sum
}

func (n *node) stock(name string) *stock {
	for i := range n.stocks {
		if n.stocks[i].name == name {
			return &n.stocks[i]
		}
	}
	return nil
}

// DeviceNames returns the devices of each of a node's resources that has them.
// GPUs that were given no names are "0", "1" and so on.
func DeviceNames(capacity job.Resources, named map[string][]string) map[string][]string {
	if capacity.GPU < 1000 || len(named[gpu]) > 0 {
		return named
	}
	all := map[string][]string{}
	maps.Copy(all, named)
	for i := range capacity.GPU / 1000 {
		all[gpu] = append(all[gpu], strconv.FormatInt(i, 10))
	}
	return all
}

// pickDevices takes the fullest devices that have room, which keeps the most
// whole. Where too few have room, the emptiest make up the number.
func (n *node) pickDevices(q shape) []Device {
	n = n.seenBy(q)
	var picked []Device
	for _, a := range q.extras {
		s := n.stock(a.name)
		if s == nil || s.devices == nil {
			continue
		}
		want, each := a.split()
		left := func(i int) int64 { return s.unit() - s.load[i] - each }
		order := make([]int, len(s.devices))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int {
			if left(i) < 0 || left(j) < 0 {
				return int(left(j) - left(i))
			}
			return int(left(i) - left(j))
		})
		for _, i := range order[:min(int(want), len(order))] {
			picked = append(picked, Device{a.name, s.devices[i]})
		}
	}
	return picked
}

func (n *node) isCordoned(resource, device string) bool {
	return fleet.IsCordoned(n.spec.CordonedDevices, resource, device)
}

// uncordoned returns n's room as it would be with every device open. It is only for reading that room.
func (n *node) uncordoned() *node {
	if len(n.spec.CordonedDevices) == 0 {
		return n
	}
	open := &node{spec: n.spec, allocations: n.allocations}
	open.spec.CordonedDevices = nil
	open.recount()
	return open
}

// cordonsOf lists the cordons of a resource that close a device that n has now.
func (n *node) cordonsOf(resource string) []string {
	if len(n.spec.CordonedDevices[resource]) == 0 {
		return nil
	}
	devices := DeviceNames(n.spec.Resources, n.spec.Devices)[resource]
	return slices.DeleteFunc(slices.Clone(n.spec.CordonedDevices[resource]), func(name string) bool {
		return !slices.ContainsFunc(devices, func(device string) bool { return fleet.NamesDevice(resource, name, device) })
	})
}
