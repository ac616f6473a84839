package auth

import (
	"testing"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/job"
)

func (s server) enroll(with token.Token, agent string) token.Token {
	s.t.Helper()
	credential, err := s.Enroll(s.as(with), "n1", agent)
	must(s.t, err)
	return credential
}

func TestAJoinTokenIsTradedForOneNodesCredential(t *testing.T) {
	s := startAlone(t)
	join := s.create(Grant{Role: Node})
	credential := s.enroll(join, "agent")
	if id := s.identity(credential); id.Role != Node || id.Node != "n1" || s.identity(join).Node != "" {
		t.Fatalf("got %+v", id)
	}
	if s.enroll(join, "agent") != credential || s.enroll(credential, "agent") != credential {
		t.Error("asking again gave another credential")
	}
	for _, with := range []token.Token{credential, s.create(Grant{Name: "u", Role: User}), s.create(Grant{Name: "v", Role: Viewer})} {
		if _, err := s.Enroll(s.as(with), "n2", "agent"); refusal.ClassOf(err) != refusal.Denied {
			t.Errorf("%+v added a node: %v", s.identity(with), err)
		}
	}

	must(t, s.Revoke(s.as(s.admin), credential.ID))
	fresh := s.enroll(join, "agent")
	if fresh.Secret == credential.Secret {
		t.Error("the revoked secret came back")
	}
	must(t, s.Revoke(s.as(s.admin), join.ID))
	s.identity(fresh)
}

func TestANodesIDCanBeTakenOnlyWhileItIsDown(t *testing.T) {
	s := startAlone(t)
	join := s.create(Grant{Role: Node})
	first := s.enroll(join, "first")
	must(t, s.leader.Do(t.Context(), func(c *cluster.Cluster) error {
		return c.Join(cluster.NodeReport{ID: "n1", AgentID: "first", Resources: job.Resources{CPU: 1000, Memory: 1 << 30}})
	}))
	if _, err := s.Enroll(s.as(join), "n1", "second"); refusal.ClassOf(err) != refusal.Conflict {
		t.Fatal(err)
	}
	s.identity(first)

	must(t, s.leader.Do(t.Context(), func(c *cluster.Cluster) error { c.MarkDown([]string{"n1"}); return nil }))
	s.identity(s.enroll(join, "second"))
	s.refuses(first.String(), "revoked")
}
