package cluster

import (
	"maps"

	"github.com/berth/berth/report"
)

// Endpoints lists the ready instances of a job, oldest first. With no ref it lists those of all jobs that have ports.
// A page may be empty and not the last.
func (c *Cluster) Endpoints(by Caller, ref string, page Page) (list []report.Endpoint, next string, err error) {
	source := &c.instances
	if ref != "" {
		j, err := c.findJob(&by, ref)
		if err != nil {
			return nil, "", err
		}
		source = &j.instances
	}
	slice := c.NewSlice()
	for in := range source.after(parseID(page.After)) {
		c.meter.Spend(scanEffort)
		if c.isReady(in) && (ref != "" || len(in.version.spec.Ports) > 0) {
			list = append(list, c.viewEndpoint(in))
		}
		if page.isFull(len(list), slice) || page.Limit > 0 && slice.Over() {
			return list, formatID(in.ID), nil
		}
	}
	return list, "", nil
}

func (l *ledger) viewEndpoint(in *instance) report.Endpoint {
	ports := map[string]int{}
	maps.Copy(ports, in.heldPorts())
	return report.Endpoint{
		Index: in.Index, Node: in.Node, Address: l.nodes[in.Node].address(), Ports: ports,
		Job: in.job().Name, Owner: in.job().Owner, Instance: formatID(in.ID),
	}
}
