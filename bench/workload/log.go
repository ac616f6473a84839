package workload

import "strconv"

// Log is what happened in a cluster, in order.
type Log struct {
	Events []Event
	// Changes has one for each event that is FleetChanged.
	Changes []Change
	// Arrived counts all requests so far, those of earlier logs included.
	Arrived int
}

// Event is small and has no pointers, so that a long log costs the collector nothing to read.
type Event struct {
	What What
	// Loose is set if calls overlapped, so that events nearby may really have come in another order.
	Loose   bool
	Request int32
	Where
}

// What is a kind of event.
type What uint8

// The kinds.
const (
	Placed What = iota
	Ended
	FleetChanged
)

// Where is a node's number, and a bit for each of its GPUs that a request was given.
type Where struct {
	Node int32
	GPUs uint32
}

// Nowhere stands for a place that is not known yet.
var Nowhere = Where{Node: -1}

// At is a place on the node of that name.
func At(node string) Where { return Where{Node: int32(lastNumber(node))} }

// WithGPU adds a device, whose name is its number.
func (w Where) WithGPU(name string) Where {
	number, err := strconv.ParseUint(name, 10, 5)
	if err != nil {
		return Nowhere
	}
	w.GPUs |= 1 << number
	return w
}

// Change is something that happens to a node. Node is as it is afterwards.
type Change struct {
	Kind ChangeKind
	Node Node
}

// ChangeKind is a kind of change.
type ChangeKind int

// The kinds. Work on a node that leaves is lost. Work on one that gets other labels stays.
const (
	Join ChangeKind = iota
	Leave
	Relabel
)
