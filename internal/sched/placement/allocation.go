package placement

import "iter"

// Device is one GPU, or one named unit of another resource.
type Device struct{ Resource, Name string }

// Allocation is an instance's hold on a node. The caller owns its memory, so that
// placing allocates none; it must not be copied while it has a node.
type Allocation struct {
	request *Request
	node    *node
	// more is nil if it holds only the CPU and memory of its request.
	more *moreHeld
	// Its positions in node.allocations and request.allocations.
	onNode, inRequest int32
	// Standing is how its node stood when Place chose it.
	Standing Standing
	// Since is the caller's: when the instance started.
	Since int64
	// Delay is the caller's as well: while the instance waits for victims, their longest grace in nanoseconds.
	Delay int64
	// ID is the caller's too. It names a victim, and orders those that are otherwise alike.
	ID      uint64
	leaving bool
}

type moreHeld struct {
	devices []Device
	share   NodeShare
}

// Placed reports whether alloc holds a node.
func (alloc *Allocation) Placed() bool { return alloc.node != nil }

// Node is the id of alloc's node.
func (alloc *Allocation) Node() string { return alloc.node.spec.ID }

// NodeTag is the tag of alloc's node, or nil if it has none.
func (alloc *Allocation) NodeTag() any {
	if alloc.node == nil {
		return nil
	}
	return alloc.node.tag
}

// Devices are those that alloc holds, by resource.
func (alloc *Allocation) Devices() []Device {
	if alloc.more == nil {
		return nil
	}
	return alloc.more.devices
}

// Share is what alloc holds beyond its request.
func (alloc *Allocation) Share() NodeShare {
	if alloc.more == nil {
		return NodeShare{}
	}
	return alloc.more.share
}

// IsLeaving reports whether its instance has been told to stop.
func (alloc *Allocation) IsLeaving() bool { return alloc.leaving }

// Request is alloc's request.
func (alloc *Allocation) Request() *Request { return alloc.request }

// Restore puts alloc on a node that exists, whatever the rules and the room say.
// With nil devices it takes those that a placement would.
func (ix *index) Restore(alloc *Allocation, req *Request, id string, devices []Device) {
	ix.RestoreWithShare(alloc, req, id, devices, NodeShare{})
}

// RestoreWithShare is Restore for an instance that was given a share of its node.
func (ix *index) RestoreWithShare(alloc *Allocation, req *Request, id string, devices []Device, share NodeShare) {
	n := ix.byID[id]
	if devices == nil {
		devices = n.pickDevices(req.shape)
	}
	ix.add(alloc, req, n, devices, share)
}

// RestoreMany runs restore, which may restore allocations but must ask nothing. Each node then finds its class just once.
func (ix *index) RestoreMany(restore func()) {
	ix.restoringMany = true
	restore()
	ix.restoringMany = false
	for _, n := range ix.nodes {
		if n != nil && len(n.allocations) > 0 {
			ix.roomChanged(n)
		}
	}
}

func (ix *index) add(alloc *Allocation, req *Request, n *node, devices []Device, share NodeShare) {
	if ix.journal.Recording() {
		ix.journal.OnUndo(func() { ix.Remove(alloc) })
	}
	if len(req.allocations) == 0 {
		ix.carry(req)
		ix.holdGuards(req, 1)
	}
	alloc.request, alloc.node, alloc.more = req, n, nil
	if len(devices) > 0 || len(req.shape.extras) > 0 || share != (NodeShare{}) {
		alloc.more = &moreHeld{devices, share}
	}
	alloc.onNode, alloc.inRequest = int32(len(n.allocations)), int32(len(req.allocations))
	n.allocations, req.allocations = append(n.allocations, alloc), append(req.allocations, alloc)
	ix.account(alloc, 1)
}

// Remove takes alloc off its node.
func (ix *index) Remove(alloc *Allocation) {
	req, n := alloc.request, alloc.node
	if ix.journal.Recording() {
		devices, share, standing := alloc.Devices(), alloc.Share(), alloc.Standing
		ix.journal.OnUndo(func() {
			ix.add(alloc, req, n, devices, share)
			alloc.Standing = standing
		})
	}
	ix.account(alloc, -1)
	n.allocations = cut(n.allocations, int(alloc.onNode), func(moved *Allocation, to int) { moved.onNode = int32(to) })
	req.allocations = cut(req.allocations, int(alloc.inRequest), func(moved *Allocation, to int) { moved.inRequest = int32(to) })
	alloc.node = nil
	if len(req.allocations) == 0 {
		ix.ceaseToCarry(req)
		ix.holdGuards(req, -1)
	}
}

func (ix *index) account(alloc *Allocation, sign int) {
	n := alloc.node
	ix.allocations += sign
	if alloc.request.job.Preemptible {
		ix.countPreemptible(alloc, sign)
	}
	n.take(alloc, int64(sign))
	if !ix.restoringMany {
		ix.roomChanged(n)
	}
	if len(alloc.request.shape.extras) > 0 {
		ix.markSpare(n)
	}
	tested := ix.counting.Matching(alloc.request, func(t *tally) { ix.count(t, n.value(t.scope), sign) })
	ix.meter.Spend(340 + 40*(len(alloc.request.job.Labels)+len(alloc.request.shape.guards)+tested))
}

// Allocations yields all that the nodes hold, in no order.
func (ix *index) Allocations() iter.Seq[*Allocation] {
	return func(yield func(*Allocation) bool) {
		ix.meter.Spend(20 * (len(ix.nodes) + ix.allocations))
		for i := range ix.all.All() {
			for _, alloc := range ix.nodes[i].allocations {
				if !yield(alloc) {
					return
				}
			}
		}
	}
}

// Size counts the nodes and the allocations.
func (ix *index) Size() int { return len(ix.byID) + ix.allocations }
