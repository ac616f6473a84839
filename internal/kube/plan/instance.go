package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/job"
)

// maxInstances is a cluster's limit on live instances.
const maxInstances = 1_000_000

var errTooMany = refusal.New(refusal.TooLarge, "a plan takes at most %d instances; plan fewer at once", maxInstances)

// instance is a pod to place, or an instance of one of Berth's own jobs.
type instance struct {
	name  string
	index int
	// Exactly one of pod and job is set.
	pod *kube.Pod
	job *translate.Job
	// optional is set for a pod that was pending anyway, so that a plan lists it only if it starts.
	optional bool
}

// isLike reports whether two instances ask for the same.
func (in *instance) isLike(other *instance) bool {
	return in.job == other.job && (in.pod == nil || in.pod.IsLike(other.pod))
}

// gangSize counts the instances that start together with this one, itself included.
func (in *instance) gangSize() int {
	if in.job != nil && in.job.IsGang() {
		return max(in.job.Count, 1)
	}
	return 1
}

// podInstances puts pods of the dump in order of priority, as Kubernetes does.
func podInstances(pods []*kube.Pod, optional bool) (instances []instance) {
	for _, pod := range pods {
		instances = append(instances, instance{name: pod.Title(), pod: pod, optional: optional})
	}
	slices.SortStableFunc(instances, func(a, b instance) int { return cmp.Compare(b.pod.Priority(), a.pod.Priority()) })
	return instances
}

// replicaInstances returns the first count of a workload's pods.
func replicaInstances(name string, w *kube.Workload, count int) []instance {
	instances := make([]instance, count)
	for index := range instances {
		instances[index] = instance{name: name, index: index, pod: w.Pod(index)}
	}
	return instances
}

// appendJob adds the instances of one of Berth's own jobs, and returns the engine's warnings about it too.
func (p *planner) appendJob(instances []instance, j job.Job) (_ []instance, warnings []string, _ error) {
	warnings, err := p.engine.Review(&j)
	if err != nil {
		return nil, nil, refusal.New(refusal.Invalid, "job %q: %w", j.Name, err)
	}
	count := max(j.Count, 1)
	if len(instances)+count > maxInstances {
		return nil, nil, errTooMany
	}
	native := p.fleet.Native(j)
	for index := range count {
		instances = append(instances, instance{name: j.Name, index: index, job: native})
	}
	return instances, warnings, nil
}

// replace plans a workload's replicas in place of the pods that it has in the dump.
func (p *planner) replace(name string, w *kube.Workload, dump *kube.Objects, present []*kube.Pod) []instance {
	replicas, kept := dump.Replicas(w, len(present))
	if kept {
		p.remarks.Add(w.Title(), "states no replicas, so it keeps the number that it has in the dump; --count gives another")
	}
	p.scaleDown(w, present, replicas)
	return replicaInstances(name, w, replicas)
}

// scaleDown stops the running pods that get no successor. It picks as a StatefulSet does, by the highest number.
func (p *planner) scaleDown(w *kube.Workload, present []*kube.Pod, replicas int) {
	running := slices.DeleteFunc(slices.Clone(present), func(pod *kube.Pod) bool { return pod.Node == "" })
	slices.SortFunc(running, func(a, b *kube.Pod) int {
		return cmp.Or(cmp.Compare(len(a.Title()), len(b.Title())), cmp.Compare(a.Title(), b.Title()))
	})
	for _, pod := range running[min(replicas, len(running)):] {
		p.stop(pod, fmt.Sprintf("%s is scaled from %d to %d", w.Title(), len(present), replicas))
	}
}
