package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/placement"
)

// OutageKind says why new work cannot use a node or a device, or keeps off it.
type OutageKind string

// The kinds. A suspected spot has reports against it, but too few for all jobs to avoid it.
const (
	OutageDown      OutageKind = "DOWN"
	OutageFaulty    OutageKind = "FAULTY"
	OutageLost      OutageKind = "LOST"
	OutageCordoned  OutageKind = "CORDONED"
	OutageDraining  OutageKind = "DRAINING"
	OutageAvoided   OutageKind = "AVOIDED"
	OutageSuspected OutageKind = "SUSPECTED"
)

// Outage is one reason against a node, or against one of its devices.
type Outage struct {
	Node string
	// Device is as in "gpu=3", or empty for the whole node.
	Device       string
	Kind         OutageKind
	Reason       string
	Since, Until time.Time
	// Instances counts those that are still on it.
	Instances int
}

// Outages is a question. It gives those of the nodes that a selector matches, by node.
func (l *ledger) Outages(selector string) (outages []Outage, err error) {
	ids, err := l.NodeIDs(selector)
	for _, id := range ids {
		l.meter.Spend(scanEffort)
		l.meter.Checkpoint()
		outages = l.appendOutages(outages, l.nodes[id])
	}
	slices.SortStableFunc(outages, func(a, b Outage) int { return scalar.CompareNaturally(a.Node, b.Node) })
	return outages, err
}

func (l *ledger) appendOutages(outages []Outage, n *node) []Outage {
	var whole placement.Device
	add := func(d placement.Device, o Outage) {
		l.meter.Spend(editEffort + scanEffort*len(n.instances))
		o.Node, o.Instances = n.ID, n.countOn(d)
		if d != whole {
			o.Device = d.Resource + "=" + d.Name
		}
		outages = append(outages, o)
	}
	switch {
	case n.DownSince != 0:
		add(whole, Outage{Kind: OutageDown, Since: n.DownSince.time()})
	case n.Fault != "":
		add(whole, Outage{Kind: OutageFaulty, Reason: n.Fault})
	}
	switch {
	case n.Draining && len(n.instances) > 0:
		add(whole, Outage{Kind: OutageDraining})
	case n.Cordoned:
		add(whole, Outage{Kind: OutageCordoned})
	}
	for _, d := range n.UnavailableDevices {
		add(d.device(), Outage{Kind: OutageLost, Reason: d.Reason})
	}
	for _, d := range listDevices(n.CordonedDevices) {
		add(d, Outage{Kind: OutageCordoned})
	}
	for _, s := range l.currentSuspicions(n) {
		kind := OutageSuspected
		if s.Until != 0 {
			kind = OutageAvoided
		}
		add(s.Device, Outage{Kind: kind, Reason: strings.Join(s.jobs(), ", ") + " kept failing there, and ran well elsewhere", Until: s.Until.time()})
	}
	return outages
}

// countOn counts the instances that hold a device, or any room on the node if that is zero.
func (n *node) countOn(d placement.Device) (count int) {
	isMeant := func(held placement.Device) bool {
		return held.Resource == d.Resource && fleet.NamesDevice(d.Resource, d.Name, held.Name)
	}
	for _, in := range n.instances {
		if in.Phase != Waiting && (d == placement.Device{} || slices.ContainsFunc(in.Devices, isMeant)) {
			count++
		}
	}
	return count
}
