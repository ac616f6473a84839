package oracle

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

func devices(n *fleet.Node, resource string) []string {
	names := n.Devices[resource]
	if resource == "gpu" && names == nil {
		for i := range int(n.Resources.GPU / 1000) {
			names = append(names, strconv.Itoa(i))
		}
	}
	return names
}

// deviceNeed is how many devices of a resource j takes, and how many thousandths of each.
func deviceNeed(j *job.Job, resource string) (count int, share int64) {
	amount := j.Request().Get(resource)
	switch {
	case resource != "gpu":
		return int(amount), 1000
	case amount > 0 && amount < 1000:
		return 1, amount
	}
	return int(amount / 1000), 1000
}

func isCordoned(n *fleet.Node, resource, device string) bool {
	card, _, _ := strings.Cut(device, ":")
	return slices.Contains(n.CordonedDevices[resource], device) || resource == "gpu" && slices.Contains(n.CordonedDevices[resource], card)
}

// OpenDevices are those of a resource that are not cordoned.
func OpenDevices(n *fleet.Node, resource string) []string {
	return slices.DeleteFunc(slices.Clone(devices(n, resource)), func(device string) bool { return isCordoned(n, resource, device) })
}

// Free is what is left of a resource, on the open devices if it has devices.
// Work without a device's name may be on any; the dice never rename a GPU.
func (w *World) Free(n *fleet.Node, resource string) int64 {
	free, unit := n.Resources.Get(resource), int64(1)
	if resource == "gpu" {
		unit = 1000
	}
	hasDevices, open := len(devices(n, resource)) > 0, OpenDevices(n, resource)
	if hasDevices {
		free = int64(len(open)) * unit
	}
	for _, in := range w.Running {
		if in.Node != n.ID {
			continue
		}
		free -= in.Job.Request().Get(resource) + in.Share.Get(resource)
		_, share := deviceNeed(in.Job, resource)
		for _, device := range in.Devices[resource] {
			if hasDevices && !slices.Contains(open, device) {
				free += share * unit / 1000
			}
		}
	}
	return free
}

// Load is the thousandths of a device in use.
func (w *World) Load(n *fleet.Node, resource, device string) (load int64) {
	for _, in := range w.Running {
		if in.Node == n.ID && slices.Contains(in.Devices[resource], device) {
			_, share := deviceNeed(in.Job, resource)
			load += share
		}
	}
	return load
}

func (w *World) hasRoom(j *job.Job, n *fleet.Node, ahead bool) bool {
	reserver, kept := w.Reserved(n.ID)
	if ahead {
		kept = 0
	}
	for _, resource := range j.Request().Names() {
		need, free := j.Request().Get(resource), w.Free(n, resource)
		names := devices(n, resource)
		if len(names) == 0 && kept > 0 {
			free -= int64(kept) * reserver.Request().Get(resource)
		}
		if free < need {
			return false
		}
		if len(names) == 0 {
			continue
		}
		count, share := deviceNeed(j, resource)
		if kept > 0 {
			each, _ := deviceNeed(reserver, resource)
			count += kept * each
		}
		for _, device := range OpenDevices(n, resource) {
			if w.Load(n, resource, device)+share <= 1000 {
				count--
			}
		}
		if count > 0 {
			return false
		}
	}
	return true
}

// PickDevices takes, one at a time, the fullest device that has room.
func (w *World) PickDevices(j *job.Job, n *fleet.Node) map[string][]string {
	picked := map[string][]string{}
	for _, resource := range j.Request().Names() {
		count, share := deviceNeed(j, resource)
		for ; count > 0 && len(devices(n, resource)) > 0; count-- {
			best, fullest := "", int64(-1)
			for _, device := range OpenDevices(n, resource) {
				load := w.Load(n, resource, device)
				if load+share <= 1000 && load > fullest && !slices.Contains(picked[resource], device) {
					best, fullest = device, load
				}
			}
			picked[resource] = append(picked[resource], best)
		}
	}
	return picked
}

// share is what an instance of j would get of n beyond its request, and whether that is under half of its part.
func (w *World) share(j *job.Job, n *fleet.Node) (share job.Resources, crowded bool) {
	need := j.Request()
	if need.GPU == 0 || need.CPU > 0 || need.Memory > 0 {
		return share, false
	}
	take := func(resource string, grain int64) int64 {
		part, free := n.Resources.Get(resource)*need.GPU/n.Resources.GPU/grain*grain, w.Free(n, resource)
		reserver, kept := w.Reserved(n.ID)
		if kept > 0 {
			free -= int64(kept) * reserver.Request().Get(resource)
		}
		crowded = crowded || max(free, 0) < part/2
		spare := 5 * new(job.Job).Request().Get(resource)
		return max(0, min(part, free-spare))
	}
	share.CPU, share.Memory = take("cpu", 1), take("memory", 1<<20)
	return share, crowded
}

// InstanceOn is the instance of j that n would get.
func (w *World) InstanceOn(j *job.Job, n *fleet.Node) Instance {
	share, _ := w.share(j, n)
	return Instance{Job: j, Node: n.ID, Devices: w.PickDevices(j, n), Share: share}
}

// copies is how many instances of j the room of n and j's limits would let it take.
func (w *World) copies(j *job.Job, n *fleet.Node) (count int) {
	trial := w.Clone()
	isAtLimit := func(l job.Limit) bool {
		match := matchOrOwn(l.Match, j)
		there, _ := trial.count(n, l.Per, match)
		return l.Max != nil && poolMatches(labels(j), match) && there >= *l.Max
	}
	for ; trial.hasRoom(j, n, true) && !slices.ContainsFunc(j.Limits, isAtLimit); count++ {
		trial.Running = append(trial.Running, trial.InstanceOn(j, n))
	}
	return count
}

// Overcommitted names a resource or device of n that is given out beyond its capacity, or is "".
func (w *World) Overcommitted(n *fleet.Node) string {
	for _, in := range w.Running {
		for _, resource := range append(in.Job.Request().Names(), in.Share.Names()...) {
			if in.Node != n.ID {
				continue
			}
			if w.Free(n, resource) < 0 {
				return resource
			}
			for _, device := range in.Devices[resource] {
				if w.Load(n, resource, device) > 1000 {
					return resource + " " + device
				}
			}
		}
	}
	return ""
}
