package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/reconcile"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

const nodeCPU = 4000

// node is a machine: a real ledger over modelled processes and their records.
type node struct {
	*world
	name, agentID string
	cutUntil      time.Time
	// Until fullUntil it declines whatever it is told to start.
	fullUntil time.Time
	records   map[string]*supervisor.Status
	running   map[string]*agentv1.Task
	// ports are those that its agent keeps, by instance.
	ports    map[string]map[string]int32
	lastPort int32

	ledger *reconcile.Ledger // nil while the agent is dead
	stream *stream
	joined bool // the stream has brought a list
}

func (w *world) startNode(name string) *node {
	n := &node{world: w, name: name, running: map[string]*agentv1.Task{}}
	n.wipe()
	n.startAgent()
	w.every(300*time.Millisecond, n.connect)
	return n
}

func (n *node) wipe() {
	n.agentID, n.records = fmt.Sprint(n.random.Uint64()), map[string]*supervisor.Status{}
}

func (n *node) startAgent() {
	n.ports = map[string]map[string]int32{}
	n.ledger = reconcile.New(n, slices.Collect(maps.Keys(n.records)))
}

func (n *node) crash(down time.Duration) {
	if n.ledger != nil {
		n.hangUp()
		n.ledger = nil
		n.after(down, n.startAgent)
	}
}

func (n *node) reboot(down time.Duration) {
	n.crash(down)
	for _, id := range slices.Sorted(maps.Keys(n.running)) {
		n.exit(id, supervisor.Outcome{Reason: "the machine restarted"})
	}
}

func (n *node) cutOff(length time.Duration) {
	n.cutUntil = time.Now().Add(length)
	n.hangUp()
}

// fillDisk is noticed only after a while. A new stream carries each change of the node's report.
func (n *node) fillDisk(length time.Duration) {
	n.fullUntil = time.Now().Add(length)
	n.after(n.upTo(length), n.hangUp)
	n.after(length, n.hangUp)
}

func (n *node) fault() string {
	if time.Now().Before(n.fullUntil) {
		return "the disk is full"
	}
	return ""
}

func (n *node) hangUp() {
	if n.stream != nil {
		n.stream.broken = true
	}
	n.stream, n.joined = nil, false
}

func (n *node) connect() {
	if n.ledger == nil || n.stream != nil || time.Now().Before(n.cutUntil) {
		return
	}
	if s := n.dial(); s != nil {
		if n.stream = s.attach(n); n.sabotage != noResend {
			n.ledger.ForgetSent()
		}
	}
}

func (n *node) assign(from *stream, list []*agentv1.Assignment) {
	if from != n.stream {
		return
	}
	n.joined = true
	n.ledger.Apply(list, n.start)
	if len(list) > 0 && n.stormy && n.chance(0.02) {
		n.note("agent crashes before it reports", n.name)
		n.crash(n.upTo(time.Second))
		if n.sabotage == noIntent {
			maps.DeleteFunc(n.records, func(id string, _ *supervisor.Status) bool { return n.running[id] != nil })
		}
	}
	n.report()
}

// report also drops each record at the first moment that the ledger allows.
func (n *node) report() {
	if !n.joined {
		return
	}
	if facts := n.ledger.UnsentFacts(); len(facts) > 0 {
		n.stream.tell(facts)
	}
	maps.DeleteFunc(n.records, func(id string, _ *supervisor.Status) bool { return !n.ledger.Needs(id) })
}

func (n *node) Status(id string) *supervisor.Status { return n.records[id] }

func (n *node) Stop(id string, kill bool) {
	outcome, grace := supervisor.Outcome{Stopped: true, ExitCode: new(143)}, 3*time.Second
	if kill {
		outcome.ExitCode, grace = new(137), 10*time.Millisecond
	}
	n.checkHandover(id)
	if n.sabotage == hastyStop && n.running[id] != nil {
		n.records[id].Outcome = &outcome
	}
	n.after(n.upTo(grace), func() { n.exit(id, outcome) })
}

func (n *node) start(id string, task *agentv1.Task) {
	if n.fault() != "" {
		n.note("instance is declined", n.name, id)
		n.records[id] = &supervisor.Status{Outcome: &supervisor.Outcome{Declined: true, Reason: n.fault()}}
		return
	}
	n.note("process starts", n.name, id, task.GetClaim().GetJob(), task.GetClaim().GetIndex())
	n.records[id], n.running[id] = &supervisor.Status{Started: true}, task
	n.checkStart(id, task)
	n.checkPorts(id, task)
	switch fails := n.stormy && n.chance(0.2); {
	case task.GetClaim().GetJob() == apiName:
		n.startReplica(id, task)
	case fails:
		n.after(n.upTo(5*time.Second), func() { n.exit(id, supervisor.Outcome{ExitCode: new(1)}) })
	case task.GetJob().GetCommand()[0] != serve:
		n.after(n.upTo(8*time.Second), func() { n.exit(id, supervisor.Outcome{ExitCode: new(0)}) })
	}
}

func (n *node) exit(id string, outcome supervisor.Outcome) {
	if n.running[id] == nil {
		return
	}
	n.note("process ends", n.name, id)
	n.noteSweepEnd(n.running[id], outcome)
	if n.sabotage == anyEnd && outcome.ExitCode != nil {
		outcome.ExitCode = new(0)
	}
	if delete(n.running, id); n.records[id] != nil {
		n.records[id].Outcome = &outcome
	}
	n.report()
}
