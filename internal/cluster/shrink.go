package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/sched/placement"
)

// A shrink stops the indexes that a job has too many of, a batch at a time.
//
// Those that have no node go first, then those on silent nodes, then those that are
// in doubt, and then one by one the instance whose going leaves the best spread. They are listed once, in slices,
// and any that has ended by its turn is passed over.
type shrink struct {
	idle  []*instance
	crowd *placement.Crowd[*instance]
	// others has, by index, the live instances that do not stand for it.
	others map[int][]*instance
	// seen is the last instance id that the listing has reached, and isListed is set once it is complete.
	seen     uint64
	isListed bool
}

// shrinkSome stops a batch of the job's surplus, and reports whether that was all.
func (l *lifecycle) shrinkSome(a *adjustment, slice Slice) bool {
	j, s := a.job, &a.shrink
	if j.Surplus == 0 || !j.isLive() {
		return true
	}
	wasListed := s.isListed
	if !wasListed && !l.listSome(j, s, slice) {
		return false
	}
	batch := s.take(min(j.Surplus, 1+int(l.config.SliceEffort/(2*editEffort))))
	if len(batch) == 0 && wasListed {
		*s = shrink{} // those that are left were launched since
		return false
	}
	l.editJob(j, func() {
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
		l.stop(in, ByScaling, reason)
	}
	return j.Surplus == 0
}

// listSome goes on with the listing, and reports whether it is complete.
func (l *lifecycle) listSome(j *jobState, s *shrink, slice Slice) bool {
	if s.crowd == nil {
		s.crowd = placement.NewCrowd[*instance](l.engine, j.current().request(), false)
		s.others = map[int][]*instance{}
	}
	l.meter.Checkpoint()
	if !l.visitSome(j, &s.seen, slice, s.list) || !s.crowd.Arrange(slice.Over) {
		return false
	}
	slices.SortFunc(s.idle, func(a, b *instance) int { return cmp.Or(a.worth()-b.worth(), b.Index-a.Index) })
	s.isListed = true
	return true
}

// isInDoubt reports whether an instance has stopped serving, has yet to prove itself in an added index, or is of a version that has failed.
func (in *instance) isInDoubt() bool {
	j := in.job()
	return in.Readiness == Unready || in.Role == Newcomer || j.Rollout.isRollingBack() && in.version != j.current()
}

// worth orders the idle, the first to go first.
func (in *instance) worth() int {
	switch in.Phase {
	case Waiting:
		return 0
	case Silent:
		return 1
	}
	return 2
}

func (s *shrink) list(in *instance) {
	switch {
	case in.hasEnded():
		return
	case !in.standsForIndex():
		s.others[in.Index] = append(s.others[in.Index], in)
	case in.Phase == Waiting || in.Phase == Silent || in.isInDoubt():
		s.idle = append(s.idle, in)
	default:
		s.crowd.Add(in, in.allocation(), in.Index)
		return
	}
	// It is leaving, or goes before any that runs, so it must not count towards the spread.
	if in.allocation().Placed() {
		s.crowd.Discount(in.allocation())
	}
}

// take gives the next instances to go, up to a count.
func (s *shrink) take(count int) (batch []*instance) {
	for len(batch) < count {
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
