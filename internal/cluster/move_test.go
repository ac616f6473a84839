package cluster_test

import (
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

func (l *lab) expectRunning(name string, version, count int) {
	l.t.Helper()
	if versions, all := l.running(name); versions[version] != count || all != count {
		l.t.Fatalf("%s runs the versions %v; want %d of version %d (%s)", name, versions, count, version, l.job(name).Reason)
	}
}

func TestAVersionThatWasRolledBackCanBeSubmittedAgain(t *testing.T) {
	for _, rules := range []string{", replaceAfter: never", ", gang: true"} {
		l := labOf(t, "n1")
		fields := "name: db, restart: always" + rules
		l.run(fields)
		l.run(fields + ", command: [new]")
		l.exit("db", 0, 1)
		l.run(fields + ", command: [new]")
		l.restart()
		l.play(30, nil)
		l.expectRunning("db", 3, 1)
	}
}

func TestTheFailureOfASupersededVersionHaltsNothing(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.run("name: web, restart: always, command: [broken]")
	l.submit("name: web, restart: always, command: [mended]")
	l.exitInstance(l.live("web")[1], 1)
	l.play(30, nil)
	l.expectRunning("web", 3, 1)
}

func TestAGangThatFailsAsItGrowsGoesBackToItsOldVersion(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: g, count: 2, gang: true, restart: always")
	l.run("name: g, count: 3, gang: true, restart: always, command: [broken]")
	l.exit("g", 2, 1)
	l.play(30, nil)
	l.expectRunning("g", 1, 2)
}

func TestAServiceIsNotStoppedForAGangThatCannotRun(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 3, restart: always, resources: {cpu: 2}")
	l.run("name: web, count: 3, restart: always, resources: {cpu: 2}, gang: true")
	l.play(30, nil)
	l.exit("web", 0, 1)
	l.play(30, nil)
	l.expectRunning("web", 1, 2)
	l.join("n2")
	l.play(30, nil)
	l.expectRunning("web", 2, 3)
}

func TestRestartsDoNotWearAServiceAwayWhileItsNewVersionCannotRun(t *testing.T) {
	for _, rules := range []string{"", ", gang: true"} {
		l := labOf(t, "n1")
		fields := "name: web, count: 2, restart: always, resources: {cpu: 2}" + rules
		l.run(fields)
		l.run(fields + ", affinities: [{on: ssd}]")
		l.exit("web", 0, 1)
		l.play(30, nil)
		l.expectRunning("web", 1, 2)
		l.set("n1", "ssd", "")
		l.play(30, nil)
		l.expectRunning("web", 2, 2)
	}
}

func TestExplainSaysWhyAMoveIsStuck(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.run("name: web, restart: always, affinities: [{on: ssd}]")
	l.contains(l.explain("web").Notes, "web/0 keeps running until its successor has a place; no node fits: 1 is ruled out by 'on ssd'")
}

func TestAForcedDrainEmptiesTheNodeThoughAMoveFails(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 2, restart: always")
	l.join("n2")
	l.must(l.Drain(admin, []string{"n1"}, true))
	l.obey()
	l.exit("web", 0, 1)
	l.play(30, nil)
	l.expect("web", "n2 n2")
}

func TestAReplacementDoesNotInheritTheStopOfItsPredecessor(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: j")
	l.must(l.Stop(admin, "j", nil))
	_, err := l.Submit(admin, l.jobs("name: j"), true)
	l.must(err)
	l.obey()
	l.exit("j", 0, 0)
	l.contains(l.job("j").State, "SUCCEEDED")
}

func TestScalingUpWaitsForAnIndexThatMustNotRunTwice(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: db, count: 2, restart: always, replaceAfter: never")
	l.must(l.Scale(admin, "db", 1))
	l.must(l.Scale(admin, "db", 2))
	l.expectStates("db", "RUNNING RUNNING PENDING")
	l.obey()
	l.expectStates("db", "RUNNING STOPPED RUNNING")
}

func TestALargeHeldJobRollsOverInTurnsWithOtherCommands(t *testing.T) {
	l := labOf(t, "n1 cpu=100")
	const fields = "name: slots, hold: true, restart: always, count: 2200, resources: {cpu: 1m}"
	l.submit(fields)
	l.submit(fields + ", labels: [new]")
	if versions, _ := l.running("slots"); versions[1] == 0 || versions[2] == 0 {
		t.Fatalf("the submission returned with the versions %v; want some of each", versions)
	}
	l.pass(5 * time.Second)
	l.expectRunning("slots", 2, 2200)
}

func TestASuccessorThatIsDrainedUnprovenLeavesNoExtraInstance(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.join("n2")
	l.submit("name: web, restart: always, command: [new], affinities: [{on: NODE_ID!=n1}]")
	l.join("n3")
	l.MarkDown([]string{"n2"})
	l.must(l.Drain(admin, []string{"n2"}, true))
	l.join("n2")
	l.play(30, nil)
	l.expectRunning("web", 2, 1)
}

func TestADryRunLooksPastTheMoveThatIsUnderWay(t *testing.T) {
	l := labOf(t, "n1", "n2")
	fields := "name: web, count: 2, restart: always, spread: [{over: node}]"
	l.run(fields)
	l.run(fields + ", command: [new]") // web/0 has a successor on trial, and web/1 waits its turn
	plan := l.preview(func() error { return l.Drain(admin, []string{"n2"}, false) })
	if p := plan.Placements; len(p) != 1 || p[0].Index != 1 || p[0].From != "n2" || p[0].Node != "n1" || len(plan.Stops) > 0 {
		t.Errorf("the drain would do %+v; want only web/1 moved from n2 to n1", plan)
	}
	plan = l.preview(func() error { l.submit(fields + ", command: [newer]"); return nil })
	if len(plan.Placements) != 2 || len(plan.Stops) > 0 {
		t.Errorf("another rollover would do %+v; want both replaced", plan)
	}
	l.play(30, nil)
	l.expectRunning("web", 2, 2)
}

func TestAMoveThatIsStuckOnASilentNodeKeepsNoOtherRebalanceOpen(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.set("n1", "old", "")
	l.run("name: other, restart: always")
	l.run("name: stuck, restart: always, replaceAfter: never, affinities: [{on: old}]")
	l.set("n2", "old", "")
	_, err := l.ChangeAttributes(admin, fleet.Change{Operation: fleet.Replace, Nodes: []fleet.NodeAttributes{{Node: "n1"}}})
	l.must(err)
	l.must(l.Rebalance(admin, ""))
	l.MarkDown([]string{"n1"})
	l.contains(l.job("other").Rollout.State, string(report.RolloutDone))
	l.contains(l.job("stuck").Rollout.State, string(report.RolloutRunning))

	l.join("n1")
	l.play(30, nil)
	l.expect("stuck", "n2")
	l.contains(l.job("stuck").Rollout.State, string(report.RolloutDone))
}
