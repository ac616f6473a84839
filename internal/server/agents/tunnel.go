package agents

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire/protocol"
)

const (
	// maxTunnels bounds those that one user has open. HTTP/2 buffers up to 1 MiB for each end of one.
	maxTunnels = 128
	// tunnelWindow is the most that an agent may have yet to read, which must be well within its HTTP/2 window.
	tunnelWindow = 512 << 10
	// dialTime is how long an agent has to call back.
	dialTime = 30 * time.Second
)

var (
	errNoCallBack   = fmt.Errorf("%w: the node's agent did not call back", leader.ErrUnavailable)
	errTunnelBroken = fmt.Errorf("%w: the connection to the node broke", leader.ErrUnavailable)
)

// A tunnel joins a user's stream to one that a node's agent opens for the purpose.
//
// Only the request to open it goes over the agent's own stream. The bytes have a TCP
// connection to themselves at every hop, so HTTP/2's flow control paces each tunnel, and one
// that floods or stalls is never in a heartbeat's queue. Credit on the agent's stream, as logs
// have, was rejected: a hundred busy tunnels would still put a hundred windows before a heartbeat.
//
// The server must never wait for the agent's HTTP/2 window, though. Go's server queues a stream's
// window updates behind its waiting data, so the agent could then send no more, and a command
// such as cat would never read again. So the agent says what it has read; see [unread].
//
// Each stream's handler does the sends on that stream, as none may follow its return.
type tunnel struct {
	node string
	// ctx ends when either side has gone.
	ctx context.Context
	end context.CancelCauseFunc

	answered  chan struct{}
	fromUser  chan *berthv1.TunnelRequest
	fromAgent chan *agentv1.TunnelRequest
}

// tunnels has those that wait for their agents, and counts all by user.
type tunnels struct {
	mu      sync.Mutex
	waiting map[uint64]*tunnel
	open    map[string]int
}

func (ts *tunnels) add(user string, t *tunnel) (number uint64, remove func(), err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.open == nil {
		ts.waiting, ts.open = map[uint64]*tunnel{}, map[string]int{}
	}
	if ts.open[user] >= maxTunnels {
		return 0, nil, refusal.New(refusal.TooLarge, "you have the limit of %d terminals, forwarded connections and downloads open; close some", maxTunnels)
	}
	number = rand.Uint64() // so that a late call, meant for an earlier leader, finds nothing
	ts.waiting[number] = t
	ts.open[user]++
	return number, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(ts.waiting, number)
		ts.open[user]--
	}, nil
}

// take returns nil unless the tunnel waits for this node.
func (ts *tunnels) take(number uint64, node string) *tunnel {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.waiting[number]
	if t == nil || t.node != node {
		return nil
	}
	delete(ts.waiting, number)
	return t
}

// UserStream is the user's end of a tunnel.
type UserStream interface {
	Receive() (*berthv1.TunnelRequest, error)
	Send(*berthv1.TunnelResponse) error
}

