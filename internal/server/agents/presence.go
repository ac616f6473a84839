package agents

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
)

const (
	// sweeps is how many fit into DownAfter.
	sweeps = 15
	// probeTimeout is how long a node's holder has to show that it lives.
	probeTimeout = 2 * time.Second
	// redialTime is more than a live agent takes to dial again after its stream has closed.
	redialTime = 3 * time.Second
)

var (
	errReplaced = errors.New("a newer stream of this agent took over")
	errSilent   = errors.New("the node was silent for too long")
)

// presence is what the Hub knows of an UP node.
type presence struct {
	session *session // nil between streams
	// silent counts sweeps, not time: while the server cannot listen, no agent is silent.
	silent int
	// hungUp is when its last stream in this term ended.
	hungUp time.Time
}

// Run marks silent nodes DOWN whenever this server leads, until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	h.leader.EachTerm(ctx, func(term context.Context) {
		ticker := time.NewTicker(max(h.downAfter/sweeps, time.Millisecond))
		defer ticker.Stop()
		loaded, last := false, time.Now()
		for term.Err() == nil {
			if !loaded {
				loaded = h.leader.Do(term, h.load) == nil
			} else {
				stalled := time.Since(last) > h.downAfter/2
				h.markSilentDown(term, stalled)
			}
			last = time.Now()
			select {
			case <-ticker.C:
			case <-term.Done():
			}
		}
	})
}

func (h *Hub) markSilentDown(term context.Context, stalled bool) {
	suspects := h.sweep(stalled)
	if len(suspects) > 0 {
		// If this fails, so does the term, or the next sweep tries again.
		_ = h.markDown(term, suspects, func(p *presence) bool { return p.silent >= sweeps && !p.heard() })
	}
}

// load gives every UP node a fresh grace.
func (h *Hub) load(c *cluster.Cluster) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	nodes := map[string]*presence{}
	for _, node := range c.AgentNodes() {
		nodes[node] = &presence{}
		if old, ok := h.nodes[node]; ok {
			nodes[node].session = old.session
		}
	}
	h.nodes = nodes
	return nil
}

func (p *presence) heard() bool { return p.session != nil && p.session.heard.Load() }

// sweep returns the nodes whose grace is over. After a stall all start afresh,
// as their agents will have given up on this server and must find it again.
func (h *Hub) sweep(stalled bool) (suspects []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for node, p := range h.nodes {
		heard := p.session != nil && p.session.heard.Swap(false)
		if heard || stalled {
			p.silent = 0
			continue
		}
		p.silent++
		if p.silent >= sweeps {
			suspects = append(suspects, node)
		}
	}
	slices.Sort(suspects)
	return suspects
}

// markDown decides in the leader's loop, so it never undoes a node's return.
func (h *Hub) markDown(ctx context.Context, suspects []string, gone func(*presence) bool) error {
	var down []string
	err := h.leader.Do(ctx, func(c *cluster.Cluster) error {
		h.mu.Lock()
		for _, node := range suspects {
			if p, ok := h.nodes[node]; ok && gone(p) {
				if p.session != nil {
					p.session.end(errSilent)
				}
				delete(h.nodes, node)
				down = append(down, node)
			}
		}
		h.notifyWaiters()
		h.mu.Unlock()
		c.MarkDown(down)
		return nil
	})
	if err == nil && len(down) > 0 {
		h.log.Warn("nodes are DOWN", "count", len(down), "first", down[:min(len(down), 5)])
	}
	return err
}

// notifyWaiters needs the lock.
func (h *Hub) notifyWaiters() {
	if h.nodesChanged != nil {
		close(h.nodesChanged)
		h.nodesChanged = nil
	}
}

// session returns a node's stream, or else a channel that closes when there may be one.
func (h *Hub) session(node string) (*session, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p, ok := h.nodes[node]; ok && p.session != nil && p.session.ctx.Err() == nil {
		return p.session, nil
	}
	if h.nodesChanged == nil {
		h.nodesChanged = make(chan struct{})
	}
	return nil, h.nodesChanged
}

func errNotYetDown(node string) error {
	return fmt.Errorf("node %q was just held by another agent, which may yet return; this one can join once the node is DOWN, or now with another --node-id", node)
}

// freeNodeID deals with an agent that wants a node id which another may hold. It
// refuses the newcomer for good only if the holder answers a probe. Otherwise
// the newcomer must wait until the node is DOWN.
func (h *Hub) freeNodeID(ctx context.Context, newcomer *agentv1.Agent) error {
	node := newcomer.GetNode()
	holder, _ := h.session(node)
	if holder != nil && holder.agent.GetRun() != newcomer.GetRun() {
		sameDirectory := holder.agent.GetId() == newcomer.GetId()
		if holder.alive(ctx) {
			fix := "give this one another --node-id, or stop that one first"
			if sameDirectory {
				fix = "this data directory is a copy of that one's, so use an empty --data-dir and another --node-id"
			}
			return connect.NewError(connect.CodeAlreadyExists, fmt.Errorf("the node id %q is taken by a live agent on %s; %s", node, holder.host, fix))
		}
		if sameDirectory && ctx.Err() == nil {
			holder.end(errReplaced)
		}
	}
	var other bool
	err := h.leader.Do(ctx, func(c *cluster.Cluster) error {
		id, up := c.AgentOf(node)
		other = up && id != "" && id != newcomer.GetId()
		return nil
	})
	if err != nil || !other {
		return err
	}
	// A reinstalled node need not wait out the whole grace of one that is seen to have gone.
	return h.markDown(ctx, []string{node}, func(p *presence) bool {
		return p.session == nil && !p.hungUp.IsZero() && time.Since(p.hungUp) > redialTime
	})
}

// admit makes s the node's stream. It runs in the leader's loop.
func (h *Hub) admit(c *cluster.Cluster, s *session, report cluster.NodeReport) error {
	id, up := c.AgentOf(report.ID)
	if up && id != "" && id != report.AgentID {
		return errNotYetDown(report.ID)
	}
	old, _ := h.session(report.ID)
	if old != nil && old.agent.GetRun() != s.agent.GetRun() {
		return errNotYetDown(report.ID) // a rival came in since freeNodeID
	}
	if err := c.Join(report); err != nil {
		return err
	}
	if old != nil {
		old.end(errReplaced)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.nodes[report.ID] = &presence{session: s}
	h.notifyWaiters()
	return nil
}

func (h *Hub) leave(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p, ok := h.nodes[s.agent.GetNode()]; ok && p.session == s {
		p.session, p.hungUp = nil, time.Now()
		if s.heard.Load() {
			p.silent = 0
		}
	}
}
