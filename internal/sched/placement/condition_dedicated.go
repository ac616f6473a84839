package placement

import (
	"fmt"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// isTolerated keeps a job off the nodes that are dedicated to a team which it does not name.
type isTolerated struct{ conditionDefaults }

func (isTolerated) traits() traits { return traits{order: orderTolerated, implicit: true} }

func (isTolerated) narrow(ix *index, req *Request, set nodeset.Dense) {
	dedicated := ix.columns[fleet.Dedicated]
	if dedicated == nil {
		return
	}
	closed := ix.borrow(nil)
	dedicated.nodes.AddTo(closed)
	for _, text := range req.job.Tolerate {
		ix.step(50)
		if team, ok := dedicated.values[text]; ok {
			team.nodes.DropFrom(closed)
		}
	}
	set.AndNot(closed)
}

func (isTolerated) admitsEveryNode(ix *index) bool { return ix.columns[fleet.Dedicated] == nil }

func (isTolerated) admits(ix *index, req *Request, n *node) bool {
	team := n.value(ix.columns[fleet.Dedicated])
	return team == nil || slices.Contains(req.job.Tolerate, team.text)
}

func (c isTolerated) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	ix.apply(set, req, c)
}

func (isTolerated) text(*Request) string { return "not dedicated to others" }

func (isTolerated) blame(*funnel, int) string { return "dedicated to others" }

func (isTolerated) failure(ix *index, _ *Request, n *node) string {
	return fmt.Sprintf("dedicated to %q, which the job does not tolerate", n.value(ix.columns[fleet.Dedicated]).text)
}

func (isTolerated) mend(ex *explainer, n *node) edit {
	team := n.value(ex.columns[fleet.Dedicated]).text
	return edit{fmt.Sprintf("tolerate %q", team), func(m *Mend) { m.Job.Tolerate = append(m.Job.Tolerate, team) }}
}
