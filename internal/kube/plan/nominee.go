package kubeplan

import (
	"slices"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
)

// nominee is a pending pod for which others are being evicted from a node.
// Kubernetes keeps its room there from every pod that does not outrank it.
type nominee struct {
	pod *kube.Pod
	// room is placed while the room is kept from the pod being judged.
	room *placement.Allocation
}

// keepRoomFrom sets aside the room of the nominees that p must yield to. p is nil for one of Berth's jobs.
func (s *scene) keepRoomFrom(p *kube.Pod) {
	var priority int32
	if p != nil {
		priority = p.Priority()
	}
	for _, n := range s.nominees {
		// An unpinned pod stands for each of its DaemonSet's, the nominee among them.
		own := n.pod == p || p != nil && p.IsDaemon() && p.FullFamily() == n.pod.FullFamily()
		switch kept := !own && n.pod.Priority() >= priority; {
		case kept && !n.room.Placed():
			s.engine.Restore(n.room, s.engine.NewRequest(n.pod.Nominee()), n.pod.Nominated, nil)
		case !kept && n.room.Placed():
			s.engine.Remove(n.room)
		}
	}
}

// endNomination is for a pod that has been given a node.
func (s *scene) endNomination(p *kube.Pod) {
	s.nominees = slices.DeleteFunc(s.nominees, func(n nominee) bool { return n.pod == p })
}
