package cluster_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

func TestAFixedPortWaitsForItsHolderAndThenHasTheNode(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: old, ports: [db=5432]")
	l.run("name: new, ports: [db=5432]")
	l.expect("new", "-")
	l.contains(l.explain("new").Nodes, "needs port 5432: old has it")
	l.contains(l.explain("new").Mends, "take any free port for db, with --port db")
	l.exit("old", 0, 0)
	l.obey()
	l.restart()
	l.contains(l.live("new")[0].Ports, "map[db:5432]")
}

func TestNoMemberStartsUntilEveryPortOfItsGangIsKept(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Advertised = "10.0.0.1" })
	l.submit("name: g, count: 2, gang: true, ports: [db=5432]")
	l.obeyOn("n1")
	l.restart()
	if !l.assignment("n1", "g").Waits {
		t.Fatal("a member may start, though the other's port may be in use")
	}
	l.obeyOn("n2")
	a := l.assignment("n2", "g")
	if a.Waits {
		t.Fatal("the gang still waits")
	}
	l.contains(a.Rendezvous, "map[MASTER_ADDR:10.0.0.1 MASTER_PORT:20011 WORLD_SIZE:2]")
}

func TestAPortThatAStrangerHasNeverFailsAJob(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: db, ports: [db=5432]")
	for range 30 {
		l.declinePort("n1", "db")
		l.rejoin("n1", func(r *cluster.NodeReport) { r.TakenPorts = []int{5432} })
		l.pass(time.Minute)
		l.restart()
		l.contains(l.job("db").Reason, "running another process on port 5432")
		l.rejoin("n1", func(r *cluster.NodeReport) { r.TakenPorts = nil })
	}
	l.obey()
	l.contains(l.live("db")[0].State, "RUNNING")
}

func TestAForwardCannotHaveAnotherOwnersPort(t *testing.T) {
	l := labOf(t, "n1")
	_, err := l.Submit(cluster.Caller{Name: "ann"}, l.jobs("name: hers, ports: [web=8080]"), false)
	l.must(err)
	l.run("name: mine")
	_, err = l.Reach(admin, cluster.Visit{Instance: l.live("mine")[0].ID, Port: 8080})
	l.refused(err, refusal.Denied, "port 8080 of node n1 was given to hers/0")
	_, err = l.Reach(admin, cluster.Visit{Instance: l.live("hers")[0].ID, Port: 8080})
	l.must(err)
}

func TestALostMemberLetsItsGangGoAndIsNotRepeated(t *testing.T) {
	for _, c := range []struct {
		fields string
		down   []string
		want   string
	}{
		{"replaceAfter: 1m", []string{"n2"}, "STOPPED LOST"},
		{"replaceAfter: never", []string{"n2"}, "RUNNING UNKNOWN"},
		{"replaceAfter: 1m", []string{"n1", "n2"}, "UNKNOWN UNKNOWN"}, // nobody would gain
	} {
		l := labOf(t, "n1", "n2")
		l.run("name: g, count: 2, gang: true, resources: {cpu: 4}, " + c.fields)
		l.MarkDown(c.down)
		l.play(59, nil)
		l.contains(l.live("g")[1].State, "UNKNOWN")
		l.play(300, nil)
		l.expectStates("g", c.want)
		l.must(l.Join(l.reports["n2"]))
		if isLost := c.want == "STOPPED LOST"; l.assignment("n2", "g").Stop != isLost {
			t.Errorf("with %s, the returning member's stop is %t", c.fields, !isLost)
		}
	}
}

func (l *lab) declinePort(node, name string) {
	l.t.Helper()
	l.observe(node, cluster.Fact{Instance: l.assignment(node, name).Instance, State: report.Lost, Declined: true, PortTaken: true})
}

func TestATakenPortCostsAGangNoTry(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.submit("name: g, count: 2, gang: true, retries: 1, ports: [db=5432]")
	for range 2 {
		other := l.assignment("n1", "g").Instance
		l.declinePort("n2", "g")
		l.observe("n1", cluster.Fact{Instance: other, State: report.Stopped})
		l.pass(time.Minute)
		l.obey()
		l.contains(l.job("g").State, "RUNNING")
		l.exit("g", 0, 1)
		l.obey()
		l.pass(time.Minute)
	}
	l.expectJob("g", report.Failed, "")
}

func TestAPortThatKeepsBeingTakenIsTriedLessOften(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: db, ports: [db=5432]")
	for range 8 {
		l.pass(time.Minute)
		l.declinePort("n1", "db")
	}
	l.pass(30 * time.Second)
	l.expect("db", "-")
	l.pass(3 * time.Second)
	l.expect("db", "n1")
}
