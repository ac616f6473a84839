package cluster_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

func (l *lab) rollBack() error {
	_, err := l.Rollback(admin, "web")
	return err
}

func (l *lab) drainOfN1() (awaits []string, failure string) {
	n, err := l.Node("n1")
	l.must(err)
	return n.DrainAwaits, n.DrainFailure
}

func TestALateFailureRollsBackEveryIndexAndLeavesTheUntouchedAlone(t *testing.T) {
	l := labOf(t, "n1")
	const fields = "name: web, count: 4, restart: always"
	l.run(fields)
	l.play(10, nil)
	l.run(fields + ", command: [new]")
	l.play(25, nil) // two indexes have moved, and the third's successor is on probation
	l.exit("web", 0, 1)
	l.restart()
	l.expectWebRollover(report.RolloutRollingBack, 2, 1)
	l.play(12, nil)
	l.expectWebRollover(report.RolloutRolledBack, 3, 0)
	l.expectEndpoints("3 4 8 9")
	l.expectVerdict(cluster.Verdict{Failure: "version 2 was rolled back to version 1, as web/0 on n1 ended (exit status 1)", FailedInstance: "5"})
	l.refused(l.rollBack(), refusal.Conflict, "rolled back to version 1 already")

	l.contains(l.submit(fields).Outcome, "ATTACHED")
	l.expectVerdict(cluster.Verdict{Ready: true})
	l.run(fields + ", command: [mended]")
	l.play(45, nil)
	l.exit("web", 0, 1) // the rollover has ended
	l.play(12, nil)
	l.expectRunning("web", 3, 4)
}

func TestTwoBadVersionsInARowGoBackToTheGoodOne(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 2, restart: always")
	l.run("name: web, count: 2, restart: always, command: [doubtful]")
	l.play(12, nil)
	l.run("name: web, count: 3, restart: always, command: [broken]")
	l.exit("web", 2, 1)
	l.play(30, nil)
	l.expectRunning("web", 1, 2)
}

func TestTheRollbackOfALargerVersionStopsNothingThatServes(t *testing.T) {
	l := labOf(t, "n1")
	const fields = "name: web, restart: always, spread: [{over: node}]"
	l.run(fields + ", count: 2")
	l.play(10, nil)
	l.join("n2")
	l.join("n3")
	l.run(fields + ", count: 4, command: [broken]")
	l.exit("web", 2, 1)
	l.play(15, func() { l.expectEndpoints("1 2") })
	l.expect("web", "n1 n1")
}

func TestAFixDoesNotWaitForTheDeadlineOfTheVersionBeforeIt(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.run("name: web, restart: always, ready: 'exec:false'")
	l.run("name: web, restart: always, command: [mended]")
	l.play(12, nil)
	l.expectRunning("web", 3, 1)
}

func TestAVersionThatHasNeverRunIsStillOnProbation(t *testing.T) {
	l := labOf(t, "n1")
	const fields = "name: web, restart: always, affinities: [{on: ssd}]"
	l.run(fields)
	l.run(fields + ", command: [broken]")
	l.play(60, nil)
	l.set("n1", "ssd", "")
	l.obey()
	l.exit("web", 0, 1)
	l.obey()
	l.expectRunning("web", 1, 1)
}

func TestTheLossOfANodeRollsNothingBack(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.join("n2")
	l.run("name: web, restart: always, command: [new], affinities: [{prefer-on: NODE_ID=n2}]")
	l.expect("web", "n1 n2")
	l.MarkDown([]string{"n2"})
	l.play(140, nil)
	l.expectRunning("web", 2, 1)
}

func TestNoOtherJobTakesTheRoomOfAFailedVersion(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always, resources: {cpu: 3}")
	l.run("name: rival, resources: {cpu: 3}, priority: 9")
	l.run("name: web, restart: always, resources: {cpu: 3}, command: [broken]")
	l.exit("web", 0, 1)
	l.obey()
	l.expectRunning("web", 1, 1)
}

