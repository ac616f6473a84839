package reconcile

import (
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// Table is a node's record of its processes, real or simulated.
type Table interface {
	// Status is nil for an instance that has no record.
	Status(id string) *supervisor.Status
	Stop(id string, kill bool)
}

// Ledger knows what the server has asked for, and what it has been told.
type Ledger struct {
	table Table

	mu sync.Mutex
	// open holds each instance until it has ended, a server has been told, and
	// that server no longer lists it. Only then may its record go.
	open map[string]*entry
}

type entry struct {
	assignment *agentv1.Assignment // nil unless it is in the last list
	// What the present stream has carried.
	sent     agentv1.State
	sentLoss bool
}

// New begins with the instances that the table has records of.
func New(table Table, ids []string) *Ledger {
	l := &Ledger{table: table, open: map[string]*entry{}}
	for _, id := range ids {
		l.open[id] = &entry{}
	}
	return l
}

// Needs reports whether an instance's record must stay.
func (l *Ledger) Needs(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open[id] != nil
}

// ForgetSent begins a new stream, which must be told everything again.
func (l *Ledger) ForgetSent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.open {
		*e = entry{}
	}
}

// Apply starts and stops what the list says to. What it omits is left alone.
func (l *Ledger) Apply(list []*agentv1.Assignment, start func(id string, task *agentv1.Task)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.open {
		e.assignment = nil
	}
	for _, a := range list {
		id := a.GetInstance()
		if l.open[id] == nil {
			l.open[id] = &entry{}
		}
		l.open[id].assignment = a
		known := l.table.Status(id) != nil
		switch {
		case known && a.GetStop():
			l.table.Stop(id, a.GetKill())
		case !known && !a.GetStop() && !a.GetStarted() && a.GetTask() != nil:
			start(id, a.GetTask())
		}
	}
}

// UnsentFacts returns the facts that the present stream has not carried.
func (l *Ledger) UnsentFacts() (facts []*agentv1.Fact) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, e := range l.open {
		p := l.table.Status(id)
		fact := factOf(p, e.assignment)
		serverKnows := fact.GetState() == agentv1.State_RUNNING && e.assignment.GetStarted()
		newState := fact.GetState() != e.sent && !serverKnows
		loss := fact.GetLostOutput() > 0
		newLoss := loss && !e.sentLoss
		if fact != nil && (newState || newLoss) {
			fact.Instance = id
			e.sent, e.sentLoss = fact.State, loss
			facts = append(facts, fact)
		}
		running := p != nil && p.Outcome == nil
		if e.assignment == nil && !running {
			delete(l.open, id)
		}
	}
	slices.SortFunc(facts, func(a, b *agentv1.Fact) int { return strings.Compare(a.Instance, b.Instance) })
	return facts
}

// factOf returns nil while there is nothing to say. Either argument may be nil.
func factOf(p *supervisor.Status, a *agentv1.Assignment) *agentv1.Fact {
	switch {
	case p != nil:
		return statusFact(*p)
	case a.GetStarted():
		return &agentv1.Fact{State: agentv1.State_LOST, Reason: "the node's agent has no record of it"}
	case a.GetStop():
		return &agentv1.Fact{State: agentv1.State_STOPPED}
	default:
		return nil
	}
}

func statusFact(status supervisor.Status) *agentv1.Fact {
	o := status.Outcome
	if o == nil {
		if !status.Started {
			return nil
		}
		return &agentv1.Fact{State: agentv1.State_RUNNING, LostOutput: status.LostOutput}
	}
	fact := &agentv1.Fact{State: agentv1.State_FAILED, Reason: strings.ToValidUTF8(o.Reason, "?"), TimedOut: o.TimedOut}
	fact.Declined, fact.LostOutput = o.Declined, status.LostOutput
	fact.PeakMemoryBytes, fact.CpuTimeNanos = o.PeakMemory, int64(o.CPUTime)
	switch {
	case o.ExitCode == nil:
		fact.State = agentv1.State_LOST
		return fact
	case o.Stopped:
		fact.State = agentv1.State_STOPPED
	case *o.ExitCode == 0:
		fact.State = agentv1.State_SUCCEEDED
	}
	fact.ExitCode = new(int32(*o.ExitCode))
	return fact
}
