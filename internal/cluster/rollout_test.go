package cluster_test

import (
	"testing"

	"github.com/berth/berth/report"
)

func (l *lab) expectWebRollover(state report.RolloutState, moved, outdated int) {
	l.t.Helper()
	r := l.job("web").Rollout
	if r == nil || r.Kind != report.Rollover || r.State != state || r.Moved != moved || r.Outdated != outdated {
		l.t.Fatalf("the rollout is %+v; want a rollover that is %s, with %d moved and %d outdated", r, state, moved, outdated)
	}
}

func TestRolloutRecordFollowsARollover(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: web, count: 2, restart: always")
	if r := l.job("web").Rollout; r != nil {
		t.Fatalf("a new job has the rollout %+v", r)
	}

	l.run("name: web, count: 2, restart: always, command: [broken]")
	l.expectWebRollover(report.RolloutRunning, 0, 2)
	l.exit("web", 0, 1)
	l.play(10, nil)
	l.restart()
	l.expectWebRollover(report.RolloutRolledBack, 0, 0)
	l.contains(l.job("web").Cause, string(report.CauseRolledBack))

	l.run("name: web, count: 2, restart: always, affinities: [{on: disk=ssd}]")
	l.expectWebRollover(report.RolloutBlocked, 0, 2)
	l.contains(l.job("web").Cause, string(report.CauseRolloutBlocked))

	l.set("n2", "disk", "ssd")
	l.play(30, nil)
	l.restart()
	l.expectWebRollover(report.RolloutDone, 2, 0)
	l.expect("web", "n2 n2")
}

func TestRolloverOutOfAGangSaysWhichSuccessorHasNoPlace(t *testing.T) {
	l := labOf(t, "n1 cpu=2")
	l.run("name: web, count: 1, gang: true, restart: always, resources: {cpu: 1}")
	l.run("name: web, count: 3, restart: always, resources: {cpu: 1}")
	l.expectWebRollover(report.RolloutBlocked, 0, 1)
	l.contains(l.job("web").Reason, "CPU")
}
