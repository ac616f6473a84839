package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

func TestJobStartsWhenItsOnlyNodeReturns(t *testing.T) {
	l := labOf(t, "n1 ssd", "n2")
	l.MarkDown([]string{"n1"})
	l.contains(l.submit("name: db, affinities: [{on: ssd}]").Job.Reason, "1 is down")
	l.contains(l.explain("db").Verdict, "WAITING")
	l.join("n1 ssd")
	l.expect("db", "n1")
}

func TestWaitingWorkWakesOnWhatMattersToIt(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: full, resources: {cpu: 3.5}, labels: [noisy]")
	l.submit("name: room, resources: {cpu: 2}")
	l.submit("name: attribute, affinities: [{on: zone=a}]")
	l.submit("name: neighbour, affinities: [{with: app=db}]")
	l.submit("name: quiet, affinities: [{not-with: noisy}]")
	l.set("n1", "zone", "a")
	l.expect("attribute", "n1")
	l.expect("neighbour", "-")
	l.submit("name: db, labels: [app:db]")
	l.expect("neighbour", "n1")
	l.expect("room", "-")
	l.expect("quiet", "-")
	l.exit("full", 0, 0)
	l.expect("room", "n1")
	l.expect("quiet", "n1")
}

func TestWaitingWorkIsTriedByPriorityThenAge(t *testing.T) {
	l := labOf(t, "n1")
	for _, fields := range []string{"name: first", "name: old", "name: young", "name: urgent, priority: 5"} {
		l.run(fields + ", resources: {cpu: 4}")
	}
	last := "first"
	for _, next := range []string{"urgent", "old", "young"} {
		l.expect(next, "-")
		l.exit(last, 0, 0)
		l.expect(next, "n1")
		last = next
	}
}

func TestTwoGangsOfEightOnTwelveSlots(t *testing.T) {
	l := labOf(t, "n1", "n2", "n3")
	l.run("name: a, count: 8, gang: true, resources: {cpu: 1}")
	l.run("name: b, count: 8, gang: true, resources: {cpu: 1}")
	l.expect("b", "- - - - - - - -")
	l.contains(l.job("b").Reason, "only 4 of the gang's 8 fit")
	l.run("name: small, count: 4, resources: {cpu: 1}")
	l.expectStates("small", "RUNNING RUNNING RUNNING RUNNING")
	l.must(l.Stop(admin, "a", nil))
	l.obey()
	if b := l.job("b"); b.Active != 8 {
		t.Fatalf("the second gang has %d active once the first has gone", b.Active)
	}
}

func TestTogetherTakesTheBestDomainThatFits(t *testing.T) {
	l := labOf(t, "a1 rack=a fast", "b1 rack=b", "b2 rack=b", "c1 rack=c", "c2 rack=c fast", "loose")
	l.submit("name: ring, count: 2, together: rack, resources: {cpu: 3}, affinities: [{prefer-on: fast}]")
	l.expect("ring", "c2 c1")
	if peers := l.Assignments("c1")[0].Peers; fmt.Sprint(peers) != "[c2 c1]" {
		t.Fatalf("peers are %v", peers)
	}
}

func TestSmallJobsCannotStarveALargeOne(t *testing.T) {
	l := labOf(t, "n1 gpu=8", "n2 gpu=8")
	next := 0
	small := func() {
		l.run(fmt.Sprintf("name: s%d, resources: {gpu: 1}", next))
		next++
	}
	for range 16 {
		small()
	}
	l.run("name: large, resources: {gpu: 8}")
	// Every ten seconds the oldest small job ends, and another arrives.
	for oldest := 0; l.job("large").Active == 0; oldest++ {
		if oldest > 30 {
			t.Fatalf("the large job still waits: %s", l.job("large").Reason)
		}
		small()
		l.pass(10 * time.Second)
		l.exit(fmt.Sprint("s", oldest), 0, 0)
		if oldest == 3 {
			l.expectStates(fmt.Sprint("s", next-1), "PLACED") // until it reserves, small jobs pass it
		}
		if oldest == 7 {
			l.contains(l.job("large").Reason, "room is reserved for it on n")
			l.restart()
		}
		l.obey()
	}
}

func TestAJobThatCanNeverFitBlocksNobody(t *testing.T) {
	l := labOf(t, "n1 gpu=8", "n2 gpu=8")
	l.run("name: busy, count: 2, resources: {gpu: 1}, strategy: spread")
	l.run("name: huge, resources: {gpu: 16}")
	l.run("name: wide, count: 3, gang: true, resources: {gpu: 8}")
	l.pass(time.Hour)
	l.contains(l.explain("huge").Verdict, "IMPOSSIBLE")
	l.contains(l.explain("wide"), "IMPOSSIBLE")
	l.contains(l.explain("wide").Notes, "at most 2 of the gang's 3")
	l.run("name: small, count: 14, resources: {gpu: 1}")
	if waiting := l.job("small").Waiting; waiting != 0 {
		t.Fatalf("%d small instances wait", waiting)
	}
}

func TestReservationShunsServicesAndYieldsToPriority(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: service, restart: always, resources: {cpu: 1}")
	l.run("name: batch, resources: {cpu: 3}")
	l.run("name: large, resources: {cpu: 4}")
	l.pass(2 * time.Minute)
	l.contains(l.job("large").Reason, "reserved for it on n2")
	l.contains(l.submit("name: behind, resources: {cpu: 1}, affinities: [{on: NODE_ID=n2}]").Job.Reason, "reserved for large")
	l.contains(l.explain("behind").Mends, "raise its priority above that of large")
	l.submit("name: ahead, command: [other], priority: 1, resources: {cpu: 1}, affinities: [{on: NODE_ID=n2}]")
	l.expect("ahead", "n2")
	l.exit("ahead", 0, 0)
	l.expect("behind", "-")
	l.must(l.Stop(admin, "large", nil))
	l.expect("behind", "n2")
}

