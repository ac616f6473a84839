package cluster

import (
	"reflect"

	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/report"
)

// publishEffort is the cost of telling the scheduler of a node, and of storing the node.
const publishEffort = 10 * editEffort

// editsOf gives each of nodes an edit like model.
func editsOf(nodes []*node, model NodeEdit) []NodeEdit {
	edits := make([]NodeEdit, len(nodes))
	for i, n := range nodes {
		edits[i] = model
		edits[i].Node = n.ID
	}
	return edits
}

func attributeEdits(action NodeAction, actor string, sets []attribute.Set) []NodeEdit {
	edits := make([]NodeEdit, len(sets))
	for i, set := range sets {
		edits[i] = NodeEdit{Action: action, Actor: actor, Node: set.Holder, Attributes: set.Attributes}
	}
	return edits
}

// spendOnPlan counts the checking of one node. A plan alters nothing, so it can be abandoned here.
func (l *ledger) spendOnPlan(attributes int) {
	l.meter.Spend(editEffort + attributes*scanEffort)
	l.meter.Checkpoint()
}

// effortOf is about what applying edits will cost.
func (l *ledger) effortOf(edits []NodeEdit) (total int64) {
	for _, e := range edits {
		total += publishEffort
		if e.Action == DrainNode || e.Action == RemoveNode {
			total += int64(len(l.nodes[e.Node].instances)) * editEffort
		}
	}
	return total
}

// applyEdit cannot fail. drained has the jobs whose rollouts the same change has started.
func (l *lifecycle) applyEdit(e *NodeEdit, drained map[*jobState]bool) {
	l.meter.Spend(editEffort + len(e.Attributes)*scanEffort)
	n, set := l.nodes[e.Node], attribute.Set{Holder: e.Node, Attributes: e.Attributes}
	if e.Action == UncordonNode || e.Action == UncordonDevices || e.Action == RemoveNode {
		l.acquit(e.Actor, n, e.Action == UncordonDevices)
	}
	switch e.Action {
	case PutAttributes:
		l.putAttributes(e.Actor, set)
	case ReportAttributes:
		set, _ = l.attributes.PlanReport(set)
		l.putAttributes(e.Actor, set)
	case RetypeAttributes:
		l.storeAttributes(e.Node, e.Attributes)
		if e.Detail != "" {
			l.record(report.Event{Actor: e.Actor, Action: "attributes.retype", Detail: e.Detail})
		}
	case PutNode:
		l.putNode(e.Actor, *e.Record)
	case AdoptAsNew, AdoptAsKnown:
		l.adopt(n, e.Action == AdoptAsNew)
	case CordonNode, UncordonNode:
		l.cordon(e.Actor, n, e.Action == CordonNode)
	case CordonDevices, UncordonDevices:
		l.putCordonedDevices(n, e)
	case DrainNode:
		l.drain(e.Actor, n, e.Force, drained)
	case RemoveNode:
		l.removeNode(e.Actor, n)
	}
}

func (l *ledger) putNode(actor string, r NodeRecord) {
	n := l.nodes[r.ID]
	switch {
	case n == nil:
		l.addNode(r)
		l.record(report.Event{Actor: actor, Action: "node.add", Node: r.ID, Detail: r.Resources.String()})
	case !reflect.DeepEqual(n.NodeRecord, r):
		l.editNode(n, func() { n.NodeRecord = r })
		l.record(report.Event{Actor: actor, Action: "node.update", Node: r.ID, Detail: r.Resources.String()})
	}
}
