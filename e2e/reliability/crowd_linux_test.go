package reliability

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/wire/protocol"
)

// A real agent's times.
const firstPause, lastPause, answerTimeout = 20 * time.Millisecond, 2 * time.Second, 5 * time.Second

var errSilent = errors.New("the server does not answer")

// A crowd of simulated agents speaks the real protocol, each call on a TLS connection
// of its own. They give up and dial again when real ones would. Their instances succeed at once.
type crowd struct {
	url  string
	join token.Token
	// joins counts the streams that got their assignments, losses those of them that ended, and timeouts the others that were given up.
	joins, losses, timeouts atomic.Int64
	lastLoss                atomic.Value
}

func (c *crowd) simulate(ctx context.Context, node string) {
	agent := &agentv1.Agent{Node: node, Id: node, Run: node}
	var credential token.Token
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, lastPause) {
		joined := false
		var err error
		if credential.Secret == "" {
			credential, err = c.enroll(ctx, agent)
		}
		if err == nil {
			err = c.attach(ctx, agent, credential, &joined)
		}
		if joined {
			pause = firstPause
			c.lastLoss.Store(err.Error())
			c.losses.Add(1)
		} else if errors.Is(err, errSilent) {
			c.timeouts.Add(1)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
		}
	}
}

// call ends use's context when the timer that it is given runs out.
func (c *crowd) call(ctx context.Context, as token.Token, use func(context.Context, agentv1connect.AgentServiceClient, *time.Timer) error) error {
	over, err := token.Client(as, "")
	if err != nil {
		return err
	}
	defer over.CloseIdleConnections()
	ctx, end := context.WithCancelCause(ctx)
	silence := time.AfterFunc(answerTimeout, func() { end(errSilent) })
	defer silence.Stop()
	err = use(ctx, agentv1connect.NewAgentServiceClient(over, c.url, connect.WithAcceptCompression("gzip", nil, nil)), silence)
	if end(err); err != nil {
		return context.Cause(ctx)
	}
	return nil
}

func (c *crowd) enroll(ctx context.Context, agent *agentv1.Agent) (credential token.Token, err error) {
	err = c.call(ctx, c.join, func(ctx context.Context, api agentv1connect.AgentServiceClient, _ *time.Timer) error {
		answer, err := api.Enroll(ctx, &agentv1.EnrollRequest{Agent: agent})
		if err == nil {
			credential, err = token.Parse(answer.GetToken())
		}
		return err
	})
	return credential, err
}

func (c *crowd) attach(ctx context.Context, agent *agentv1.Agent, credential token.Token, joined *bool) error {
	return c.call(ctx, credential, func(ctx context.Context, api agentv1connect.AgentServiceClient, silence *time.Timer) error {
		stream, err := api.Attach(ctx)
		if err != nil {
			return err
		}
		defer func() { _, _ = stream.CloseRequest(), stream.CloseResponse() }()
		context.AfterFunc(ctx, func() { _ = stream.CloseRequest() })
		var sending sync.Mutex
		send := func(message *agentv1.AttachRequest) {
			sending.Lock()
			defer sending.Unlock()
			_ = stream.Send(message) // a broken stream shows in Receive
		}
		send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Hello{Hello: &agentv1.Hello{
			Agent: agent, Report: &agentv1.NodeReport{Host: agent.GetNode(), CpuMillis: 8000, MemoryBytes: 32 << 30, Protocol: protocol.Version},
		}}})
		first, err := stream.Receive()
		if err != nil {
			return err
		}
		heartbeat := first.GetWelcome().GetHeartbeat().AsDuration()
		go func() {
			for ctx.Err() == nil {
				time.Sleep(heartbeat)
				send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Heartbeat{Heartbeat: &agentv1.Heartbeat{}}})
			}
		}()
		// A welcome that comes too late may still be read, but the agent has given up by then.
		for silence.Reset(3 * heartbeat) {
			message, err := stream.Receive()
			if err != nil {
				return err
			}
			if message.GetAssignments() != nil && !*joined {
				*joined = true
				c.joins.Add(1)
			}
			if facts := succeed(message.GetAssignments()); len(facts) > 0 {
				send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Facts{Facts: &agentv1.Facts{Facts: facts}}})
			}
		}
		return errSilent
	})
}

func succeed(list *agentv1.Assignments) (facts []*agentv1.Fact) {
	for _, a := range list.GetAssignments() {
		fact := &agentv1.Fact{Instance: a.GetInstance(), State: agentv1.State_RUNNING}
		if a.GetStarted() {
			fact.State, fact.ExitCode = agentv1.State_SUCCEEDED, new(int32)
		}
		facts = append(facts, fact)
	}
	return facts
}
