package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/placement"
)

// DeviceState says whether new work can have a device.
type DeviceState string

// A device has the last of these that applies to it or to its node.
const (
	DeviceFree    DeviceState = "FREE"
	DeviceHeld    DeviceState = "HELD"
	DeviceAvoided DeviceState = "AVOIDED"
	DeviceClosed  DeviceState = "CLOSED"
	DeviceLost    DeviceState = "LOST"
)

// DeviceUse is a GPU, or a named unit of another resource, and who holds it.
type DeviceUse struct {
	placement.Device
	State DeviceState
	// Holders has the oldest first.
	Holders []DeviceHolder
}

// DeviceHolder is an instance, and how many thousandths of a device it holds.
type DeviceHolder struct {
	Job, JobID, Owner string
	Index, Millis     int
}

// NodeDevices is a node's devices, by resource and name.
type NodeDevices struct {
	Node    string
	Devices []DeviceUse
	// ReservedFor names the job that room is kept for there, or is empty.
	ReservedFor string
}

// DevicesOn includes those that the node no longer offers, if its agent knows of them or work still holds them.
func (l *ledger) DevicesOn(id string) (NodeDevices, error) {
	n := l.nodes[id]
	if n == nil {
		return NodeDevices{}, refusal.New(refusal.NotFound, "there is no node %q", id)
	}
	offered := placement.DeviceNames(n.Resources, n.Devices)
	holders := l.deviceHolders(n)
	var devices []DeviceUse
	add := func(d placement.Device, isOffered bool) {
		devices = append(devices, DeviceUse{Device: d, State: n.deviceState(d, isOffered, holders[d] != nil), Holders: holders[d]})
		delete(holders, d)
	}
	for _, d := range listDevices(offered) {
		add(d, true)
	}
	for _, d := range n.UnavailableDevices {
		add(d.device(), false)
	}
	for _, d := range slices.Collect(maps.Keys(holders)) {
		add(d, false)
	}
	l.meter.Spend(editEffort * len(devices) / 2)
	slices.SortFunc(devices, func(a, b DeviceUse) int {
		return cmp.Or(strings.Compare(a.Resource, b.Resource), scalar.CompareNaturally(a.Name, b.Name))
	})
	view := NodeDevices{Node: id, Devices: devices}
	holder := l.engine.ReservedFor(id)
	if holder != nil {
		view.ReservedFor = holder.Name()
	}
	return view, nil
}

func (l *ledger) deviceHolders(n *node) map[placement.Device][]DeviceHolder {
	l.meter.Spend(scanEffort * len(n.instances))
	var holding []*instance
	for _, in := range n.instances {
		if len(in.Devices) > 0 && in.Phase != Waiting {
			holding = append(holding, in)
		}
	}
	slices.SortFunc(holding, compareAges)
	holders := map[placement.Device][]DeviceHolder{}
	for _, in := range holding {
		j := in.job()
		holder := DeviceHolder{Job: j.Name, JobID: formatID(j.ID), Owner: j.Owner, Index: in.Index}
		for _, d := range in.Devices {
			holder.Millis = 1000
			if d.Resource == "gpu" {
				holder.Millis = int(min(in.version.spec.Request().GPU, 1000))
			}
			holders[d] = append(holders[d], holder)
		}
	}
	return holders
}

func (n *node) deviceState(d placement.Device, isOffered, isHeld bool) DeviceState {
	isAvoided := func(s Suspicion) bool { return s.Until != 0 && (s.Device == d || s.spot(n).IsNode()) }
	switch {
	case !isOffered || n.DownSince != 0 || n.Fault != "":
		return DeviceLost
	case n.Cordoned || fleet.IsCordoned(n.CordonedDevices, d.Resource, d.Name):
		return DeviceClosed
	case slices.ContainsFunc(n.Suspicions, isAvoided):
		return DeviceAvoided
	case isHeld:
		return DeviceHeld
	}
	return DeviceFree
}