// Tunnel joins a user, whose right to the instance has been checked, to its node. It returns
// when either has gone: nil if the agent ended the tunnel in order, and ErrNodeDown if there is no agent.
func (h *Hub) Tunnel(ctx context.Context, node string, open *berthv1.TunnelOpen, user UserStream) error {
	t := &tunnel{
		node: node, answered: make(chan struct{}),
		fromUser: make(chan *berthv1.TunnelRequest, 1), fromAgent: make(chan *agentv1.TunnelRequest),
	}
	t.ctx, t.end = context.WithCancelCause(ctx)
	defer t.end(nil)
	by, _ := auth.FromContext(ctx)
	number, remove, err := h.tunnels.add(by.Name, t)
	if err != nil {
		return err
	}
	defer remove()
	t.fromUser <- &berthv1.TunnelRequest{Message: &berthv1.TunnelRequest_Open{Open: open}}
	go func() { t.end(pass(t.ctx, user.Receive, t.fromUser)) }()
	for err = errInterrupted; errors.Is(err, errInterrupted); {
		err = h.summon(t, number, open.GetInstance())
	}
	for err == nil {
		select {
		case message := <-t.fromAgent:
			if end := message.GetEnd(); end != nil {
				return tunnelError(end)
			}
			if response := message.GetForUser(); response != nil {
				err = user.Send(response)
			}
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
	}
	return err
}

// summon asks the agent to call, and waits until it has.
func (h *Hub) summon(t *tunnel, number uint64, instance string) error {
	s, err := h.awaitSession(t.ctx, t.node)
	if err != nil {
		return err
	}
	if fault := protocol.Fault(s.protocol); fault != "" {
		return refusal.New(refusal.Conflict, "node %s: %s", t.node, fault)
	}
	if err := s.awaitTask(t.ctx, instance); err != nil {
		return err
	}
	s.send(&agentv1.AttachResponse{Message: &agentv1.AttachResponse_TunnelWanted{TunnelWanted: &agentv1.TunnelWanted{Tunnel: number}}})
	defer time.AfterFunc(dialTime, func() { t.end(errNoCallBack) }).Stop()
	if _, err = await(t.ctx, s, t.answered); t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	return err
}

// pass hands on what it receives, until that fails or ctx ends.
func pass[T any](ctx context.Context, receive func() (T, error), to chan<- T) error {
	for {
		message, err := receive()
		if err != nil {
			return err
		}
		select {
		case to <- message:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func tunnelError(end *agentv1.TunnelEnd) error {
	class := refusal.Conflict
	switch {
	case end.GetError() == "":
		return nil
	case end.GetNotFound():
		class = refusal.NotFound
	case end.GetDenied():
		class = refusal.Denied
	}
	return refusal.New(class, "%.1000s", end.GetError())
}

// unread counts the bytes that have been sent to an agent, and that it has not said it has read.
type unread struct {
	bytes atomic.Int64
	fell  chan struct{}
}

func (u *unread) subtract(bytes int64) {
	u.bytes.Add(-bytes)
	select {
	case u.fell <- struct{}{}:
	default:
	}
}

func (s service) Tunnel(ctx context.Context, stream *connect.BidiStream[agentv1.TunnelRequest, agentv1.TunnelResponse]) error {
	controller := ctx.Value(exchangeKey{}).(exchange).controller
	// Deadlines fail only on a connection that is closed already.
	_ = controller.SetReadDeadline(time.Now().Add(helloTimeout))
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	_ = controller.SetReadDeadline(time.Time{})
	by, _ := auth.FromContext(ctx)
	t := s.hub.tunnels.take(first.GetTunnel(), by.Node)
	if t == nil {
		return status(refusal.New(refusal.NotFound, "no user waits for this node at that tunnel"))
	}
	close(t.answered)
	backlog := &unread{fell: make(chan struct{}, 1)}
	receive := func() (*agentv1.TunnelRequest, error) {
		message, err := stream.Receive()
		backlog.subtract(message.GetRead())
		return message, err
	}
	go func() {
		_ = pass(t.ctx, receive, t.fromAgent)
		t.end(errTunnelBroken)
	}()

	// An agent whose instance is not reading must not hold the handler in a send.
	interrupted := make(chan struct{})
	context.AfterFunc(t.ctx, func() {
		defer close(interrupted)
		_ = controller.SetWriteDeadline(time.Now().Add(probeTimeout))
	})
	for t.ctx.Err() == nil {
		fromUser := t.fromUser
		if backlog.bytes.Load() >= tunnelWindow {
			fromUser = nil
		}
		select {
		case message := <-fromUser:
			response := &agentv1.TunnelResponse{FromUser: message}
			backlog.bytes.Add(int64(proto.Size(response)))
			if stream.Send(response) != nil {
				t.end(errTunnelBroken)
			}
		case <-backlog.fell:
		case <-ctx.Done():
			t.end(errTunnelBroken)
		case <-t.ctx.Done():
		}
	}
	<-interrupted
	return nil
}
