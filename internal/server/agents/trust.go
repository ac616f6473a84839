package agents

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/cluster"
)

// Behind lists the nodes whose agents are not known to have stored the present certificate
// authority, or could not store another: they are away, too old, or cannot write to their disks.
// It first gives the attached ones a moment to answer. Nothing of this is stored, as
// each heartbeat says it again, so a node that took the authority and then left is listed too.
func (h *Hub) Behind(ctx context.Context) ([]string, error) {
	tokens, err := h.authority.List(ctx)
	if err != nil {
		return nil, err
	}
	var nodes []string
	err = h.leader.Do(ctx, func(c *cluster.Cluster) error {
		for _, t := range tokens {
			if agent, _ := c.AgentOf(t.Node); agent != "" {
				nodes = append(nodes, t.Node)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)

	// A probe carries the new digest to an agent, and makes it answer at once.
	for _, s := range h.sessionsBehind() {
		go s.alive(ctx)
	}
	deadline := time.Now().Add(probeTimeout)
	for len(h.sessionsBehind()) > 0 && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(nodes, func(node string) bool {
		p := h.nodes[node]
		return p != nil && p.session != nil && p.session.trusts() == h.authority.Digest()
	}), nil
}

func (h *Hub) sessionsBehind() (behind []*session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.nodes {
		if p.session != nil && p.session.trusts() != h.authority.Digest() {
			behind = append(behind, p.session)
		}
	}
	return behind
}

// trusts gives the digest in the agent's last heartbeat. Older agents send none.
func (s *session) trusts() string {
	digest, _ := s.authority.Load().(string)
	return digest
}
