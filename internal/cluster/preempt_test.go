package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

// expectStopping checks which instances have been told to give way, oldest first.
func (l *lab) expectStopping(want string) {
	l.t.Helper()
	var names []string
	for _, in := range l.instances(cluster.InstanceQuery{LiveOnly: true}) {
		if in.Cause == report.CausePreempted {
			names = append(names, fmt.Sprint(in.Job, "/", in.Index))
		}
	}
	if got := strings.Join(names, " "); got != want {
		l.t.Fatalf("[%s] give way; want [%s]", got, want)
	}
}

func TestAVictimKeepsItsRoomThroughItsGraceAndIsQueuedAgain(t *testing.T) {
	l := labOf(t, "n1 gpu=1")
	l.run("name: spot, preemptible: true, noWait: true, resources: {gpu: 1}")
	l.submit("name: train, noWait: true, resources: {gpu: 1}")
	l.submit("name: later, priority: 5, resources: {gpu: 1}")
	l.restart()
	l.expectStopping("spot/0")
	l.expect("train", "-")
	l.contains(l.job("train").Reason, "it starts on n1 once spot/0 has stopped")
	l.contains(l.explain("train").Stops, "spot 0 n1 preempted by train of admin")
	l.contains(l.Events(cluster.EventQuery{}), "instance.preempt")
	if list := l.Assignments("n1"); len(list) != 1 || !list[0].Stop || list[0].Kill {
		t.Fatalf("the agent is told %+v; want only a stop with grace", list)
	}

	l.obey()
	l.restart()
	l.expect("train", "n1")
	l.expectStates("spot", "STOPPED PENDING")
	l.exit("train", 0, 0)
	l.obey()
	l.exit("later", 0, 0)
	l.obey()
	l.exit("spot", 0, 0)
	l.contains(l.job("spot").State, "SUCCEEDED")
}

func TestAJobThatWaitsForItsVictimsHeadsTheQueue(t *testing.T) {
	l := labOf(t, "n1 gpu=1")
	l.run("name: spot, preemptible: true, stopGrace: 2m, resources: {gpu: 1}")
	l.submit("name: train, resources: {gpu: 1}")
	l.submit("name: later, priority: 5, resources: {gpu: 1}")
	queue := queueOf(l.Cluster)
	if got := fmt.Sprint(namesIn(queue)); got != "[train later]" {
		t.Fatalf("the queue is %s; want train and then later", got)
	}
	about := queue[0].StartsAbout
	if about == nil || about.Sub(l.now) != 2*time.Minute {
		t.Errorf("train starts about %v; want at the end of its victim's grace", about)
	}
}

