package cluster_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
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

func (l *lab) expectUsedOnN1(want string) {
	l.t.Helper()
	n, err := l.Node("n1")
	if l.must(err); n.Used.String() != want {
		l.t.Fatalf("n1 has %s in use, want %s", n.Used, want)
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
	l.expectUsedOnN1(job.Resources{CPU: 3000, GPU: 500}.String())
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

func TestAfterARestoreANameStillMeansItsLatestJob(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: ci")
	first := l.live("ci")[0]
	backup, store := l.backup()
	l.exit("ci", 0, 0)
	l.run("name: ci")
	id := l.job("ci").ID
	l.restore(backup, store)()
	l.exitInstance(first, 0)
	l.exit("ci", 0, 7)
	l.restart()
	if j := l.job("ci"); j.ID != id || j.State != report.Failed {
		t.Fatalf("%+v", j)
	}
}

func TestARecoveredJobGivesWayToALaterNamesake(t *testing.T) {
	l := labOf(t, "n1", "n2")
	backup, store := l.backup()
	l.run("name: ci, count: 2, resources: {cpu: 3}")
	reconnect := l.restore(backup, store)
	l.submit("name: ci")
	reconnect()
	l.expect("ci-recovered-1", "n1 n2")
	l.exit("ci-recovered-1", 0, 0)
	l.exit("ci-recovered-1", 1, 0)
	l.contains(l.job("ci-recovered-1").State, "SUCCEEDED")
}

func TestARecoveredJobSucceedsOnlyIfEveryIndexWasSeenTo(t *testing.T) {
	l := labOf(t, "n1")
	backup, store := l.backup()
	l.run("name: sweep, count: 3, resources: {cpu: 2}")
	l.restore(backup, store)()
	l.exit("sweep", 0, 0)
	l.exit("sweep", 1, 0)
	l.contains(l.job("sweep").State, "FAILED")
	l.contains(l.job("sweep").Reason, "what became of 1 other instance")
}

func TestAServiceThatRolledOverSinceABackupDoesNotRunTwice(t *testing.T) {
	for _, kind := range []string{"replaceAfter: never", "gang: true"} {
		l := labOf(t, "n1", "n2")
		fields := "name: db, count: 2, restart: always, " + kind
		l.run(fields)
		old := l.live("db")
		backup, store := l.backup()
		l.submit(fields + ", command: [v2]")
		l.play(10, nil)
		l.restore(backup, store)()
		for _, in := range old {
			l.exitInstance(in, 143)
		}
		l.must(l.Resume(admin, ""))
		l.play(5, nil)
		l.expectStates("db", "FAILED FAILED RUNNING RUNNING")
		// Only the command of the backup's version is known.
		l.exit("db", 0, 1)
		l.play(5, nil)
		for _, a := range slices.Concat(l.Assignments("n1"), l.Assignments("n2")) {
			if a.Index == 0 && a.Spec.Command[0] != "work" {
				t.Fatalf("%s: it restarted as %v", kind, a.Spec.Command)
			}
		}
		if j := l.job("db"); j.Active != 2 {
			t.Fatalf("%s: %+v", kind, j)
		}
	}
}

func TestWorkOnARemovedNodeThatReturnsHoldsItsRoom(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: once, resources: {cpu: 2}")
	l.run("name: web, restart: always, resources: {cpu: 1}")
	l.set("n1", "berth.dedicated", "lab")
	claims := l.claims("n1")
	l.must(l.RemoveNodes(admin, []string{"n1"}, true))
	l.join("n2")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Running = claims })
	l.restart()
	l.expectUsedOnN1(job.Resources{CPU: 3000}.String())
	if n, _ := l.Node("n1"); n.Attributes["berth.dedicated"] != "lab" {
		t.Errorf("it came back with %v", n.Attributes)
	}
	// Only the one that has been replaced is stopped unasked, and no result changes.
	l.play(1, nil)
	l.expect("web", "n2")
	l.pass(8 * 24 * time.Hour)
	l.restart()
	l.expectUsedOnN1(job.Resources{CPU: 2000}.String())
	l.must(l.Stop(admin, "once", nil))
	l.obey()
	l.expectUsedOnN1(job.Resources{}.String())
	l.contains(l.job("once").State, "FAILED")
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

func TestAnAbsurdIndexIsTakenFromNoAgentAndNoFile(t *testing.T) {
	l := labOf(t, "n1")
	l.NewEpoch()
	l.rejoin("n1", func(r *cluster.NodeReport) {
		r.Running = []cluster.Claim{{Instance: "1", Job: "sane", Index: 7}, {Instance: "2", Job: "absurd", Index: 1 << 30}}
	})
	if _, err := l.Job(admin, "absurd"); err == nil || l.Counts().Jobs != 1 {
		t.Errorf("it has %d jobs, and of the absurd one says %v", l.Counts().Jobs, err)
	}
	snapshot := l.Snapshot()
	snapshot.Running[0].Index = new(1 << 30)
	_, err := cluster.FromSnapshot(snapshot)
	l.refused(err, refusal.Invalid, "running[0]: index: 1073741824 is not between")
}
