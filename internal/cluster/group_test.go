package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const (
	groupHead    = "name: head, group: g, resources: {cpu: 1}, ports: [rpc]"
	groupWorkers = "name: workers, group: g, count: 2, resources: {cpu: 1, gpu: 1}"
)

func (l *lab) submitTogether(fields ...string) {
	l.t.Helper()
	_, err := l.Submit(admin, l.jobs(fields...), false)
	l.must(err)
}

func TestAGroupIsPlacedAllOrNoneAndSaysWhichPartDoesNotFit(t *testing.T) {
	l := labOf(t, "c1", "g1 gpu=2")
	l.run("name: busy, resources: {gpu: 1}")
	l.submitTogether(groupHead, groupWorkers)
	l.restart()
	l.expect("head", "-")
	l.contains(l.job("head").Reason, "group g waits for workers: only 1 of the gang's 2 fit")
	l.contains(l.explain("head").Mends, "for workers, ")
	offline, err := cluster.FromSnapshot(l.Snapshot())
	l.must(err)
	x, err := offline.Explain(admin, cluster.Question{Name: "head"})
	l.must(err)
	l.contains(x.Summary, "group g waits for workers")

	l.exit("busy", 0, 0)
	l.expect("head", "c1")
	l.expect("workers", "g1 g1")
	l.obeyOn("g1")
	if !l.assignment("g1", "workers").Waits {
		t.Fatal("the workers may start before the head has its port")
	}
	l.obeyOn("c1")
	l.contains(l.assignment("g1", "workers").Rendezvous, "BERTH_PEER_HEAD_ADDR:c1 BERTH_PEER_HEAD_PORT_MASTER:20020 BERTH_PEER_HEAD_PORT_RPC:20021 BERTH_PEER_WORKERS_ADDR:g1,g1")
}

func TestAGroupWakesForRoomThatOnlyItsSmallPartCanUse(t *testing.T) {
	l := labOf(t, "c1 kind=cpu", "g1 gpu=2 kind=gpu")
	l.run("name: busy, resources: {cpu: 4}, affinities: [{on: kind=cpu}]")
	l.submitTogether(groupHead+", affinities: [{on: kind=cpu}]", groupWorkers)
	l.contains(l.job("workers").Reason, "group g waits for head")
	l.exit("busy", 0, 0)
	l.expect("workers", "g1 g1")
}

func TestTheOrderOfAGroupsPartsDoesNotKeepItOut(t *testing.T) {
	l := labOf(t, "n1 cpu=4 disk=ssd", "n2 cpu=3")
	l.submitTogether("name: big, group: g, resources: {cpu: 3}", "name: picky, group: g, resources: {cpu: 2}, affinities: [{on: disk=ssd}]")
	l.expect("big", "n2")
	l.submitTogether("name: lead, group: h, resources: {cpu: 1}, affinities: [{with: db}]", "name: db, group: h, labels: [db]")
	l.expect("lead", "n1")
}

func TestAGroupFailsAndStartsAgainAsOne(t *testing.T) {
	l := labOf(t, "g1 gpu=2")
	l.submitTogether(groupHead, groupWorkers)
	l.obey()
	l.exit("workers", 1, 3)
	l.play(5, nil)
	l.expectStates("head", "STOPPED")
	l.contains(l.job("head").Reason, "its group stops, as workers has failed")

	_, err := l.Retry(admin, "workers")
	l.refused(err, refusal.Conflict, "starts only as a whole")

	l.submitTogether(groupHead+", restart: on-failure", groupWorkers+", restart: on-failure")
	l.obey()
	l.exit("head", 0, 1)
	l.pass(time.Minute)
	l.expect("head", "-") // until the workers have stopped
	l.contains(l.job("head").Reason, "the rest of its group")
	l.play(5, nil)
	l.expectStates("head", "FAILED RUNNING")
	l.expectStates("workers", "STOPPED STOPPED RUNNING RUNNING")

	l.exit("head", 0, 0)
	l.exit("workers", 0, 1)
	l.play(5, nil)
	l.expectStates("head", "FAILED SUCCEEDED")
	l.expect("workers", "g1 g1")
}

func TestSmallJobsCannotStarveAGroupWhosePartsShareANode(t *testing.T) {
	l := newLab(t, cluster.Config{ReserveAfter: time.Second})
	l.join("g1 gpu=2")
	small := func(i int) { l.run(fmt.Sprintf("name: s%d, resources: {cpu: 1}", i)) }
	for i := range 4 {
		small(i)
	}
	l.submitTogether(groupHead, groupWorkers)
	l.pass(time.Minute)
	// One ends at a time, and another is always there to take its room.
	for i := 0; l.job("head").Active == 0; i++ {
		if i == 12 {
			t.Fatalf("the group still waits: %s", l.job("head").Reason)
		}
		l.restart()
		small(4 + i)
		l.exit(fmt.Sprint("s", i), 0, 0)
		l.play(60, nil)
	}
	l.expect("workers", "g1 g1")
}