func TestTheCheapestVictimsGiveWay(t *testing.T) {
	const spot = "preemptible: true, "
	for name, c := range map[string]struct {
		nodes, running []string
		claimant, want string
	}{
		"a free node first": {[]string{"n1", "n2"}, []string{spot + "name: a, resources: {cpu: 4}"}, "resources: {cpu: 4}", ""},
		"the fewest":        {[]string{"n1", "n2"}, []string{spot + "name: a, resources: {cpu: 4}", spot + "name: b, count: 4, resources: {cpu: 1}"}, "resources: {cpu: 2}", "a/0"},
		"the youngest":      {[]string{"n1", "n2"}, []string{spot + "name: a, resources: {cpu: 4}", spot + "name: b, resources: {cpu: 4}"}, "resources: {cpu: 1}", "b/0"},
		"the lowest priority": {
			[]string{"n1", "n2"}, []string{spot + "name: a, priority: -1, resources: {cpu: 4}", spot + "name: b, resources: {cpu: 4}"}, "resources: {cpu: 1}", "a/0",
		},
		"none in vain":          {[]string{"n1"}, []string{"name: a, resources: {cpu: 1}", spot + "name: b, resources: {cpu: 3}"}, "resources: {cpu: 4}", ""},
		"none for another such": {[]string{"n1"}, []string{spot + "name: a, resources: {cpu: 4}"}, spot + "priority: 9, resources: {cpu: 4}", ""},
		"a gang whole":          {[]string{"n1", "n2"}, []string{spot + "name: a, gang: true, count: 2, resources: {cpu: 4}"}, "resources: {cpu: 1}", "a/0 a/1"},
		"one for two instances": {[]string{"n1", "n2"}, []string{spot + "name: a, count: 2, resources: {cpu: 4}"}, "count: 2, resources: {cpu: 2}", "a/0"},
		"one for a gang of two": {
			[]string{"n1", "n2"}, []string{spot + "name: a, resources: {cpu: 4}", spot + "name: b, count: 2, resources: {cpu: 2}"}, "gang: true, count: 2, resources: {cpu: 2}", "a/0",
		},
		"a neighbour on another node": {
			[]string{"n1 rack=r cpu=1", "n2 rack=r"}, []string{spot + "name: a, labels: [noisy], affinities: [{on: NODE_ID=n1}]"},
			"resources: {cpu: 2}, affinities: [{not-with: noisy, scope: rack}]", "a/0",
		},
		"not a neighbour that it needs": {
			[]string{"n1"}, []string{spot + "name: a, resources: {cpu: 2}", spot + "name: b, labels: [cache], resources: {cpu: 2}"}, "affinities: [{with: cache}], resources: {cpu: 2}", "a/0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := labOf(t, c.nodes...)
			for _, fields := range c.running {
				l.run(fields)
				l.pass(time.Second)
			}
			l.submit("name: claimant, " + c.claimant)
			l.expectStopping(c.want)
			l.obey()
			if j := l.job("claimant"); c.want != "" && j.Waiting > 0 {
				t.Fatalf("it still waits: %s", j.Reason)
			}
		})
	}
}

