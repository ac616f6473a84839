package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func TestRestartPolicies(t *testing.T) {
	for _, c := range []struct {
		policy string
		code   int
		want   string
	}{
		{"never", 0, "SUCCEEDED"}, {"never", 3, "FAILED"},
		{"on-failure", 0, "SUCCEEDED"}, {"on-failure", 3, "FAILED PLACED"},
		{"always", 0, "SUCCEEDED PLACED"}, {"always", 3, "FAILED PLACED"},
	} {
		l := labOf(t, "n1")
		l.run("name: j, restart: " + c.policy)
		l.exit("j", 0, c.code)
		l.pass(time.Second)
		l.expectStates("j", c.want)
	}
}

func TestRestartsBackOffAndMoveOn(t *testing.T) {
	l := labOf(t, "n1 best", "n2")
	l.run("name: j, restart: on-failure, affinities: [{prefer-on: best}]")
	for _, step := range []struct {
		wait time.Duration
		node string
	}{{500 * time.Millisecond, "n1"}, {time.Second, "n2"}, {2 * time.Second, "n2"}, {4 * time.Second, "n1"}} {
		l.exit("j", 0, 1)
		l.pass(step.wait - 1)
		l.expect("j", "-")
		l.pass(1)
		l.expect("j", step.node)
		l.obey()
	}
}

func TestTheFirstFailureIsTheJobsResult(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: j, count: 3")
	l.exit("j", 0, 0)
	l.exit("j", 2, 7)
	l.contains(l.job("j").State, "RUNNING")
	l.exit("j", 1, 9)
	if j := l.job("j"); j.State != report.Failed || *j.ExitCode != 7 {
		t.Fatalf("got %+v", j)
	}
	if again := l.submit("name: j, count: 3"); again.Outcome != report.Created {
		t.Fatalf("a finished job's name gave %s", again.Outcome)
	}
}

func TestRoomIsFreedOnlyWhenTheProcessHasEnded(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: a, resources: {cpu: 4}")
	l.run("name: b, resources: {cpu: 4}")
	l.must(l.Stop(admin, "a", nil))
	l.expect("b", "-")
	l.obey()
	l.expect("b", "n1")
}

func TestCommandsNeverGoToExternalNodes(t *testing.T) {
	l := labOf(t)
	l.must(l.AddNodes(admin, nil, []fleet.Node{{ID: "x1", Resources: job.Resources{CPU: 1000, Memory: 1 << 30}}}))
	l.contains(l.submit("name: process").Job.Reason, "external")
	l.submit("name: held, hold: true, timeLimit: 1m")
	l.expectStates("held", "RUNNING")
	l.pass(time.Minute)
	l.expectStates("held", "STOPPED")
}

func TestAGangStopsAndRestartsTogether(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: g, count: 2, gang: true, restart: on-failure")
	l.exit("g", 1, 1)
	l.pass(time.Minute)
	l.expectStates("g", "RUNNING FAILED PENDING PENDING")
	l.obey()
	l.expectStates("g", "STOPPED FAILED RUNNING RUNNING")

	l.run("name: once, count: 2, gang: true")
	l.exit("once", 0, 5)
	l.obey()
	if j := l.job("once"); j.State != report.Failed || *j.ExitCode != 5 {
		t.Fatalf("got %+v", j)
	}
}

func TestSilenceNeverRepeatsWhatMayNotBeRepeated(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: train")
	l.run("name: db, restart: always, replaceAfter: never")
	l.run("name: web, restart: always, resources: {cpu: 3}")
	l.join("n2 cpu=3")
	l.MarkDown([]string{"n1"})
	l.pass(time.Minute)
	l.restart()
	l.pass(2*time.Minute - 1)
	l.expectStates("web", "UNKNOWN") // a new leader gives fresh grace
	l.pass(72 * time.Hour)
	l.expectStates("train", "UNKNOWN")
	l.expectStates("db", "UNKNOWN")
	l.expectStates("web", "LOST PLACED")

	l.join("n1")
	l.submit("name: next, resources: {cpu: 3}")
	l.expectStates("train", "RUNNING")
	l.expect("next", "-") // the old copy holds its room until it is stopped
	l.obey()
	l.expect("next", "n1")
	l.expectStates("web", "LOST RUNNING")
}

func TestNothingIsReplacedWhenMostOfTheFleetFallsSilent(t *testing.T) {
	l := labOf(t)
	for i := range 10 {
		l.join(fmt.Sprint("n", i))
	}
	l.run("name: web, restart: always")
	l.MarkDown([]string{"n0", "n1", "n2", "n3", "n4", "n5"})
	l.pass(time.Hour)
	l.expectStates("web", "UNKNOWN")
	l.join("n5")
	l.pass(3 * time.Minute)
	l.expectStates("web", "LOST PLACED")
}

func TestAWipedAgentIsNeverGivenOldWork(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: once")
	old, fresh := l.Assignments("n1")[0], l.reports["n1"]
	fresh.AgentID = "reinstalled"
	l.must(l.Join(fresh))
	l.expectStates("once", "LOST")
	if left := l.Assignments("n1"); len(left) > 0 {
		t.Fatalf("the new agent is given %+v", left)
	}
	l.contains(l.observe("n1", cluster.Fact{Instance: old.Instance, State: report.Succeeded}), old.Instance)
	l.expectStates("once", "LOST")
}

func TestARestorePausesWorkAndNeverReusesAnID(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: unstarted")
	l.NewEpoch()
	l.restart()
	if given := l.Assignments("n1"); len(given) > 0 {
		t.Fatalf("paused work is given out: %+v", given)
	}
	l.submit("name: fresh")
	if id := l.live("fresh")[0].ID; len(id) < 15 {
		t.Fatalf("the id %s could have been given out after the backup", id)
	}
	l.refused(l.Resume(cluster.Caller{Name: "ann"}, ""), refusal.Denied, "admin")
	l.must(l.Resume(admin, ""))
	l.obey()
	l.expectStates("unstarted", "RUNNING")
}

func TestHistoryIsBoundedByCountAndAge(t *testing.T) {
	l := newLab(t, cluster.Config{KeepInstances: 5, KeepEvents: 5, KeepFor: time.Hour})
	l.join("n1")
	l.commit()
	idle := len(l.store)
	for i := range 50 {
		l.run(fmt.Sprint("name: j", i))
		l.must(l.Stop(admin, fmt.Sprint("j", i), nil))
		l.obey()
		l.pass(time.Second)
		l.commit()
	}
	if kept := len(l.instances(cluster.InstanceQuery{})); kept != 5 || len(l.Events(cluster.EventQuery{})) != 10 { // 5 of each kind
		t.Fatalf("%d instances are kept", kept)
	}
	l.pass(time.Hour)
	if l.commit(); len(l.store) != idle { // the node's joining has aged out too, and the owner's record stays
		t.Fatalf("%d records are left; an idle cluster had %d", len(l.store), idle)
	}
}
