package kubeplan

import (
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
)

// loss is what a plan does with the pods whose nodes a what-if takes away.
type loss struct {
	// stranded are those of the displaced that find no node.
	displaced, stranded map[*kube.Pod]bool
	// gone has the nodes that are taken away.
	gone    map[string]bool
	moves   []binding
	remarks kube.Remarks
}

// ends reports whether p goes with its node.
func (l loss) ends(p *kube.Pod) bool { return !p.Outlives() && (l.gone[p.Node] || l.gone[p.Pin]) }

// rehearse plans a what-if in a scene of its own, so that an explanation can start from any point of that plan.
func (c Cluster) rehearse(whatIf fleet.WhatIf, skip func(*kube.Pod) bool) (loss, error) {
	l := loss{displaced: map[*kube.Pod]bool{}, stranded: map[*kube.Pod]bool{}, gone: map[string]bool{}}
	if len(whatIf.Without) == 0 && (len(whatIf.Changes) == 0 || len(c.Dump.DaemonSets) == 0) {
		return l, nil
	}
	s, err := c.stage(whatIf, skip)
	if err != nil {
		return l, err
	}
	for _, p := range s.displaced {
		if p.Node != "" {
			l.displaced[p], l.stranded[p] = true, true
		}
	}
	for _, n := range s.fleet.Gone {
		l.gone[n.Name] = true
	}
	s.placeAll(turnsOf(s.displaced, false))
	l.moves, l.remarks = s.bound, s.remarks
	for _, move := range l.moves {
		delete(l.stranded, move.pod)
	}
	return l, nil
}

// replay makes the moves that come before last's own; all of them, if it has none.
func (s *scene) replay(l loss, last *kube.Pod) {
	s.remarks.Merge(l.remarks)
	for _, move := range l.moves {
		if move.pod == last {
			return
		}
		s.seat(move.pod, move.node)
	}
}
