package kubeplan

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
	// pods are those that could be meant, and none for one of Berth's jobs.
	pods     []*kube.Pod
	workload *kube.Workload
}

// replaces reports whether p, of the dump, ends before the workload's next pod starts.
// Of a workload with replicas, the next pod starts beside the others.
func (a subject) replaces(p *kube.Pod) bool {
	w := a.workload
	return w != nil && (w.IsPod() || w.IsDaemonSet() || w.IsCronJob()) && w.Replaces(p)
}

// worstOff is the first of the pods that most needs explaining, or nil.
func (a subject) worstOff(l loss) *kube.Pod {
	for _, is := range []func(*kube.Pod) bool{
		func(p *kube.Pod) bool { return l.stranded[p] },
		func(p *kube.Pod) bool { return p.Node == "" && !l.ends(p) },
		func(p *kube.Pod) bool { return l.displaced[p] },
		func(p *kube.Pod) bool { return !p.IsTerminating() && !l.ends(p) },
		func(*kube.Pod) bool { return true },
	} {
		if at := slices.IndexFunc(a.pods, is); at >= 0 {
			return a.pods[at]
		}
	}
	return nil
}

func (c Cluster) subject(q Question) (subject, error) {
	switch all, _ := c.admitted(); {
	case q.Job != nil:
		return subject{}, nil
	case len(all) == 0:
		return c.find(q.Name)
	default:
		named := slices.DeleteFunc(slices.Clone(all), func(w *kube.Workload) bool { return q.Name != "" && !w.IsCalled(q.Name) })
		if len(named) == 1 {
			return subject{[]*kube.Pod{named[0].Pod(0)}, named[0]}, nil
		}
		var titles []string
		for _, w := range all {
			titles = append(titles, w.FullName())
		}
		return subject{}, refusal.New(refusal.Invalid, "explain takes one of the file's workloads; name one of these: %.300s", strings.Join(titles, ", "))
	}
}

// find returns the dump's pod of that name, or the pods of that workload, or the workload itself if it has none.
func (c Cluster) find(name string) (subject, error) {
	found := map[string][]*kube.Pod{}
	for _, p := range c.Dump.Pods {
		called, exactly := p.IsCalled(name)
		if exactly {
			return subject{pods: []*kube.Pod{p}}, nil
		}
		if called {
			found[p.FullFamily()] = append(found[p.FullFamily()], p)
		}
	}
	families := slices.Sorted(maps.Keys(found))
	// A name with no namespace is first looked for in the default one.
	if near := slices.DeleteFunc(slices.Clone(families), func(f string) bool { return !strings.HasSuffix("/"+name, "/"+found[f][0].Family()) }); len(near) > 0 {
		families = near
	}
	if len(families) == 1 {
		return subject{pods: found[families[0]]}, nil
	}
	if len(families) == 0 {
		idle := slices.DeleteFunc(slices.Concat(c.Dump.Idle, c.Dump.DaemonSets), func(w *kube.Workload) bool { return !w.IsCalled(name) })
		if len(idle) == 1 {
			w := idle[0].Admitted(c.Dump)
			return subject{[]*kube.Pod{w.Pod(0)}, w}, nil
		}
		for _, w := range idle {
			families = append(families, w.FullName())
		}
	}
	if len(families) > 1 {
		return subject{}, refusal.New(refusal.Invalid, "%q is the name of several workloads; name one of these: %.300s", name, strings.Join(families, ", "))
	}
	var known []string
	for _, p := range c.Dump.Pods {
		known = append(known, p.Title(), p.Family())
	}
	hint := cmp.Or(spelling.Hint(name, known...), "; finished pods and workloads with no replicas are left out, and new work goes after -f")
	return subject{}, refusal.New(refusal.NotFound, "the cluster file has no pod or workload %q%s", name, hint)
}
