package kube

import (
	"fmt"
	"maps"
	"slices"
)

// limitRange has the requests that a namespace gives to containers which state none.
type limitRange struct {
	// namespace is "" if the file leaves it to kubectl.
	namespace string
	requests  amounts
}

func (o *Objects) addLimitRange(x *limitRangeObject) error {
	r := limitRange{namespace: x.Metadata.Namespace}
	for _, item := range x.Spec.Limits {
		if item.Type == "Container" {
			// The API server fills in a missing defaultRequest in this order.
			r.requests = item.DefaultRequest.or(item.Default).or(item.Max).or(item.Min).or(r.requests)
		}
	}
	o.limitRanges[x.Metadata.Namespace+"/"+x.Metadata.name()] = r
	return nil
}

func (o *Objects) addRuntimeClass(x *runtimeClassObject) error {
	for i, t := range x.Scheduling.Tolerations {
		if err := t.check(); err != nil {
			return fmt.Errorf("scheduling.tolerations[%d]: %w", i, err)
		}
	}
	o.runtimeClasses[x.Metadata.name()] = x
	return nil
}

// DefaultTo puts in a namespace the workloads and LimitRanges that name none.
func (o *Objects) DefaultTo(namespace string) {
	for _, w := range o.Workloads {
		if !w.statesNamespace {
			w.namespace = namespace
			w.first.namespace = namespace
			w.statesNamespace = true
		}
	}
	for name, r := range o.limitRanges {
		if r.namespace == "" {
			o.limitRanges[name] = limitRange{namespace, r.requests}
		}
	}
}

// Admitted is w with what the API server adds to each of its pods: the default
// requests of its namespace, and its RuntimeClass's overhead and node rules.
// Where files disagree, the later one counts.
func (w *Workload) Admitted(files ...*Objects) *Workload {
	admitted := *w
	spec := &admitted.template.Spec
	var defaults amounts
	var class *runtimeClassObject
	for _, file := range files {
		for _, name := range slices.Sorted(maps.Keys(file.limitRanges)) {
			r := file.limitRanges[name]
			if r.namespace == w.namespace || r.namespace == "" && w.namespace == DefaultNamespace {
				defaults = r.requests.or(defaults)
			}
		}
		found := file.runtimeClasses[spec.RuntimeClassName]
		if found != nil {
			class = found
		}
	}
	spec.Containers = withRequests(spec.Containers, defaults)
	spec.InitContainers = withRequests(spec.InitContainers, defaults)
	if class != nil {
		spec.Overhead = spec.Overhead.or(class.Overhead.PodFixed)
		spec.Tolerations = slices.Concat(spec.Tolerations, class.Scheduling.Tolerations)
		selector := map[string]string{}
		maps.Copy(selector, spec.NodeSelector)
		maps.Copy(selector, class.Scheduling.NodeSelector)
		spec.NodeSelector = selector
	}
	admitted.first, _ = admitted.makePod(0) // what could be wrong was found as the files were read
	return &admitted
}

func withRequests(containers []container, defaults amounts) []container {
	containers = slices.Clone(containers)
	for i := range containers {
		c := &containers[i]
		c.Resources.Requests = c.requests().or(defaults)
	}
	return containers
}
