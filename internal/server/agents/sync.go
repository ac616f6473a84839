package agents

import (
	"context"
	"errors"
	"maps"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
)

// taskBudget is about the most bytes of tasks in one list.
const taskBudget = 4 << 20

var errNotCurrent = errors.New("the node was removed, or has gone down or to another agent")

// backlog is what has come from an agent or a reader since the sync loop last looked.
type backlog struct {
	report *agentv1.NodeReport // nil if there is no new one
	images *agentv1.HeldImages // likewise
	facts  []cluster.Fact
	bytes  int64
	// waiters are closed once the agent has been sent a list read after they came.
	waiters []chan struct{}
}

func (b *backlog) addFacts(facts *agentv1.Facts) {
	for _, f := range facts.GetFacts() {
		if fact, ok := decodeFact(f); ok {
			b.facts = append(b.facts, fact)
		}
	}
}

func (s *session) queue(bytes int64, add func(*backlog)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog.bytes += bytes
	if s.backlog.bytes > maxBacklog {
		return errBacklog
	}
	add(&s.backlog)
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return nil
}

// sync commits what the agent says and sends what it should do. Any failure
// ends the stream, and the next one starts from the whole report and the whole list.
func (s *session) sync(hello *agentv1.Hello, bytes int64) error {
	h, node := s.hub, s.agent.GetNode()
	if err := h.freeNodeID(s.ctx, s.agent); err != nil {
		return err
	}
	changes := h.leader.Subscribe(leader.Topic{Node: node})
	defer changes.Close()
	var list []cluster.Assignment
	err := h.leader.Do(s.ctx, func(c *cluster.Cluster) error {
		if err := h.admit(c, s, decodeHello(hello)); err != nil {
			return err
		}
		list = c.Assignments(node)
		return nil
	})
	var sent map[string]assignmentState
	work := backlog{bytes: bytes}
	for err == nil {
		s.body.Free(work.bytes)
		sent = s.sendAssignments(list, sent)
		for _, waiter := range work.waiters {
			close(waiter)
		}
		select {
		case <-changes.C:
		case <-s.wake:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
		s.mu.Lock()
		work, s.backlog = s.backlog, backlog{}
		s.mu.Unlock()
		list, err = s.commit(work)
	}
	return err
}

func (s *session) commit(work backlog) (list []cluster.Assignment, err error) {
	node := s.agent.GetNode()
	var refused error
	err = s.hub.leader.Do(s.ctx, func(c *cluster.Cluster) error {
		id, up := c.AgentOf(node)
		if id != s.agent.GetId() || !up || s.ctx.Err() != nil {
			return errNotCurrent
		}
		if work.report != nil {
			refused = c.Join(decodeReport(s.agent, work.report))
		}
		if errors.Is(refused, cluster.ErrFleetChanging) {
			return refused
		}
		if work.images != nil {
			c.SetImages(node, work.images.GetDigests())
		}
		if len(work.facts) > 0 {
			c.Observe(node, s.agent.GetId(), work.facts)
		}
		list = c.Assignments(node)
		return nil
	})
	if refused != nil && err == nil {
		s.hub.log.Warn("a node's report was refused, so its last one stays", "node", node, "error", refused)
	}
	return list, err
}

// assignmentState is the part of an assignment that changes.
type assignmentState struct{ started, stop, kill, waits bool }

// sendAssignments sends the list unless it is the one sent before, which is nil at first.
func (s *session) sendAssignments(list []cluster.Assignment, before map[string]assignmentState) map[string]assignmentState {
	now := make(map[string]assignmentState, len(list))
	listed := make(map[string]bool, len(list))
	waiting := map[string]bool{}
	var toStart []cluster.Assignment
	for _, a := range list {
		now[a.Instance] = assignmentState{a.Started, a.Stop, a.Kill, a.Waits}
		listed[a.Instance] = true
		if a.Waits {
			waiting[a.Instance] = true
		}
		last, wasListed := before[a.Instance]
		if (!wasListed || last.waits) && !a.Waits && !a.Started && !a.Stop {
			toStart = append(toStart, a)
		}
	}
	if before != nil && maps.Equal(before, now) {
		return before
	}
	// Each message has the whole list, and as many of the new tasks as fit.
	for {
		tasks := encodeSomeTasks(toStart)
		toStart = toStart[len(tasks):]
		message := &agentv1.Assignments{}
		for _, a := range list {
			entry := &agentv1.Assignment{Instance: a.Instance, Started: a.Started, Stop: a.Stop, Kill: a.Kill, Task: tasks[a.Instance]}
			entry.Ports = wire.EncodePorts(a.KeepPorts)
			message.Assignments = append(message.Assignments, entry)
		}
		s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_Assignments{Assignments: message}})
		if len(toStart) == 0 {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nextList != nil {
		close(s.nextList)
	}
	s.listed, s.waiting, s.nextList = listed, waiting, make(chan struct{})
	return now
}

// encodeSomeTasks encodes the first tasks, by instance, until taskBudget is spent.
func encodeSomeTasks(list []cluster.Assignment) map[string]*agentv1.Task {
	tasks := map[string]*agentv1.Task{}
	size := 0
	for _, a := range list {
		if size >= taskBudget {
			break
		}
		tasks[a.Instance] = encodeTask(a)
		size += proto.Size(tasks[a.Instance])
	}
	return tasks
}
