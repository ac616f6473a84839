package cluster_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

// decline has the agent of n1 decline all that it has yet to start.
func (l *lab) decline() {
	const node = "n1"
	for _, a := range l.Assignments(node) {
		if !a.Started {
			l.observe(node, cluster.Fact{Instance: a.Instance, State: report.Lost, Declined: true, Reason: "no room"})
		}
	}
}

// setFault has the agent of n1 report a fault, or none.
func (l *lab) setFault(fault string) {
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Fault = fault })
}

func TestWhatANodeDeclinesIsPlacedAgainAndIsNoFailure(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: once")
	l.decline()
	l.contains(l.job("once").Reason, "node n1 could not start it: no room")
	l.setFault("its disk is full")
	l.submit("name: held, hold: true")
	l.expect("held", "n1")
	l.pass(time.Hour)
	l.restart()
	l.contains(l.explain("once").Nodes, "its disk is full")
	l.setFault("")
	l.obey()
	if reason := l.job("once").Reason; reason != "" {
		t.Errorf("it runs, and still says %q", reason)
	}
	l.exit("once", 0, 0)
	l.expectStates("once", "LOST SUCCEEDED")
	l.contains(l.job("once").State, "SUCCEEDED")
}

func TestDecliningIsBoundedAndTriesOtherNodes(t *testing.T) {
	l := labOf(t, "n1 cpu=64")
	l.submit("name: cursed")
	for range 300 {
		l.decline()
		l.pass(time.Second)
	}
	if j := l.job("cursed"); j.State != report.Failed || *j.ExitCode != 126 {
		t.Fatalf("%+v", j)
	}
	l.join("n2 cpu=1")
	l.submit("name: lucky")
	for range 5 {
		l.decline()
		l.pass(time.Second)
	}
	l.expect("lucky", "n2")
}

func TestADeclinedSuccessorHaltsNoRollover(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.submit("name: web, restart: always, command: [v2]")
	l.decline()
	l.pass(time.Second)
	l.expectStates("web", "RUNNING LOST PLACED")
	l.play(12, nil)
	l.expectStates("web", "STOPPED LOST RUNNING")
}

func TestAGangIsPlacedAgainOnlyIfThatRepeatsNothingForbidden(t *testing.T) {
	for _, c := range []struct {
		name, restart string
		// before and after are what the other member's agent says, either side of the declining.
		before, after *cluster.Fact
		again         bool
	}{
		{"neither began", "never", nil, &cluster.Fact{State: report.Stopped}, true},
		{"both were declined", "never", nil, &cluster.Fact{State: report.Lost, Declined: true}, true},
		{"one is known to run", "never", &cluster.Fact{State: report.Running}, &cluster.Fact{State: report.Stopped, ExitCode: new(143)}, false},
		{"one turns out to have run", "never", nil, &cluster.Fact{State: report.Stopped, ExitCode: new(143)}, false},
		{"one may have run", "never", nil, &cluster.Fact{State: report.Lost}, false},
		{"it may be repeated", "on-failure", &cluster.Fact{State: report.Running}, &cluster.Fact{State: report.Stopped, ExitCode: new(143)}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := labOf(t, "n1", "n2")
			l.submit("name: g, gang: true, count: 2, resources: {cpu: 3}, restart: " + c.restart)
			other := l.assignment("n2", "g").Instance
			tell := func(fact *cluster.Fact) {
				if fact != nil {
					fact.Instance = other
					l.observe("n2", *fact)
				}
			}
			tell(c.before)
			l.decline()
			tell(c.after)
			l.pass(time.Second)
			if !c.again {
				l.contains(l.job("g").State, "FAILED")
				return
			}
			l.expect("g", "n1 n2")
			l.contains(l.assignment("n1", "g").Peers, "[n1 n2]")
			l.obey()
			l.exit("g", 0, 0)
			l.exit("g", 1, 0)
			l.contains(l.job("g").State, "SUCCEEDED")
		})
	}
}

func TestADeclinedSuccessorMayTakeItsPredecessorsPlace(t *testing.T) {
	l := labOf(t, "n2")
	const fields = "name: web, restart: always, resources: {cpu: 3}"
	l.run(fields)
	l.join("n1")
	l.submit(fields + ", command: [v2]")
	l.expect("web", "n2 n1")
	l.decline()
	l.setFault("its disk is full")
	l.play(12, nil)
	l.expect("web", "n2")
	l.expectVerdict(cluster.Verdict{Ready: true})
}

func TestADeclinedSuccessorWithNoPlaceBlocksItsRollout(t *testing.T) {
	l := labOf(t, "n2")
	l.run("name: web, restart: always")
	l.join("n1")
	l.must(l.Drain(admin, []string{"n2"}, false))
	l.decline()
	l.setFault("its disk is full")
	l.play(2, nil)
	l.contains(l.job("web").Reason, "web/0 keeps running until its successor has a place")
	l.setFault("")
	l.play(12, nil)
	l.expect("web", "n1")
}

func TestDeclinesAndCrashesAreCountedApart(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: web, restart: always")
	declineTimes := func(n int) {
		for range n {
			l.decline()
			l.restart()
			l.rejoin("n1", func(*cluster.NodeReport) {})
			for l.job("web").Cause == report.CauseBackoff {
				l.pass(time.Second)
			}
		}
	}
	crashTimes := func(n int) {
		for range n {
			l.obey()
			l.exit("web", 0, 1)
			for l.job("web").Cause == report.CauseBackoff {
				l.pass(time.Second)
			}
		}
	}
	declineTimes(5)
	crashTimes(1)
	if crashes := l.job("web").Crashes; crashes != 0 {
		t.Errorf("one crash after five declines is a loop of %d", crashes)
	}
	crashTimes(11)
	declineTimes(10)
	for _, in := range l.instances(cluster.InstanceQuery{}) {
		if in.Cause == report.CauseCouldNotStart {
			t.Fatalf("it was given up early: %+v", in)
		}
	}
	crashTimes(1)
	if crashes := l.job("web").Crashes; crashes != 13 {
		t.Errorf("13 crashes are counted as %d", crashes)
	}
}
