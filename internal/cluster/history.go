package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// mostHistoryBytes bounds, roughly, the finished instances and the events each,
// whatever their number.
const mostHistoryBytes = 128 << 20

// history holds finished instances and events, oldest first.
type history struct {
	finished []*instance
	events   []report.Event
	// bare has ended jobs whose instances were all forgotten before they ended.
	bare                      []*jobState
	finishedBytes, eventBytes int
}

// list follows an instance into the history (1), or out of it (-1). Out is nearly
// always an undo, and the instance is then the last.
func (h *history) list(in *instance, sign int32) {
	h.finishedBytes += int(sign) * in.weight()
	if sign > 0 {
		h.finished = append(h.finished, in)
		return
	}
	at := len(h.finished) - 1
	for h.finished[at] != in {
		at--
	}
	h.finished = slices.Delete(h.finished, at, at+1)
}

// weight is about the bytes that keeping an instance takes. The first index answers for the spec.
func (in *instance) weight() int {
	if in.Index > 0 {
		return len(in.Reason)
	}
	return len(in.Reason) + len(in.version.request().Shape()) + textBytes(in.version.spec)
}

func textBytes(spec *job.Job) (size int) {
	for _, list := range [...][]string{spec.Command, spec.Labels} {
		for _, text := range list {
			size += len(text)
		}
	}
	for name, value := range spec.Env {
		size += len(name) + len(value)
	}
	return size
}

func eventBytes(event *report.Event) int {
	size := len(event.Detail)
	for _, change := range event.Changes {
		size += 128 + len(change.Name) + len(*cmp.Or(change.Old, change.New)) + len(*cmp.Or(change.New, change.Old))
	}
	return size
}

func (h *history) addEvent(event report.Event) {
	h.events = append(h.events, event)
	h.eventBytes += eventBytes(&event)
}

// oldest says when the first thing in the history will be too old, or 0.
func (h *history) oldest(keep time.Duration) (due Instant) {
	if len(h.finished) > 0 {
		due = h.finished[0].Ended.add(keep)
	}
	if len(h.events) > 0 {
		if at := Instant(h.events[0].Time.UnixNano()).add(keep); due == 0 || at < due {
			due = at
		}
	}
	return due
}

func (l *ledger) record(event report.Event) {
	if l.journal.InTrial() || l.offline {
		return
	}
	l.counters.Event++
	event.Seq, event.Time = l.counters.Event, l.now.time()
	l.history.addEvent(event)
	l.changed.events++
}

// forgetOld keeps the history within its age, count and size.
func (l *ledger) forgetOld() {
	h, cutoff := &l.history, l.now.add(-l.config.KeepFor)
	for len(h.finished) > 0 && (len(h.finished) > l.config.KeepInstances || h.finishedBytes > mostHistoryBytes || h.finished[0].Ended <= cutoff) {
		in := h.finished[0]
		h.finished[0], h.finished = nil, h.finished[1:]
		h.finishedBytes -= in.weight()
		l.forget(in)
	}
	for _, j := range h.bare {
		if !j.isLive() && l.jobs.get(j.ID) == j {
			l.forgetJob(j)
		}
	}
	h.bare = nil
	for len(h.events) > 0 && (len(h.events) > l.config.KeepEvents || h.eventBytes > mostHistoryBytes || Instant(h.events[0].Time.UnixNano()) <= cutoff) {
		l.changed.gone.Events = append(l.changed.gone.Events, h.events[0].Seq)
		h.eventBytes -= eventBytes(&h.events[0])
		h.events[0], h.events = report.Event{}, h.events[1:]
	}
}

func (l *ledger) forget(in *instance) {
	j, v := in.job(), in.version
	l.instances.drop(in.ID)
	j.instances.drop(in.ID)
	note(l, &l.changed.instances, in, &in.mark, dropped)
	if v.instances--; !j.isLive() && j.instances.len() == 0 {
		l.forgetJob(j)
		return
	}
	j.Forgotten++
	note(l, &l.changed.jobs, j, &j.mark, altered)
	j.versions = slices.DeleteFunc(j.versions, func(v *version) bool {
		unused := v.instances == 0 && v.number != j.Version
		if unused {
			note(l, &l.changed.specs, v, &v.mark, dropped)
		}
		return unused
	})
}

func (l *ledger) forgetJob(j *jobState) {
	for _, v := range j.versions {
		note(l, &l.changed.specs, v, &v.mark, dropped)
	}
	note(l, &l.changed.jobs, j, &j.mark, dropped)
	l.jobs.drop(j.ID)
	l.names.forget(j)
}

// EventQuery picks events. Zero fields pick all.
type EventQuery struct {
	// After is the Seq of the last event already seen.
	After uint64
	// Job is a name, for all the jobs that have had it, or "@ID" for one.
	Node, Job string
	Limit     int
	// Newest takes the last Limit events, not the first.
	Newest bool
}

// Events lists events, oldest first. The values that they point to never change.
func (l *ledger) Events(q EventQuery) []report.Event {
	events := l.history.events
	at, _ := slices.BinarySearchFunc(events, q.After+1, func(e report.Event, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	order := slices.All(events[at:])
	if q.Newest {
		order = slices.Backward(events[at:])
	}
	list, isOfJob := []report.Event{}, l.eventsOf(q.Job)
	for _, event := range order {
		if (q.Node == "" || event.Node == q.Node) && isOfJob(&event) {
			if list = append(list, event); len(list) == q.Limit {
				break
			}
		}
	}
	if q.Newest {
		slices.Reverse(list)
	}
	return list
}

// eventsOf returns the test for a job's events. They carry only its name, but a
// name belongs to one job at a time.
func (l *ledger) eventsOf(ref string) func(*report.Event) bool {
	id, isID := strings.CutPrefix(ref, "@")
	j := l.jobs.get(parseID(id))
	if !isID || j == nil {
		return func(event *report.Event) bool { return ref == "" || event.Job == ref }
	}
	return func(event *report.Event) bool {
		at := Instant(event.Time.UnixNano())
		return event.Job == j.Name && at >= j.Submitted && (j.isLive() || at <= j.Ended)
	}
}
