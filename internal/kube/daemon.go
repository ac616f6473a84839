package kube

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
)

// A DaemonSet's controller picks the nodes, by the template's node rules and
// tolerations alone, and makes one pod pinned to each. The scheduler then judges
// that pod on that node, so it can stay pending for want of room or a port.

// ofDaemon adds the tolerations that the controller gives its pods.
func (list Tolerations) ofDaemon(hostNetwork bool) Tolerations {
	keys := []string{CordonTaint, "node.kubernetes.io/disk-pressure", "node.kubernetes.io/memory-pressure", "node.kubernetes.io/pid-pressure"}
	if hostNetwork {
		keys = append(keys, "node.kubernetes.io/network-unavailable")
	}
	list = slices.Clone(list)
	for _, key := range keys {
		list = append(list, Toleration{Key: key, Operator: "Exists", Effect: NoSchedule})
	}
	for _, key := range []string{notReadyTaint, unreachableTaint} {
		list = append(list, Toleration{Key: key, Operator: "Exists", Effect: noExecute})
	}
	return list
}

// IsDaemonSet reports whether w runs a pod on each of its nodes, and so has no number of replicas.
func (w *Workload) IsDaemonSet() bool { return w.self.Kind == "DaemonSet" }

// Targets reports whether w, a DaemonSet, makes a pod for n.
func (w *Workload) Targets(n *Node) bool {
	r := &w.targets
	return (r.NodeName == "" || r.NodeName == n.Name) && r.Selects(n) && !r.Tolerations.RepelledBy(n)
}

// Selects reports whether n passes the nodeSelector and node affinity of w's template.
func (w *Workload) Selects(n *Node) bool { return w.targets.Selects(n) }

// PodFor is the pod that w, a DaemonSet, makes for n.
func (w *Workload) PodFor(n *Node) *Pod {
	p := *w.first
	p.name, p.Pin = p.name+"-"+n.Name, n.Name
	return &p
}

// IsDaemon reports whether p is a DaemonSet's.
func (p *Pod) IsDaemon() bool { return p.owner.Kind == "DaemonSet" }

// Unpinned stands for all the pods of p's DaemonSet: on each node it gets the verdict of the pod for that node.
func (p *Pod) Unpinned() *Pod {
	unpinned := *p
	unpinned.Pin, unpinned.Nominated = "", ""
	return &unpinned
}

// takePin removes and returns the node affinity by which the controller pinned a stored pod.
func (r *NodeRules) takePin() string {
	if len(r.Terms) != 1 || len(r.Terms[0]) != 1 {
		return ""
	}
	o := r.Terms[0][0]
	if o.Key != fleet.NodeID || o.Op != affinity.In || len(o.Values) != 1 {
		return ""
	}
	r.Terms = nil
	return o.Values[0]
}
