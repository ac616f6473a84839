package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
)

const (
	// The pause between rounds of the servers doubles from the first to the last.
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
	// answerTimeout is how long a server may take to enrol or welcome.
	answerTimeout = 5 * time.Second
	maxMessage    = 64 << 20
)

// dial keeps a session going with one server or another.
func (a *agent) dial(ctx context.Context) error {
	pause, longest := firstPause, lastPause
	logged := map[string]string{}
	for {
		refusals, why := 0, ""
		for _, server := range a.servers {
			s, err := a.runSession(ctx, server)
			if ctx.Err() != nil {
				return nil //nolint:nilerr // being told to end is no failure
			}
			if s != nil && s.joined {
				clear(logged)
				// Several tries must fit into the time before the node is marked DOWN.
				longest = min(lastPause, s.heartbeat)
				if time.Since(s.began) > longest {
					pause = firstPause
				}
			}
			if refused(err) {
				refusals++
			}
			// Once attached, it keeps trying past a wrong or empty server: the right one may come back.
			if connect.CodeOf(err) == connect.CodeAlreadyExists || refusals == len(a.servers) && !a.attached {
				return refusal.New(refusal.Conflict, "%s refused node %q: %s", server, a.node, cause(err))
			}
			why = cause(err)
			if why != logged[server] {
				logged[server] = why
				a.log.Warn("not connected; instances run on, and the agent keeps trying", "server", server, "why", why)
			}
		}
		if a.retrying != nil {
			a.retrying(why)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
			pause = max(min(2*pause, longest), firstPause)
		case <-ctx.Done():
			return nil
		}
	}
}

func refused(err error) bool {
	switch connect.CodeOf(err) {
	case connect.CodePermissionDenied, connect.CodeFailedPrecondition:
		return true
	case connect.CodeInvalidArgument:
		return connect.IsWireError(err) // Connect gives a stream that breaks within a message this code too
	default:
		return badCredential(err)
	}
}

func badCredential(err error) bool {
	return connect.CodeOf(err) == connect.CodeUnauthenticated || errors.Is(err, token.ErrUntrusted)
}

func cause(err error) string {
	if status, ok := errors.AsType[*connect.Error](err); ok {
		return cmp.Or(status.Message(), status.Code().String())
	}
	return err.Error()
}

// runSession runs one session to its end, enrolling first if need be. It returns
// the session, if there was one, and always an error.
func (a *agent) runSession(ctx context.Context, server string) (*session, error) {
	if credential, err := token.Parse(a.home.identity.Credential); err == nil {
		s, err := a.attach(ctx, server, credential)
		switch {
		case !badCredential(err) || s.joined:
			return s, err
		case a.join == token.Token{} && errors.Is(err, token.ErrUntrusted):
			return s, connect.NewError(connect.CodeUnauthenticated, fmt.Errorf(
				"%s; start the agent with a new join token, and keep its --data-dir unless the cluster is new", cause(err)))
		case a.join == token.Token{}:
			return s, connect.NewError(connect.CodeUnauthenticated, fmt.Errorf(
				"the credential in %s is revoked or another cluster's (%s); give a new join token, with a new --data-dir if the cluster is new", a.home.dir, cause(err)))
		}
	}
	credential, err := a.enroll(ctx, server)
	if err != nil {
		return nil, err
	}
	return a.attach(ctx, server, credential)
}

func (a *agent) attach(ctx context.Context, server string, credential token.Token) (*session, error) {
	s := &session{agent: a, server: server}
	s.credential.Store(&credential)
	return s, a.call(server, credential, func(client agentv1connect.AgentServiceClient) error { return s.serve(ctx, client) })
}

// call gives each use a connection of its own, so that none inherits a dead one or holds up another.
func (a *agent) call(server string, t token.Token, use func(agentv1connect.AgentServiceClient) error) error {
	client, err := token.Client(t, a.caFile)
	if err != nil {
		return err
	}
	// Compression would cost the server far more memory for each stream than it saves on the wire.
	return use(agentv1connect.NewAgentServiceClient(token.Unshared(client), server,
		connect.WithReadMaxBytes(maxMessage), connect.WithAcceptCompression("gzip", nil, nil)))
}

func (a *agent) describeSelf() *agentv1.Agent {
	return &agentv1.Agent{Node: a.node, Id: a.home.identity.Agent, Run: a.run, Cluster: a.home.identity.Cluster}
}

func (a *agent) enroll(ctx context.Context, server string) (token.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var answer *agentv1.EnrollResponse
	join := a.home.identity.renewed(a.join)
	err := a.call(server, join, func(client agentv1connect.AgentServiceClient) (err error) {
		answer, err = client.Enroll(ctx, &agentv1.EnrollRequest{Agent: a.describeSelf()})
		return err
	})
	if err == nil {
		err = a.checkCluster(answer.GetCluster())
	}
	if err != nil {
		return token.Token{}, err
	}
	credential, err := token.Parse(answer.GetToken())
	if err != nil {
		return token.Token{}, fmt.Errorf("the server's credential: %w", err)
	}
	next := a.home.identity.withCredential(credential, join)
	next.Cluster = answer.GetCluster()
	return credential, a.home.saveIdentity(next)
}

// checkCluster repeats the server's check, as the promise is the agent's to keep.
func (a *agent) checkCluster(id string) error {
	pinned := a.home.identity.Cluster
	if id == "" || pinned != "" && pinned != id {
		return connect.NewError(connect.CodeFailedPrecondition,
			fmt.Errorf("it serves cluster %q, and this agent belongs to %q; to change clusters, use a new --data-dir", id, pinned))
	}
	return nil
}
