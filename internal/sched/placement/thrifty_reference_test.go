package placement_test

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
)

// This file is thrifty as docs/reference/packing.md tells it, slowly and with no cache.

func unitAndShare(resource string, amount int64) (unit, share int64) {
	if resource != "gpu" {
		return 1, 1
	}
	return 1000, min(amount, 1000)
}

// plainSupply is how many copies of an amount fit on n, and how much is in pieces large enough.
func plainSupply(w *oracle.World, n *fleet.Node, resource string, amount int64) (copies, reach int64) {
	devices := oracle.OpenDevices(n, resource)
	unit, share := unitAndShare(resource, amount)
	reach = w.Free(n, resource)
	if copies = max(reach, 0) / amount; len(devices) == 0 {
		return copies, reach
	}
	var shares, open int64
	for _, device := range devices {
		if free := (1000 - w.Load(n, resource, device)) * unit / 1000; free >= share {
			shares, open = shares+free/share, open+free
		}
	}
	return min(copies, shares*share/amount), min(reach, open)
}

// leadOf is the resource that a demand is after, and how many of its units make a grain.
func leadOf(d fleet.Demand) (lead string, grain int64) {
	names := d.Resources.Names()
	lead = names[max(0, slices.IndexFunc(names, func(name string) bool { return name != "cpu" && name != "memory" }))]
	for grain = 1; d.Resources.Get(lead)/grain >= 1024; {
		grain *= 2
	}
	return lead, grain
}

func plainUsable(w *oracle.World, n *fleet.Node, d fleet.Demand) int64 {
	if new(oracle.World).Broken(&job.Job{Resources: d.Resources, Affinities: d.Rules, Tolerate: d.Tolerate}, n, true) != "" {
		return 0
	}
	copies := int64(4096)
	for _, resource := range d.Resources.Names() {
		most, _ := plainSupply(w, n, resource, d.Resources.Get(resource))
		copies = min(copies, most)
	}
	if copies == 0 {
		return 0
	}
	lead, grain := leadOf(d)
	_, reach := plainSupply(w, n, lead, d.Resources.Get(lead))
	return min(reach/grain, 4096*1024) + copies*(d.Resources.Get(lead)/grain)
}

func plainWorth(w *oracle.World, n *fleet.Node, mix fleet.Mix) (worth int64) {
	for _, d := range mix.Demands {
		worth += d.Price * plainUsable(w, n, d)
	}
	return worth
}

// plainPrices are those that a review would give now.
func plainPrices(w *oracle.World, mix fleet.Mix) (prices []int64) {
	var scarcities []*big.Rat
	for _, d := range mix.Demands {
		lead, grain := leadOf(d)
		weight, supply := d.Count, 2*4*(d.Resources.Get(lead)/grain)
		if lead == "gpu" && d.Resources.GPU < 1000 {
			weight *= 96
		} else if lead != "cpu" && lead != "memory" {
			weight *= 32
		}
		for i := range w.Nodes {
			supply += plainUsable(w, &w.Nodes[i], d)
		}
		scarcities = append(scarcities, big.NewRat(weight, supply))
	}
	for _, s := range scarcities {
		share, _ := new(big.Rat).Quo(s, slices.MaxFunc(scarcities, (*big.Rat).Cmp)).Float64()
		prices = append(prices, max(1, int64(share*(1<<30))))
	}
	return prices
}

// plainChoice tries j on every feasible node and device.
func plainChoice(w *oracle.World, j *job.Job, mix fleet.Mix, ahead bool) (best oracle.Instance, found bool) {
	type option struct {
		oracle.Instance
		loss, load int64
	}
	var options []option
	for _, id := range w.Finalists(j, w.Feasible(j, ahead)) {
		n := w.Node(id)
		here := &oracle.World{Running: slices.DeleteFunc(slices.Clone(w.Running), func(in oracle.Instance) bool { return in.Node != n.ID })}
		before := plainWorth(here, n, mix)
		try := func(devices map[string][]string, load int64) {
			in := oracle.Instance{Job: j, Node: n.ID, Devices: devices}
			after := &oracle.World{Running: append(slices.Clone(here.Running), in)}
			in.Share = w.InstanceOn(j, n).Share // which is no part of the loss
			options = append(options, option{in, before - plainWorth(after, n, mix), load})
		}
		share := j.Request().GPU
		if share == 0 || share >= 1000 || !ahead && isReserved(w, n.ID) {
			try(here.PickDevices(j, n), 0)
			continue
		}
		for _, name := range oracle.OpenDevices(n, "gpu") {
			if devices, load := here.PickDevices(j, n), here.Load(n, "gpu", name); load+share <= 1000 {
				devices["gpu"] = []string{name}
				try(devices, load)
			}
		}
	}
	if len(options) == 0 {
		return best, false
	}
	slices.SortStableFunc(options, func(a, b option) int {
		return cmp.Or(cmp.Compare(a.loss, b.loss), cmp.Compare(a.Node, b.Node), cmp.Compare(b.load, a.load))
	})
	for _, o := range options {
		if mix.Seen < 64 && j.Resources.GPU > 0 && usesGPUs(w, o.Node) && areAlike(w, mix, o.Node, options[0].Node) {
			return o.Instance, true
		}
	}
	return options[0].Instance, true
}

func usesGPUs(w *oracle.World, id string) bool {
	n := w.Node(id)
	isLoaded := func(device string) bool { return w.Load(n, "gpu", device) > 0 }
	return slices.ContainsFunc(oracle.OpenDevices(n, "gpu"), isLoaded)
}

// areAlike reports whether each priced demand's rules allow both nodes or neither.
func areAlike(w *oracle.World, mix fleet.Mix, a, b string) bool {
	return !slices.ContainsFunc(mix.Demands, func(d fleet.Demand) bool {
		j := &job.Job{Resources: job.Resources{Named: map[string]int64{"nothing": 0}}, Affinities: d.Rules, Tolerate: d.Tolerate}
		allows := func(id string) bool { return new(oracle.World).Broken(j, w.Node(id), true) == "" }
		return d.Price > 0 && allows(a) != allows(b)
	})
}
