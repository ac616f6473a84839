package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (l *lab) running(name string) (byVersion map[int]int, all int) {
	byVersion = map[int]int{}
	for _, in := range l.live(name) {
		if in.State == report.Running && !in.Stopping {
			byVersion[in.Version]++
			all++
		}
	}
	return byVersion, all
}

func (l *lab) preview(change func() error) report.Plan {
	l.t.Helper()
	plan, err := l.Preview(change)
	l.must(err)
	return plan
}

func TestResubmitting(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: j, count: 2")
	l.contains(l.submit("name: j, count: 2").Outcome, "ATTACHED")
	l.contains(l.submit("name: j, count: 3, priority: 2").Outcome, "UPDATED")
	l.expectStates("j", "RUNNING RUNNING PLACED")

	_, err := l.Submit(admin, l.jobs("name: other", "name: j, command: [new]"), false)
	l.refused(err, refusal.Conflict, "--replace")
	_, err = l.Job(admin, "other")
	l.refused(err, refusal.NotFound, "other")

	_, err = l.Submit(admin, l.jobs("name: j, command: [new]"), true)
	l.must(err)
	l.expectStates("j", "RUNNING RUNNING PLACED PENDING")
	l.obey()
	l.exit("j", 0, 0)
	l.expectStates("j", "STOPPED STOPPED STOPPED SUCCEEDED")
	l.contains(l.job("j").State, "SUCCEEDED")
}

func TestBadSubmissionsChangeNothing(t *testing.T) {
	l := labOf(t, "n1 python=3.9")
	ann, bob := cluster.Caller{Name: "ann"}, cluster.Caller{Name: "bob"}
	_, err := l.Submit(ann, l.jobs("name: db, env: {SECRET: x}"), false)
	l.must(err)
	l.commit()
	for want, jobs := range map[string][]job.Job{
		"belongs to ann":       l.jobs("name: db, env: {SECRET: x}"),
		"given twice":          {{Name: "a", Hold: true}, {Name: "a", Hold: true}},
		"write v3.9":           l.jobs("affinities: [{on: python>=3.9}]"),
		"min 3 is above max 2": {{Hold: true, Limits: []job.Limit{{Min: 3, Max: new(2)}}}},
		"nothing to run":       {{Name: "idle"}},
	} {
		_, err := l.Submit(bob, jobs, true)
		l.contains(err, want)
	}
	l.refused(l.Stop(bob, "db", nil), refusal.Denied, "ann")
	if seen, _ := l.Job(bob, "db"); seen.Spec.Env != nil {
		t.Errorf("another user sees the environment %v", seen.Spec.Env)
	}
	if delta := l.Flush(); !delta.Empty() {
		t.Fatalf("refusals changed %+v", delta)
	}
}

func TestCaps(t *testing.T) {
	l := labOf(t, "n1")
	ann := cluster.Caller{Name: "ann", Caps: cluster.Caps{
		Resources: map[string]int64{"cpu": 3000}, MaxPriority: new(1), TimeLimit: time.Hour, Restricted: true, Tolerate: []string{"x"},
	}}
	answers, err := l.Submit(ann, l.jobs("name: a, count: 2, resources: {cpu: 1}, tolerate: [x], stopGrace: 6m"), false)
	l.must(err)
	l.contains(answers[0].Job.Spec.TimeLimit, "1h")
	l.expectLines(answers[0].Warnings, []string{}...)
	for _, fields := range []string{"name: held, hold: true", "name: web, restart: always"} {
		answers, err = l.Submit(ann, l.jobs(fields), false)
		l.must(err)
		l.expectLines(answers[0].Warnings, "your token gives it a time limit of 1h")
		l.must(l.Stop(admin, answers[0].Job.Spec.Name, nil))
		l.obey()
	}
	for fields, want := range map[string]string{
		"resources: {cpu: 3.5}": "could never run", "count: 4, gang: true, resources: {cpu: 1}": "the gang needs 4",
		"priority: 2": "priority 2", "timeLimit: 2d": "time limit 2d is above your token's cap; use 1h or",
		"tolerate: [y]": `tolerate "y"`, "affinities: [{not-with: a, mutual: true}]": "mutual", "stopGrace: 7m": "use 6m or less",
	} {
		_, err := l.Submit(ann, l.jobs(fields), false)
		l.refused(err, refusal.Denied, want)
		x, err := l.Explain(ann, cluster.Question{Job: &l.jobs(fields)[0]})
		l.must(err)
		l.contains(x.Notes, want)
	}
	l.must(l.Scale(ann, "a", 4))
	l.expect("a", "n1 n1 n1 -")
	l.contains(l.job("a").Reason, "ann has a cap of cpu=3, and holds 3")
	l.exit("a", 0, 0)
	l.expect("a", "n1 n1 n1")
}

