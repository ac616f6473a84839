package kube

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/job"
)

const (
	// GPUResource is the extended resource that stands for Berth's GPUs.
	GPUResource = "nvidia.com/gpu"
	// PodSlot is a resource of which every pod takes one: a node's limit on pods.
	PodSlot = "pod slot"
	// MaxGPUs is Berth's limit on a node. Past it they are slices of devices anyway.
	MaxGPUs = 1024
)

type amounts map[string]quantity

func (a amounts) add(more amounts) amounts {
	for name, q := range more {
		a[name] = min(a[name]+q, maxQuantity)
	}
	return a
}

func (a amounts) raiseTo(other amounts) amounts {
	for name, q := range other {
		a[name] = max(a[name], q)
	}
	return a
}

// or fills in what a does not state.
func (a amounts) or(defaults amounts) amounts {
	all := amounts{}
	maps.Copy(all, defaults)
	maps.Copy(all, a)
	return all
}

func (a amounts) resources() job.Resources {
	r := job.Resources{Named: map[string]int64{}}
	for name, q := range a {
		switch name {
		case "cpu":
			r.CPU = min(int64(q), 1<<40)
		case "memory":
			r.Memory = q.units()
		case GPUResource:
			r.GPU = 1000 * min(q.units(), MaxGPUs)
		case "pods":
			r.Named[PodSlot] = q.units()
		default:
			// Kubernetes ignores any other bare name, such as "gpu".
			if q > 0 && isCounted(name) {
				r.Named[name] = q.units()
			}
		}
	}
	return r
}

func isCounted(name string) bool {
	return name == "cpu" || name == "memory" || name == "ephemeral-storage" || strings.Contains(name, "/") || strings.HasPrefix(name, "hugepages-")
}

// Devices names the extended resources of which r has some.
func Devices(r job.Resources) (names []string) {
	if r.GPU > 0 {
		names = append(names, GPUResource)
	}
	for name := range r.Named {
		if strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func isPodLevel(name string) bool {
	return name == "cpu" || name == "memory" || strings.HasPrefix(name, "hugepages-")
}

func (c *container) isSidecar() bool { return c.RestartPolicy == "Always" }

// requests takes a limit as the request where there is none, as the API server does.
func (c *container) requests() amounts { return c.Resources.Requests.or(c.Resources.Limits) }

// peak is the most that a pod's containers need at once. Init containers run
// one at a time, each beside the sidecars before it.
func (s *podSpec) peak(of func(*container) amounts) amounts {
	running, starting := amounts{}, amounts{}
	for i := range s.InitContainers {
		c := &s.InitContainers[i]
		if c.isSidecar() {
			running.add(of(c))
		} else {
			starting.raiseTo(maps.Clone(running).add(of(c)))
		}
	}
	for i := range s.Containers {
		running.add(of(&s.Containers[i]))
	}
	return running.raiseTo(starting)
}

// podLevel is the requests of the pod as a whole, which take the place of its containers'.
func (s *podSpec) podLevel(containers amounts) amounts {
	own := s.Resources.Requests.or(nil)
	for name, limit := range s.Resources.Limits {
		_, stated := own[name]
		_, summed := containers[name]
		if !stated && (!summed || strings.HasPrefix(name, "hugepages-")) {
			own[name] = limit
		}
	}
	return own
}

func (s *podSpec) total(containers, podLevel amounts) job.Resources {
	for name, q := range podLevel {
		if isPodLevel(name) {
			containers[name] = q
		}
	}
	containers["pods"] = 1000
	return containers.add(s.Overhead).resources()
}

// request is what the pod needs of a node to be placed there.
func (s *podSpec) request() job.Resources {
	containers := s.peak((*container).requests)
	return s.total(containers, s.podLevel(containers))
}

// held is what a bound pod takes. During a resize that is the most of what it
// asks, was granted and has; what it asks does not count if the node refused it.
func (p *podObject) held() job.Resources {
	s, status := &p.Spec, &p.Status
	refused := slices.ContainsFunc(status.Conditions, func(c condition) bool { return c.Type == "PodResizePending" && c.Reason == "Infeasible" })
	reported := func(read func(*allocation) amounts) amounts {
		return s.peak(func(c *container) amounts {
			for _, list := range [...][]containerStatus{status.ContainerStatuses, status.InitContainerStatuses} {
				i := slices.IndexFunc(list, func(cs containerStatus) bool { return cs.Name == c.Name })
				if i >= 0 && read(&list[i].allocation) != nil {
					return read(&list[i].allocation)
				}
			}
			if refused {
				return nil
			}
			return c.requests()
		})
	}
	asked := s.peak((*container).requests)
	podLevel := s.podLevel(asked)
	containers := amounts{}
	if status.AllocatedResources != nil && status.Resources != nil && status.Resources.Requests != nil {
		containers.raiseTo(status.granted()).raiseTo(status.actual())
	} else {
		containers.raiseTo(reported((*allocation).granted)).raiseTo(reported((*allocation).actual))
	}
	if !refused {
		containers.raiseTo(asked)
	}
	if len(podLevel) > 0 && status.Resources != nil {
		if refused {
			clear(podLevel)
		}
		podLevel.raiseTo(status.Resources.Requests).raiseTo(status.granted())
	}
	return s.total(containers, podLevel)
}

func (a *allocation) granted() amounts { return a.AllocatedResources }

func (a *allocation) actual() amounts {
	if a.Resources != nil && a.Resources.Requests != nil {
		return a.Resources.Requests
	}
	return a.AllocatedResources
}
