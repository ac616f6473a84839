package cluster_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

// halfPlacedGang has recorded the nodes of some members of a gang of 24, which fills n1 and n2.
func halfPlacedGang(t *testing.T) *lab {
	l := newLab(t, thinSlices)
	l.join("n1 cpu=12")
	l.join("n2 cpu=12")
	l.submit("name: g, count: 24, gang: true, resources: {cpu: 1, memory: 1Mi}")
	for l.Counts().Active == 0 && l.Busy() {
		l.Advance(l.now)
	}
	if counts := l.Counts(); counts.Active == 0 || counts.Waiting == 0 {
		t.Fatalf("the counts are %+v; want part of the gang placed", counts)
	}
	return l
}

func TestNoMemberStartsUntilAllAreRecorded(t *testing.T) {
	l := halfPlacedGang(t)
	for l.Counts().Waiting > 0 {
		if list := append(l.Assignments("n1"), l.Assignments("n2")...); len(list) > 0 {
			t.Fatalf("%d members are assigned while %d wait", len(list), l.Counts().Waiting)
		}
		l.contains(l.job("g").Cause, string(report.CauseQueued))
		l.Flush()
		l.Advance(l.now)
	}
	if touched := l.Flush().TouchedNodes; len(touched) != 2 {
		t.Errorf("only the agents of %v are told", touched)
	}
	if list := l.Assignments("n1"); len(list) != 12 || len(list[0].Peers) != 24 {
		t.Errorf("n1 is assigned %+v", list)
	}
}

func TestCrashLeavesAGangWaitingOrWhole(t *testing.T) {
	l := halfPlacedGang(t)
	l.restart()
	l.must(l.Cordon(admin, []string{"n2"}, true))
	l.restart()
	l.catchUp()
	l.restart()
	if counts := l.Counts(); counts.Active != 0 || counts.Waiting != 24 {
		t.Fatalf("with no room for all, the counts are %+v", counts)
	}
	l.must(l.Cordon(admin, []string{"n2"}, false))
	l.catchUp()
	l.restart()
	l.contains(l.shape("g"), "12/12")
}

func TestCommandsSeeAGangWhole(t *testing.T) {
	for name, test := range map[string]struct {
		command func(*lab)
		state   report.State
		count   int
	}{
		"silence": {func(l *lab) { l.MarkDown([]string{"n1", "n2"}) }, report.Unknown, 24},
		"removal": {func(l *lab) { l.must(l.RemoveNodes(admin, []string{"n2"}, true)) }, report.Lost, 12},
		"drain":   {func(l *lab) { l.must(l.Drain(admin, []string{"n1", "n2"}, true)); l.obey() }, report.Stopped, 24},
		"stop":    {func(l *lab) { l.must(l.Stop(admin, "g", nil)); l.catchUp(); l.obey() }, report.Stopped, 24},
	} {
		t.Run(name, func(t *testing.T) {
			l := halfPlacedGang(t)
			test.command(l)
			l.catchUp()
			l.restart()
			states := map[report.State]int{}
			for _, in := range l.instances(cluster.InstanceQuery{Job: "g"}) {
				states[in.State]++
			}
			if states[test.state] != test.count {
				t.Errorf("the members are %v; want %d %s", states, test.count, test.state)
			}
		})
	}
}

func TestAGangComesOutOfItsBackoffWhole(t *testing.T) {
	l := batchLab(t)
	l.submit("name: ring, gang: true, count: 3, resources: {cpu: 1}, restart: on-failure, env: {MASTER_PORT: '1'}")
	settle := func() {
		for range 3 {
			l.catchUp()
			l.obey()
		}
	}
	settle()
	l.exit("ring", 0, 1)
	settle()
	l.submit("name: other, hold: true, resources: {cpu: 2}")
	l.catchUp()
	l.pass(time.Second)
	l.catchUp()
	l.expect("ring", "- - -")
}
