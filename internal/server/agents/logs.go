package agents

import (
	"context"
	"errors"
	"fmt"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
)

// window is how many messages of one relay, of up to 128 KiB, may be unread.
const window = 4

// ErrNodeDown means that logs cannot be had now, as they stay on their node.
var ErrNodeDown = errors.New("its logs are on a node that is down or gone")

var errInterrupted = errors.New("the agent's stream ended")

// Offsets counts the bytes of each stream that a reader has already.
type Offsets struct {
	Stdout, Stderr int64
	// Tail, unless nil, takes their place: the reader wants the last so many lines. The
	// first two chunks are then empty, and say where in each stream those start.
	Tail *int32
	// TailBytes, unless 0, bounds those lines.
	TailBytes int64
}

// Pass moves the offsets past a chunk.
func (o *Offsets) Pass(c Chunk) {
	o.Tail = nil
	past := c.Offset + int64(len(c.Data))
	if c.Stderr {
		o.Stderr = past
	} else {
		o.Stdout = past
	}
}

// Chunk is a piece of an instance's output.
type Chunk struct {
	Stderr bool
	// Offset is where Data starts in its stream. It jumps ahead where old output was dropped.
	Offset int64
	Data   []byte
}

// Logs emits a placed instance's output after from, in order and at emit's
// pace. With follow it goes on until the instance has ended. It carries on
// through the agent's reconnections for as long as the node is UP.
//
// Besides emit's and the leader's errors it returns ErrNodeDown, and a NotFound
// refusal if the node never started the instance or no longer keeps its logs.
func (h *Hub) Logs(ctx context.Context, node, instance string, from Offsets, follow bool, emit func(Chunk) error) error {
	for {
		s, err := h.awaitSession(ctx, node)
		if err != nil {
			return err
		}
		if err := s.relay(ctx, instance, &from, follow, emit); !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

func (h *Hub) awaitSession(ctx context.Context, node string) (*session, error) {
	for {
		s, nodesChanged := h.session(node)
		if s != nil {
			return s, nil
		}
		term, err := h.leader.Term(ctx)
		if err != nil {
			return nil, err
		}
		err = h.leader.Do(ctx, func(c *cluster.Cluster) error {
			agent, up := c.AgentOf(node)
			if agent == "" || !up {
				return fmt.Errorf("%w: %s", ErrNodeDown, node)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		select {
		case <-nodesChanged:
		case <-term.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// await receives from c, unless the reader or the agent goes first.
func await[T any](ctx context.Context, s *session, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
	case <-s.ctx.Done():
		err = errInterrupted
	case <-ctx.Done():
		err = ctx.Err()
	}
	return value, err
}

// catchUp returns once the agent has been sent the instance's assignment, if it
// has one: a reader may learn of a placement before the sync loop does.
func (s *session) catchUp(ctx context.Context, instance string) error {
	s.mu.Lock()
	listed := s.listed[instance]
	s.mu.Unlock()
	if listed {
		return nil
	}
	sent := make(chan struct{})
	_ = s.queue(0, func(b *backlog) { b.waiters = append(b.waiters, sent) }) // too long a backlog is ending the session already
	_, err := await(ctx, s, sent)
	return err
}

// awaitTask is catchUp, and then waits for as long as the instance's task is held back. Until it
// has that, the agent would say that it has no record of the instance.
func (s *session) awaitTask(ctx context.Context, instance string) error {
	err := s.catchUp(ctx, instance)
	for err == nil {
		s.mu.Lock()
		waits, nextList := s.waiting[instance], s.nextList
		s.mu.Unlock()
		if !waits {
			break
		}
		_, err = await(ctx, s, nextList)
	}
	return err
}

// relay moves from forward as it emits.
func (s *session) relay(ctx context.Context, instance string, from *Offsets, follow bool, emit func(Chunk) error) error {
	ready := s.catchUp
	if follow {
		ready = s.awaitTask
	}
	if err := ready(ctx, instance); err != nil {
		return err
	}
	inbox := make(chan *agentv1.AttachRequest, window+1) // the end needs no credit
	s.mu.Lock()
	s.serial++
	number := s.serial
	s.relays[number] = inbox
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		delete(s.relays, number)
		s.mu.Unlock()
		s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_LogClose{LogClose: &agentv1.LogClose{Relay: number}}})
	}()
	s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_LogOpen{LogOpen: &agentv1.LogOpen{
		Relay: number, Instance: instance, StdoutOffset: from.Stdout, StderrOffset: from.Stderr, Follow: follow, Credit: window,
		Tail: from.Tail, TailBytes: from.TailBytes,
	}}})
	for {
		message, err := await(ctx, s, inbox)
		if err != nil {
			return err
		}
		end := message.GetLogEnd()
		if end != nil {
			return endError(s.agent.GetNode(), end)
		}
		for _, c := range message.GetLogData().GetChunks() {
			chunk := Chunk{Stderr: c.GetStderr(), Offset: c.GetOffset(), Data: c.GetData()}
			if err := emit(chunk); err != nil {
				return err
			}
			from.Pass(chunk)
		}
		s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_LogCredit{LogCredit: &agentv1.LogCredit{Relay: number, Credit: 1}}})
	}
}

func endError(node string, end *agentv1.LogEnd) error {
	switch {
	case end.GetNotFound():
		return refusal.New(refusal.NotFound, "node %s has no logs of it: it never started there, or they have aged out", node)
	case end.GetError() != "":
		return fmt.Errorf("node %s could not read its logs: %s", node, end.GetError())
	case end.GetMissing() > 0:
		return fmt.Errorf("%d more bytes of its output are lost, as node %s had no room for them", end.GetMissing(), node)
	default:
		return nil
	}
}

func (s *session) deliver(number uint64, message *agentv1.AttachRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	inbox, open := s.relays[number]
	if !open {
		return nil // the reader has gone
	}
	select {
	case inbox <- message:
		return nil
	default:
		return refusal.New(refusal.Invalid, "the agent sent more logs than it had credit for")
	}
}
