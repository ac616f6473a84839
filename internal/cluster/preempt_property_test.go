package cluster_test

import (
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// checkCannotEvict holds that a job which waits could not start if all that may be evicted were gone.
func (h *history) checkCannotEvict(world *oracle.World, in report.Instance, waiting int) {
	spec := h.specOf(in)
	if spec.Preemptible || spec.IsGang() && isRuleBound(world, spec) {
		return
	}
	isDown := func(r oracle.Instance) bool { return world.Node(r.Node).Down }
	cleared := world.Clone()
	cleared.Running = slices.DeleteFunc(cleared.Running, func(r oracle.Instance) bool {
		hasSilentPeer := slices.ContainsFunc(world.Running, func(peer oracle.Instance) bool { return peer.Job.Name == r.Job.Name && isDown(peer) })
		return r.Job.Preemptible && !r.Lost && !isDown(r) && (!r.Job.IsGang() || !hasSilentPeer)
	})
	if placed := cleared.Place(spec, waiting, false); placed != nil {
		h.t.Fatalf("%s/%d waits (%s), but could evict its way to %v\n%+v", in.Job, in.Index, in.Reason, placed, spec)
	}
}

// isRuleBound reports whether neighbours may matter to a job. Whether a gang fits then depends on the order of its choices.
func isRuleBound(world *oracle.World, j *job.Job) bool {
	hasMutual := func(r oracle.Instance) bool { return isMutual(r.Job) }
	return len(j.Affinities)+len(j.Limits)+len(j.Spread) > 0 || slices.ContainsFunc(world.Running, hasMutual)
}

func isMutual(j *job.Job) bool {
	for _, rule := range j.Affinities {
		if rule.Mutual {
			return true
		}
	}
	return slices.ContainsFunc(j.Limits, func(l job.Limit) bool { return l.Mutual })
}

// TestEvictionsAreEnoughAndNoMore fills a fleet, submits one more job, and holds what it stops to the oracle.
func TestEvictionsAreEnoughAndNoMore(t *testing.T) {
	seen := map[string]int{}
	for seed := range 10 * *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			h := &history{lab: newLab(t, cluster.Config{}), dice: oracle.NewDice(uint64(seed)), specs: map[string]*job.Job{}, seen: seen}
			for range 2 + h.dice.IntN(4) {
				h.joinAny()
			}
			for i := range 16 {
				h.submitOrStop(fmt.Sprint("j", i), i > 1)
				h.pass(time.Second)
			}
			h.checkEviction()
		})
	}
	for _, outcome := range []string{"eviction", "eviction by a gang", "eviction of a gang", "eviction of several", "fewest"} {
		if seen[outcome] == 0 && !t.Failed() {
			t.Errorf("no seed had the outcome %q, so it went untested: %v", outcome, seen)
		}
	}
	t.Log(seen)
}

func (h *history) plainJob(name string, preemptible bool) job.Job {
	j := h.dice.Job(name)
	j.Preemptible, j.PreferredAntiOtherLabels = preemptible, false
	if !h.dice.OneIn(3) {
		j.Affinities, j.Limits, j.Spread = nil, nil, nil
	}
	return j
}

func (h *history) submitJob(j job.Job) bool {
	answers, err := h.Submit(admin, []job.Job{j}, false)
	if err == nil {
		h.specs[answers[0].Job.ID+"/1"] = &answers[0].Job.Spec
	}
	return err == nil
}

// submitOrStop leaves nothing waiting.
func (h *history) submitOrStop(name string, preemptible bool) {
	if h.submitJob(h.plainJob(name, preemptible)) && h.job(name).Waiting > 0 {
		h.must(h.Stop(admin, name, nil))
	}
	h.obey()
}

func namesOf(stops []report.Affected) (names []string) {
	for _, s := range stops {
		names = append(names, fmt.Sprint(s.Job, "/", s.Index, " on ", s.Node))
	}
	slices.Sort(names)
	return names
}

