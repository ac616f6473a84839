package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

type invariant string

const (
	nothingLost invariant = "no acknowledged change is lost"
	startsOnce  invariant = "no instance starts twice"
	fits        invariant = "no node is overcommitted"
	withinCaps  invariant = "no owner runs more than their cap"
	settles     invariant = "all settles once faults stop"
)

type violation struct {
	invariant invariant
	how       string
}

func (w *world) violate(i invariant, format string, args ...any) {
	w.verdict = cmp.Or(w.verdict, &violation{i, fmt.Sprintf(format, args...)})
}

// checkStart judges by the processes that run, not by the cluster's account of them.
func (n *node) checkStart(id string, task *agentv1.Task) {
	names := []string{"instance " + id}
	if task.GetJob().GetCommand()[0] == once && !task.GetJob().GetPreemptible() {
		names = append(names, fmt.Sprint(task.GetClaim().GetJob(), "/", task.GetClaim().GetIndex()))
	}
	for _, name := range names {
		if n.started[name] {
			n.violate(startsOnce, "%s starts again on %s", name, n.name)
		}
		n.started[name] = true
	}
	n.checkSweep(task)
	n.checkCap(task)
	cpu, gpus := int64(0), 0
	for _, running := range n.running {
		cpu += running.GetClaim().GetCpuMillis()
		gpus += len(running.GetClaim().GetDevices()["gpu"].GetNames())
	}
	if cpu > nodeCPU || gpus > 1 {
		n.violate(fits, "with %s, %s runs %dm of CPU and %d users of its GPU", id, n.name, cpu, gpus)
	}
}

// view is a cluster as one read saw it.
type view struct {
	nodes     []report.Node
	jobs      []report.Job
	instances []report.Instance
	victims   []victim
}

// audit reads through whichever server claims to lead. An answer must keep
// every promise made before the question. then may be nil.
func (w *world) audit(then func(view)) {
	s, promises := w.dial(), w.callers.promises
	if s == nil {
		return
	}
	var seen view
	var broken error
	s.do(func(c *cluster.Cluster) error {
		for _, kept := range promises {
			broken = cmp.Or(broken, kept(c))
		}
		broken = cmp.Or(broken, checkOrder(c))
		seen.nodes, _, _ = c.Nodes("", cluster.Page{})
		seen.victims = victimsOf(c)
		if then != nil {
			seen.jobs, _ = c.Jobs(admin, true, nil, cluster.Page{})
			seen.instances, _, _ = c.Instances(admin, cluster.InstanceQuery{LiveOnly: true}, cluster.Page{})
		}
		return nil
	}, func(err error) {
		if err != nil {
			return
		}
		if w.note("audit", s.name, len(promises)); broken != nil {
			w.violate(nothingLost, "%s: %v", s.name, broken)
		}
		for _, n := range seen.nodes {
			if n.Used.CPU > n.Capacity.CPU || n.Used.GPU > n.Capacity.GPU {
				w.violate(fits, "%s has given out %s", n.ID, n.Used)
			}
		}
		w.checkVictims(seen.victims)
		if then != nil {
			then(seen)
		}
	})
}

// calm ends the faults, and waits for all to settle.
func (w *world) calm() {
	w.note("calm")
	w.stormy = false
	why, uncordoned := errors.New("no server answers every caller"), false
	w.every(time.Second, func() {
		switch {
		case w.callers.waiting > 0:
		case !uncordoned:
			uncordoned = true
			for _, n := range w.nodes {
				w.ask("uncordon", func(c *cluster.Cluster) (string, error) { return "", c.Cordon(admin, []string{n.name}, false) }, nil)
			}
		default:
			w.audit(func(v view) { why = w.unsettled(v); w.settled = why == nil })
		}
	})
	w.after(calmTime, func() { w.violate(settles, "%v", why) })
}

// unsettled is nil if only services are live, each at its count, and what the
// cluster has on each node is what runs there.
func (w *world) unsettled(v view) error {
	for _, j := range v.jobs {
		if j.Spec.Hold || j.Spec.Command[0] != serve || j.Waiting > 0 || j.Active != j.Count {
			return fmt.Errorf("%s is %s, with %d waiting and %d active of %d: %s", j.Name, j.State, j.Waiting, j.Active, j.Count, j.Reason)
		}
	}
	if err := w.apiUnsettled(v); err != nil {
		return err
	}
	if len(v.nodes) != len(w.nodes) {
		return errors.New("a node has not joined")
	}
	for i, n := range w.nodes {
		here := slices.DeleteFunc(slices.Clone(v.instances), func(in report.Instance) bool { return in.Node != n.name })
		cpu := int64(0)
		for _, in := range here {
			cpu += n.running[in.ID].GetClaim().GetCpuMillis()
			if in.State != report.Running || in.Stopping || n.running[in.ID] == nil {
				return fmt.Errorf("instance %s is %s on %s, where its running is %t: %s", in.ID, in.State, n.name, n.running[in.ID] != nil, in.Reason)
			}
		}
		if seen := v.nodes[i]; seen.State != report.Up || len(here) != len(n.running) || seen.Used.CPU != cpu {
			return fmt.Errorf("%s is %s with %d instances and %s in use, and runs %d", n.name, seen.State, len(here), seen.Used, len(n.running))
		}
	}
	return nil
}
