package cluster

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// A device's cordon is a name in its node's record, apart from the devices that
// the agent reports. So it holds while the card is missing, and when it returns.

// CordonDevices closes the same devices of each node to new work, or opens them;
// all or none. What holds them runs on.
func (c *Cluster) CordonDevices(by Caller, names []string, devices map[string][]string, on bool) error {
	if err := checkCordonNames(devices); err != nil {
		return refusal.New(refusal.Invalid, "%w", err)
	}
	nodes, err := c.resolveAll(names)
	if err != nil {
		return err
	}
	action, change := UncordonDevices, (*node).cordonsWithout
	if on {
		action, change = CordonDevices, (*node).cordonsWith
	}
	edits := editsOf(nodes, NodeEdit{Action: action, Actor: by.Name})
	for i, n := range nodes {
		named, err := c.resolveUUIDs(n, devices)
		if err != nil {
			return err
		}
		if edits[i].Devices, err = change(n, named); err != nil {
			return err
		}
		edits[i].Detail = clip(devicesText(named))
	}
	c.changeFleet(edits)
	return nil
}

func (l *ledger) putCordonedDevices(n *node, e *NodeEdit) {
	if !reflect.DeepEqual(e.Devices, n.CordonedDevices) {
		l.editNode(n, func() { n.CordonedDevices = e.Devices })
		l.record(report.Event{Actor: e.Actor, Action: cordonAction(e.Action == CordonDevices), Node: n.ID, Detail: e.Detail})
	}
}

// resolveUUIDs puts the names that n's agent has given its GPUs in the place of their
// UUIDs. As in the agent's own --device, the start of a UUID is enough.
func (c *Cluster) resolveUUIDs(n *node, devices map[string][]string) (map[string][]string, error) {
	resolved := maps.Clone(devices)
	if devices["gpu"] == nil {
		return resolved, nil
	}
	resolved["gpu"] = slices.Clone(devices["gpu"])
	for i, word := range devices["gpu"] {
		if !strings.Contains(word, "-") {
			continue // every UUID has one, and no detected card's name does
		}
		names := gpusWithUUID(c.attributes.Of(n.ID), word)
		switch {
		case len(names) == 1:
			resolved["gpu"][i] = names[0]
		case len(names) > 1:
			return nil, refusal.New(refusal.Invalid, "gpu=%s on node %q could mean gpu=%.200s; give more of the UUID", word, n.ID, strings.Join(names, ","))
		}
	}
	return resolved, nil
}

// gpusWithUUID returns the names of the GPUs whose UUIDs begin so.
func gpusWithUUID(attributes []fleet.Attribute, start string) (names []string) {
	if len(start) <= len("GPU-") {
		return nil // all that an unset shell variable leaves
	}
	for _, a := range attributes {
		name, isUUID := strings.CutPrefix(a.Name, fleet.GPUUUIDPrefix)
		if isUUID && strings.HasPrefix(strings.ToLower(a.Value), strings.ToLower(start)) {
			names = append(names, strings.ReplaceAll(name, ".", ":"))
		}
	}
	return names
}

func (n *node) cordonsWith(devices map[string][]string) (map[string][]string, error) {
	if err := n.checkHas(devices); err != nil {
		return nil, err
	}
	return withDevices(n.CordonedDevices, devices), nil
}

func (n *node) cordonsWithout(devices map[string][]string) (map[string][]string, error) {
	if err := n.checkHas(devices); err != nil {
		return nil, err
	}
	left := map[string][]string{}
	for resource, names := range n.CordonedDevices {
		left[resource] = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return fleet.IsCordoned(devices, resource, name) })
	}
	for _, name := range devices["gpu"] {
		if fleet.IsCordoned(left, "gpu", name) {
			return nil, refusal.New(refusal.Conflict, "gpu=%s on node %q is a slice of a card that is cordoned whole; uncordon the card, and cordon the slices that should stay closed", name, n.ID)
		}
	}
	return withDevices(left, nil), nil
}

// checkHas refuses a mistyped name, which would leave the bad card in use.
func (n *node) checkHas(devices map[string][]string) error {
	offered := placement.DeviceNames(n.Resources, n.Devices)
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		for _, name := range devices[resource] {
			isMeant := func(device string) bool { return fleet.NamesDevice(resource, name, device) }
			switch {
			case slices.ContainsFunc(offered[resource], isMeant), slices.ContainsFunc(n.CordonedDevices[resource], isMeant), n.isMissing(resource, name):
			case len(offered[resource]) == 0 && n.Resources.Named[resource] > 0:
				return refusal.New(refusal.Invalid, "node %q has %s only as an amount, with no names; name its devices first, or lower the amount", n.ID, resource)
			case resource == "gpu" && strings.Contains(name, "-"):
				return refusal.New(refusal.NotFound, "node %q has no device gpu=%s; 'berth node show %[1]s' lists its GPUs' names and UUIDs; nothing was changed", n.ID, name)
			case len(offered) == 0:
				return refusal.New(refusal.NotFound, "node %q has no devices, so no %s=%s; nothing was changed", n.ID, resource, name)
			default:
				return refusal.New(refusal.NotFound, "node %q has no device %s=%s, only %.200s; nothing was changed", n.ID, resource, name, devicesText(offered))
			}
		}
	}
	return nil
}

// isMissing reports whether a device that n does not offer is known all the same: work
// holds it, or the agent reports it as unavailable. A card that comes and goes is the likeliest to be cordoned.
func (n *node) isMissing(resource, name string) bool {
	isReported := slices.ContainsFunc(n.UnavailableDevices, func(d UnavailableDevice) bool { return d.Resource == resource && d.Name == name })
	isHeld := slices.ContainsFunc(n.instances, func(in *instance) bool {
		return slices.Contains(in.Devices, placement.Device{Resource: resource, Name: name})
	})
	return isReported || isHeld
}

func checkCordonNames(devices map[string][]string) error {
	total := 0
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		if err := scalar.CheckName(resource); err != nil {
			return fmt.Errorf("the resource of a cordoned device: %w", err)
		}
		names := devices[resource]
		if total += len(names); total > mostDevices {
			return fmt.Errorf("more devices are named than the limit of %d", mostDevices)
		}
		isBad := func(name string) bool {
			return name == "" || strings.Contains(name, ",") || scalar.CheckValue(name) != nil
		}
		if len(names) == 0 || slices.ContainsFunc(names, isBad) {
			return fmt.Errorf("%s: a device's name is missing, or has a comma or a control character; name each as 'berth node show' does", resource)
		}
	}
	return nil
}

// withDevices returns the union of two sets of devices, in the form of [NodeRecord.CordonedDevices].
func withDevices(some, others map[string][]string) (all map[string][]string) {
	for _, resource := range slices.AppendSeq(slices.Collect(maps.Keys(some)), maps.Keys(others)) {
		names := slices.Concat(some[resource], others[resource])
		if len(names) == 0 {
			continue
		}
		if all == nil {
			all = map[string][]string{}
		}
		slices.Sort(names)
		all[resource] = slices.Compact(names)
	}
	return all
}

// devicesText gives "board=rpi-a gpu=0,1".
func devicesText(devices map[string][]string) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		parts = append(parts, resource+"="+strings.Join(devices[resource], ","))
	}
	return strings.Join(parts, " ")
}
