package cluster

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/input/indexset"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Scale changes a live job's count, and restarts nothing.
func (c *Cluster) Scale(by Caller, ref string, count int) error {
	j, err := c.ownJob(&by, ref)
	if err != nil {
		return err
	}
	name := j.Name
	switch {
	case count < 0 || count > job.MaxCount:
		return refusal.New(refusal.Invalid, "the count %d is not between 0 and the limit of %d", count, job.MaxCount)
	case !j.isLive() || j.Stopped || j.ParentFailed:
		return refusal.New(refusal.Conflict, "job %q has ended or is stopping; submit it again to run it", name)
	case j.current().recovered:
		return refusal.New(refusal.Conflict, "job %q was recovered after a restore, and its command is not known; stop instances with 'berth stop %[1]s/INDEX', or submit it again with --replace", name)
	case count > j.Count && by.Name == j.Owner && !by.Admin && !j.current().hasRightsOf(by.UnixUser, by.Admin):
		return refusal.New(refusal.Denied, "job %q runs with the account or the role of another token; submit it again with this one", name)
	case j.current().spec.Indexes != "":
		return refusal.New(refusal.Conflict, "job %q runs the indexes that it was given; stop one with 'berth stop %[1]s/INDEX', or submit more as another job", name)
	case j.current().spec.IsGang():
		return refusal.New(refusal.Conflict, "job %q is a gang, whose members know its size; submit it again with the new count", name)
	}
	if err := c.capsOf(&by).allowResources(j.current().spec.Whole()); err != nil && count > j.Count {
		return refusal.New(refusal.Denied, "job %q: %w", name, err)
	}
	if err := cmp.Or(c.checkWaiting(&by, count-j.Count), c.checkLive(count-j.Count)); err != nil {
		return err
	}
	c.record(report.Event{Actor: by.Name, Action: "job.scale", Job: name, Detail: fmt.Sprintf("from %d to %d", j.Count, count)})
	c.setCount(j, count)
	c.adjust(j, c.NewSlice())
	c.proceed()
	return nil
}

// standsForIndex reports whether an instance is the one by which its index goes on.
// An index has two live instances while it moves, and then that is the later.
func (in *instance) standsForIndex() bool {
	return !in.hasEnded() && !in.job().isDismissing() && in.Role != Predecessor && (in.Stop == NotStopped || in.Stop == ByPreemption || in.restarts() && in.Stop >= ByTimeLimit)
}

// indexesInUse has the indexes that go on, and those of which a new instance must wait for an old one to stop.
type indexesInUse struct{ taken, stopping indexset.Set }

func (l *ledger) indexesInUse(j *jobState) *indexesInUse {
	l.meter.Spend(scanEffort * j.instances.len())
	l.meter.Checkpoint()
	use := &indexesInUse{}
	for in := range j.live() {
		if in.Stop != NotStopped && in.version.spec.ReplaceAfter == job.Never {
			use.stopping.Add(in.Index)
		}
		if in.standsForIndex() {
			use.taken.Add(in.Index)
		}
	}
	return use
}

// setCount records how many instances a job lacks, or has too many of, at a new count.
func (l *lifecycle) setCount(j *jobState, count int) {
	const stopEffort = 3 * editEffort
	l.meter.Foresee(stopEffort * max(int(j.active)-count, 0))
	if len(j.Picked) > 0 {
		l.adjust(j, l.endless()) // the rest of a retry
	}
	more, from := count-(j.Count+j.Surplus-j.Missing), j.NextIndex
	if j.Missing > 0 {
		from = j.GrowFrom
	}
	// A service is kept at its count. Other work counts its finished indexes too, and never runs one again.
	if isKeptAtCount(j.current().spec) {
		more, from = count-l.indexesInUse(j).taken.Len(), 0
	}
	l.editJob(j, func() {
		j.Gated = j.Gated && j.Missing > 0
		j.Count, j.Missing, j.Surplus, j.GrowFrom = count, max(more, 0), max(-more, 0), from
		j.NextIndex = max(j.NextIndex, from+j.Missing)
	})
	l.noteEnding(j)
}

// growSome launches missing instances, and reports whether that was all.
func (l *lifecycle) growSome(a *adjustment, slice Slice) bool {
	if a.job.Missing > 0 && a.indexes == nil && (len(a.job.Picked) == 0 || a.job.Gated) && a.job.waiting+a.job.active > 0 {
		a.indexes = l.indexesInUse(a.job)
	}
	l.launchMissing(a.job, a.indexes, ForNode, slice)
	return a.job.Missing == 0
}

// launchMissing launches at least one, if any is missing. use is nil if no index is in use.
func (l *lifecycle) launchMissing(j *jobState, use *indexesInUse, wait Wait, slice Slice) {
	if j.Missing == 0 {
		return
	}
	if use == nil {
		use = &indexesInUse{}
	}
	missing, index := j.Missing, j.GrowFrom
	for ; missing > 0 && (missing == j.Missing || !slice.Over()); index++ {
		if !j.isPicked(index) || len(j.Picked) == 0 && use.taken.Has(index) {
			continue
		}
		isGated := j.Gated && j.stopping > 0 || use.stopping.Has(index)
		l.launch(j.current(), InstanceRecord{Index: index, Wait: max(wait, waitIf(isGated, ForPredecessors)), Role: j.roleOfNew()})
		missing--
	}
	l.editJob(j, func() {
		j.Missing, j.GrowFrom, j.NextIndex = missing, index, max(j.NextIndex, index)
		if missing == 0 {
			j.GrowFrom, j.Gated, j.Picked = 0, false, nil
		}
	})
}
