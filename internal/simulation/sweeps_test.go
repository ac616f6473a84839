package simulation

import (
	"fmt"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
)

const (
	withinThrottle invariant = "no job runs more than its maxRunning"
	afterParent    invariant = "no job starts before its parent has succeeded"
	withinRetries  invariant = "no index is tried more often than its retries allow"
)

// sweeps is what the nodes have seen of jobs' processes.
type sweeps struct {
	// parent is the latest job that others may wait for, and counts has the size of each such.
	parent string
	counts map[string]int
	// tries and succeeded are by "JOB/INDEX".
	tries     map[string]int
	succeeded map[string]bool
}

// makeSweep gives some batch jobs a throttle, retries or a parent. Only work that is never replaced
// is throttled, as the process of a silent node may outlive its instance.
func (w *world) makeSweep(j *job.Job) {
	s := &w.sweeps
	if s.counts == nil {
		s.counts, s.tries, s.succeeded = map[string]int{}, map[string]int{}, map[string]bool{}
	}
	switch {
	case j.Hold:
		return
	case j.Command[0] == compute && w.chance(0.6):
		j.Retries = 1
	case j.Command[0] == once && !j.Gang && w.chance(0.5):
		j.MaxRunning = 1
	}
	if s.parent != "" && w.chance(0.3) {
		j.After = []string{s.parent}
	}
	s.parent, s.counts[j.Name] = j.Name, j.Count
}

// sabotageSweep keeps asking, behind the owner's back, for what the job's spec forbids.
func (w *world) sabotageSweep(j job.Job) {
	var change func(*cluster.Cluster) (string, error)
	switch {
	case w.sabotage == noThrottle && j.MaxRunning > 0:
		change = func(c *cluster.Cluster) (string, error) { return "", c.SetMaxRunning(admin, j.Name, 0) }
	case w.sabotage == retryUnasked && j.Retries > 0:
		change = func(c *cluster.Cluster) (string, error) {
			_, err := c.Retry(admin, j.Name)
			return "", err
		}
	default:
		return
	}
	for delay := time.Second; delay < time.Minute; delay *= 2 {
		w.after(delay, func() { w.ask(string(w.sabotage), change, nil) })
	}
}

func slotOf(task *agentv1.Task) string {
	return fmt.Sprint(task.GetClaim().GetJob(), "/", task.GetClaim().GetIndex())
}

func (w *world) noteSweepEnd(task *agentv1.Task, outcome supervisor.Outcome) {
	if w.sweeps.succeeded != nil && outcome.ExitCode != nil && *outcome.ExitCode == 0 {
		w.sweeps.succeeded[slotOf(task)] = true
	}
}

// checkSweep follows the start of a process, and judges by those that run and have run.
func (w *world) checkSweep(started *agentv1.Task) {
	s, spec, name := &w.sweeps, started.GetJob(), started.GetClaim().GetJob()
	for _, parent := range spec.GetAfter() {
		w.note("dependant starts")
		for index := range s.counts[parent] {
			if !s.succeeded[fmt.Sprint(parent, "/", index)] {
				w.violate(afterParent, "%s starts before %s/%d has succeeded", name, parent, index)
			}
		}
	}
	if most := int(spec.GetRetries()) + 1; most > 1 && !spec.GetPreemptible() {
		slot := slotOf(started)
		if s.tries[slot]++; s.tries[slot] == most {
			w.note("last try starts")
		} else if s.tries[slot] > most {
			w.violate(withinRetries, "%s starts %d times", slot, s.tries[slot])
		}
	}
	running := int32(0)
	for _, n := range w.nodes {
		for _, task := range n.running {
			if task.GetClaim().GetJob() == name {
				running++
			}
		}
	}
	if most := spec.GetMaxRunning(); running == most {
		w.note("throttle is reached")
	} else if most > 0 && running > most {
		w.violate(withinThrottle, "%s runs %d processes", name, running)
	}
}
