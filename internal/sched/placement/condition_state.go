package placement

import (
	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// nodeState is a condition that one flag of a node decides.
type nodeState struct {
	conditionDefaults
	order   mendOrder
	failing func(*index) *nodeset.Sparse
	// permanent is set if a node that fails will never pass.
	permanent bool
	// good is what a node that passes is, and bad what one that fails is.
	good, bad string
	// detail, if set, says more of one node than bad does.
	detail func(*node) string
	remedy func(id string) edit
}

var (
	isUp = &nodeState{
		order: orderUp, failing: func(ix *index) *nodeset.Sparse { return &ix.down },
		good: "up", bad: "down", remedy: reviveEdit,
	}
	isUncordoned = &nodeState{
		order: orderUncordoned, failing: func(ix *index) *nodeset.Sparse { return &ix.cordoned },
		good: "not cordoned", bad: "cordoned", remedy: uncordonEdit,
	}
	canStartWork = &nodeState{
		order: orderSound, failing: func(ix *index) *nodeset.Sparse { return &ix.faulty },
		good: "able to start work", bad: "unable to start work ('berth nodes' says why)",
		detail: func(n *node) string { return "unable to start work: " + n.spec.Fault },
	}
	hasAgent = &nodeState{
		order: orderAgent, failing: func(ix *index) *nodeset.Sparse { return &ix.external }, permanent: true,
		good: "has an agent", bad: "external (no agent to run a command)",
	}
)

func (c *nodeState) traits() traits { return traits{order: c.order, implicit: true, onlyAtStart: true} }

func (c *nodeState) narrow(ix *index, _ *Request, set nodeset.Dense) { c.failing(ix).DropFrom(set) }

func (c *nodeState) admitsEveryNode(ix *index) bool { return c.failing(ix).Empty() }

func (c *nodeState) admits(ix *index, _ *Request, n *node) bool { return !c.failing(ix).Has(n.number) }

func (c *nodeState) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	if c.permanent {
		c.narrow(ix, req, set)
	}
}

func (c *nodeState) text(*Request) string { return c.good }

func (c *nodeState) blame(*funnel, int) string { return c.bad }

func (c *nodeState) failure(_ *index, _ *Request, n *node) string {
	if c.detail == nil {
		return c.bad
	}
	return c.detail(n)
}

func (c *nodeState) mend(_ *explainer, n *node) edit {
	if c.remedy == nil {
		return edit{}
	}
	return c.remedy(n.spec.ID)
}

func reviveEdit(id string) edit {
	return edit{"bring " + id + " back", func(m *Mend) { m.Revive = append(m.Revive, id) }}
}

func uncordonEdit(id string) edit {
	return edit{"uncordon " + id, func(m *Mend) { m.Uncordon = append(m.Uncordon, id) }}
}
