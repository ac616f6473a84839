package wire

import (
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// EncodeNode converts a node and how it stands.
func EncodeNode(n report.Node) *berthv1.Node {
	return &berthv1.Node{
		Id:           n.ID,
		Host:         n.Host,
		State:        encodeWord[berthv1.Node_State](n.State),
		External:     n.External,
		Cordoned:     n.Cordoned,
		Draining:     n.Draining,
		DrainAwaits:  n.DrainAwaits,
		DrainFailure: n.DrainFailure,
		Attributes:   n.Attributes,
		Owned:        Each(n.Owned, EncodeAttribute),
		Capacity:     EncodeResources(n.Capacity),
		Used:         EncodeResources(n.Used),
		Devices: Each(n.Devices, func(d report.Device) *berthv1.Device {
			return &berthv1.Device{Resource: d.Resource, Name: d.Name, UsedMillis: EncodeInt(d.Used), Cordoned: d.Cordoned}
		}),
		Instances: EncodeInt(n.Instances),
		Enforced:  n.Enforced,
		Warnings:  n.Warnings,
		Fault:     n.Fault,
		Accounts:  n.Accounts,
		Platform:  n.Platform,
		NoImages:  n.NoImages,

		CordonedDevices: EncodeDevices(n.CordonedDevices),
		Suspicions: Each(n.Suspicions, func(s report.Suspicion) *berthv1.Suspicion {
			return &berthv1.Suspicion{Device: s.Device, Jobs: s.Jobs, AvoidedUntil: EncodeTime(s.AvoidedUntil)}
		}),
	}
}

// DecodeNode undoes EncodeNode.
func DecodeNode(m *berthv1.Node) report.Node {
	return report.Node{
		ID:           m.GetId(),
		Host:         m.GetHost(),
		State:        decodeWord[report.NodeState](m.GetState()),
		External:     m.GetExternal(),
		Cordoned:     m.GetCordoned(),
		Draining:     m.GetDraining(),
		DrainAwaits:  m.GetDrainAwaits(),
		DrainFailure: m.GetDrainFailure(),
		Attributes:   mapped(m.GetAttributes()),
		Owned:        listed(Each(m.GetOwned(), DecodeAttribute)),
		Capacity:     DecodeResources(m.GetCapacity()),
		Used:         DecodeResources(m.GetUsed()),
		Devices: listed(Each(m.GetDevices(), func(d *berthv1.Device) report.Device {
			return report.Device{Resource: d.GetResource(), Name: d.GetName(), Used: int(d.GetUsedMillis()), Cordoned: d.GetCordoned()}
		})),
		Instances: int(m.GetInstances()),
		Enforced:  m.GetEnforced(),
		Warnings:  listed(m.GetWarnings()),
		Fault:     m.GetFault(),
		Accounts:  listed(m.GetAccounts()),
		Platform:  m.GetPlatform(),
		NoImages:  m.GetNoImages(),

		CordonedDevices: mapped(DecodeDevices(m.GetCordonedDevices())),
		Suspicions: listed(Each(m.GetSuspicions(), func(s *berthv1.Suspicion) report.Suspicion {
			return report.Suspicion{Device: s.GetDevice(), Jobs: listed(s.GetJobs()), AvoidedUntil: DecodeTime(s.GetAvoidedUntil())}
		})),
	}
}

// EncodeNodeSpec converts a node as a cluster file describes it.
func EncodeNodeSpec(n fleet.Node) *berthv1.NodeSpec {
	return &berthv1.NodeSpec{
		Id:         n.ID,
		Host:       n.Host,
		Resources:  EncodeQuantities(n.Resources),
		Devices:    EncodeDevices(n.Devices),
		Attributes: Each(n.Attributes, EncodeAttribute),
		Down:       n.Down,
		Cordoned:   n.Cordoned,
		External:   n.External,
		Fault:      n.Fault,
		Accounts:   n.Accounts,
		TakenPorts: Each(n.TakenPorts, EncodeInt),
		Platform:   n.Platform,
		NoImages:   n.NoImages,
		Images:     n.Images,

		CordonedDevices: EncodeDevices(n.CordonedDevices),
	}
}

// DecodeNodeSpecs undoes EncodeNodeSpec for a list.
func DecodeNodeSpecs(list []*berthv1.NodeSpec) ([]fleet.Node, error) {
	return tryEach("nodes", list, func(m *berthv1.NodeSpec) (fleet.Node, error) {
		resources, err := DecodeQuantities(m.GetResources())
		return fleet.Node{
			ID:         m.GetId(),
			Host:       m.GetHost(),
			Resources:  resources,
			Devices:    DecodeDevices(m.GetDevices()),
			Attributes: Each(m.GetAttributes(), DecodeAttribute),
			Down:       m.GetDown(),
			Cordoned:   m.GetCordoned(),
			External:   m.GetExternal(),
			Fault:      m.GetFault(),
			Accounts:   m.GetAccounts(),
			TakenPorts: Each(m.GetTakenPorts(), DecodeInt),
			Platform:   m.GetPlatform(),
			NoImages:   m.GetNoImages(),
			Images:     m.GetImages(),

			CordonedDevices: DecodeDevices(m.GetCordonedDevices()),
		}, err
	})
}
