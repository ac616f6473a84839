package cluster

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/berth/berth/report"
)

// eventLog is one kind of event, oldest first. Each log has the history's bounds to itself.
type eventLog struct {
	events fifo[report.Event]
	bytes  int
	// stored is the Seq of the last event that has been flushed or loaded.
	stored uint64
}

func (h *history) logOf(event *report.Event) *eventLog {
	switch event.Action {
	case "job.submit", "job.end", "job.crashloop", "job.avoid":
		return &h.work
	}
	return &h.changes
}

func (h *history) addEvent(event report.Event) {
	log := h.logOf(&event)
	log.events.push(event)
	log.bytes += eventBytes(&event)
}

func eventBytes(event *report.Event) int {
	size := len(event.Detail)
	for _, change := range event.Changes {
		size += 128 + len(change.Name) + len(*cmp.Or(change.Old, change.New)) + len(*cmp.Or(change.New, change.Old))
	}
	return size
}

// after is the position of the first event with a greater Seq.
func (log *eventLog) after(seq uint64) int {
	return sort.Search(log.events.len, func(i int) bool { return log.events.at(i).Seq > seq })
}

// flush appends the events that are new since the last call.
func (log *eventLog) flush(to []report.Event) []report.Event {
	from := log.events.len
	for from > 0 && log.events.at(from-1).Seq > log.stored {
		from--
	}
	for i := from; i < log.events.len; i++ {
		to = append(to, *log.events.at(i))
		log.stored = log.events.at(i).Seq
	}
	return to
}

// oldest says when the first event will be too old, or 0.
func (log *eventLog) oldest(keep time.Duration) Instant {
	if log.events.len == 0 {
		return 0
	}
	return Instant(log.events.at(0).Time.UnixNano()).add(keep)
}

func (l *ledger) forgetOldEvents(log *eventLog, cutoff Instant) {
	for log.events.len > 0 && (log.events.len > l.config.KeepEvents || log.bytes > mostHistoryBytes || log.oldest(0) <= cutoff) {
		first := log.events.at(0)
		l.changed.gone.Events = append(l.changed.gone.Events, first.Seq)
		log.bytes -= eventBytes(first)
		log.events.dropFirst()
	}
}

func (l *ledger) record(event report.Event) {
	if l.journal.InTrial() || l.offline {
		return
	}
	l.counters.Event++
	event.Seq, event.Time = l.counters.Event, l.now.time()
	l.history.addEvent(event)
}

// recordSubmission and recordEnd give a job two events, however many instances it has.
func (l *ledger) recordSubmission(j *jobState) {
	event := report.Event{Actor: j.Owner, Action: "job.submit", Job: j.Name}
	if j.Count > 1 {
		event.Detail = count(j.Count, "instance")
	}
	l.record(event)
}

func (l *ledger) recordEnd(j *jobState) {
	detail := string(j.Result.State)
	if j.Result.State != report.Succeeded {
		detail = strings.TrimSuffix(l.lastEnd.join(detail, ": ", j.Result.text(&Caller{}, j)), ": ")
	}
	l.record(report.Event{Actor: "berth", Action: "job.end", Job: j.Name, Detail: detail})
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
	list := slices.Concat(l.eventsIn(&l.history.changes, q), l.eventsIn(&l.history.work, q))
	slices.SortFunc(list, func(a, b report.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	switch {
	case len(list) == 0:
		return []report.Event{}
	case q.Limit == 0 || len(list) <= q.Limit:
		return list
	case q.Newest:
		return list[len(list)-q.Limit:]
	}
	return list[:q.Limit]
}

func (l *ledger) eventsIn(log *eventLog, q EventQuery) (list []report.Event) {
	from, isOfJob := log.after(q.After), l.eventsOf(q.Job)
	for i := range log.events.len - from {
		event := log.events.at(from + i)
		if q.Newest {
			event = log.events.at(log.events.len - 1 - i)
		}
		if q.Node != "" && event.Node != q.Node || !isOfJob(event) {
			continue
		}
		list = append(list, *event)
		if len(list) == q.Limit {
			break
		}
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
