package kubeplan

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
)

// suppose returns the nodes that a what-if leaves, with its labels.
func suppose(nodes []*kube.Node, whatIf fleet.WhatIf) ([]*kube.Node, error) {
	if len(whatIf.Changes)+len(whatIf.Without) == 0 {
		return nodes, nil
	}
	nodes = slices.Clone(nodes)
	e := placement.New()
	for _, n := range nodes {
		e.SetNode(n.Plain())
	}
	for _, change := range whatIf.Changes {
		for _, part := range change.Nodes {
			picked, err := pick(e, part.Where)
			if err != nil {
				return nil, err
			}
			for i, n := range nodes {
				if picked[n.Name] {
					for _, a := range part.Attributes {
						nodes[i] = nodes[i].WithLabel(a.Name, a.Value)
					}
					e.SetNode(nodes[i].Plain())
				}
			}
		}
	}
	for _, text := range whatIf.Without {
		gone, err := pick(e, text)
		if err != nil {
			return nil, err
		}
		nodes = slices.DeleteFunc(nodes, func(n *kube.Node) bool { return gone[n.Name] })
	}
	return nodes, nil
}

func pick(e *placement.Engine, text string) (map[string]bool, error) {
	selector, err := affinity.ParseSelector(affinity.Resource, text)
	if err == nil {
		err = e.CheckComparisons(selector)
	}
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%w", err)
	}
	picked := map[string]bool{}
	for _, name := range e.Select(selector) {
		picked[name] = true
	}
	if len(picked) == 0 && slices.Contains(e.Select(nil), text) {
		return nil, refusal.New(refusal.Invalid, "no node has a label '%s'; for the node of that name, write %s=%[1]s", text, fleet.NodeID)
	}
	if len(picked) == 0 {
		return nil, refusal.New(refusal.Invalid, "no node matches '%s'; 'berth explain --cluster FILE --on SELECTOR' shows what the nodes have", text)
	}
	return picked, nil
}