func TestFiveReplicasOverThreeNodesEndEvenAfterARollover(t *testing.T) {
	for _, spread := range []string{"", ", spread: [{over: node}]", ", spread: [{over: node, maxSkew: 1}]"} {
		l := labOf(t, "n1", "n2")
		fields := "name: web, count: 5, restart: always" + spread
		l.run(fields)
		l.join("n3")
		plan := l.preview(func() error { l.submit(fields + ", command: [new]"); return nil })
		l.contains(l.submit(fields+", command: [new]").Outcome, "ROLLING")
		l.play(60, func() {
			if _, up := l.running("web"); up < 5 || len(l.live("web")) > 6 {
				t.Fatalf("%d of %d are up during the rollover", up, len(l.live("web")))
			}
		})
		if versions, _ := l.running("web"); versions[2] != 5 || l.shape("web") != "2/2/1" {
			t.Fatalf("%q ends as %s, with versions %v", spread, l.shape("web"), versions)
		}
		for i, in := range l.live("web") {
			if p := plan.Placements[i]; p.Node != in.Node || p.Index != in.Index || p.From == "" {
				t.Fatalf("the dry run had %+v for %+v", p, in)
			}
		}
	}
}

func TestRolloverUnderHardAntiAffinityWithNoSpareNode(t *testing.T) {
	l := labOf(t, "n1", "n2", "n3")
	const fields = "name: db, count: 3, restart: always, labels: [db], resources: {cpu: 3}, affinities: [{not-with: db, mutual: true}]"
	l.run(fields)
	l.run("name: rival, priority: 9, resources: {cpu: 3}")
	l.submit(fields + ", command: [new]")
	l.play(60, func() {
		// Once in each move: a restart has the clock of readiness start again.
		if slices.ContainsFunc(l.live("db"), func(in report.Instance) bool { return in.Stopping }) {
			l.restart()
		}
		for _, node := range l.AgentNodes() {
			if _, up := l.running("db"); up < 2 || len(l.Assignments(node)) > 1 {
				t.Fatalf("%d are up, and %s is given %+v", up, node, l.Assignments(node))
			}
			if n, _ := l.Node(node); n.Used.CPU != 3000 {
				t.Fatalf("%s shows %s in use, of %s", node, n.Used, n.Capacity)
			}
		}
	})
	if versions, _ := l.running("db"); versions[2] != 3 {
		t.Fatalf("versions %v run", versions)
	}
	l.expect("rival", "-")
}

func TestWorkThatMustNotRunTwiceIsStoppedBeforeItsSuccessorStarts(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: db, restart: always, replaceAfter: never")
	l.must(l.Drain(admin, []string{"n1"}, false))
	l.pass(time.Minute)
	l.expectStates("db", "RUNNING PENDING")
	l.obey()
	l.expectStates("db", "STOPPED RUNNING")
	l.expect("db", "n2")
}

func TestRolloverIsRolledBackOnAFailure(t *testing.T) {
	for name, rules := range map[string]string{"new first": "", "old first": ", labels: [db], affinities: [{not-with: db}]"} {
		l := labOf(t, "n1", "n2")
		fields := "name: db, count: 2, restart: always" + rules
		l.run(fields)
		l.run(fields + ", command: [broken]")
		l.exit("db", 0, 1)
		l.play(60, nil)
		l.contains(l.job("db").Reason, "version 2 was rolled back to version 1, as db/0 on n1 ended (exit status 1)")
		if versions, all := l.running("db"); versions[1] != 2 || all != 2 {
			t.Fatalf("%s: versions %v run after the rollback", name, versions)
		}
		l.run(fields + ", command: [mended]")
		l.play(60, nil)
		if versions, all := l.running("db"); versions[3] != 2 || all != 2 {
			t.Fatalf("%s: versions %v run after the mend", name, versions)
		}
	}
}

func TestRolloverStopsNothingForAVersionThatCannotRun(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 2, restart: always")
	l.run("name: web, count: 2, restart: always, affinities: [{on: ssd}]")
	l.play(30, nil)
	l.expectStates("web", "RUNNING RUNNING")
	l.contains(l.job("web").Reason, "web/0 keeps running until its successor has a place; no node fits")
	l.set("n1", "ssd", "")
	l.play(30, nil)
	l.expectStates("web", "STOPPED STOPPED RUNNING RUNNING")
}

