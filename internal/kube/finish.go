package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Finish ends the reading. Its notes say what was skipped or assumed.
func (o *Objects) Finish() (notes []string, _ error) {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(o.skipped)) {
		kinds = append(kinds, fmt.Sprintf("%s (%d)", kind, o.skipped[kind]))
	}
	if kinds != nil {
		notes = append(notes, fmt.Sprintf("these kinds are skipped: %.400s", strings.Join(kinds, ", ")))
	}
	o.dropOwned()
	if o.role == Dump && len(o.Nodes) == 0 {
		return notes, errors.New("this Kubernetes file has no Node; a cluster file is the output of 'kubectl get nodes,pods -A -o json', and work to place goes after -f")
	}
	o.dropPodsOfMissingNodes()
	o.addMissingPods()
	o.seen, o.specs, o.interned, o.active = nil, nil, nil, nil
	return append(notes, o.remarks.Lines()...), nil
}

// dropOwned keeps the output of 'kubectl get all' from counting a Deployment again as its ReplicaSet and its pods.
func (o *Objects) dropOwned() {
	o.Workloads = slices.DeleteFunc(o.Workloads, func(w *Workload) bool {
		owned := slices.ContainsFunc([]owner{w.controller, w.controller.root(w.first.Labels)}, func(x owner) bool {
			_, listed := o.seen[x.Kind+" "+Title(w.namespace, x.Name)]
			return listed
		})
		if owned {
			o.remarks.Add(w.self.Kind+" "+w.Title(), "is part of a workload in the file, and is not counted again")
		}
		return owned
	})
}

func (o *Objects) dropPodsOfMissingNodes() {
	o.Pods = slices.DeleteFunc(o.Pods, func(p *Pod) bool {
		_, listed := o.seen["Node "+p.Node]
		if p.Node != "" && !listed {
			o.remarks.Add("Pod "+p.Title(), "is bound to a node that the file lacks, and is left out")
		}
		return p.Node != "" && !listed
	})
}

const noPodsRemark = "has no pod in the file, so its pods are taken as pending"

// addMissingPods lets a workload stand for its pods, if the file has none of them.
func (o *Objects) addMissingPods() {
	type scoped struct {
		namespace string
		owner
	}
	live := map[scoped]int{}
	for _, p := range o.Pods {
		// A terminating pod shows that its workload has pods, but does not count towards its replicas.
		weight := 1
		if p.terminating {
			weight = 0
		}
		for _, x := range slices.Compact([]owner{p.owner, p.workload()}) {
			live[scoped{p.namespace, x}] += weight
		}
	}
	for _, w := range o.active {
		count, present := live[scoped{w.namespace, w.self}]
		if present && count < w.replicas && w.self.Kind != "Job" { // a Job needs fewer towards its end
			o.remarks.Add(w.self.Kind+" "+w.Title(), "has fewer pods in the file than its replicas, and the missing ones are not planned; 'kubectl describe' may say why")
		}
		if present || w.replicas == 0 {
			continue
		}
		o.remarks.Add(w.self.Kind+" "+w.Title(), noPodsRemark)
		w = w.Admitted(o)
		for index := range w.replicas {
			p := *w.Pod(index)
			p.name = fmt.Sprintf("%s-%d", p.name, index)
			o.Pods = append(o.Pods, &p)
		}
	}
	for i, w := range o.DaemonSets {
		w = w.Admitted(o)
		o.DaemonSets[i] = w
		nodes := slices.DeleteFunc(slices.Clone(o.Nodes), func(n *Node) bool { return !w.Targets(n) })
		count, present := live[scoped{w.namespace, w.self}]
		switch {
		case present && count < len(nodes):
			o.remarks.Add("DaemonSet "+w.Title(), "has fewer pods in the file than nodes to run on, and the missing ones are not planned; 'kubectl describe' may say why")
		case !present && len(nodes) > 0:
			o.remarks.Add("DaemonSet "+w.Title(), noPodsRemark)
			for _, n := range nodes {
				o.Pods = append(o.Pods, w.PodFor(n))
			}
		}
	}
}
