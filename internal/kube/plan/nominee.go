package plan

import (
	"slices"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/internal/sched/placement"
)

// nominee is a pending pod for which others are being evicted from a node.
// Kubernetes reserves its room there against every pod that does not outrank it.
type nominee struct {
	pod *kube.Pod
	// room is placed while it is reserved against the pod being judged.
	room *placement.Allocation
}

// isNominated reports whether room is reserved for pod, which may be nil. Such a pod
// sees the cluster as no other does, however alike, as its own room is open to it.
func (p *planner) isNominated(pod *kube.Pod) bool { return pod != nil && p.fleet.Has(pod.Nominated) }

// reserveForNominees takes the room of the nominees that pod must yield to, and
// frees that of the others. Pod is nil for one of Berth's own jobs.
func (p *planner) reserveForNominees(pod *kube.Pod) {
	var priority int32
	if pod != nil {
		priority = pod.Priority()
	}
	for _, n := range p.nominees {
		// An unpinned pod stands for each of its DaemonSet's, the nominee among them.
		isOwn := n.pod == pod || pod != nil && pod.IsDaemon() && pod.FullFamily() == n.pod.FullFamily()
		reserved := !isOwn && n.pod.Priority() >= priority
		switch {
		case !reserved:
			p.scheduler.Release(n.room)
		case !n.room.Placed():
			p.engine.Restore(n.room, p.engine.NewRequest(translate.Nominee(n.pod)), n.pod.Nominated, nil)
			p.scheduler.Added(n.room, 0)
		}
	}
}

// endNomination is for a pod that has been given a node.
func (p *planner) endNomination(pod *kube.Pod) {
	p.nominees = slices.DeleteFunc(p.nominees, func(n nominee) bool { return n.pod == pod })
}
