package kube

import "slices"

// Pod is a pod that has not finished, or one that a workload would make.
type Pod struct {
	// Node is where it is bound, or "".
	Node string
	// Pin is the node that a DaemonSet made it for, or "".
	Pin string
	// Nominated is the node on which pods are being evicted for it, or "".
	Nominated string

	Labels Labels
	Spec   *Spec
	// Claims names the PersistentVolumeClaims that it mounts.
	Claims []string

	name, namespace string
	owner           owner
	terminating     bool
}

// WithSpec returns a copy of p that has another spec.
func (p *Pod) WithSpec(spec Spec) *Pod {
	changed := *p
	changed.Spec = &spec
	return &changed
}

// workload is p's owner, or the Deployment or CronJob behind that.
func (p *Pod) workload() owner { return p.owner.root(p.Labels) }

// Namespace is the pod's.
func (p *Pod) Namespace() string { return p.namespace }

// IsTerminating reports whether p has been deleted, and has yet to stop.
func (p *Pod) IsTerminating() bool { return p.terminating }

// Priority orders waiting pods, higher first.
func (p *Pod) Priority() int32 { return p.Spec.Priority }

// MayPreempt reports whether p could push out a pod of the given priority.
func (p *Pod) MayPreempt(lowest int32) bool {
	return p.Spec.MayPreempt && (p.Spec.PriorityUnknown || p.Spec.Priority > lowest)
}

// Outlives reports whether p's work needs another node if its own goes.
func (p *Pod) Outlives() bool {
	return !p.terminating && !p.IsDaemon() && p.owner.Kind != "Node"
}

// HasOwner reports whether anything would make p again.
func (p *Pod) HasOwner() bool { return p.owner != owner{} }

// IsLike reports whether p is placed exactly as q is.
func (p *Pod) IsLike(q *Pod) bool {
	return p.Spec == q.Spec && p.namespace == q.namespace && slices.Equal(p.Labels, q.Labels) &&
		p.Pin == q.Pin && p.Nominated == q.Nominated && slices.Equal(p.Claims, q.Claims) && p.HasOwner() == q.HasOwner()
}

// HasLinkedRules reports whether a change to one of p's rules, or to a node, can change what another rule counts.
func (p *Pod) HasLinkedRules() bool {
	return len(p.Spec.Affinity) > 1 || len(p.Spec.HardSpreadKeys()) > 0
}

// Selects reports whether n passes p's nodeSelector and node affinity.
func (p *Pod) Selects(n *Node) bool { return p.Spec.Selects(n) }

// Label returns one of p's labels, among which is [NamespaceLabel].
func (p *Pod) Label(key string) (string, bool) {
	if key == NamespaceLabel {
		return p.namespace, true
	}
	return p.Labels.Get(key)
}
