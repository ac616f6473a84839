package cluster_test

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// sweepOracle is what a history has to remember to hold throttles, retries and parents to their promises.
type sweepOracle struct {
	// parents has, for "ID/VERSION", the ids that its names meant when it was submitted.
	parents map[string][]string
	// ended has the jobs that have been seen to end, and whether in success.
	ended map[string]bool
	// retried counts the retries that were asked for, by job id.
	retried map[string]int
	// tries counts the processes of each "ID/VERSION/INDEX".
	tries map[string]int
}

func newSweepOracle() *sweepOracle {
	return &sweepOracle{parents: map[string][]string{}, ended: map[string]bool{}, retried: map[string]int{}, tries: map[string]int{}}
}

func isHeldBack(in report.Instance) bool {
	return in.Cause == report.CauseThrottled || in.Cause == report.CauseParents
}

// mayRunAgain is true after a retry, and for a dependant, whose instances may have been made before without running.
func (o *sweepOracle) mayRunAgain(in report.Instance, spec *job.Job) bool {
	return o != nil && (o.retried[in.JobID] > 0 || spec.HasParents())
}

func (h *history) makeSweep(j *job.Job) {
	d := h.dice
	if h.sweeps == nil {
		return
	}
	if d.OneIn(2) {
		j.Restart, j.Hold, j.Command = job.RestartNever, false, []string{"work"}
		j.Affinities, j.Limits = nil, nil
	}
	if j.Restart != job.RestartAlways && d.OneIn(2) {
		j.Restart, j.Retries = "", 1+d.IntN(2)
	}
	if j.Restart != job.RestartAlways && !j.IsGang() {
		j.MaxRunning = d.IntN(3)
		if !j.Hold && d.OneIn(4) {
			j.Count, j.Indexes = 0, "1,4-5"
		}
	}
	if d.OneIn(3) {
		j.After = []string{h.anyName()}
	}
	if d.OneIn(6) {
		j.AfterAny = []string{h.anyName()}
	}
}

// noteParents is also called in dry runs, whose ids the real run gives out again.
func (h *history) noteParents(answer report.Submission) {
	j := answer.Job
	if h.sweeps == nil || answer.Outcome == report.Attached || answer.Outcome == report.Updated {
		return
	}
	var ids []string
	for _, name := range slices.Concat(j.Spec.After, j.Spec.AfterAny) {
		ids = append(ids, h.job(name).ID)
	}
	h.sweeps.parents[fmt.Sprint(j.ID, "/", j.Version)] = ids
}

func (h *history) changeSweep(name string, before []report.Instance) {
	d := h.dice
	running := slices.DeleteFunc(slices.Clone(before), func(in report.Instance) bool { return in.State != report.Running })
	switch roll := d.IntN(6); {
	case roll == 0:
		most := d.IntN(3)
		h.command(fmt.Sprint("throttle ", name, " ", most), func() error { return h.SetMaxRunning(admin, name, most) })
	case roll < 3:
		var id string
		h.command("retry "+name, func() error {
			answer, err := h.Retry(admin, name)
			id = answer.Job.ID
			return err
		})
		if id != "" {
			h.seen["retry"]++
			h.sweeps.retried[id]++
		}
	case len(running) > 0:
		in, code := oracle.Pick(d, running...), oracle.Pick(d, 0, 0, 1)
		h.note("%s/%d (%s) exits %d", in.Job, in.Index, in.ID, code)
		h.exitInstance(in, code)
	default:
		h.note("agents obey")
		h.obey()
	}
}

func (h *history) checkSweeps(before []report.Instance) {
	o := h.sweeps
	if o == nil {
		return
	}
	jobs, _ := h.Jobs(admin, false, nil, cluster.Page{})
	byID := map[string]report.Job{}
	for _, j := range jobs {
		byID[j.ID] = j
		if j.State.Final() {
			o.ended[j.ID] = j.State == report.Succeeded
		}
		if j.Cause == report.CauseParentFailed {
			h.seen["parent failed"]++
		}
	}
	was := map[string]report.Instance{}
	for _, in := range before {
		was[in.ID] = in
	}
	for _, in := range h.instances(cluster.InstanceQuery{}) {
		j, old := byID[in.JobID], was[in.ID]
		if isHeldBack(in) && !h.Busy() {
			h.checkHeldBack(in, j, byID)
		}
		if in.Node != "" && old.Node == "" {
			h.checkStart(old, in, j, byID)
		}
	}
}

// checkHeldBack holds that nothing is kept out of the queue without need.
func (h *history) checkHeldBack(in report.Instance, j report.Job, byID map[string]report.Job) {
	isLive := func(id string) bool { return byID[id].ID != "" && !byID[id].State.Final() }
	if in.Cause == report.CauseParents {
		if !slices.ContainsFunc(h.sweeps.parents[fmt.Sprint(j.ID, "/", j.Version)], isLive) {
			h.t.Fatalf("%+v waits, and none of its parents is live", in)
		}
		return
	}
	h.seen["throttled"]++
	others := slices.DeleteFunc(h.live(cluster.ByID(j.ID)), func(in report.Instance) bool { return isHeldBack(in) || in.Cause == report.CauseBackoff })
	if j.Spec.MaxRunning == 0 || len(others) < j.Spec.MaxRunning {
		h.t.Fatalf("%+v is throttled at %d, behind only %+v", in, j.Spec.MaxRunning, others)
	}
}

func (h *history) checkStart(old, in report.Instance, j report.Job, byID map[string]report.Job) {
	o, spec, version := h.sweeps, h.specOf(in), fmt.Sprint(in.JobID, "/", in.Version)
	// What was given a place before the throttle was lowered may start.
	if most := j.Spec.MaxRunning; most > 0 && j.Active > most && old.Cause != report.CausePreempting {
		h.t.Fatalf("%+v makes %d run, past the throttle of %d", in, j.Active, most)
	}
	for at, id := range o.parents[version] {
		succeeded, hasEnded := o.ended[id]
		if _, isKept := byID[id]; isKept && (!hasEnded || at < len(spec.After) && !succeeded) {
			h.t.Fatalf("%+v starts, and its parent is %+v", in, byID[id])
		}
		h.seen["start after parent"]++
	}
	if spec.Retries == 0 || spec.Preemptible {
		return
	}
	slot := fmt.Sprint(version, "/", in.Index)
	o.tries[slot]++
	if o.tries[slot] > (spec.Retries+1)*(o.retried[in.JobID]+1) && !spec.Hold {
		h.t.Fatalf("%+v is try number %d", in, o.tries[slot])
	}
	if o.tries[slot] > 1 {
		h.seen["try again"]++
	}
}