func TestAGroupEvictsPreemptibleWorkForAllItsParts(t *testing.T) {
	l := labOf(t, "g1 gpu=2")
	l.run("name: filler, count: 4, preemptible: true, resources: {cpu: 1}")
	l.submitTogether(groupHead, groupWorkers)
	l.restart()
	l.obey()
	l.expectStates("head", "RUNNING")
	l.expectStates("workers", "RUNNING RUNNING")
	l.contains(l.job("filler").Active, "1")
}

func TestAGroupCountsAsOneAgainstCaps(t *testing.T) {
	l := labOf(t, "g1 gpu=2 cpu=8")
	ann := cluster.Caller{Name: "ann", Caps: cluster.Caps{Resources: map[string]int64{"cpu": 2000}}}
	_, err := l.Submit(ann, l.jobs(groupHead, groupWorkers), false)
	l.refused(err, refusal.Denied, "the group needs 3")
	ann.Caps.Resources = map[string]int64{"cpu": 3000}
	_, err = l.Submit(ann, l.jobs("name: first, resources: {cpu: 1}", groupHead, groupWorkers), false)
	l.must(err)
	l.obey()
	l.contains(l.job("head").Reason, "ann has a cap of cpu=3, and holds 1")
	l.exit("first", 0, 0)
	l.expect("head", "g1")
}

func TestAGroupIsSubmittedAndReplacedOnlyWhole(t *testing.T) {
	l := labOf(t, "g1 gpu=2")
	l.submitTogether(groupHead, groupWorkers)
	l.obey()
	l.submitTogether(groupHead, groupWorkers) // attaches
	for want, fields := range map[string][]string{
		"it is live with the job workers": {groupHead},
		"replaced only as a whole":        {"name: head"},
	} {
		_, err := l.Submit(admin, l.jobs(fields...), true)
		l.refused(err, refusal.Conflict, want)
	}
	_, err := l.Submit(admin, l.jobs(groupHead, groupWorkers, "name: more, group: g"), false)
	l.refused(err, refusal.Conflict, "pass --replace")
	_, err = l.Submit(admin, l.jobs("name: a, group: h", "name: b, group: h, priority: 1"), false)
	l.refused(err, refusal.Invalid, "priority differs")

	_, err = l.Submit(admin, l.jobs(groupHead+", command: [other]", groupWorkers), true)
	l.must(err)
	l.obey()
	l.expectStates("workers", "STOPPED STOPPED RUNNING RUNNING")
}

func TestAGroupInABatchStartsWhole(t *testing.T) {
	l := labOf(t, "g1 gpu=2")
	for _, command := range []string{"first", "second"} {
		b := l.BeginBatch(admin, l.jobs(groupHead+", command: ["+command+"]", "name: other-"+command, groupWorkers), true)
		for done := false; !done; {
			var err error
			done, err = l.Stage(b)
			l.must(err)
		}
		_, err := l.CloseBatch(b)
		l.must(err)
		l.catchUp()
		l.obey()
	}
	l.expectStates("head", "STOPPED RUNNING")
	l.expectStates("workers", "STOPPED STOPPED RUNNING RUNNING")
}

// Random groups among random jobs are never placed in part, break no rule of room or
// ports, and sleep only while they cannot be placed.
func TestRandomGroupsAreWholeAndNeverOversleep(t *testing.T) {
	placed := 0
	for seed := range uint64(60) {
		d, l := oracle.NewDice(seed), newLab(t, cluster.Config{ReserveAfter: 5 * time.Second})
		for i := range 4 {
			l.join(fmt.Sprintf("n%d cpu=%d gpu=%d rack=r%d zone=a", i, oracle.Pick(d, 4, 8), oracle.Pick(d, 1, 2, 4), i%2))
		}
		for step := range 40 {
			l.changeGroups(d, step)
			l.catchUp()
			placed += l.checkGroups(seed)
		}
	}
	if placed < 100 {
		t.Errorf("groups were seen placed only %d times", placed)
	}
}

