package berth

import (
	"context"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/berth/berth/bench/workload"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// batch is the number of requests between two flushes. The leader gathers about
// half of its clients' requests while the other half's are being committed.
const batch = workload.Clients / 2

var admin = cluster.Caller{Name: "admin", Admin: true}

// Cluster takes w through a fresh cluster as the leader does: each request is
// checked, queued, placed and recorded on its own, and changes are flushed in batches.
func Cluster(w *workload.Workload) (result workload.Result, err error) {
	c := cluster.New(cluster.Config{})
	c.Advance(time.Now())
	if err := c.AddNodes(admin, nil, nodesOf(w)); err != nil {
		return result, err
	}
	result.Placed = make(workload.Placements, len(w.Requests))
	if err := submit(c, w, 0, jobsOf(w.Requests[:w.Running]), result.Placed); err != nil {
		return result, err
	}
	jobs := jobsOf(w.Requests[w.Running:])
	result.Took = timed(w, "cluster", func() { err = submit(c, w, w.Running, jobs, result.Placed) })
	return result, err
}

func submit(c *cluster.Cluster, w *workload.Workload, first int, jobs []job.Job, placed workload.Placements) error {
	for from := 0; from < len(jobs); from += batch {
		c.Advance(time.Now())
		for i := from; i < min(from+batch, len(jobs)); i++ {
			for _, old := range w.Requests[first+i].Ends {
				if err := c.Stop(admin, w.Requests[old].Name, nil); err != nil {
					return err
				}
			}
			if _, err := c.Submit(admin, jobs[i:i+1], false); err != nil {
				return err
			}
		}
		// Jobs are numbered from 1, in the order that they came.
		for _, in := range c.Flush().Instances {
			placed[in.Job-1] = in.Node
		}
	}
	return nil
}

// Engine takes w through a fresh placement engine and nothing else.
func Engine(w *workload.Workload) (result workload.Result, _ error) {
	e := placement.New()
	for _, n := range nodesOf(w) {
		e.SetNode(n)
	}
	jobs := jobsOf(w.Requests)
	tenants, residents := make([]placement.Request, len(jobs)), make([]placement.Allocation, len(jobs))
	result.Placed = make(workload.Placements, len(jobs))
	place := func(from, to int) {
		for i := from; i < to; i++ {
			for _, old := range w.Requests[i].Ends {
				e.Remove(&residents[old])
			}
			if e.Init(&tenants[i], &jobs[i], placement.Submitter{}); e.Place(&residents[i], &tenants[i], placement.Options{}) {
				result.Placed[i] = residents[i].Node()
			}
		}
	}
	place(0, w.Running)
	result.Took = timed(w, "engine", func() { place(w.Running, len(jobs)) })
	return result, nil
}

// timed labels its span, so that a profile can leave out the setting up.
func timed(w *workload.Workload, layer string, span func()) (took time.Duration) {
	runtime.GC()
	pprof.Do(context.Background(), pprof.Labels("timed", layer, "workload", w.Name), func(context.Context) {
		began := time.Now()
		span()
		took = time.Since(began)
	})
	return took
}
