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

func openDevices(n *fleet.Node, resource string) []string {
	return slices.DeleteFunc(slices.Clone(devices(n, resource)), func(device string) bool { return isCordoned(n, resource, device) })
}

// free is what is left of a resource, on the open devices if it has devices.
// Work without a device's name may be on any; the dice never rename a GPU.
func (w *World) free(n *fleet.Node, resource string) int64 {
	free, unit := n.Resources.Get(resource), int64(1)
	if resource == "gpu" {
		unit = 1000
	}
	hasDevices, open := len(devices(n, resource)) > 0, openDevices(n, resource)
	if hasDevices {
		free = int64(len(open)) * unit
	}
	for _, in := range w.Running {
		if in.Node != n.ID {
			continue
		}
		free -= in.Job.Request().Get(resource)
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
		need, free := j.Request().Get(resource), w.free(n, resource)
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
		for _, device := range openDevices(n, resource) {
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
			for _, device := range openDevices(n, resource) {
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

// Overcommitted names a resource or device of n that is given out beyond its capacity, or is "".
func (w *World) Overcommitted(n *fleet.Node) string {
	for _, in := range w.Running {
		for _, resource := range in.Job.Request().Names() {
			if in.Node != n.ID {
				continue
			}
			if w.free(n, resource) < 0 {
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
