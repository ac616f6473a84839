package placement

import (
	"math/bits"

	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

// NodeShare is the CPU and memory that an instance holds because its job asks for GPUs
// and for neither of those. It is the same part of its node's as it has of the GPUs.
//
// A share plays no part in whether the instance fits. It is cut down to what is free
// and unreserved at placement, less [spareForSmallJobs], and from then on is held as if it had been asked for.
// A share that grew as neighbours ended would take the room of a service that is only
// restarting, and could starve the holder of a reservation.
type NodeShare struct{ CPU, Memory int64 }

// spareForSmallJobs is what shares leave free on a node: room for five jobs that state no resources.
// Otherwise a job on a workstation's one GPU would keep even nvidia-smi waiting.
var spareForSmallJobs = size{cpu: 500, memory: 320 << 20}

// Resources is s as an amount.
func (s NodeShare) Resources() job.Resources { return job.Resources{CPU: s.CPU, Memory: s.Memory} }

// GiveNoShares makes instances hold only what they ask for. It is for an engine that stands in for another scheduler.
func (ix *index) GiveNoShares() { ix.noShares = true }

func (ix *index) getsShare(q shape) bool {
	return q.need == size{} && q.extra(gpu).units > 0 && !ix.noShares
}

// fullShare is the share of an instance of q on n, if so much is free.
func (n *node) fullShare(q shape) NodeShare {
	const mebibyte = 1 << 20
	units := q.extra(gpu).units
	total := max(n.spec.Resources.GPU, int64(len(n.spec.Devices[gpu]))*unitOf(gpu), units)
	part := func(whole int64) int64 {
		high, low := bits.Mul64(uint64(whole), uint64(units))
		quotient, _ := bits.Div64(high, low, uint64(total))
		return int64(quotient)
	}
	return NodeShare{part(n.spec.Resources.CPU), part(n.spec.Resources.Memory) / mebibyte * mebibyte}
}

// unreserved is the CPU and memory that is neither held nor kept for a waiting job.
func (n *node) unreserved() size {
	if n.reserved == 0 {
		return n.free
	}
	return n.free.plus(n.reservedEach.need, -n.reserved)
}

// shareOn is the share that an instance of q would get on n now.
func (ix *index) shareOn(n *node, q shape) NodeShare {
	if !ix.getsShare(q) {
		return NodeShare{}
	}
	full, free := n.fullShare(q), n.unreserved().plus(spareForSmallJobs, -1)
	return NodeShare{max(0, min(full.CPU, free.cpu)), max(0, min(full.Memory, free.memory))}
}

// isCrowded reports whether an instance of q would get less than half of its full share on n.
func (n *node) isCrowded(q shape) bool {
	full := n.fullShare(q)
	return !n.unreserved().holds(size{full.CPU / 2, full.Memory / 2})
}

func (ix *index) dropCrowded(set nodeset.Dense, q shape) {
	for i := range set.All() {
		ix.step(30)
		if ix.nodes[i].isCrowded(q) {
			set.Put(i, false)
		}
	}
}

// size is the CPU and memory that alloc holds.
func (alloc *Allocation) size() size {
	return alloc.request.shape.need.plus(size{alloc.Share().CPU, alloc.Share().Memory}, 1)
}

// holds is how much of a resource alloc holds.
func (alloc *Allocation) holds(resource string) int64 {
	switch resource {
	case "cpu":
		return alloc.size().cpu
	case "memory":
		return alloc.size().memory
	}
	return alloc.request.shape.extra(resource).units
}