func (l *lab) changeGroups(d oracle.Dice, step int) {
	live := l.instances(cluster.InstanceQuery{LiveOnly: true})
	switch choice := d.IntN(8); {
	case choice < 3 || len(live) == 0:
		jobs, restart := make([]job.Job, 1+d.IntN(3)), oracle.Pick(d, job.RestartNever, job.RestartOnFailure)
		for i := range jobs {
			j := d.Job(fmt.Sprint("j", step, "-", i))
			j.Count, j.Restart, j.PreferredAntiOtherLabels, j.Resources.Named = 1+j.Count/3, restart, false, nil
			if !d.OneIn(4) {
				j.Affinities, j.Limits = nil, nil
			}
			if len(jobs) > 1 {
				j.Group = fmt.Sprint("g", step)
			} else {
				j.Preemptible = d.OneIn(2)
			}
			jobs[i] = j
		}
		if _, err := l.Submit(admin, jobs, false); err != nil && refusal.ClassOf(err) != refusal.Invalid {
			l.t.Fatal(err)
		}
	case choice == 3:
		l.must(l.Stop(admin, oracle.Pick(d, live...).Job, nil))
	case choice == 4:
		l.restart()
		l.play(7, nil)
	default:
		in := oracle.Pick(d, live...)
		l.explain(in.Job)
		if l.obey(); in.State == report.Running && !l.job(in.Job).Spec.Hold {
			l.exitInstance(in, d.IntN(2))
		}
	}
}

// checkGroups returns how many groups have nodes.
func (l *lab) checkGroups(seed uint64) int {
	waiting, active, ports := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, in := range l.instances(cluster.InstanceQuery{LiveOnly: true}) {
		spec := l.job(in.Job).Spec
		for _, port := range spec.FixedPorts() {
			at := fmt.Sprint(in.Node, ":", port)
			if in.Node != "" && ports[at] {
				l.t.Fatalf("seed %d: %s is given out twice", seed, at)
			}
			ports[at] = true
		}
		if spec.Group == "" || in.Stopping {
			continue
		}
		if in.Node != "" {
			active[spec.Group] = true
			continue
		}
		waiting[spec.Group] = true
		// The reason comes from a fresh try, and names no part if that succeeds.
		if in.Cause == report.CauseNoNode && !strings.Contains(in.Reason, "waits for") {
			l.t.Fatalf("seed %d: %s sleeps, and could be placed: %s", seed, in.Job, in.Reason)
		}
	}
	for group := range active {
		if waiting[group] {
			l.t.Fatalf("seed %d: group %s is placed in part", seed, group)
		}
	}
	nodes, _, _ := l.Nodes("", cluster.Page{})
	for _, n := range nodes {
		if n.Used.CPU > n.Capacity.CPU || n.Used.GPU > n.Capacity.GPU {
			l.t.Fatalf("seed %d: %s has given out %s", seed, n.ID, n.Used)
		}
	}
	return len(active)
}

func TestEveryJobOfAGroupFailsForItsParent(t *testing.T) {
	l := labOf(t, "g1 gpu=2")
	l.run("name: build")
	l.submitTogether(groupHead+", after: build", groupWorkers+", after: build")
	l.exit("build", 0, 1)
	l.submitTogether("name: late, group: h, after: build", "name: later, group: h, after: build")
	for _, name := range []string{"head", "workers", "late", "later"} {
		l.expectJob(name, report.Failed, report.CauseParentFailed)
		x := l.explain(name)
		l.contains(fmt.Sprint(x.Verdict, ": ", x.Summary), "IMPOSSIBLE: it needs build to succeed, which failed")
	}
}

func TestASuccessStandsIfTheGroupFailsInTheSameReport(t *testing.T) {
	for _, restart := range []string{", restart: never", ", restart: on-failure"} {
		l := labOf(t, "g1 gpu=2")
		l.submitTogether(groupHead+restart, groupWorkers+restart)
		l.obey()
		l.observe("g1",
			cluster.Fact{Instance: l.live("head")[0].ID, State: report.Succeeded, ExitCode: new(0)},
			cluster.Fact{Instance: l.live("workers")[0].ID, State: report.Failed, ExitCode: new(1)})
		l.play(5, nil)
		l.expectStates("head", "SUCCEEDED")
		l.expectJob("head", report.Succeeded, "")
	}
}

func TestAGroupThatEvictsDoesNotGiveOneJobAnothersNode(t *testing.T) {
	l := labOf(t, "c1 kind=cpu", "g1 gpu=2")
	l.run("name: filler, count: 2, preemptible: true, resources: {gpu: 1}")
	l.submitTogether(groupHead+", affinities: [{on: kind=cpu}]", groupWorkers)
	l.contains(l.job("workers").Reason, "it starts on g1 once")
	l.contains(l.job("head").Reason, "its group starts, with workers on g1, once")
}
