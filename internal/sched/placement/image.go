package placement

import (
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

// SetImages replaces the list of images that a node holds. Unlike SetNode it costs
// no cached set and need wake no job, as the list only ever breaks a tie. It is not for a trial.
func (ix *index) SetImages(id string, digests []string) {
	n := ix.byID[id]
	ix.markImages(n, false)
	n.spec.Images = digests
	ix.markImages(n, true)
}

func (ix *index) markImages(n *node, member bool) {
	if n.spec.Platform != "" {
		putMember(ix.platforms, n.spec.Platform, n, member)
	}
	for _, digest := range n.spec.Images {
		ix.meter.Spend(50)
		putMember(ix.holding, digest, n, member)
	}
}

// preferHolder changes the strategy's choice for an equal node that has the image already.
//
// It ranks after the strategy. Before it, the one node that had pulled an image would
// draw every instance until it was full, however the job asked to be spread.
func (e *Engine) preferHolder(c *choice, req *Request, candidates nodeset.Dense, pass Pass) {
	holding := e.holding[req.job.Image.Digest]
	if holding == nil {
		return
	}
	defer e.end(e.lent)
	holders := e.borrow(candidates)
	holding.Narrow(holders)
	if holders.Has(c.node.number) {
		c.standing.HeldImage = true
		return
	}
	if e.withGPUs.Has(c.node.number) {
		holders.And(e.withGPUs)
	} else {
		holders.AndNot(e.withGPUs)
	}
	if holders.Empty() {
		return
	}
	holder, devices := e.pick(req.shape, holders, pass)
	if holder != nil && e.areEqual(req.shape, holder, c.node) {
		c.node, c.devices, c.standing.HeldImage = holder, devices, true
	}
}

// areEqual reports whether two nodes are of one size and as loaded. Their memory may
// differ a little, as it does between machines of one model with different kernels.
func (e *Engine) areEqual(q shape, a, b *node) bool {
	ofA, ofB := a.spec.Resources, b.spec.Resources
	moreMemory := ofA.Memory - ofB.Memory
	isOneSize := ofA.CPU == ofB.CPU && ofA.GPU == ofB.GPU && max(moreMemory, -moreMemory) <= max(ofA.Memory, ofB.Memory)/16
	isAsLoaded := a.free.cpu == b.free.cpu && a.free.memory-b.free.memory == moreMemory && e.freeGPU[a.number] == e.freeGPU[b.number]
	// The thrifty strategy also saves the kinds of node that other work needs.
	isOneKind := q.strategy != job.StrategyThrifty || e.thrifty.model.PassSameFilters(a.number, b.number)
	return isOneSize && isAsLoaded && isOneKind
}
