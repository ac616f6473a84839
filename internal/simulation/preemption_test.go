package simulation

import (
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// That a claimant never runs beside its victim is the invariant fits, which goes by the nodes' own processes.
const givesWay invariant = "only preemptible work gives way, and it is queued again"

// makePreemptible also has a job take a GPU, so that it is often in the way.
func makePreemptible(j *job.Job) { j.Preemptible, j.Resources.GPU = true, 1000 }

// victim is an instance that was preempted, as one read saw it.
type victim struct {
	report.Instance
	job report.Job
	// isFollowed is set if its index has a later instance.
	isFollowed bool
}

func victimsOf(c *cluster.Cluster) (victims []victim) {
	instances, _, _ := c.Instances(admin, cluster.InstanceQuery{}, cluster.Page{})
	for _, in := range instances {
		for i, v := range victims {
			victims[i].isFollowed = v.isFollowed || v.JobID == in.JobID && v.Index == in.Index
		}
		if in.Cause == report.CausePreempted {
			j, _ := c.Job(admin, cluster.ByID(in.JobID))
			victims = append(victims, victim{Instance: in, job: j})
		}
	}
	return victims
}

func (w *world) checkVictims(victims []victim) {
	for _, v := range victims {
		w.note("victim is seen", v.ID)
		if !v.job.Spec.Preemptible {
			w.violate(givesWay, "%s/%d was %s", v.Job, v.Index, v.Reason)
		}
		if v.State == report.Stopped && !v.isFollowed {
			w.violate(givesWay, "%s/%d was %s, and nothing follows it", v.Job, v.Index, v.Reason)
		}
	}
}
