package plan

import "github.com/berth/berth/internal/kube"

// Cluster is a dump, and the manifests whose workloads are to be placed on it.
// Questions change neither.
type Cluster struct {
	Dump      *kube.Objects
	Manifests []*kube.Objects
}

// Workloads are those of all the manifests, in order.
func (c Cluster) Workloads() (all []*kube.Workload) {
	for _, file := range c.Manifests {
		all = append(all, file.Workloads...)
	}
	return all
}

// admitted returns the workloads as the API server would leave them: each with what
// admission adds to pods, and of two with one name, the later. The remarks name those given twice.
func (c Cluster) admitted() (all []*kube.Workload, remarks kube.Remarks) {
	positions := map[string]int{}
	for _, w := range c.Workloads() {
		w = w.Admitted(c.files()...)
		at, seen := positions[w.FullName()]
		if seen && w.IsNamed() {
			remarks.Add(w.Title(), "is given twice, and the later takes the place of the earlier, as with kubectl apply")
			all[at] = w
			continue
		}
		positions[w.FullName()] = len(all)
		all = append(all, w)
	}
	return all, remarks
}

func (c Cluster) files() []*kube.Objects { return append([]*kube.Objects{c.Dump}, c.Manifests...) }
