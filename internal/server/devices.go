package server

import (
	"cmp"
	"context"
	"maps"
	"slices"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/wire"
)

const mostDevicesListed, mostHoldersListed, mostHoldingsListed = 4000, 8, 200

// ListDevices reads the nodes a slice at a time, and does the counting outside the writer.
func (s *service) ListDevices(ctx context.Context, r *berthv1.ListDevicesRequest) (*berthv1.ListDevicesResponse, error) {
	if r.Offset < 0 {
		return nil, refusal.New(refusal.Invalid, "offset: %d is negative; give how many nodes to skip", r.Offset)
	}
	ids, err := read(ctx, s, func(c *cluster.Cluster) ([]string, error) { return c.NodeIDs(r.Selector) })
	if err != nil {
		return nil, err
	}
	nodes, _, err := readEach(ctx, s, ids, (*cluster.Cluster).DevicesOn)
	if err != nil {
		return nil, err
	}
	resources := keepResource(nodes, r.Resource)
	reply := &berthv1.ListDevicesResponse{Counts: countStates(nodes), Holdings: sumHoldings(nodes), Resources: resources}
	nodes = slices.DeleteFunc(nodes, func(n cluster.NodeDevices) bool { return !hasDevicesFor(n, r) })
	slices.SortFunc(nodes, func(a, b cluster.NodeDevices) int { return scalar.CompareNaturally(a.Node, b.Node) })
	reply.Total = wire.EncodeInt(len(nodes))
	listed := 0
	for _, n := range nodes[min(int(r.Offset), len(nodes)):] {
		if len(reply.Nodes) == drawnLimit(r.Limit) || listed >= mostDevicesListed {
			break
		}
		reply.Nodes = append(reply.Nodes, &berthv1.ListDevicesResponse_Node{
			Id: n.Node, Devices: wire.Each(n.Devices, encodeDeviceUse), ReservedFor: n.ReservedFor,
		})
		listed += len(n.Devices)
	}
	return reply, nil
}

// keepResource drops the devices of other resources, unless it is given none, and lists all that there were.
func keepResource(nodes []cluster.NodeDevices, resource string) []string {
	seen := map[string]bool{}
	for i, n := range nodes {
		nodes[i].Devices = slices.DeleteFunc(n.Devices, func(d cluster.DeviceUse) bool {
			seen[d.Resource] = true
			return resource != "" && d.Resource != resource
		})
	}
	return slices.Sorted(maps.Keys(seen))
}

func hasDevicesFor(n cluster.NodeDevices, r *berthv1.ListDevicesRequest) bool {
	hasState := func(d cluster.DeviceUse) bool { return r.State == 0 || encodeDeviceState(d.State) == r.State }
	hasOwner := func(d cluster.DeviceUse) bool {
		return r.Owner == "" || slices.ContainsFunc(d.Holders, func(h cluster.DeviceHolder) bool { return h.Owner == r.Owner })
	}
	return slices.ContainsFunc(n.Devices, hasState) && slices.ContainsFunc(n.Devices, hasOwner)
}

func countStates(nodes []cluster.NodeDevices) []*berthv1.ListDevicesResponse_Count {
	counts := map[berthv1.DeviceUse_State]int32{}
	for _, n := range nodes {
		for _, d := range n.Devices {
			counts[encodeDeviceState(d.State)]++
		}
	}
	return wire.Each(slices.Sorted(maps.Keys(counts)), func(state berthv1.DeviceUse_State) *berthv1.ListDevicesResponse_Count {
		return &berthv1.ListDevicesResponse_Count{State: state, Devices: counts[state]}
	})
}

func sumHoldings(nodes []cluster.NodeDevices) []*berthv1.ListDevicesResponse_Holding {
	millis := map[string]int64{}
	for _, n := range nodes {
		for _, d := range n.Devices {
			for _, h := range d.Holders {
				millis[h.Owner] += int64(h.Millis)
			}
		}
	}
	owners := slices.SortedFunc(maps.Keys(millis), func(a, b string) int { return cmp.Or(cmp.Compare(millis[b], millis[a]), cmp.Compare(a, b)) })
	return wire.Each(owners[:min(len(owners), mostHoldingsListed)], func(owner string) *berthv1.ListDevicesResponse_Holding {
		return &berthv1.ListDevicesResponse_Holding{Owner: owner, Millis: millis[owner]}
	})
}

func encodeDeviceState(state cluster.DeviceState) berthv1.DeviceUse_State {
	return berthv1.DeviceUse_State(berthv1.DeviceUse_State_value[string(state)])
}

func encodeDeviceUse(d cluster.DeviceUse) *berthv1.DeviceUse {
	use := &berthv1.DeviceUse{Resource: d.Resource, Name: d.Name, State: encodeDeviceState(d.State)}
	for _, h := range d.Holders {
		use.UsedMillis += wire.EncodeInt(h.Millis)
		if len(use.Holders) == mostHoldersListed {
			use.OmittedHolders++
			continue
		}
		use.Holders = append(use.Holders, &berthv1.DeviceUse_Holder{
			Job: h.Job, JobId: h.JobID, Index: wire.EncodeInt(h.Index), Owner: h.Owner, Millis: wire.EncodeInt(h.Millis),
		})
	}
	return use
}

func (s *service) ListOutages(ctx context.Context, r *berthv1.ListOutagesRequest) (*berthv1.ListOutagesResponse, error) {
	outages, err := ask(ctx, s, func(c *cluster.Cluster) ([]cluster.Outage, error) { return c.Outages(r.Selector) })
	listOf := func(kinds ...cluster.OutageKind) *berthv1.ListOutagesResponse_List {
		list := &berthv1.ListOutagesResponse_List{}
		for _, o := range outages {
			if !slices.Contains(kinds, o.Kind) {
				continue
			}
			list.Total++
			if len(list.Outages) < drawnLimit(r.Limit) {
				list.Outages = append(list.Outages, encodeOutage(o))
			}
		}
		return list
	}
	return &berthv1.ListOutagesResponse{
		Lost:    listOf(cluster.OutageDown, cluster.OutageFaulty, cluster.OutageLost),
		Closed:  listOf(cluster.OutageCordoned, cluster.OutageDraining),
		Avoided: listOf(cluster.OutageAvoided, cluster.OutageSuspected),
	}, err
}

func encodeOutage(o cluster.Outage) *berthv1.Outage {
	return &berthv1.Outage{
		Node: o.Node, Device: o.Device, Kind: berthv1.Outage_Kind(berthv1.Outage_Kind_value[string(o.Kind)]), Reason: o.Reason,
		Since: wire.EncodeTime(o.Since), Until: wire.EncodeTime(o.Until), Instances: wire.EncodeInt(o.Instances),
	}
}
