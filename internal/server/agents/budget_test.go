package agents

import (
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/auth"
)

func TestLargeMessagesShareABudgetUntilTheyAreCommitted(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	var streams [3]*agentStream
	for i := range streams {
		node := fmt.Sprint("n", i)
		stream, _, err := s.simulate(t.Context(), s.token(auth.Grant{Role: auth.Node, Node: node}), node)
		s.must(err)
		streams[i] = stream
	}
	// The heartbeat's answer shows that the server has taken what came before it.
	say := func(stream *agentStream, bytes int) error {
		fact := &agentv1.Fact{Instance: "unknown", State: agentv1.State_FAILED, Reason: strings.Repeat("x", bytes)}
		_ = stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Facts{Facts: &agentv1.Facts{Facts: []*agentv1.Fact{fact}}}})
		_ = stream.Send(heartbeat)
		_, err := stream.Receive()
		return err
	}
	const large = maxMessage - 100
	var first, second, small error
	s.do(func(*cluster.Cluster) error { // nothing is committed meanwhile
		first, second, small = say(streams[0], large), say(streams[1], large), say(streams[2], smallMessage-100)
		return nil
	})
	if first != nil || connect.CodeOf(second) != connect.CodeUnavailable || small != nil {
		t.Fatalf("a large message got %v, a second %v, and a small one %v", first, second, small)
	}
	credential := s.token(auth.Grant{Role: auth.Node, Node: "n1"})
	eventually(t, "the agent that was cut off is heard", func() bool {
		stream, _, err := s.simulate(t.Context(), credential, "n1")
		return err == nil && say(stream, large) == nil
	})
	s.must(say(streams[0], 0))
}
