package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
)

// A shrink stops the indexes that a job has too many of, a batch at a time. The job's
// Surplus is stored with its new count, so a restart goes on where this left off.
//
// Those that have no node go first, then those on silent nodes, and then one by one
// the instance whose going leaves the best spread. They are listed once, and any
// that has ended by its turn is passed over.
type shrink struct {
	job   *jobState
	idle  []*instance
	crowd *placement.Crowd[*instance]
	// others has, by index, the live instances that do not stand for it.
	others map[int][]*instance
}

// startShrink stops a first batch of j's surplus, which is nearly always all of it.
func (w *worker) startShrink(j *jobState) {
	w.todo.shrinks = slices.DeleteFunc(w.todo.shrinks, func(s *shrink) bool { return s.job == j })
	w.shrinkOnce(&shrink{job: j})
}

// shrinkNext gives the next shrinking job its turn, and reports whether there was one.
func (w *worker) shrinkNext() bool {
	if len(w.todo.shrinks) == 0 {
		return false
	}
	s := w.todo.shrinks[0]
	w.todo.shrinks = w.todo.shrinks[1:]
	w.shrinkOnce(s)
	return true
}

func (w *worker) shrinkOnce(s *shrink) {
	j := s.job
	if j.Surplus == 0 || !j.isLive() {
		return
	}
	size := min(j.Surplus, 1+int(w.config.SliceEffort/(2*editEffort)))
	batch := s.take(size)
	if len(batch) == 0 {
		w.listForShrink(s)
		batch = s.take(size)
	}
	w.editJob(j, func() {
		j.Surplus -= len(batch)
		if len(batch) == 0 {
			j.Surplus = 0 // the rest have finished
		}
	})
	for _, in := range batch {
		batch = append(batch, s.others[in.Index]...)
	}
	slices.SortFunc(batch, func(a, b *instance) int { return cmp.Compare(a.ID, b.ID) })
	reason := fmt.Sprintf("scaled down to %d", j.Count)
	for _, in := range batch {
		w.stop(in, ByScaling, reason)
	}
	if j.Surplus > 0 {
		w.todo.shrinks = append(w.todo.shrinks, s)
	}
}

func (w *worker) listForShrink(s *shrink) {
	j := s.job
	w.meter.Spend(scanEffort * j.instances.len())
	w.meter.Checkpoint()
	s.others = map[int][]*instance{}
	var running []*instance
	w.engine.Suppose(func() {
		for in := range j.live() {
			switch {
			case !in.standsForIndex():
				s.others[in.Index] = append(s.others[in.Index], in)
			case in.Phase == Waiting || in.Phase == Silent:
				s.idle = append(s.idle, in)
			default:
				running = append(running, in)
				continue
			}
			// It is leaving, or goes before any that runs, so it must not count towards the spread.
			if in.allocation().Placed() {
				w.engine.Remove(in.allocation())
			}
		}
		s.crowd = w.crowdOf(j, running, false)
	})
	slices.SortFunc(s.idle, func(a, b *instance) int { return cmp.Or(cmp.Compare(a.Phase, b.Phase), b.Index-a.Index) })
}

// take gives the next instances to go, up to a count.
func (s *shrink) take(count int) (batch []*instance) {
	for len(batch) < count && s.crowd != nil {
		var in *instance
		if len(s.idle) > 0 {
			in, s.idle = s.idle[0], s.idle[1:]
		} else if worst, ok := s.crowd.Pop(); ok {
			in = worst
			s.crowd.Leaves()
		} else {
			break
		}
		if in.standsForIndex() {
			batch = append(batch, in)
		}
	}
	return batch
}