func TestRollbackByHandRestoresTheWholeSpec(t *testing.T) {
	l := newLab(t, cluster.Config{KeepFor: time.Minute})
	l.join("n1")
	l.run("name: web, count: 2, restart: always, env: {A: old}, priority: 1, parallel: 2")
	l.refused(l.rollBack(), refusal.Conflict, "no earlier version")
	first := l.job("web").Spec
	l.run("name: web, count: 3, restart: always, command: [new], resources: {cpu: 1}")
	l.play(200, nil) // history forgets every instance of the first version
	l.restart()

	_, err := l.Rollback(cluster.Caller{Name: "bob"}, "web")
	l.refused(err, refusal.Denied, "admin")
	if plan := l.preview(l.rollBack); len(plan.Placements) != 2 || len(plan.Stops) != 1 || l.job("web").Version != 2 {
		t.Fatalf("the dry run gives %+v", plan)
	}
	l.must(l.rollBack())
	l.restart()
	l.play(12, nil)
	l.expectRunning("web", 1, 2)
	(&history{lab: l}).same("the spec has changed", first, l.job("web").Spec)
	l.expectVerdict(cluster.Verdict{Ready: true})
	awaited, _ := l.ReadyVerdict(admin, "web", 2)
	l.contains(awaited.Failure, "version 2 was rolled back to version 1 by hand")
}

func TestAHastySecondRollbackLosesNoVersion(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.run("name: web, restart: always, command: [new]")
	l.play(12, nil)
	for range 3 {
		l.must(l.rollBack())
	}
	l.play(12, nil)
	l.expectRunning("web", 1, 1)
}

func TestARollbackBringsBackNothingThatItsCallerCouldNotSubmit(t *testing.T) {
	for want, caps := range map[string]cluster.Caps{
		"priority 5 is above": {MaxPriority: new(1)},
		"may not tolerate":    {Restricted: true},
		"has no time limit":   {TimeLimit: time.Hour},
	} {
		l := labOf(t, "n1")
		ann := cluster.Caller{Name: "ann"}
		_, err := l.Submit(ann, l.jobs("name: web, restart: always, priority: 5, tolerate: [vision]"), false)
		l.must(err)
		ann.Caps = caps
		_, err = l.Submit(ann, l.jobs("name: web, restart: always"), false)
		l.must(err)
		_, err = l.Rollback(ann, "web")
		l.refused(err, refusal.Denied, want)
	}
}

func TestARollbackKeepsALaterScale(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 1, restart: always")
	l.run("name: web, count: 2, restart: always, command: [new]")
	l.must(l.Scale(admin, "web", 3))
	l.must(l.rollBack())
	l.play(40, nil)
	l.expectRunning("web", 1, 3)
}

func TestAVersionDoesNotComeBackWithRightsThatItsOwnerHasLost(t *testing.T) {
	l := labOf(t, "n1")
	for _, by := range []cluster.Caller{{Name: "ann", UnixUser: "root"}, {Name: "ann"}} {
		_, err := l.Submit(by, l.jobs("name: web, restart: always"), false)
		l.must(err)
		l.obey()
	}
	l.refused(l.rollBack(), refusal.Denied, "another token")
	l.exit("web", 0, 1)
	l.expectWebRollover(report.RolloutHalted, 0, 1)
	l.contains(l.verdict().Failure, "halted")
}

func TestParallelReplacesSoManyAtATime(t *testing.T) {
	l := labOf(t, "n1")
	const fields = "name: web, count: 7, restart: always"
	l.run(fields)
	l.run(fields + ", command: [new]")
	l.contains(len(l.live("web")), "8")
	l.contains(l.submit(fields+", command: [new], parallel: 3").Outcome, "UPDATED")
	most := 0
	l.play(32, func() { most = max(most, len(l.live("web"))) })
	l.expectRunning("web", 2, 7)
	if most != 10 {
		t.Errorf("%d were live at once; want 10", most)
	}
}

func TestARebalanceInParallelMakesNoMoreMovesThanItNeeds(t *testing.T) {
	for _, rule := range []string{"spread: [{over: node}]", "spread: [{over: node, maxSkew: 1}]"} {
		l := labOf(t, "n1")
		l.run("name: web, count: 9, restart: always, parallel: 9, " + rule)
		l.join("n2")
		l.join("n3")
		for range 2 {
			l.must(l.Rebalance(admin, ""))
			l.play(12, nil)
			if made := len(l.instances(cluster.InstanceQuery{Job: "web"})); made != 15 || l.shape("web") != "3/3/3" {
				t.Fatalf("%s: %d instances were made, and they stand %s", rule, made, l.shape("web"))
			}
		}
	}
}

