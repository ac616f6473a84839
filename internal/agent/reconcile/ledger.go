package reconcile

import (
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/probe"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// Table is a node's record of its processes, real or simulated.
type Table interface {
	// Status is nil for an instance that has no record.
	Status(id string) *supervisor.Status
	Stop(id string, kill bool)
	// KeepPorts gives an instance that has no record the ports that it wants, and the same ones
	// if asked again. If it cannot, it records the instance as declined, and returns nil.
	KeepPorts(id string, wanted map[string]int32) (kept map[string]int32, taken bool)
	ReleasePorts(id string)
	// Verdict is zero for an instance that has no probe, or whose probe has shown nothing yet.
	Verdict(id string) probe.Verdict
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
	sent        agentv1.State
	sentLoss    bool
	sentVerdict probe.Verdict
	// ports are those kept for it. portTaken is set if it was declined as one was in use.
	ports     map[string]int32
	portTaken bool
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
		case !known && !a.GetStop() && !a.GetStarted():
			if l.keepPorts(id, a.GetPorts()) && a.GetTask() != nil {
				start(id, a.GetTask())
			}
		}
	}
}

// keepPorts reports whether an instance has all that it wants. It is asked before every
// start, as an agent that has restarted keeps nothing of what the server has stored.
func (l *Ledger) keepPorts(id string, wanted map[string]int32) bool {
	if len(wanted) == 0 {
		return true
	}
	e := l.open[id]
	e.ports, e.portTaken = l.table.KeepPorts(id, wanted)
	return e.ports != nil
}

// UnsentFacts returns the facts that the present stream has not carried.
func (l *Ledger) UnsentFacts() (facts []*agentv1.Fact) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, e := range l.open {
		p := l.table.Status(id)
		fact := factOf(p, e.assignment)
		if fact == nil && p == nil && e.ports != nil && e.assignment != nil {
			fact = &agentv1.Fact{State: agentv1.State_PORTS_KEPT, Ports: e.ports}
		}
		serverKnows := fact.GetState() == agentv1.State_RUNNING && e.assignment.GetStarted()
		newState := fact.GetState() != e.sent && !serverKnows
		loss := fact.GetLostOutput() > 0
		newLoss := loss && !e.sentLoss
		verdict := l.addVerdict(id, fact)
		newVerdict := verdict != probe.Verdict{} && verdict != e.sentVerdict
		if fact != nil && (newState || newLoss || newVerdict) {
			fact.Instance, fact.PortTaken = id, e.portTaken
			e.sent, e.sentLoss, e.sentVerdict = fact.State, loss, verdict
			facts = append(facts, fact)
		}
		running := p != nil && p.Outcome == nil
		mayStart := p == nil && e.assignment != nil && !e.assignment.GetStop()
		if !running && !mayStart {
			l.table.ReleasePorts(id) // before the server hears of its end, and sends the next
		}
		if e.assignment == nil && !running {
			delete(l.open, id)
		}
	}
	slices.SortFunc(facts, func(a, b *agentv1.Fact) int { return strings.Compare(a.Instance, b.Instance) })
	return facts
}

// addVerdict puts the verdict on a running instance in its fact, if there is one, and returns it.
func (l *Ledger) addVerdict(id string, fact *agentv1.Fact) (verdict probe.Verdict) {
	if fact.GetState() == agentv1.State_RUNNING {
		verdict = l.table.Verdict(id)
	}
	if verdict != (probe.Verdict{}) {
		fact.Ready, fact.Reason = new(verdict.Ready), verdict.Failure
	}
	return verdict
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
