// Package berth runs workloads on Berth: its cluster in this process, or its real server.
package berth

import (
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/bench/workload"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// History is the number of ended instances that a server keeps.
const History = 100_000

func nodesOf(from ...workload.Node) []fleet.Node {
	nodes := make([]fleet.Node, len(from))
	for i, n := range from {
		nodes[i] = fleet.Node{ID: n.Name, External: true, Resources: resourcesOf(n.Resources), Attributes: attributesOf(n)}
	}
	return nodes
}

func attributesOf(n workload.Node) (attributes []fleet.Attribute) {
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		attributes = append(attributes, fleet.Attribute{Name: key, Value: n.Labels[key], Type: fleet.String, Owner: fleet.OwnerAdmin})
	}
	return attributes
}

func relabelling(n workload.Node) fleet.Change {
	return fleet.Change{Operation: fleet.Replace, FailOnUnknownNodes: true, Nodes: []fleet.NodeAttributes{{Node: n.Name, Attributes: attributesOf(n)}}}
}

func resourcesOf(r workload.Resources) job.Resources {
	return job.Resources{CPU: r.CPU, Memory: r.Memory, GPU: r.GPU}
}

func ownerName(number int) string { return "owner-" + strconv.Itoa(number) }

// pastJob is one of those that fill the history before a workload starts.
func pastJob(number int) job.Job {
	return job.Job{
		Name: "past-" + strconv.Itoa(number), Hold: true,
		Labels: []string{workload.AppLabel + ":past"}, Resources: job.Resources{CPU: 100, Memory: 500 << 20},
	}
}

// jobOf makes a job of one held instance. As when they are decoded, no two share a rule's memory.
func jobOf(w *workload.Workload, request int) job.Job {
	r := w.Request(request)
	app := &w.Apps[r.App]
	j := job.Job{Name: workload.RequestName(request), Hold: true, Labels: []string{workload.AppLabel + ":" + app.Name}, Resources: resourcesOf(r.Resources)}
	if w.PacksGPUs {
		j.Strategy = job.StrategyThrifty
	}
	switch rule := app.Rule; rule.Kind {
	case workload.Anywhere:
	case workload.On:
		j.Affinities = []affinity.Rule{{Kind: affinity.Resource, Type: affinity.Required, Selector: oneOf(rule.Key, rule.Values)}}
	case workload.Spread:
		j.Spread = []job.Spread{{Over: rule.Key, Match: oneOf(workload.AppLabel, rule.Values), MaxSkew: workload.MaxSkew}}
	default:
		j.Affinities = []affinity.Rule{{
			Kind: affinity.Instance, Type: ruleTypes[rule.Kind], Selector: oneOf(workload.AppLabel, rule.Values),
			Scope: rule.Key, Mutual: rule.Kind == workload.NotWith,
		}}
	}
	return j
}

var ruleTypes = [...]affinity.Type{
	workload.With: affinity.Required, workload.NotWith: affinity.RequiredAnti,
	workload.PreferWith: affinity.Preferred, workload.PreferNotWith: affinity.PreferredAnti,
}

func oneOf(key string, values []string) affinity.Selector {
	return affinity.Selector{{Op: affinity.In, Key: key, Values: slices.Clone(values)}}
}
