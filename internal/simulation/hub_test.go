package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// downAfter is in sweeps, of a second each.
const downAfter = 4

var errDisowned = errors.New("the node is down, or another agent's")

// hub models the server's side of the agents' protocol: it makes the same calls on the leader.
type hub struct {
	term    context.Context
	streams []*stream
	silent  map[string]int
}

// A stream keeps each direction's order. Once it is broken, nothing more is sent on it.
type stream struct {
	server  *server
	node    *node
	agentID string
	term    context.Context
	changes *leader.Subscription

	broken, busy, admitted bool
	backlog                []cluster.Fact
	up, down               time.Time // when the last message in each direction arrives
}

func (t *stream) carry(last *time.Time, arrive func()) {
	if !t.broken {
		delay := max(t.server.latency(), time.Until(*last))
		*last = time.Now().Add(delay)
		t.server.after(delay, arrive)
	}
}

func (s *server) attach(n *node) *stream {
	t := &stream{server: s, node: n, agentID: n.agentID, term: s.term(), changes: s.leader.Subscribe(leader.Topic{Node: n.name})}
	s.hub.streams = append(s.hub.streams, t)
	hello := cluster.NodeReport{ID: n.name, AgentID: t.agentID, Resources: job.Resources{CPU: nodeCPU, Memory: 16 << 30, GPU: 1000}, Fault: n.fault()}
	for _, id := range slices.Sorted(maps.Keys(n.running)) {
		hello.Running = append(hello.Running, cluster.Claim{Instance: id, Job: n.running[id].GetClaim().GetJob()})
	}
	t.commit(func(c *cluster.Cluster) error {
		if id, up := c.AgentOf(n.name); up && id != "" && id != t.agentID {
			return errDisowned
		}
		return c.Join(hello)
	})
	return t
}

// driveOne does the first thing that one of s's streams has to do, if any has.
func (s *server) driveOne() bool {
	for i, t := range s.hub.streams {
		switch {
		case t.term.Err() != nil || t.broken && !t.busy && len(t.backlog) == 0 && time.Now().After(t.up):
			t.changes.Close()
			s.hub.streams = slices.Delete(s.hub.streams, i, i+1)
			t.end()
			return true
		case !t.busy && (len(t.changes.C) > 0 || len(t.backlog) > 0):
			if len(t.changes.C) > 0 {
				<-t.changes.C
			}
			facts := t.backlog
			t.backlog = nil
			t.commit(func(c *cluster.Cluster) error {
				if id, up := c.AgentOf(t.node.name); !up || id != t.agentID {
					return errDisowned
				}
				c.Observe(t.node.name, t.agentID, facts)
				return nil
			})
			return true
		}
	}
	return false
}

// commit makes a change, and sends the agent the list that results.
func (t *stream) commit(change func(*cluster.Cluster) error) {
	var list []*agentv1.Assignment
	t.busy = true
	t.server.do(func(c *cluster.Cluster) error {
		err := change(c)
		for _, a := range c.Assignments(t.node.name) {
			claim := &agentv1.Claim{Job: a.Job, Index: int32(a.Index), CpuMillis: a.Request.CPU, Devices: map[string]*agentv1.Names{"gpu": {Names: a.Devices["gpu"]}}}
			claim.Ports = wire.EncodePorts(a.Ports)
			task := &agentv1.Task{Job: wire.EncodeJob(*a.Spec.Whole()), Claim: claim, Rendezvous: a.Rendezvous}
			if a.Waits {
				task = nil
			}
			list = append(list, &agentv1.Assignment{Instance: a.Instance, Started: a.Started, Stop: a.Stop, Kill: a.Kill, Task: task, Ports: wire.EncodePorts(a.KeepPorts)})
		}
		return err
	}, func(err error) {
		if t.busy = false; err != nil {
			t.end()
			return
		}
		t.admitted = true
		t.carry(&t.down, func() { t.node.assign(t, list) })
	})
}

// end closes the stream from the server's side. What was sent before still arrives.
func (t *stream) end() {
	t.carry(&t.down, func() {
		if t.node.stream == t {
			t.node.hangUp()
		}
	})
	t.broken = true
}

func (t *stream) tell(facts []*agentv1.Fact) {
	t.carry(&t.up, func() {
		for _, f := range facts {
			fact := cluster.Fact{Instance: f.GetInstance(), State: report.State(f.GetState().String()), Reason: f.GetReason(), Declined: f.GetDeclined()}
			fact.Ports, fact.PortTaken = wire.DecodePorts(f.GetPorts()), f.GetPortTaken()
			fact.Ready = f.Ready
			if f.GetState() == agentv1.State_PORTS_KEPT {
				fact.State = report.Placed
			}
			if f.ExitCode != nil {
				fact.ExitCode = new(int(f.GetExitCode()))
			}
			t.backlog = append(t.backlog, fact)
		}
	})
}

// sweep has each leader mark down the nodes that it has not heard for a while.
func (w *world) sweep() {
	for _, s := range w.servers {
		h, term := &s.hub, s.term()
		if term == nil {
			continue
		}
		if h.term != term {
			w.note("term begins", s.name)
			h.term, h.silent = term, map[string]int{}
		}
		var down []string
		for _, n := range w.nodes {
			if slices.ContainsFunc(h.streams, func(t *stream) bool { return t.node == n && t.admitted && !t.broken }) {
				h.silent[n.name] = 0
			} else if h.silent[n.name]++; h.silent[n.name] >= downAfter {
				down = append(down, n.name)
			}
		}
		if len(down) > 0 {
			w.note("node is marked down", down)
			w.api.excuse(down...)
			s.do(func(c *cluster.Cluster) error { c.MarkDown(down); return nil }, func(error) {})
		}
	}
}