func TestAClaimMeetsEveryEndOfItsGrace(t *testing.T) {
	claiming := func(t *testing.T) *lab {
		l := labOf(t, "n1 gpu=1")
		l.run("name: spot, preemptible: true, resources: {gpu: 1}")
		l.submit("name: train, resources: {gpu: 1}")
		return l
	}
	for name, end := range map[string]func(*lab){
		"the claimant is stopped":     func(l *lab) { l.must(l.Stop(admin, "train", nil)) },
		"the claimant is scaled down": func(l *lab) { l.must(l.Scale(admin, "train", 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			l := claiming(t)
			end(l)
			l.obey()
			l.expectStates("spot", "STOPPED RUNNING")
		})
	}
	t.Run("the node goes down", func(t *testing.T) {
		l := claiming(t)
		l.join("n2 gpu=1")
		l.MarkDown([]string{"n1"})
		l.expect("train", "n2")
	})
	t.Run("the device is cordoned", func(t *testing.T) {
		l := claiming(t)
		l.must(l.CordonDevices(admin, []string{"n1"}, map[string][]string{"gpu": {"0"}}, true))
		l.obey()
		l.expect("train", "-")
	})
	for code, want := range []string{"SUCCEEDED", "FAILED"} {
		t.Run("the victim has "+want, func(t *testing.T) {
			l := claiming(t)
			l.exit("spot", 0, code)
			l.expect("train", "n1")
			l.expectStates("spot", want)
		})
	}
	t.Run("the victim is stopped", func(t *testing.T) {
		l := claiming(t)
		l.must(l.Stop(admin, "spot", nil))
		l.obey()
		l.expectStates("spot", "STOPPED")
	})
}

func TestAHeldVictimGivesWayAtOnce(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: spot, hold: true, preemptible: true, gang: true, count: 2, resources: {cpu: 2}")
	l.submit("name: train, resources: {cpu: 1}")
	l.expect("train", "n1")
	l.expectStates("spot", "STOPPED STOPPED PENDING PENDING")
}

func TestAGangWithASilentMemberIsEvictedOnlyOnceItIsBack(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: spot, preemptible: true, gang: true, count: 2, resources: {cpu: 4}")
	l.MarkDown([]string{"n2"})
	l.submit("name: train, affinities: [{on: NODE_ID=n1}], resources: {cpu: 4}")
	l.expectStopping("")
	l.join("n2")
	l.expectStopping("spot/0 spot/1")
	l.exit("spot", 1, 1) // at the loss of its peer
	l.obey()
	l.expectStates("spot", "STOPPED FAILED PENDING PENDING")
}

func TestADrainedServiceEvictsToMove(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: web, restart: always, resources: {cpu: 4}")
	l.run("name: spot, preemptible: true, restart: always, resources: {cpu: 4}")
	l.must(l.Drain(admin, []string{"n1"}, false))
	l.expectStopping("spot/0")
	l.expectStates("web", "RUNNING PENDING")
	l.play(12, nil)
	l.expect("web", "n2")
	l.expectStates("spot", "STOPPED PENDING")
}

func TestAReservedJobEvictsWhatFilledItsRoomAndStartsByItsBound(t *testing.T) {
	l := newLab(t, cluster.Config{ReserveAfter: time.Second})
	l.join("n1 gpu=8")
	l.run("name: short, hold: true, timeLimit: 1m, resources: {gpu: 1}")
	l.submit("name: big, resources: {gpu: 8}")
	l.pass(2 * time.Second)
	l.run("name: spot, preemptible: true, restart: always, stopGrace: 10m, count: 7, resources: {gpu: 1}")
	l.submit("name: small, resources: {gpu: 1}")
	l.pass(2 * time.Second)
	l.expectStopping("")
	bound := l.Queue(admin, cluster.QueueQuery{}).Jobs[0].StartsBy

	l.pass(56 * time.Second)
	l.expectStopping("spot/0 spot/1 spot/2 spot/3 spot/4 spot/5 spot/6")
	l.pass(10 * time.Minute)
	l.obey()
	l.expect("big", "n1")
	if bound == nil || l.now.After(*bound) || bound.Sub(l.now) > time.Minute {
		t.Fatalf("it started at %v, and its bound was %v", l.now, bound)
	}
}

func TestEvictingForASweepCostsInProportion(t *testing.T) {
	effort := func(nodes int) int64 {
		l := labOf(t)
		for i := range nodes {
			l.join(fmt.Sprintf("n%05d", i))
		}
		l.submit(fmt.Sprintf("name: spot, preemptible: true, count: %d, resources: {cpu: 1}", 4*nodes))
		l.catchUp()
		before := l.Effort()
		l.submit(fmt.Sprintf("name: sweep, count: %d, resources: {cpu: 2}", 2*nodes))
		l.catchUp()
		for _, node := range l.AgentNodes() {
			l.obeyOn(node)
			l.catchUp()
		}
		if j := l.job("sweep"); j.Active != 2*nodes {
			t.Fatalf("%d of %d have started: %s", j.Active, 2*nodes, j.Reason)
		}
		return l.Effort() - before
	}
	small, large := effort(500), effort(5000)
	t.Logf("effort: %d and %d", small, large)
	if large > 15*small {
		t.Fatalf("ten times the work cost %d, against %d", large, small)
	}
}

func TestAPlanNamesAVictimThatFindsAnotherNode(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: spot, preemptible: true, resources: {cpu: 2}")
	l.join("n2 cpu=2")
	plan, err := l.Plan(admin, l.jobs("name: train, resources: {cpu: 4}"), fleet.WhatIf{})
	l.must(err)
	l.contains(plan.Stops, "spot 0 n1 preempted by train")
	l.contains(plan.Placements, "spot 0 n2")
}

func TestAVictimWithAnEndlessGraceIsKilledAfterTenMinutes(t *testing.T) {
	l := labOf(t, "n1 gpu=1")
	l.run("name: spot, preemptible: true, stopGrace: 365d, resources: {gpu: 1}")
	l.submit("name: train, resources: {gpu: 1}")
	l.pass(10*time.Minute - time.Second)
	l.restart()
	if l.Assignments("n1")[0].Kill {
		t.Fatal("it is killed early")
	}
	l.pass(time.Second)
	if !l.Assignments("n1")[0].Kill {
		t.Fatal("it still has its grace")
	}
	l.obey()
	l.expect("train", "n1")
	l.expect("spot", "-")
}
