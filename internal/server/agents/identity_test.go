package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/wire/protocol"
	"github.com/berth/berth/report"
)

func TestSecondLiveAgentIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	s.attach(config)
	wait, release := gate(t)
	id := s.run("j", wait)
	s.await(id, report.Running)

	s.spawn(config).wantRefusal("is in use by another agent")
	s.spawn(s.config()).wantRefusal(`the node id "n1" is taken by a live agent`)
	clone := s.config()
	s.must(os.WriteFile(filepath.Join(clone.DataDir, "agent.json"), []byte(read(config.DataDir, "agent.json")), 0o600))
	s.must(os.Mkdir(filepath.Join(clone.DataDir, "instances"), 0o700))
	s.spawn(clone).wantRefusal("is a copy")

	release()
	s.await(id, report.Succeeded)
}

func TestWipedAgentStartsNothingAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	dir := t.TempDir()
	old := s.attach(s.config())
	running := s.run("running", "echo running >>"+dir+"/runs; exec sleep 600")
	s.await(running, report.Running)
	old.kill()
	placed := s.run("placed", "echo placed >>"+dir+"/runs")

	s.attach(s.config())
	s.await(running, report.Lost)
	s.await(placed, report.Lost)
	s.await(s.run("new", "echo new >>"+dir+"/runs"), report.Succeeded)
	if runs := read(dir, "runs"); runs != "running\nnew\n" {
		t.Errorf("runs: %q", runs)
	}
}

func TestForeignServerStopsNothing(t *testing.T) {
	t.Parallel()
	s, foreign := newSite(t, never), newSite(t, never)
	config := s.config()
	c := s.attach(config)
	wait, release := gate(t)
	id := s.run("j", wait)
	s.await(id, report.Running)

	s.front.point(foreign.addr)
	s.front.reset()
	c.awaitSaying("not signed in", 1)
	s.front.point(s.addr)
	c.awaitSaying("msg=joined", 2)
	c.kill()

	astray := config
	astray.Servers, astray.Token = []string{foreign.addr}, foreign.join
	s.spawn(astray).wantRefusal("belongs to cluster " + s.leader.ClusterID())
	astray.Token = ""
	s.spawn(astray).wantRefusal("revoked or another cluster's")
	if n := foreign.node("n1"); n.ID != "" {
		t.Errorf("the foreign server has %+v", n)
	}

	config.Servers = []string{foreign.addr, newLink(t).addr, s.addr}
	s.attach(config)
	release()
	s.await(id, report.Succeeded)
}

func TestUnknownInstanceIsRecoveredAndLeftToRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	c := s.attach(config)
	s.stop()
	s.must(shell("cp -a " + s.dir + " " + s.dir + ".then"))
	s.start()
	wait, release := gate(t)
	id := s.run("j", "echo $$; "+wait)
	pid := s.firstNumber(id)
	s.stop()
	c.kill()
	s.dir += ".then"
	s.start()
	s.do(func(c *cluster.Cluster) error { c.NewEpoch(); return nil })

	s.attach(config)
	eventually(t, "its agent has reported", func() bool { return s.node("n1").Fault == "" })
	s.await(id, report.Running)
	s.await(s.run("other", "true"), report.Succeeded)
	if err := syscall.Kill(pid, 0); err != nil {
		t.Errorf("its process: %v", err)
	}
	if used := s.node("n1").Used.CPU; used != 100 {
		t.Errorf("%dm of CPU are held", used)
	}
	release()
	s.await(id, report.Succeeded)
}

func TestRevokedCredentialEndsTheStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	s.attach(config).kill()
	if strings.Contains(read(config.DataDir, "agent.json"), s.join) {
		t.Error("the agent kept the join token")
	}
	s.must(s.authority.Revoke(s.asAdmin(), s.join))
	config.Token = ""
	c := s.attach(config)
	tokens, err := s.authority.List(s.asAdmin())
	s.must(err)
	s.must(s.authority.Revoke(s.asAdmin(), tokens[slices.IndexFunc(tokens, func(id auth.Identity) bool { return id.Node == "n1" })].TokenID))
	c.awaitSaying("give a new join token", 1)
	eventually(t, "no stream is left", func() bool { return s.hub.Streams() == 0 })
	c.kill()
	config.Token = s.token(auth.Grant{Role: auth.Node})
	s.attach(config)
}

func TestNodeSpeaksOnlyForItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	s.attach(s.config())
	wait, release := gate(t)
	id := s.run("j", wait)
	s.await(id, report.Running)
	user, n2 := s.token(auth.Grant{Name: "alice", Role: auth.User}), s.token(auth.Grant{Role: auth.Node, Node: "n2"})
	for name, token := range map[string]string{"a user's token": user, "a join token": s.join, "another node's": n2} {
		if _, _, err := s.simulate(t.Context(), token, "n1"); connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("attaching with %s: %v", name, err)
		}
	}
	for _, token := range []string{user, n2} {
		config := s.config()
		config.Token = token
		s.spawn(config).wantRefusal(`refused node "n1"`)
	}

	stream, _, err := s.simulate(t.Context(), n2, "n2")
	s.must(err)
	s.must(stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Facts{Facts: &agentv1.Facts{
		Facts: []*agentv1.Fact{{Instance: id, State: agentv1.State_FAILED}},
	}}}))
	s.must(stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Report{Report: &agentv1.NodeReport{Warnings: []string{"said it"}}}}))
	eventually(t, "n2 has been heard", func() bool { return len(s.node("n2").Warnings) > 0 })
	release()
	s.await(id, report.Succeeded)
}

func TestSameAgentReplacesItsOldStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	credential := s.token(auth.Grant{Role: auth.Node, Node: "n1"})
	old, _, err := s.simulate(t.Context(), credential, "n1")
	s.must(err)
	_, _, err = s.simulate(t.Context(), credential, "n1")
	s.must(err)
	if message, err := old.Receive(); err == nil || !strings.Contains(err.Error(), errReplaced.Error()) || s.hub.Streams() != 1 {
		t.Errorf("the old stream got %v, %v; there are %d", message, err, s.hub.Streams())
	}
}

func TestAgentReturnsAfterAPowerCut(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	c := s.attach(config)
	s.front.partition() // so the server never sees the stream close
	c.kill()
	s.front.point(s.addr)
	s.attach(config)
	s.await(s.run("j", "true"), report.Succeeded)
}

func TestOlderAgentGetsNoWorkUntilItIsUpgraded(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	stream, _, err := s.simulate(t.Context(), s.token(auth.Grant{Role: auth.Node, Node: "n1"}), "n1")
	s.must(err)
	speak := func(version uint32) {
		facts := &agentv1.NodeReport{CpuMillis: 8000, MemoryBytes: 8 << 30, Protocol: version}
		s.must(stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Report{Report: facts}}))
	}
	speak(protocol.Version - 1)
	eventually(t, "the node says to upgrade", func() bool { return strings.Contains(s.node("n1").Fault, "upgrade the agent") })
	id := s.run("j", "true")
	s.await(id, report.Pending)

	speak(protocol.Version)
	s.await(id, report.Placed)
}
