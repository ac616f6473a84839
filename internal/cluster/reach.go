package cluster

import (
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

// Visit is a user's reaching into an instance, as for a terminal or a port.
type Visit struct {
	Instance string
	// Action and Detail are for the event, which everyone can read.
	Action, Detail string
	// AfterEnd allows an instance that has ended.
	AfterEnd bool
	// Repeats marks one of many connections that make up one use. They share an event for a minute.
	Repeats bool
	// Port is that of a forward, or 0.
	Port int
}

// Reach checks that a caller may reach into an instance, records that they do, and returns its node.
func (l *ledger) Reach(by Caller, visit Visit) (node string, err error) {
	in := l.instanceByID(visit.Instance)
	if in == nil {
		return "", refusal.New(refusal.NotFound, "there is no instance with the id %.40q; it may have aged out of the history", visit.Instance)
	}
	j := in.job()
	name := in.String()
	switch {
	case !by.owns(j):
		return "", refusal.New(refusal.Denied, "job %s belongs to %s; only its owner and admins may reach into it", j.Name, j.Owner)
	// An owner's tokens may differ in account, and a weaker one must not borrow a stronger one's.
	case !by.Admin && (in.version.admin || in.version.unixUser != by.UnixUser):
		return "", refusal.New(refusal.Denied, "%s was submitted with a token of another role or Unix account than this one; use such a token", name)
	case in.version.spec.Hold:
		return "", refusal.New(refusal.Conflict, "%s only holds capacity, so it has no process", name)
	case in.hasEnded() && !visit.AfterEnd:
		return "", refusal.New(refusal.Conflict, "%s has ended", name)
	case in.Phase == Waiting || in.Node == "":
		return "", refusal.New(refusal.Conflict, "%s has not started; 'berth ps %s' says why", name, j.Name)
	}
	if other := l.nodes[in.Node].holderOf(visit.Port); other != nil && other.job().Owner != j.Owner && !in.hasPort(visit.Port) {
		return "", refusal.New(refusal.Denied, "port %d of node %s was given to %s, which belongs to %s; run the job with --port NAME, and forward that", visit.Port, in.Node, other, other.job().Owner)
	}
	event := report.Event{Actor: by.Name, Action: visit.Action, Node: in.Node, Job: j.Name, Detail: name}
	if visit.Detail != "" {
		event.Detail += ": " + clip(visit.Detail)
	}
	if !visit.Repeats || !l.justRecorded(event) {
		l.record(event)
	}
	return in.Node, nil
}

// justRecorded looks for an event among the latest few of the last minute.
func (l *ledger) justRecorded(event report.Event) bool {
	const latest = 256
	events, since := &l.history.changes.events, l.now.add(-time.Minute).time()
	for i := max(0, events.len-latest); i < events.len; i++ {
		e := events.at(i)
		if e.Time.After(since) && e.Actor == event.Actor && e.Action == event.Action && e.Detail == event.Detail {
			return true
		}
	}
	return false
}
