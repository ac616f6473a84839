package agents

import (
	"context"
	"errors"
	"maps"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/leader"
)

// taskBudget is about the most bytes of tasks in one list.
const taskBudget = 4 << 20

var errDisowned = errors.New("the node was removed, or has gone down or to another agent")

// backlog is what has come from an agent or a reader since the driver last looked.
type backlog struct {
	report *agentv1.NodeReport // nil if there is no new one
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
	if s.backlog.bytes += bytes; s.backlog.bytes > maxBacklog {
		return errBacklog
	}
	add(&s.backlog)
	select {
	case s.kick <- struct{}{}:
	default:
	}
	return nil
}

// drive commits what the agent says and sends what it should do. Any failure
// ends the stream, and the next one starts from the whole truth.
func (s *session) drive(hello *agentv1.Hello, bytes int64) error {
	h, node := s.hub, s.agent.GetNode()
	if err := h.vacate(s.ctx, s.agent); err != nil {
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
	var sent map[string]intent
	work := backlog{bytes: bytes}
	for err == nil {
		s.body.Free(work.bytes)
		sent = s.sendAssignments(list, sent)
		for _, waiter := range work.waiters {
			close(waiter)
		}
		select {
		case <-changes.C:
		case <-s.kick:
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
		if id, up := c.AgentOf(node); id != s.agent.GetId() || !up || s.ctx.Err() != nil {
			return errDisowned
		}
		if work.report != nil {
			refused = c.Join(decodeReport(s.agent, work.report))
		}
		if len(work.facts) > 0 {
			c.Observe(node, s.agent.GetId(), work.facts)
		}
		list = c.Assignments(node)
		return nil
	})
	if refused != nil {
		s.hub.log.Warn("a node's report was refused, so its last one stays", "node", node, "error", refused)
	}
	return list, err
}

// intent is the part of an assignment that changes.
type intent struct{ started, stop, kill bool }

// sendAssignments sends the list unless it is the one sent before, which is nil at first.
func (s *session) sendAssignments(list []cluster.Assignment, before map[string]intent) map[string]intent {
	now, listed := make(map[string]intent, len(list)), make(map[string]bool, len(list))
	for _, a := range list {
		now[a.Instance], listed[a.Instance] = intent{a.Started, a.Stop, a.Kill}, true
	}
	if before != nil && maps.Equal(before, now) {
		return before
	}
	for next := 0; ; {
		message := &agentv1.Assignments{}
		budget := taskBudget
		for i, a := range list {
			entry := &agentv1.Assignment{Instance: a.Instance, Started: a.Started, Stop: a.Stop, Kill: a.Kill}
			if i == next && budget > 0 {
				next++
				if _, had := before[a.Instance]; !had && !a.Started && !a.Stop {
					entry.Task = encodeTask(a)
					budget -= proto.Size(entry.Task)
				}
			}
			message.Assignments = append(message.Assignments, entry)
		}
		s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_Assignments{Assignments: message}})
		if next == len(list) {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = listed
	return now
}
