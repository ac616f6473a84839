package wire

import (
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/report"
)

// EncodeEndpoint converts an endpoint.
func EncodeEndpoint(e report.Endpoint) *berthv1.Endpoint {
	return &berthv1.Endpoint{
		Index: EncodeInt(e.Index), Node: e.Node, Address: e.Address, Ports: EncodePorts(e.Ports),
		Job: e.Job, Owner: e.Owner, Instance: e.Instance,
	}
}

// DecodeEndpoint undoes EncodeEndpoint.
func DecodeEndpoint(m *berthv1.Endpoint) report.Endpoint {
	return report.Endpoint{
		Index: int(m.GetIndex()), Node: m.GetNode(), Address: m.GetAddress(), Ports: mapped(DecodePorts(m.GetPorts())),
		Job: m.GetJob(), Owner: m.GetOwner(), Instance: m.GetInstance(),
	}
}
