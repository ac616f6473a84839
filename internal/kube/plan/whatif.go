package plan

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
)

// applyWhatIf returns the nodes that a what-if leaves, with its labels. A node that it does not touch keeps its pointer.
func applyWhatIf(nodes []*kube.Node, whatIf fleet.WhatIf) ([]*kube.Node, error) {
	if len(whatIf.Changes)+len(whatIf.Without) == 0 {
		return nodes, nil
	}
	nodes = slices.Clone(nodes)
	index := placement.New() // only to evaluate selectors
	for _, n := range nodes {
		index.SetNode(n.Plain())
	}
	for _, change := range whatIf.Changes {
		for _, part := range change.Nodes {
			selected, err := selectNodes(index, part.Where)
			if err != nil {
				return nil, err
			}
			for i, n := range nodes {
				if !selected[n.Name] {
					continue
				}
				for _, a := range part.Attributes {
					n = n.WithLabel(a.Name, a.Value)
				}
				nodes[i] = n
				index.SetNode(n.Plain())
			}
		}
	}
	for _, text := range whatIf.Without {
		removed, err := selectNodes(index, text)
		if err != nil {
			return nil, err
		}
		nodes = slices.DeleteFunc(nodes, func(n *kube.Node) bool { return removed[n.Name] })
	}
	return nodes, nil
}

// selectNodes returns the names of the nodes that a selector matches. To match none is an error.
func selectNodes(index *placement.Engine, text string) (map[string]bool, error) {
	selector, err := affinity.ParseSelector(affinity.Resource, text)
	if err == nil {
		err = index.CheckComparisons(selector)
	}
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%w", err)
	}
	selected := map[string]bool{}
	for _, name := range index.Select(selector) {
		selected[name] = true
	}
	if len(selected) == 0 && slices.Contains(index.Select(nil), text) {
		return nil, refusal.New(refusal.Invalid, "no node has a label '%s'; for the node of that name, write %s=%[1]s", text, fleet.NodeID)
	}
	if len(selected) == 0 {
		return nil, refusal.New(refusal.Invalid, "no node matches '%s'; 'berth explain --cluster FILE --on SELECTOR' shows what the nodes have", text)
	}
	return selected, nil
}
