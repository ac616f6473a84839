package plan

import (
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
)

// displacement is what a plan does with the pods that a what-if displaces. It is
// worked out by a planner of its own, so that an explanation can start from any
// point of that plan.
type displacement struct {
	// displaced has the pods that lose their node, and unplaced those of them that find no other.
	displaced, unplaced map[*kube.Pod]bool
	removedNodes        map[string]bool
	moves               []binding
	remarks             kube.Remarks
}

// deletes reports whether pod goes with its node.
func (d displacement) deletes(pod *kube.Pod) bool {
	return !pod.Outlives() && (d.removedNodes[pod.Node] || d.removedNodes[pod.Pin])
}

func (c Cluster) planDisplacement(whatIf fleet.WhatIf, skip func(*kube.Pod) bool) (displacement, error) {
	d := displacement{displaced: map[*kube.Pod]bool{}, unplaced: map[*kube.Pod]bool{}, removedNodes: map[string]bool{}}
	mayStartDaemons := len(whatIf.Changes) > 0 && len(c.Dump.DaemonSets) > 0
	if len(whatIf.Without) == 0 && !mayStartDaemons {
		return d, nil
	}
	p, err := c.newPlanner(whatIf, skip)
	if err != nil {
		return d, err
	}
	for _, pod := range p.displaced {
		if pod.Node != "" {
			d.displaced[pod] = true
			d.unplaced[pod] = true
		}
	}
	for _, n := range p.fleet.Gone {
		d.removedNodes[n.Name] = true
	}
	p.plan(podInstances(p.displaced, false))
	d.moves, d.remarks = p.bindings, p.remarks
	for _, move := range d.moves {
		delete(d.unplaced, move.pod)
	}
	return d, nil
}

// applyMovesBefore makes the moves that come before pod's own; all of them, if it has none.
func (p *planner) applyMovesBefore(pod *kube.Pod, d displacement) {
	p.remarks.Merge(d.remarks)
	for _, move := range d.moves {
		if move.pod == pod {
			return
		}
		p.bind(move.pod, move.node)
	}
}