func (h *history) checkEviction() {
	j := h.plainJob("claimant", false)
	if !j.IsGang() {
		j.Count = 1
	}
	before, world := h.instances(cluster.InstanceQuery{LiveOnly: true}), h.world()
	offline, err := cluster.FromSnapshot(h.Snapshot())
	h.must(err)
	plan, _ := h.Plan(admin, []job.Job{j}, fleet.WhatIf{})
	offlinePlan, _ := offline.Plan(admin, []job.Job{j}, fleet.WhatIf{})
	x, _ := h.Explain(admin, cluster.Question{Job: &j})
	if !h.submitJob(j) {
		return
	}
	h.obey()

	// victims has what each eviction stopped: an instance, or a gang.
	var stops []report.Affected
	victims := map[string][]report.Instance{}
	for _, was := range before {
		in, err := h.Instance(admin, was.ID)
		h.must(err)
		if in.State == report.Running {
			continue
		}
		if !h.specOf(in).Preemptible || in.Cause != report.CausePreempted {
			h.t.Fatalf("%+v was stopped", in)
		}
		key := in.ID
		if h.specOf(in).IsGang() {
			key = in.Job
			h.seen["eviction of a gang"]++
		}
		stops, victims[key] = append(stops, report.Affected{Job: in.Job, Index: in.Index, Node: in.Node}), append(victims[key], in)
		if now := h.job(in.Job); now.Waiting+now.Active != now.Count {
			h.t.Fatalf("%+v was not queued again: %+v", in, now)
		}
	}
	h.same("the plan's stops differ", namesOf(stops), namesOf(plan.Stops))
	h.same("the offline plan's stops differ", namesOf(stops), namesOf(offlinePlan.Stops))
	h.same("the explanation's stops differ", namesOf(stops), namesOf(x.Stops))
	claimants := h.live("claimant")
	if claimants[0].Node == "" {
		h.same("work was stopped in vain", []string(nil), namesOf(stops))
		h.checkCannotEvict(world, claimants[0], len(claimants))
		return
	}
	if len(stops) == 0 {
		return
	}
	h.seen["eviction"]++
	if len(claimants) > 1 {
		h.seen["eviction by a gang"]++
	}
	if len(victims) > 1 {
		h.seen["eviction of several"]++
	}
	if world.Place(&j, j.Count, true) != nil && (!j.IsGang() || j.Strategy != job.StrategyThrifty) {
		h.t.Fatalf("it evicted %v, and had room", stops)
	}
	// fits places the claimants on their nodes, with the victims gone but for one.
	fits := func(spared string) bool {
		trial := h.worldOf(world, before, func(in report.Instance) bool {
			return (victims[in.ID] != nil || victims[in.Job] != nil) && in.ID != spared && in.Job != spared
		})
		for _, in := range claimants {
			if trial.Broken(&j, trial.Node(in.Node), true) != "" {
				return false
			}
			trial.Running = append(trial.Running, oracle.Instance{Job: &j, Node: in.Node, Devices: trial.PickDevices(&j, trial.Node(in.Node))})
		}
		return true
	}
	if !fits("") {
		h.t.Fatalf("%+v started against its rules", claimants)
	}
	for key := range victims {
		if fits(key) {
			h.t.Fatalf("of %v, %s could have been spared", stops, key)
		}
	}
	if len(claimants) == 1 && !isRuleBound(world, &j) {
		h.checkFewest(world, before, &j, len(stops))
	}
}

// worldOf has the nodes of another world, and some instances.
func (h *history) worldOf(nodes *oracle.World, instances []report.Instance, isGone func(report.Instance) bool) *oracle.World {
	world := &oracle.World{Nodes: nodes.Nodes}
	for _, in := range instances {
		if !isGone(in) {
			world.Running = append(world.Running, oracle.Instance{Job: h.specOf(in), Node: in.Node, Devices: in.Devices, Share: in.NodeShare})
		}
	}
	return world
}

// checkFewest tries every set of the preemptible instances on each node that has few.
func (h *history) checkFewest(world *oracle.World, before []report.Instance, j *job.Job, stopped int) {
	for _, n := range world.Nodes {
		here := slices.DeleteFunc(slices.Clone(before), func(in report.Instance) bool { return in.Node != n.ID || !h.specOf(in).Preemptible })
		for set := uint(1); len(here) <= 7 && set < 1<<len(here); set++ {
			if bits.OnesCount(set) >= stopped {
				continue
			}
			trial := h.worldOf(world, before, func(in report.Instance) bool {
				for i, chosen := range here {
					if set&(1<<i) != 0 && (chosen.ID == in.ID || chosen.Job == in.Job && h.specOf(in).IsGang()) {
						return true
					}
				}
				return false
			})
			if fewer := len(before) - len(trial.Running); fewer < stopped && trial.Broken(j, &n, true) == "" {
				h.t.Fatalf("it stopped %d, and %d on %s would have done", stopped, fewer, n.ID)
			}
			h.seen["fewest"]++
		}
	}
}
