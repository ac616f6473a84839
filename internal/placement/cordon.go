package placement

import (
	"github.com/berth/berth/fleet"
)

func (n *node) isCordoned(resource, device string) bool {
	return fleet.IsCordoned(n.spec.CordonedDevices, resource, device)
}

// uncordoned returns n's room as it would be with every device open. It is only for reading that room.
func (n *node) uncordoned() *node {
	if len(n.spec.CordonedDevices) == 0 {
		return n
	}
	open := &node{spec: n.spec, residents: n.residents}
	open.spec.CordonedDevices = nil
	open.recount()
	return open
}
