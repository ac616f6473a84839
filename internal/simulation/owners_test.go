package simulation

import (
	"fmt"
	"slices"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var users = []string{"ann", "bob"}

// The commands of the owner who has a cap have this argument, by which a node knows their processes.
const underCap, cpuCap = "under-cap", 3000

// ownerFor picks who submits a batch job. Only work that is never replaced goes
// under the cap, as the process of a silent node may outlive its instance.
func (w *world) ownerFor(j *job.Job) cluster.Caller {
	fitsCap := !j.Gang || j.Resources.CPU*int64(j.Count) <= cpuCap
	if j.Hold || j.Command[0] != once || !fitsCap || w.chance(0.3) {
		return pick(w, []cluster.Caller{admin, {Name: users[0]}, {Name: users[1]}})
	}
	j.Command = []string{once, underCap}
	by := cluster.Caller{Name: "capped"}
	if w.sabotage != noCaps {
		by.Caps.Resources = map[string]int64{"cpu": cpuCap}
	}
	return by
}

func (w *world) setShare(user string, share int) {
	change := cluster.OwnerChange{Name: user, Team: pick(w, []string{"vision", "speech"}), Share: &share}
	w.ask("set the share of "+user, func(c *cluster.Cluster) (string, error) { return "", c.SetOwner(admin.Name, change) }, nil)
}

// checkCap follows the start of a process, and judges by those that run.
func (w *world) checkCap(started *agentv1.Task) {
	isUnderCap := func(task *agentv1.Task) bool {
		return slices.Contains(task.GetJob().GetCommand(), underCap) && !task.GetJob().GetPreemptible()
	}
	if !isUnderCap(started) {
		return
	}
	cpu := int64(0)
	for _, n := range w.nodes {
		for _, task := range n.running {
			if isUnderCap(task) {
				cpu += task.GetClaim().GetCpuMillis()
			}
		}
	}
	if cpu == cpuCap {
		w.note("cap is reached")
	}
	if cpu > cpuCap {
		w.violate(withinCaps, "with %s, its owner runs %dm of CPU", started.GetClaim().GetJob(), cpu)
	}
}

// checkOrder holds that a cluster made from c's records has the same queue, unless it places or moves something as it loads.
func checkOrder(c *cluster.Cluster) (broken error) {
	if c.Busy() {
		return nil
	}
	order := func(c *cluster.Cluster) (jobs []string) {
		for _, entry := range c.Queue(admin, cluster.QueueQuery{}).Jobs {
			jobs = append(jobs, entry.Job)
		}
		return jobs
	}
	// A move makes an instance, and a preemption a claim, before either counts as placed.
	begun := func(c *cluster.Cluster) (count int) {
		instances, _, _ := c.Instances(admin, cluster.InstanceQuery{LiveOnly: true}, cluster.Page{})
		count = len(instances)
		for _, in := range instances {
			if in.Cause == report.CausePreempting {
				count++
			}
		}
		return count
	}
	want := order(c)
	_, err := c.Copy().Ask(func() bool { return false }, func(loaded *cluster.Cluster) {
		got := order(loaded)
		if loaded.Counts().Placed == 0 && begun(loaded) == begun(c) && !slices.Equal(got, want) {
			broken = fmt.Errorf("a restart would change the queue from %v to %v", want, got)
		}
	})
	if err != nil {
		return err
	}
	return broken
}
