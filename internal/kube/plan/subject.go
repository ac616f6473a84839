package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/kube"
)

// subject is what a question is about.
type subject struct {
	// pods are those that could be meant, and none for one of Berth's own jobs.
	pods     []*kube.Pod
	workload *kube.Workload
}

func workloadSubject(w *kube.Workload) subject {
	return subject{pods: []*kube.Pod{w.Pod(0)}, workload: w}
}

// replaces reports whether a pod of the dump ends before the workload's next pod starts.
// Of a workload with replicas, the next pod starts beside the others.
func (s subject) replaces(pod *kube.Pod) bool {
	w := s.workload
	return w != nil && (w.IsPod() || w.IsDaemonSet() || w.IsCronJob()) && w.Replaces(pod)
}

// choosePod returns the pod that most needs explaining, or nil.
func (s subject) choosePod(d displacement) *kube.Pod {
	byUrgency := []func(*kube.Pod) bool{
		func(pod *kube.Pod) bool { return d.unplaced[pod] },
		func(pod *kube.Pod) bool { return pod.Node == "" && !d.deletes(pod) },
		func(pod *kube.Pod) bool { return d.displaced[pod] },
		func(pod *kube.Pod) bool { return !pod.IsTerminating() && !d.deletes(pod) },
		func(*kube.Pod) bool { return true },
	}
	for _, matches := range byUrgency {
		at := slices.IndexFunc(s.pods, matches)
		if at >= 0 {
			return s.pods[at]
		}
	}
	return nil
}

func (c Cluster) subject(q Question) (subject, error) {
	if q.Job != nil {
		return subject{}, nil
	}
	workloads, _ := c.admitted()
	if len(workloads) == 0 {
		return c.findInDump(q.Name)
	}
	candidates := workloads
	if q.Name != "" {
		candidates = workloadsCalled(q.Name, workloads)
	}
	if len(candidates) != 1 {
		names := strings.Join(fullNames(workloads), ", ")
		return subject{}, refusal.New(refusal.Invalid, "explain takes one of the file's workloads; name one of these: %.300s", names)
	}
	return workloadSubject(candidates[0]), nil
}

// findInDump returns the pod of that name, or the pods of that workload, or the workload itself if it has none.
func (c Cluster) findInDump(name string) (subject, error) {
	byFamily := map[string][]*kube.Pod{}
	for _, pod := range c.Dump.Pods {
		called, exactly := pod.IsCalled(name)
		if exactly {
			return subject{pods: []*kube.Pod{pod}}, nil
		}
		if called {
			byFamily[pod.FullFamily()] = append(byFamily[pod.FullFamily()], pod)
		}
	}
	if len(byFamily) == 0 {
		return c.findWorkloadWithoutPods(name)
	}
	families := slices.Sorted(maps.Keys(byFamily))
	// A name with no namespace is first looked for in the default one.
	preferred := slices.DeleteFunc(slices.Clone(families), func(family string) bool {
		return !strings.HasSuffix("/"+name, "/"+byFamily[family][0].Family())
	})
	if len(preferred) > 0 {
		families = preferred
	}
	if len(families) > 1 {
		return subject{}, ambiguousName(name, families)
	}
	return subject{pods: byFamily[families[0]]}, nil
}

func (c Cluster) findWorkloadWithoutPods(name string) (subject, error) {
	found := workloadsCalled(name, slices.Concat(c.Dump.Idle, c.Dump.DaemonSets))
	if len(found) == 1 {
		return workloadSubject(found[0].Admitted(c.Dump)), nil
	}
	if len(found) > 1 {
		return subject{}, ambiguousName(name, fullNames(found))
	}
	var known []string
	for _, pod := range c.Dump.Pods {
		known = append(known, pod.Title(), pod.Family())
	}
	hint := cmp.Or(spelling.Hint(name, known...), "; finished pods and workloads with no replicas are left out, and new work goes after -f")
	return subject{}, refusal.New(refusal.NotFound, "the cluster file has no pod or workload %q%s", name, hint)
}

func ambiguousName(name string, choices []string) error {
	return refusal.New(refusal.Invalid, "%q is the name of several workloads; name one of these: %.300s", name, strings.Join(choices, ", "))
}

func workloadsCalled(name string, workloads []*kube.Workload) []*kube.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *kube.Workload) bool { return !w.IsCalled(name) })
}

func fullNames(workloads []*kube.Workload) (names []string) {
	for _, w := range workloads {
		names = append(names, w.FullName())
	}
	return names
}