func TestWaitingCanBeBounded(t *testing.T) {
	l := labOf(t, "n1")
	if j := l.submit("name: now, noWait: true, affinities: [{on: ssd}]").Job; j.State != report.Failed || !j.Unschedulable {
		t.Fatalf("a job that may not wait is %+v", j)
	}
	l.submit("name: soon, count: 2, scheduleTimeout: 30s, resources: {cpu: 3}")
	l.pass(29 * time.Second)
	l.expectStates("soon", "PLACED PENDING")
	l.pass(time.Second)
	l.expectStates("soon", "PLACED FAILED")
	l.exit("soon", 0, 0)
	l.contains(l.job("soon").Reason, "unschedulable: after 30s, no node fits: 1 is short of 3 CPU")
}

func TestARenewedJobKeepsItsPlaceUntilTheRenewalsEnd(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: hog, resources: {cpu: 4}")
	l.submit("name: leased, scheduleTimeout: 15s, resources: {cpu: 4}")
	l.submit("name: later, resources: {cpu: 4}")
	for range 10 {
		l.pass(10 * time.Second)
		l.must(l.Renew(admin, "leased"))
	}
	l.refused(l.Renew(cluster.Caller{Name: "bob"}, "leased"), refusal.Denied, "leased")
	l.restart()
	l.pass(14 * time.Second)
	if first := l.Queue(admin, cluster.QueueQuery{}).Jobs[0]; first.Job != "leased" {
		t.Errorf("the queue starts with %+v", first)
	}
	l.pass(time.Second)
	l.expectStates("leased", "FAILED")
	l.must(l.Renew(admin, "leased"))
	l.expectStates("leased", "FAILED")
}

func TestPreferredAntiOtherLabelsFailsAtOnceOnlyWhenItIsTheCause(t *testing.T) {
	l := labOf(t, "n1 ssd", "n2")
	const strict = ", preferredAntiOtherLabels: true, resources: {cpu: 4}, affinities: [{prefer-on: ssd}]"
	l.run("name: a" + strict)
	l.run("name: b" + strict)
	l.expectStates("b", "FAILED")
	l.run("name: filler, resources: {cpu: 4}")
	l.run("name: c" + strict)
	l.expectStates("c", "PENDING")
	l.exit("a", 0, 0)
	l.expect("c", "n1")
}

func TestMutualRulesHoldWhileTheirOwnerRuns(t *testing.T) {
	l := labOf(t, "n1 rack=a", "n2 rack=a")
	l.run("name: db, affinities: [{not-with: noisy, scope: rack, mutual: true}]")
	l.run("name: batch, labels: [noisy]")
	l.run("name: calm")
	l.expect("calm", "n2")
	l.contains(l.explain("batch").Mends, "end db on n1")
	l.exit("db", 0, 0)
	l.expect("batch", "n1")
}

func TestDedicatedNodesAndNamedDevices(t *testing.T) {
	l := labOf(t, "n1 berth.dedicated=team-x")
	r := l.reports["n1"]
	r.Devices = map[string][]string{"board": {"rpi-a", "rpi-b"}}
	l.must(l.Join(r))
	l.submit("name: other")
	l.contains(l.explain("other").Mends, `tolerate "team-x"`)
	l.submit("name: own, count: 3, tolerate: [team-x], resources: {board: 1}")
	l.expect("own", "n1 n1 -")
	l.exit("own", 0, 0)
	l.contains(l.Assignments("n1")[0].Devices, "board:[rpi-b]")
	l.contains(l.Assignments("n1")[1].Devices, "board:[rpi-a]")
}

func TestMatchTimeoutDoesNotRunWhileAJobWaitsForRoomOrItsTurn(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: hog, count: 2, resources: {cpu: 3}, labels: [hog]")
	patient := []string{
		"name: room, resources: {cpu: 2}, labels: [later]",
		"name: partner, affinities: [{with: later}]",
		"name: repelled, affinities: [{not-with: hog}]",
		"name: gang, gang: true, count: 4, resources: {cpu: 2}",
		"name: limited, limits: [{match: hog, max: 0}]",
	}
	hopeless := []string{
		"name: attribute, affinities: [{on: ssd}]",
		"name: neighbour, affinities: [{with: db}]",
		"name: huge, resources: {cpu: 5}",
		"name: crowd, gang: true, count: 5, resources: {cpu: 2}",
	}
	for _, fields := range slices.Concat(patient, hopeless) {
		l.submit(fields + ", matchTimeout: 30s")
	}
	expectWaiting := func(want int) {
		t.Helper()
		if waiting := l.Counts().Jobs - 1; waiting != want {
			t.Fatalf("%d jobs wait, want %d", waiting, want)
		}
	}
	l.pass(29 * time.Second)
	expectWaiting(len(patient) + len(hopeless))
	l.pass(time.Second)
	expectWaiting(len(patient))
	l.contains(l.job("attribute").Reason, "unschedulable: after 30s, no node fits")
	l.pass(time.Hour - time.Second)
	l.restart()
	l.pass(29 * time.Second)
	expectWaiting(len(patient))

	// Nodes that are closed or down are expected back.
	l.must(l.Cordon(admin, []string{"n1"}, true))
	l.MarkDown([]string{"n2"})
	l.pass(time.Hour)
	expectWaiting(len(patient))

	// The hours of waiting do not count once no node is left.
	l.set("n1", "berth.dedicated", "others")
	l.set("n2", "berth.dedicated", "others")
	l.pass(29 * time.Second)
	expectWaiting(len(patient))
	l.pass(31 * time.Second)
	expectWaiting(0)
}
