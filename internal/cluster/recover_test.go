package cluster_test

import (
	"maps"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/refusal"
	"github.com/berth/berth/job"
)

// claims lists what an agent would say that it runs.
func (l *lab) claims(node string) (claims []cluster.Claim) {
	for _, a := range l.Assignments(node) {
		claims = append(claims, a.Claim)
	}
	return claims
}

// restore puts a backup in the cluster's place, and returns the step in which the agents come back.
func (l *lab) restore(backup *cluster.Cluster, store map[string][]byte) (reconnect func()) {
	claims := map[string][]cluster.Claim{}
	nodes := l.AgentNodes()
	for _, node := range nodes {
		claims[node] = l.claims(node)
	}
	l.Cluster, l.store = backup, store
	l.Advance(l.now)
	l.NewEpoch()
	return func() {
		for _, node := range nodes {
			l.rejoin(node, func(r *cluster.NodeReport) { r.Running = claims[node] })
		}
		l.restart()
	}
}

func (l *lab) backup() (*cluster.Cluster, map[string][]byte) {
	backup := l.reloaded()
	return backup, maps.Clone(l.store)
}

func (l *lab) expectUsed(node, want string) {
	l.t.Helper()
	n, err := l.Node(node)
	if l.must(err); n.Used.String() != want {
		l.t.Fatalf("%s has %s in use, want %s", node, n.Used, want)
	}
}

func TestWorkStartedSinceABackupHoldsItsRoomAndCanBeStopped(t *testing.T) {
	l := labOf(t, "n1 gpu=2", "n2 gpu=2")
	backup, store := l.backup()
	id := l.submitAs(ann, "name: since, count: 2, resources: {cpu: 3, gpu: 0.5}, labels: [app:a]").Job.ID
	l.obey()
	reconnect := l.restore(backup, store)
	l.submit("name: early, resources: {cpu: 2}")
	l.expect("early", "-")
	reconnect()

	l.expect("@"+id, "n1 n2")
	l.expect("early", "-")
	l.expectUsed("n1", job.Resources{CPU: 3000, GPU: 500}.String())
	l.submit("name: shy, affinities: [{not-with: app=a}]")
	l.expect("shy", "-")
	l.refused(l.Scale(ann, "since", 3), refusal.Conflict, "recovered")
	l.refused(l.Stop(bob, "since", nil), refusal.Denied, "belongs to ann")
	l.must(l.Stop(ann, "since", nil))
	l.obey()
	l.contains(l.job("since").State, "STOPPED")
	l.expectStates("early", "RUNNING")
}

func TestWorkThatWaitedInABackupIsNotStartedTwice(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: batch, count: 2, affinities: [{on: ssd}]")
	l.run("name: web, restart: always")
	backup, store := l.backup()
	l.set("n1", "ssd", "")
	l.exit("web", 0, 1)
	l.must(l.Scale(admin, "batch", 3))
	l.play(3, nil)
	l.restore(backup, store)()
	l.set("n1", "ssd", "")
	l.must(l.Resume(admin, ""))
	l.play(3, nil)
	l.expectStates("batch", "RUNNING RUNNING RUNNING")
	l.expectStates("web", "STOPPED RUNNING")
	if j := l.job("batch"); j.Count != 3 {
		t.Errorf("the count is %d", j.Count)
	}
}

func TestARecoveredJobGivesWayToALiveNamesake(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: ci")
	backup, store := l.backup()
	l.exit("ci", 0, 0)
	l.run("name: ci, resources: {cpu: 2}")
	l.restore(backup, store)()
	l.expect("ci-recovered-1", "n1")
	l.exit("ci-recovered-1", 0, 0)
	l.contains(l.job("ci-recovered-1").State, "SUCCEEDED")
}

func TestWorkOnARemovedNodeThatReturnsHoldsItsRoom(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: once, resources: {cpu: 2}")
	l.run("name: web, restart: always, resources: {cpu: 1}")
	claims := l.claims("n1")
	l.must(l.RemoveNodes(admin, []string{"n1"}, true))
	l.join("n2")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Running = claims })
	l.restart()
	l.expectUsed("n1", job.Resources{CPU: 3000}.String())
	// Only the one that has been replaced is stopped.
	l.play(1, nil)
	l.expectUsed("n1", job.Resources{CPU: 2000}.String())
	l.expectStates("once", "RUNNING")
	l.expect("web", "n2")
	l.pass(8 * 24 * time.Hour)
	l.restart()
	l.expectStates("once", "RUNNING")
}

func TestAClaimThatCannotBeTrueChangesNothing(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: real")
	l.rejoin("n1", func(r *cluster.NodeReport) {
		r.Running = []cluster.Claim{{Instance: "x"}, {Instance: "99", Job: "future"}}
	})
	l.restart()
	if events := l.Events(cluster.EventQuery{Limit: 1, Newest: true}); events[0].Action != "instance.stray" || l.Counts().Jobs != 1 {
		t.Fatalf("%+v", events)
	}
}
