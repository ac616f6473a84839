package agents

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/intake"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/uploads"
)

// DefaultDownAfter is how long a node may be silent, unless Config says otherwise.
const DefaultDownAfter = 15 * time.Second

const (
	// heartbeats is how many an agent sends in DownAfter.
	heartbeats = 5
	// maxMessage fits the largest node, or the outcomes of all that a node keeps.
	maxMessage = 8 << 20
	// smallMessage is what a stream may keep without a share of the budget. Any message of logs fits.
	smallMessage = 256 << 10
)

// Config sets up a Hub.
type Config struct {
	Uploads   *uploads.Store
	DownAfter time.Duration // zero means DefaultDownAfter
	Log       *slog.Logger  // nil discards
}

// Hub holds the agents' streams. Only the leader's has any.
type Hub struct {
	leader    *leader.Leader
	authority *auth.Authority
	uploads   *uploads.Store
	downAfter time.Duration
	log       *slog.Logger
	// budget is apart from the API's, so that a flood of requests cuts off no agent.
	budget  intake.Budget
	tunnels tunnels

	// mu is taken inside the leader's loop, so it is never held across a call to the leader.
	mu sync.Mutex
	// nodes has each UP node that has an agent. Entries come and go only in the
	// leader's loop, in step with the cluster.
	nodes map[string]*presence
	// nodesChanged closes when a node gains a stream or goes down; nil while nobody waits.
	nodesChanged chan struct{}
}

// New makes a Hub. No node goes DOWN until Run is called.
func New(l *leader.Leader, authority *auth.Authority, config Config) *Hub {
	return &Hub{
		leader: l, authority: authority, uploads: config.Uploads, nodes: map[string]*presence{},
		downAfter: cmp.Or(config.DownAfter, DefaultDownAfter), log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
	}
}

// Streams counts the agents that are attached.
func (h *Hub) Streams() (count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.nodes {
		if p.session != nil {
			count++
		}
	}
	return count
}

// An exchange is what a session needs of its request, and Connect hides.
type exchange struct {
	controller *http.ResponseController
	body       *intake.Body
}

type exchangeKey struct{}

// Handler serves agents over HTTP/2. Requests must carry an identity from
// [auth.NewContext]; the Hub checks its role, and ends the stream with its token.
func (h *Hub) Handler(options ...connect.HandlerOption) (string, http.Handler) {
	path, handler := agentv1connect.NewAgentServiceHandler(service{h}, connect.WithHandlerOptions(options...), connect.WithReadMaxBytes(maxMessage))
	_, tunnels := agentv1connect.NewAgentServiceHandler(service{h}, connect.WithHandlerOptions(options...), connect.WithReadMaxBytes(smallMessage))
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == agentv1connect.AgentServiceTunnelProcedure {
			x := exchange{controller: http.NewResponseController(w)}
			tunnels.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x)))
			return
		}
		x := exchange{http.NewResponseController(w), h.budget.Meter(r, smallMessage)}
		defer x.body.Release()
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x)))
	})
}

type service struct{ hub *Hub }

func (s service) Enroll(ctx context.Context, request *agentv1.EnrollRequest) (*agentv1.EnrollResponse, error) {
	h, agent := s.hub, request.GetAgent()
	by, _ := auth.FromContext(ctx)
	// Any other caller is the authority's to refuse, and must disturb no node first.
	if by.Role == auth.Admin || by.Role == auth.Node && (by.Node == "" || by.Node == agent.GetNode()) {
		if err := h.checkAgent(agent); err != nil {
			return nil, status(err)
		}
		if err := h.freeNodeID(ctx, agent); err != nil {
			return nil, status(err)
		}
	}
	credential, err := h.authority.Enroll(ctx, agent.GetNode(), agent.GetId())
	if refusal.ClassOf(err) == refusal.Conflict {
		err = errNotYetDown(agent.GetNode())
	}
	if err != nil {
		return nil, status(err)
	}
	return &agentv1.EnrollResponse{Token: credential.String(), Cluster: h.leader.ClusterID()}, nil
}

func (s service) Attach(ctx context.Context, stream *connect.BidiStream[agentv1.AttachRequest, agentv1.AttachResponse]) error {
	by, _ := auth.FromContext(ctx)
	if by.Role != auth.Node || by.Node == "" {
		return status(refusal.New(refusal.Denied, "only a node's own credential may attach; an agent gets one by enrolling with a join token"))
	}
	ctx, unbind := by.Bind(ctx)
	defer unbind()
	return status(s.hub.serve(ctx, by.Node, stream))
}

func (h *Hub) checkAgent(agent *agentv1.Agent) error {
	const longestID = 64
	id, run := agent.GetId(), agent.GetRun()
	if id == "" || run == "" || len(id) > longestID || len(run) > longestID {
		return refusal.New(refusal.Invalid, "an agent must open with its id and its run, of 1 to %d bytes each", longestID)
	}
	pinned := agent.GetCluster()
	if pinned != "" && pinned != h.leader.ClusterID() {
		return refusal.New(refusal.Conflict, "this server is of cluster %s, and the agent's data directory belongs to cluster %.64s; check --join, or change clusters with a new --data-dir",
			h.leader.ClusterID(), pinned)
	}
	return nil
}

// status tells an agent whether to try again: it does unless the code says why not.
func status(err error) error {
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return known
	}
	code := connect.CodeUnavailable
	class := refusal.ClassOf(err)
	switch {
	case errors.Is(err, auth.ErrUnauthenticated):
		code = connect.CodeUnauthenticated
	case class == refusal.Denied:
		code = connect.CodePermissionDenied
	case class == refusal.Invalid || class == refusal.TooLarge:
		code = connect.CodeInvalidArgument
	case class != 0:
		code = connect.CodeFailedPrecondition
	}
	return connect.NewError(code, err)
}