func TestASuccessorRunsBesideItsPredecessorWhereverBothFit(t *testing.T) {
	const fields = "name: web, restart: always, ports: [http=80], resources: {cpu: 1}, affinities: [{prefer-on: ssd}]"
	for _, c := range []struct {
		nodes []string
		cap   int64
		want  string
	}{
		{[]string{"n1 ssd", "n2"}, 2000, "n1 n2"},
		{[]string{"n1 ssd"}, 2000, "n1 -"},
		{[]string{"n1 ssd", "n2"}, 1000, "n1 -"},
	} {
		l := labOf(t, c.nodes...)
		ann := cluster.Caller{Name: "ann", Caps: cluster.Caps{Resources: map[string]int64{"cpu": c.cap}}}
		for _, command := range []string{"old", "new"} {
			l.play(10, nil)
			_, err := l.Submit(ann, l.jobs(fields+", command: ["+command+"]"), false)
			l.must(err)
		}
		l.expect("web", c.want)
		l.play(15, nil)
		l.expectRunning("web", 2, 1)
	}
}

func TestADrainSaysWhenWhatItMovedHasFailed(t *testing.T) {
	for rules, left := range map[string]string{"": "n1", ", replaceAfter: never": "n2"} {
		l := labOf(t, "n1", "n2")
		l.run("name: web, restart: always" + rules)
		l.must(l.Drain(admin, []string{"n1"}, false))
		l.play(5, nil)
		l.must(l.Drain(admin, []string{"n1"}, false))
		l.restart()
		awaits, _ := l.drainOfN1()
		l.contains(awaits, "[web]")
		l.exit("web", 0, 1)
		l.play(2, nil)
		l.expect("web", left)
		_, failure := l.drainOfN1()
		l.contains(failure, "web: replacing instances has halted, as the new web/0 ended (exit status 1)")

		l.play(10, nil)
		l.must(l.Drain(admin, []string{"n1"}, false))
		l.play(12, nil)
		l.expect("web", "n2")
		if awaits, failure := l.drainOfN1(); awaits != nil || failure != "" {
			t.Errorf("the second drain awaits %v, with the failure %q", awaits, failure)
		}
	}
}

func TestADrainStillAwaitsAJobThatIsChangedMeanwhile(t *testing.T) {
	l := labOf(t, "n1", "n2")
	const fields = "name: web, restart: always, replaceAfter: never"
	l.run(fields)
	l.must(l.Drain(admin, []string{"n1"}, false))
	l.play(2, nil)
	l.run(fields + ", command: [new]")
	l.play(9, func() {
		awaits, _ := l.drainOfN1()
		l.contains(awaits, "[web]")
	})
	l.play(2, nil)
	if awaits, _ := l.drainOfN1(); awaits != nil {
		t.Errorf("it still awaits %v", awaits)
	}
}

func TestASuccessorWithNoPlaceKeepsNoRebalanceOpen(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: other, restart: always")
	l.run("name: web, restart: always, affinities: [{prefer-on: ssd}]")
	l.join("n2 ssd")
	l.must(l.Rebalance(admin, ""))
	l.must(l.Cordon(admin, []string{"n1", "n2"}, true))
	l.observe("n2", cluster.Fact{Instance: l.live("web")[1].ID, State: report.Lost, Declined: true})
	l.play(3, nil)
	l.expect("web", "n1")
	l.contains(l.job("web").Rollout.State, string(report.RolloutDone))
	l.contains(l.job("other").Rollout.State, string(report.RolloutDone))
}

func TestARollbackRestoresTheJobsPlaceInTheQueue(t *testing.T) {
	l := labOf(t, "n1 cpu=1")
	const web = "name: web, count: 2, restart: always, resources: {cpu: 1}"
	l.run(web + ", priority: 5")
	l.run(web + ", command: [new]")
	l.submit("name: rival, priority: 3, resources: {cpu: 1}")
	l.must(l.rollBack())
	if first := l.Queue(admin, cluster.QueueQuery{}).Jobs[0]; first.Job != "web" {
		t.Errorf("%s is first in the queue", first.Job)
	}
}

func TestARolloverCostsInProportionToItsSize(t *testing.T) {
	effort := func(count string) int64 {
		l := labOf(t, "n1 cpu=1000 memory=1Ti", "n2 cpu=1000 memory=1Ti")
		fields := "name: web, restart: always, parallel: 50, count: " + count
		l.run(fields)
		before := l.Effort()
		l.submit(fields + ", command: [new]")
		for l.job("web").Rollout.Outdated > 50 {
			l.obey()
			l.pass(10 * time.Second)
		}
		l.obey()
		l.exit("web", 0, 1)
		for l.job("web").Rollout.State != report.RolloutRolledBack {
			l.obey()
			l.pass(10 * time.Second)
		}
		return l.Effort() - before
	}
	if small, large := effort("250"), effort("2000"); large > 12*small {
		t.Errorf("8 times the instances took %d times the effort", large/small)
	}
}
