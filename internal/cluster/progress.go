package cluster

import (
	"slices"

	"github.com/berth/berth/internal/input/indexset"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// isKeptAtCount is true of services and held jobs, whose indexes are places to fill and not work to finish.
func isKeptAtCount(spec *compact.Job) bool { return spec.Restart == job.RestartAlways || spec.Hold }

// pickedBy is empty for a job that runs all the indexes below its count.
func pickedBy(indexes string) indexset.Set {
	if indexes == "" {
		return nil
	}
	set, _ := indexset.Parse(indexes, job.MaxCount)
	return set
}

func hasIndex(spec *compact.Job, index int) bool {
	return spec.Indexes == "" || pickedBy(spec.Indexes).Has(index)
}

func (j *JobRecord) isPicked(index int) bool { return len(j.Picked) == 0 || j.Picked.Has(index) }

// toldCount is the instance's BERTH_COUNT. One of a few picked indexes must take the same share of the work as in a whole run.
func (in *instance) toldCount() int {
	if spec := in.version.spec; spec.Indexes != "" {
		return spec.Count
	}
	return in.job().Count
}

// begin makes the record want all of a spec's indexes, with none done.
func (j *JobRecord) begin(spec *job.Job) {
	j.Count, j.NextIndex, j.Picked = spec.Count, spec.Count, pickedBy(spec.Indexes)
	if len(j.Picked) > 0 {
		j.Count, j.NextIndex = j.Picked.Len(), j.Picked.End()
	}
	j.Missing, j.MaxRunning, j.AwaitsParents = j.Count, spec.MaxRunning, spec.HasParents()
	j.Parallel = spec.Parallel
	j.Succeeded, j.FailedIndexes, j.StoppedIndexes = 0, nil, nil
	j.Result, j.Stopped, j.ParentFailed = Outcome{}, false, false
}

// recordIndex notes how an index has ended for good. One that a parent's failure has ended counts as failed.
func (l *ledger) recordIndex(in *instance) {
	j := in.job()
	if isKeptAtCount(in.version.spec) || in.version != j.current() && !in.version.recovered {
		return
	}
	l.editJob(j, func() {
		switch {
		case in.State() == report.Succeeded:
			j.Succeeded++
		case in.failed() || in.Stop == ByParent:
			l.addIndex(&j.FailedIndexes, in.Index)
		default:
			l.addIndex(&j.StoppedIndexes, in.Index)
		}
	})
}

// addIndex changes a set in place, as a copy for each end would cost a large job too much.
func (l *ledger) addIndex(set *indexset.Set, index int) {
	if set.Has(index) {
		return
	}
	if l.journal.Recording() {
		before := *set // which is what undoing the job's edit puts back
		l.journal.OnUndo(func() { before.Remove(index) })
	}
	set.Add(index)
}

// withMissing adds to a copy of set the indexes that are yet to be launched.
func (j *jobState) withMissing(set indexset.Set) indexset.Set {
	if j.Missing == 0 || isKeptAtCount(j.current().spec) {
		return set
	}
	set = slices.Clone(set)
	for index, left := j.GrowFrom, j.Missing; left > 0; index++ {
		if j.isPicked(index) {
			set.Add(index)
			left--
		}
	}
	return set
}

func (l *ledger) viewProgress(j *jobState) report.Progress {
	l.meter.Spend(len(j.FailedIndexes) + len(j.StoppedIndexes))
	p := report.Progress{Succeeded: j.Succeeded, Failed: j.FailedIndexes.Len(), Stopped: j.StoppedIndexes.Len()}
	if !j.isLive() {
		l.meter.Spend(20 * (p.Failed + p.Stopped))
		p.FailedIndexes, p.StoppedIndexes = j.FailedIndexes.String(), j.StoppedIndexes.String()
	}
	return p
}
