package cluster

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/compact"
)

// mostHistoryBytes bounds, roughly, the finished instances and each log of events,
// whatever their number.
const mostHistoryBytes = 128 << 20

// history holds finished instances and events, oldest first.
type history struct {
	finished []*instance
	// The events of work are kept apart, so that a flood of jobs pushes no change out.
	changes, work eventLog
	// bare has ended jobs whose instances were all forgotten before they ended, or that others still needed then.
	bare          []*jobState
	finishedBytes int
	// batchNames has the names that the open batch keeps, or is nil. Its jobs may have any other as a parent, so none is forgotten meanwhile.
	batchNames map[string]bool
}

// list follows an instance into the history (1), or out of it (-1). Out is nearly
// always an undo, and the instance is then the last.
func (h *history) list(in *instance, sign int32) {
	if sign > 0 {
		in.weight = in.weigh()
		h.finishedBytes += int(in.weight)
		h.finished = append(h.finished, in)
		return
	}
	h.finishedBytes -= int(in.weight)
	at := len(h.finished) - 1
	for h.finished[at] != in {
		at--
	}
	h.finished = slices.Delete(h.finished, at, at+1)
}

// weigh gives about the bytes that keeping an instance takes. The first index answers for the spec.
func (in *instance) weigh() int32 {
	text := len(in.Reason) + len(in.ProbeSays)
	if in.Index > 0 {
		return int32(text)
	}
	return int32(text + in.version.request().ShapeBytes() + textBytes(in.version.spec))
}

func textBytes(spec *compact.Job) (size int) {
	for _, list := range [...][]string{spec.Command, spec.Labels, spec.After, spec.AfterAny} {
		for _, text := range list {
			size += len(text)
		}
	}
	if image := spec.Image; image != nil {
		size += len(image.Name) + len(image.Login.Password) + len(image.Login.IdentityToken) + len(image.Login.RegistryToken)
		for _, mount := range image.Mounts {
			size += len(mount)
		}
	}
	for name, value := range spec.Env {
		size += len(name) + len(value)
	}
	return size
}

// oldest says when the first thing in the history will be too old, or 0.
func (h *history) oldest(keep time.Duration) (due Instant) {
	if len(h.finished) > 0 {
		due = h.finished[0].Ended.add(keep)
	}
	return earlier(due, earlier(h.changes.oldest(keep), h.work.oldest(keep)))
}

// forgetOld keeps the history within its age, count and size. After a long stop all of it
// may be too old at once, so it leaves what is past one slice of that to be due again.
func (l *ledger) forgetOld() {
	h, cutoff := &l.history, l.now.add(-l.config.KeepFor)
	due, slice := 0, l.NewSlice()
	for _, in := range h.finished {
		isExcess := len(h.finished)-due > l.config.KeepInstances || h.finishedBytes > mostHistoryBytes
		if !isExcess && (in.Ended > cutoff || slice.Over()) {
			break
		}
		l.meter.Spend(editEffort / 4)
		h.finishedBytes -= int(in.weight)
		due++
	}
	l.forget(h.finished[:due])
	clear(h.finished[:due])
	h.finished = h.finished[due:]
	for len(h.bare) > 0 && h.batchNames == nil {
		j := h.bare[0]
		h.bare = withoutFirst(h.bare)
		if j.isBare() && l.jobs.get(j.ID) == j {
			l.forgetBare(j)
		}
	}
	l.forgetOldEvents(&h.changes, cutoff)
	l.forgetOldEvents(&h.work, cutoff)
}

// forget goes over the instances in several short loops. They and their jobs have long
// left the processor's caches, and it can then wait for many of them at once.
func (l *ledger) forget(list []*instance) {
	for _, in := range list {
		in.version.instances--
	}
	for _, in := range list {
		in.job().instances.drop(in.ID)
		in.leftJobBare = in.job().isBare()
	}
	for _, in := range list {
		l.instances.drop(in.ID)
		note(l, &l.changed.instances, in, &in.mark, dropped)
		l.followForgetting(in)
	}
}

// followForgetting counts an instance as forgotten, and forgets what only its job's forgotten instances needed.
func (l *ledger) followForgetting(in *instance) {
	j := in.job()
	if in.leftJobBare {
		l.leaveParents(j.current())
		if l.forgetBare(j) {
			return
		}
	}
	own(&j.JobEndings, &blanks.JobEndings).Forgotten++
	note(l, &l.changed.jobs, j, &j.mark, altered)
	j.versions = slices.DeleteFunc(j.versions, func(v *version) bool {
		unused := v.instances == 0 && v.number() != j.Version && (j.Previous == nil || v.number() != j.Previous.Version)
		if unused {
			l.forgetVersion(v)
		}
		return unused
	})
}

// isBare reports whether only the job's own record is left of it.
func (j *jobState) isBare() bool { return !j.isLive() && j.instances.len() == 0 }

// forgetBare forgets a job unless a dependant still needs its result, and reports whether it has.
func (l *ledger) forgetBare(j *jobState) bool {
	switch {
	case l.history.batchNames != nil:
		l.history.bare = append(l.history.bare, j)
	case !j.hasDependants():
		l.forgetJob(j)
		return true
	}
	return false
}

func (l *ledger) forgetJob(j *jobState) {
	for _, v := range j.versions {
		l.forgetVersion(v)
	}
	note(l, &l.changed.jobs, j, &j.mark, dropped)
	l.jobs.drop(j.ID)
	l.names.forget(j)
}

func (l *ledger) forgetVersion(v *version) {
	l.setTied(v, false)
	note(l, &l.changed.specs, v, &v.mark, dropped)
}
