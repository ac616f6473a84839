package agents

import (
	"testing"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/report"
)

func TestAPullShowsOnlyOnAnInstanceThatWaitsForIt(t *testing.T) {
	s := &session{ctx: t.Context(), listed: map[string]bool{"1": true, "2": true}}
	h := &Hub{nodes: map[string]*presence{"n1": {session: s}}}
	s.setPulls(&agentv1.Pulls{Pulls: []*agentv1.Pull{
		{Instances: []string{"1", "3"}, DoneBytes: 3 << 20, TotalBytes: 12 << 20},
		{Instances: []string{"2"}, Note: "waiting out a rate limit"},
	}})
	reasonOf := func(id, node string, state report.State) string {
		in := report.Instance{ID: id, Node: node, State: state, Image: "app:1"}
		h.ShowPull(&in)
		return in.Reason
	}
	for _, c := range [][2]string{
		{reasonOf("1", "n1", report.Placed), "pulling app:1: 25% of 12.0Mi"},
		{reasonOf("2", "n1", report.Placed), "pulling app:1: waiting out a rate limit"},
		{reasonOf("1", "n1", report.Running), ""}, {reasonOf("3", "n1", report.Placed), ""}, {reasonOf("1", "n2", report.Placed), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	s.setPulls(&agentv1.Pulls{})
	if got := reasonOf("1", "n1", report.Placed); got != "" {
		t.Errorf("an empty list left %q", got)
	}
}
