package cluster_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// makeService gives some of a history's jobs a probe, and has some replace several instances at once.
func (h *history) makeService(j *job.Job) {
	d := h.dice
	if !j.Hold && d.OneIn(3) {
		j.Ready, j.ReadyTimeout = "exec:true", oracle.Pick(d, 0, 20*time.Second)
	}
	if j.Restart == job.RestartAlways && !j.IsGang() {
		j.Parallel = oracle.Pick(d, 0, 0, 2, 5)
	}
}

// changeService has probes pass or fail, changes a live service a little, or rolls one back.
func (h *history) changeService(name string, instances []report.Instance) {
	d := h.dice
	jobs, _ := h.Jobs(admin, true, nil, cluster.Page{})
	services := slices.DeleteFunc(jobs, func(j report.Job) bool { return j.Spec.Restart != job.RestartAlways || j.Spec.HasParents() })
	switch roll := d.IntN(4); {
	case roll == 0 && len(services) > 0:
		spec := oracle.Pick(d, services...).Spec
		spec.Labels = append(slices.Clone(spec.Labels), fmt.Sprint("edit:", len(h.log)))
		h.submitAny(spec, false)
	case roll == 1:
		if len(services) > 0 {
			name = oracle.Pick(d, services...).Name
		}
		h.command("roll back "+name, func() error {
			_, err := h.Rollback(admin, name)
			if err == nil {
				h.seen["rollback by hand"]++
			}
			return err
		})
	default:
		for _, in := range instances {
			if in.State == report.Running && h.specOf(in).Ready != "" {
				passes := !d.OneIn(5)
				h.note("the probe of %s/%d (%s) passes: %v", in.Job, in.Index, in.ID, passes)
				h.probe(in, passes)
			}
		}
	}
}

func (h *history) passProbes() {
	for _, in := range h.instances(cluster.InstanceQuery{LiveOnly: true}) {
		if in.State == report.Running && !in.Ready && h.specOf(in).Ready != "" {
			h.probe(in, true)
		}
	}
}

func (h *history) isMovingAny() bool {
	jobs, _ := h.Jobs(admin, true, nil, cluster.Page{})
	return slices.ContainsFunc(jobs, func(j report.Job) bool {
		return j.Rollout != nil && (j.Rollout.State == report.RolloutRunning || j.Rollout.State == report.RolloutRollingBack)
	})
}

// checkEndpoints holds that a job's endpoints, its count of ready instances and the word that it is ready all agree with its instances.
func (h *history) checkEndpoints() {
	jobs, _ := h.Jobs(admin, true, nil, cluster.Page{})
	live := h.instances(cluster.InstanceQuery{LiveOnly: true})
	for _, j := range jobs {
		verdict, err := h.ReadyVerdict(admin, cluster.ByID(j.ID), 0)
		h.must(err)
		var ready []string
		counted := 0
		for _, in := range live {
			if in.JobID != j.ID {
				continue
			}
			h.seen[string(in.Cause)]++
			if in.Ready && (in.State != report.Running || in.Stopping) || verdict.Ready && !in.Stopping && (!in.Ready || in.Version != j.Version) {
				h.t.Fatalf("the verdict is %+v, with %+v", verdict, in)
			}
			if !in.Ready {
				continue
			}
			ready = append(ready, in.ID)
			if spec := h.specOf(in); spec.Restart == job.RestartAlways || spec.Hold || spec.Ready != "" || len(spec.Ports) > 0 {
				counted++
			}
		}
		var listed []string
		for _, e := range h.endpoints(cluster.ByID(j.ID)) {
			listed = append(listed, e.Instance)
			h.seen["endpoint"]++
		}
		if !slices.Equal(listed, ready) || j.Ready != counted {
			h.t.Fatalf("%s has the endpoints %v and counts %d, but %v are ready", j.Name, listed, j.Ready, ready)
		}
		if j.Cause == report.CauseRolledBack {
			h.seen[string(j.Cause)]++
		}
	}
}
