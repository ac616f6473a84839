package agents

import (
	"fmt"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/report"
)

// setPulls keeps an agent's word on its pulls with its stream. It changes twice a second and is
// worthless once stale, so it never reaches the writer. The instances that the node was not given are dropped.
func (s *session) setPulls(message *agentv1.Pulls) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulls = map[string]report.Pull{}
	for _, m := range message.GetPulls() {
		pull := report.Pull{Done: max(m.GetDoneBytes(), 0), Total: max(m.GetTotalBytes(), 0), Note: fmt.Sprintf("%.200s", m.GetNote())}
		for _, instance := range m.GetInstances() {
			if s.listed[instance] {
				s.pulls[instance] = pull
			}
		}
	}
}

// ShowPull adds to an instance how far its node has come with its image, if that is what it waits for.
func (h *Hub) ShowPull(in *report.Instance) {
	if in.State != report.Placed || in.Image == "" || in.Cause != "" {
		return
	}
	s, _ := h.session(in.Node)
	if s == nil {
		return
	}
	s.mu.Lock()
	pull, isPulling := s.pulls[in.ID]
	s.mu.Unlock()
	if isPulling {
		in.Pull, in.Cause, in.Reason = &pull, report.CausePulling, "pulling "+in.Image+": "+pull.String()
	}
}
