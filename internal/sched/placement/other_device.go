package placement

import "slices"

// NodeDevices are some devices of one node.
type NodeDevices struct {
	Node    string
	Devices []Device
}

// swapDevices puts others in place of the avoided devices of a choice, where its node has others with room.
func (c *choice) swapDevices(q shape, o Options) {
	n := c.node
	if n == nil || n.spec.ID != o.AvoidDevices.Node {
		return
	}
	n = n.seenBy(q)
	for i, picked := range c.devices {
		s := n.stock(picked.Resource)
		_, each := q.extra(picked.Resource).split()
		// A share on another device might spoil one that a reservation counts on. Whole ones are alike.
		if !slices.Contains(o.AvoidDevices.Devices, picked) || each < s.unit() && n.isKeptFrom(o.Pass) {
			continue
		}
		for at, name := range s.devices {
			other := Device{picked.Resource, name}
			isFree := s.load[at]+each <= s.unit() && !n.isCordoned(other.Resource, name) && !slices.Contains(c.devices, other)
			if isFree && !slices.Contains(o.AvoidDevices.Devices, other) {
				c.devices[i] = other
				break
			}
		}
	}
}
