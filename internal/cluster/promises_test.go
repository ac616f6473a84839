package cluster_test

import (
	stdcmp "cmp"
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// checkPlacements holds the plan against the run, and each of its placements against the naive evaluator.
func (h *history) checkPlacements(plan report.Plan, old *oracle.World, before, after []report.Instance) {
	placed := slices.DeleteFunc(slices.Clone(after), func(in report.Instance) bool {
		return in.Node == "" || slices.ContainsFunc(before, func(was report.Instance) bool { return was.ID == in.ID && was.Node != "" })
	})
	if len(placed) != len(plan.Placements) {
		h.t.Fatalf("planned %+v\nbut placed %+v", plan.Placements, placed)
	}
	world := h.world()
	var order []oracle.Instance
	for _, p := range plan.Placements {
		at := slices.IndexFunc(placed, func(in report.Instance) bool { return in.Job == p.Job && in.Index == p.Index && in.Node == p.Node })
		if at < 0 || !cmp.Equal(placed[at].Devices, p.Devices) {
			h.t.Fatalf("planned %+v\nbut placed %+v", p, placed)
		}
		in := oracle.Instance{Job: h.specOf(placed[at]), Node: p.Node, Devices: p.Devices, Share: placed[at].NodeShare}
		at = slices.IndexFunc(world.Running, func(r oracle.Instance) bool {
			return r.Job.Name == p.Job && r.Node == p.Node && !r.Lost && cmp.Equal(r.Devices, p.Devices, cmpopts.EquateEmpty()) && cmp.Equal(r.Share, in.Share) &&
				r.Job.Resources.String() == in.Job.Resources.String() && slices.Equal(r.Job.Labels, in.Job.Labels)
		})
		world.Running, order = slices.Delete(world.Running, at, at+1), append(order, in)
	}
	for _, in := range order {
		if broken := world.Broken(in.Job, world.Node(in.Node), true); broken != "" {
			h.t.Fatalf("%+v was placed on %s against %s", in.Job, in.Node, broken)
		}
		if best := world.Best(in.Job, world.Feasible(in.Job, true)); best != in.Node && !h.AvoidsAny() && old.Reservations == nil && in.Job.Together == "" &&
			in.Job.Restart == job.RestartNever && in.Job.Strategy != job.StrategyThrifty {
			h.t.Fatalf("%+v was placed on %s, but %s is better", in.Job, in.Node, best)
		}
		world.Running = append(world.Running, in)
		h.seen["placement"]++
	}
}

func (h *history) specOf(in report.Instance) *job.Job {
	return h.specs[fmt.Sprint(in.JobID, "/", in.Version)]
}

func (h *history) world() *oracle.World {
	s := h.Snapshot()
	w := &oracle.World{Nodes: s.Nodes}
	for _, n := range w.Nodes {
		for i, a := range n.Attributes {
			n.Attributes[i].Type, n.Attributes[i].Owner = stdcmp.Or(s.Types[a.Name], fleet.String), stdcmp.Or(a.Owner, fleet.OwnerAdmin)
		}
	}
	named := func(name string) *job.Job {
		return &s.Jobs[slices.IndexFunc(s.Jobs, func(j job.Job) bool { return j.Name == name })]
	}
	for _, r := range s.Running {
		if r.Spec == nil {
			r.Spec = named(r.Job)
		}
		w.Running = append(w.Running, oracle.Instance{Job: r.Spec, Node: r.Node, Devices: r.Devices, Share: r.NodeShare, Lost: r.Lost})
	}
	for _, r := range s.Reservations {
		holder := h.ReservedSpec(r.Nodes[0])
		w.Reservations = append(w.Reservations, oracle.Reservation{Job: holder, Nodes: r.Nodes})
	}
	return w
}

func isReady(in report.Instance) bool {
	return in.State == report.Pending && !isHeldBack(in) && in.Cause != report.CauseBackoff && !slices.Contains([]string{"restart", "it star"}, (in.Reason + "       ")[:7])
}

// checkWorld holds that nothing waits that could be placed, and that no node is overcommitted.
func (h *history) checkWorld() {
	world, live := h.world(), h.instances(cluster.InstanceQuery{LiveOnly: true})
	active := &oracle.World{Nodes: world.Nodes}
	for _, in := range live {
		if in.Node != "" {
			active.Running = append(active.Running, oracle.Instance{Job: h.specOf(in), Node: in.Node, Devices: in.Devices, Share: in.NodeShare})
		}
		if !isReady(in) || h.AvoidsAny() {
			continue
		}
		j, bound := h.job(in.Job), *world
		// Only the reservations of the jobs before it bind it.
		bound.Reservations = slices.DeleteFunc(slices.Clone(world.Reservations), func(r oracle.Reservation) bool {
			holder := h.job(r.Job.Name)
			h.seen["reservation"]++
			if h.specOf(in).Preemptible != r.Job.Preemptible {
				return true // it outranks the holder, or will give way to it
			}
			order := stdcmp.Or(j.Spec.Priority-holder.Spec.Priority, len(holder.ID)-len(j.ID), stdcmp.Compare(holder.ID, j.ID))
			return order > 0 || order == 0 && j.Version == 1
		})
		if placed := bound.Place(h.specOf(in), j.Waiting, false); placed != nil || in.Reason == "" {
			h.t.Fatalf("%s/%d waits (%s), but could go to %v\n%+v", in.Job, in.Index, in.Reason, placed, h.specOf(in))
		}
		h.checkCannotEvict(&bound, in, j.Waiting)
		h.seen["waiting"]++
	}
	for i := range active.Nodes {
		if what := active.Overcommitted(&active.Nodes[i]); what != "" {
			h.t.Fatalf("%s has given out too much %s", active.Nodes[i].ID, what)
		}
	}
}

// checkInstances holds that final states stay, that nothing moves, and that
// work which may not be repeated is neither repeated nor stopped unasked.
func (h *history) checkInstances(before []report.Instance) {
	was := map[string]report.Instance{}
	for _, in := range before {
		was[in.ID] = in
	}
	latest := map[string]int{}
	for _, in := range h.instances(cluster.InstanceQuery{}) {
		old, spec := was[in.ID], h.specOf(in)
		if old.State.Final() && old.State != in.State || old.Node != "" && old.Node != in.Node {
			h.t.Fatalf("%+v became %+v", old, in)
		}
		h.checkDevices(old, in)
		if in.State == report.Lost {
			h.seen["LOST"]++
		}
		slot := fmt.Sprint(in.JobID, "/", in.Index)
		if !in.State.Final() && !in.Stopping {
			if latest[slot]++; latest[slot] > 2 || latest[slot] > 1 && spec.Restart != job.RestartAlways {
				h.t.Fatalf("%s/%d has %d live instances", in.Job, in.Index, latest[slot])
			}
		}
		if in.Cause == report.CausePreempted {
			if !spec.Preemptible || old.State == report.Unknown && !old.Stopping && in.State == report.Unknown {
				h.t.Fatalf("%+v was preempted", in)
			}
			h.seen["preemption"]++
			h.final[in.JobID] = in.State
		}
		if _, wasPreempted := h.final[in.JobID]; spec.Restart != job.RestartNever || wasPreempted && spec.Preemptible {
			continue
		}
		stopped := func(in report.Instance) bool { return in.Stopping || in.State == report.Stopped }
		if stopped(in) && !stopped(old) && old.Node != "" && !h.mayStop[in.Job] && !h.forced && !spec.IsGang() && spec.TimeLimit == 0 {
			h.t.Fatalf("%s/%d was stopped unasked: %s", in.Job, in.Index, in.Reason)
		}
		if key := fmt.Sprint(slot, "/", in.Version); old.ID == "" && !spec.Hold && !h.sweeps.mayRunAgain(in, spec) {
			if _, again := h.final[key]; again {
				h.t.Fatalf("%s/%d was made again", in.Job, in.Index)
			}
			h.final[key] = in.State
		}
	}
}

// checkDevices holds that only work which had a device before its cordon has it after.
func (h *history) checkDevices(old, in report.Instance) {
	if len(in.Devices) == 0 || in.State.Final() {
		return
	}
	n, err := h.Node(in.Node)
	h.must(err)
	for resource, names := range in.Devices {
		if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(n.CordonedDevices[resource], name) }) {
			continue
		}
		if old.Node == "" {
			h.t.Fatalf("%+v got a device among the cordoned %v", in, n.CordonedDevices)
		}
		h.seen["work on a cordoned device"]++
	}
}