func TestAGangRollsOverWhole(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: g, count: 2, gang: true, restart: always, resources: {cpu: 3}")
	l.submit("name: g, count: 2, gang: true, restart: always, resources: {cpu: 4}")
	l.obeyOn("n1")
	l.expectStates("g", "STOPPED RUNNING PENDING PENDING")
	l.obey()
	l.expectStates("g", "STOPPED STOPPED RUNNING RUNNING")
}

func TestScalingDownLeavesTheBestSpread(t *testing.T) {
	l := labOf(t, "a1 zone=a", "a2 zone=a")
	l.run("name: web, count: 4, restart: always, spread: [{over: zone}]")
	l.join("b1 zone=b")
	l.must(l.Scale(admin, "web", 6))
	l.expect("web", "a1 a2 a1 a2 b1 b1")
	l.must(l.Scale(admin, "web", 4))
	l.obey()
	l.expect("web", "a1 a2 b1 b1")
	l.must(l.Scale(admin, "web", 0))
	l.obey()
	l.must(l.Scale(admin, "web", 1))
	l.expect("web", "a1")
}

func TestScalingNeverRepeatsFinishedWork(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: batch, count: 2")
	l.exit("batch", 0, 0)
	l.must(l.Scale(admin, "batch", 3))
	if live := l.live("batch"); len(live) != 2 || live[1].Index != 2 {
		t.Fatalf("got %+v", live)
	}
}

func TestDrainMovesServicesAndWaitsForTheRest(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.run("name: train")
	l.run("name: retry, restart: on-failure")
	drain := func(force bool) error { return l.Drain(admin, []string{"n1"}, force) }
	plan := l.preview(func() error { return drain(false) })
	l.contains(plan.Unplaced, "web/0 keeps running")
	l.contains(plan.Warnings, "train/0 stays on n1")
	l.must(drain(false))
	l.play(30, nil)
	l.expectStates("web", "RUNNING")
	l.join("n2")
	l.play(30, nil)
	l.expect("web", "n2")
	l.expect("train", "n1")
	l.expect("retry", "n1")
	l.must(drain(true))
	l.play(30, nil)
	l.expectStates("train", "STOPPED")
	l.expect("retry", "n2")
}

func TestRebalanceMakesExactlyTheOneMoveNeeded(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: web, count: 4, restart: always, spread: [{over: node}]")
	l.run("name: batch, count: 4, spread: [{over: node}]")
	l.join("n3")
	rebalance := func() error { return l.Rebalance(admin, "") }
	if moves := l.preview(rebalance).Placements; len(moves) != 1 || moves[0].Node != "n3" {
		t.Fatalf("the dry run moves %+v", moves)
	}
	for range 2 {
		l.must(rebalance())
		l.play(30, nil)
		if made := len(l.instances(cluster.InstanceQuery{Job: "web"})); made != 5 || l.shape("web") != "2/1/1" {
			t.Fatalf("%d instances were made, and they stand %s", made, l.shape("web"))
		}
	}
	l.expectStates("batch", "RUNNING RUNNING RUNNING RUNNING")
	l.contains(l.shape("batch"), "2/2")
	l.refused(l.Rebalance(admin, "batch"), refusal.Conflict, "never moved")
}

func TestRebalanceLeavesAJobWhosePreferredNodesAreFull(t *testing.T) {
	l := labOf(t, "fast ssd", "slow")
	l.run("name: hog, resources: {cpu: 4}, affinities: [{on: ssd}]")
	l.run("name: web, restart: always, affinities: [{prefer-on: ssd}]")
	l.must(l.Rebalance(admin, ""))
	l.play(30, nil)
	l.exit("hog", 0, 0)
	l.play(30, nil)
	l.expectStates("web", "RUNNING")
	l.must(l.Rebalance(admin, ""))
	l.play(30, nil)
	l.expect("web", "fast")
}

func TestAChangeNeverEvictsAndShowsAsDrift(t *testing.T) {
	l := labOf(t, "n1 disk=ssd", "n2 disk=hdd")
	l.run("name: db, restart: always, affinities: [{on: disk=ssd}]")
	l.run("name: once, affinities: [{on: disk=ssd}]")
	l.contains(l.preview(func() error { l.set("n1", "disk", "hdd"); return nil }).Drift, "db 0 n1 on disk=ssd: it has disk=hdd")
	l.set("n1", "disk", "hdd")
	l.set("n2", "disk", "ssd")
	l.play(30, nil)
	l.contains(l.live("db")[0].Drift, "disk=hdd")
	l.must(l.Rebalance(admin, ""))
	l.play(30, nil)
	l.expect("db", "n2")
	l.expect("once", "n1")
}
