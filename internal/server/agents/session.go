package agents

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/intake"
	"github.com/berth/berth/report"
)

const (
	helloTimeout = 10 * time.Second
	// maxBacklog bounds the bytes of facts and reports that wait for a commit. An agent that
	// is cut off for it loses nothing, as it says everything again.
	maxBacklog = 2 * maxMessage
)

var (
	errHungUp  = errors.New("the agent closed the stream")
	errNoHello = errors.New("the agent did not say hello")
	errBacklog = errors.New("facts are coming faster than they can be committed")
)

// session is one agent's stream. One goroutine listens and another runs the sync loop, so
// that a heartbeat never waits for a commit.
type session struct {
	hub      *Hub
	stream   *connect.BidiStream[agentv1.AttachRequest, agentv1.AttachResponse]
	body     *intake.Body
	ctx      context.Context
	end      context.CancelCauseFunc
	agent    *agentv1.Agent
	host     string
	protocol uint32

	// heard is set by any message, and cleared by each sweep.
	heard atomic.Bool
	// authority is a string; see trusts.
	authority atomic.Value
	// sending is held for each send, and none starts once ctx has ended.
	sending sync.Mutex
	// wake tells the sync loop that the backlog has grown.
	wake chan struct{}

	mu sync.Mutex
	// backlog is what the sync loop has yet to take.
	backlog backlog
	// listed is the instances of the last list that the agent was sent.
	listed map[string]bool
	// waiting is those of them whose tasks are held back for ports. nextList is closed when another list has been sent.
	waiting  map[string]bool
	nextList chan struct{}
	// pulls is the agent's last word on them, by instance.
	pulls map[string]report.Pull
	// serial numbers probes and relays.
	serial uint64
	probes map[uint64]chan struct{}
	relays map[uint64]chan *agentv1.AttachRequest
}

// serve returns why the stream ended.
func (h *Hub) serve(ctx context.Context, node string, stream *connect.BidiStream[agentv1.AttachRequest, agentv1.AttachResponse]) error {
	term, err := h.leader.Term(ctx)
	if err != nil {
		return err
	}
	x := ctx.Value(exchangeKey{}).(exchange)
	s := &session{
		hub: h, stream: stream, body: x.body, wake: make(chan struct{}, 1),
		probes: map[uint64]chan struct{}{}, relays: map[uint64]chan *agentv1.AttachRequest{},
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer context.AfterFunc(term, func() { s.end(context.Cause(term)) })()
	// These fail only behind a wrapper that hides them, and then the connection's own time-outs apply.
	_, _ = x.controller.SetReadDeadline(time.Time{}), x.controller.SetWriteDeadline(time.Time{})

	// The listener ends once the handler has returned, which closes the request.
	go func() { s.end(s.listen(node)) }()
	<-s.ctx.Done()
	// An agent that has stopped reading must not hold the handler in a send.
	_ = x.controller.SetWriteDeadline(time.Now().Add(probeTimeout))
	s.sending.Lock()
	defer s.sending.Unlock()
	return context.Cause(s.ctx)
}

// send ends the session if it fails.
func (s *session) send(message *agentv1.AttachResponse) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	if err := s.stream.Send(message); err != nil {
		s.end(err)
	}
}

func (s *session) sendHeartbeat(probe uint64) {
	beat := &agentv1.Heartbeat{Probe: probe, Authority: s.hub.authority.Successor(s.trusts())}
	s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_Heartbeat{Heartbeat: beat}})
}

func (s *session) listen(node string) error {
	hello, err := s.greet(node)
	if err != nil {
		return err
	}
	bytes := s.body.Cut()
	go func() {
		s.end(s.sync(hello, bytes))
		s.hub.leave(s)
	}()
	for s.ctx.Err() == nil {
		message, err := s.stream.Receive()
		if errors.Is(err, io.EOF) {
			return errHungUp
		} else if err != nil {
			return err
		}
		s.heard.Store(true)
		if err := s.handle(message, s.body.Cut()); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) greet(node string) (*agentv1.Hello, error) {
	defer time.AfterFunc(helloTimeout, func() { s.end(errNoHello) }).Stop()
	first, err := s.stream.Receive()
	if err != nil {
		return nil, err
	}
	hello := first.GetHello()
	s.agent, s.host = hello.GetAgent(), hello.GetReport().GetHost()
	s.protocol = hello.GetReport().GetProtocol()
	if err := s.hub.checkAgent(s.agent); err != nil {
		return nil, err
	}
	if s.agent.GetNode() != node {
		return nil, refusal.New(refusal.Denied, "this credential speaks for the node %q, not for %.80q", node, s.agent.GetNode())
	}
	s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_Welcome{Welcome: &agentv1.Welcome{
		Cluster: s.hub.leader.ClusterID(), Heartbeat: durationpb.New(max(s.hub.downAfter/heartbeats, time.Millisecond)),
	}}})
	return hello, nil
}

// handle never waits for anything but the agent itself. What it queues counts
// against the budget until the sync loop has committed it.
func (s *session) handle(message *agentv1.AttachRequest, bytes int64) error {
	switch m := message.GetMessage().(type) {
	case *agentv1.AttachRequest_Report:
		return s.queue(bytes, func(b *backlog) { b.report = m.Report })
	case *agentv1.AttachRequest_Facts:
		return s.queue(bytes, func(b *backlog) { b.addFacts(m.Facts) })
	case *agentv1.AttachRequest_HeldImages:
		return s.queue(bytes, func(b *backlog) { b.images = m.HeldImages })
	}
	s.body.Free(bytes)
	switch m := message.GetMessage().(type) {
	case *agentv1.AttachRequest_Heartbeat:
		s.authority.Store(m.Heartbeat.GetAuthority())
		s.answered(m.Heartbeat.GetProbe())
		s.sendHeartbeat(0)
	case *agentv1.AttachRequest_Pulls:
		s.setPulls(m.Pulls)
	case *agentv1.AttachRequest_LogData:
		return s.deliver(m.LogData.GetRelay(), message)
	case *agentv1.AttachRequest_LogEnd:
		return s.deliver(m.LogEnd.GetRelay(), message)
	}
	return nil
}

// alive reports whether the agent answers a probe in time.
func (s *session) alive(ctx context.Context) bool {
	answer := make(chan struct{})
	s.mu.Lock()
	s.serial++
	probe := s.serial
	s.probes[probe] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.probes, probe)
	}()
	go s.sendHeartbeat(probe)
	select {
	case <-answer:
		return true
	case <-time.After(probeTimeout):
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	return false
}

func (s *session) answered(probe uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for asked, answer := range s.probes {
		if asked <= probe {
			close(answer)
			delete(s.probes, asked)
		}
	}
}
