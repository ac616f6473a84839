package cluster_test

import (
	"testing"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

// crashFor has each of web's processes fail as soon as it runs.
func (l *lab) crashFor(seconds int) {
	l.play(seconds, func() {
		for _, in := range l.live("web") {
			if in.State == report.Running {
				l.exitInstance(in, 3)
			}
		}
	})
}

func TestAWaitEndsOnceAFirstVersionHasCrashedForItsTime(t *testing.T) {
	for fields, limit := range map[string]int{"name: web, restart: always": 60, "name: web, restart: always, ready: 'exec:check', readyTimeout: 20s": 20} {
		l := labOf(t, "n1")
		l.run(fields)
		l.crashFor(limit)
		l.expectVerdict(cluster.Verdict{})
		l.crashFor(1)
		l.restart()
		all := l.instances(cluster.InstanceQuery{Job: "web"})
		verdict := l.verdict()
		l.contains(verdict.Failure, "web/0 is in a crash loop: ")
		l.contains(verdict.Failure, "the last on n1 with exit 3")
		if want := all[len(all)-2].ID; verdict.FailedInstance != want {
			t.Errorf("the instance at fault is %q; want %s", verdict.FailedInstance, want)
		}

		// It is still restarted, and may yet serve.
		for l.live("web")[0].State != report.Running {
			l.play(1, nil)
		}
		l.probe(l.live("web")[0], true)
		l.play(10, nil)
		l.expectVerdict(cluster.Verdict{Ready: true})
	}
}

func TestAWaitEndsAtAFirstVersionsDeadline(t *testing.T) {
	l := labOf(t, "n1")
	l.run(probed + ", readyTimeout: 20s")
	l.probe(l.live("web")[0], false)
	l.play(19, nil)
	l.expectVerdict(cluster.Verdict{})
	l.play(3, nil)
	l.restart()
	l.expectVerdict(cluster.Verdict{Failure: "web/0 on n1 was stopped, as it was not ready within 20s; its probe says: /up gave 503", FailedInstance: "1"})
	seen, _ := l.ReadyVerdict(cluster.Caller{Name: "bob"}, "web", 0)
	if want := "web/0 on n1 was stopped, as it was not ready within 20s"; seen.Failure != want {
		t.Errorf("another user is told %q", seen.Failure)
	}

	// One that has served, and is restarted for a lapse, gets its whole time again.
	l.probe(l.live("web")[0], true)
	l.probe(l.live("web")[0], false)
	l.play(25, nil)
	l.restart()
	l.expectStates("web", "FAILED FAILED RUNNING")
	l.expectVerdict(cluster.Verdict{})
}

func TestTheNewestVersionsFailureIsToldThoughTheOldOneFailsToo(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.exit("web", 0, 1)
	l.submit("name: web, restart: always, command: [new]")
	l.obey()
	newest := l.live("web")[0]
	l.exitInstance(newest, 2)
	l.crashFor(3)
	l.expectVerdict(cluster.Verdict{
		Failure: "version 2 was rolled back to version 1, as web/0 on n1 ended (exit status 2); " +
			"since then, replacing instances has halted, as the new web/0 ended (exit status 3); submit the job again to go on",
		FailedInstance: newest.ID,
	})
}

func TestAWaitHearsOfARollbackThatTheJobNoLongerShows(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, restart: always")
	l.run("name: web, restart: always, command: [new]")
	l.exit("web", 0, 1)
	l.run("name: web, restart: always")
	l.play(12, nil)
	l.expectVerdict(cluster.Verdict{Ready: true})
	awaited, _ := l.ReadyVerdict(admin, "web", 2)
	l.contains(awaited.Failure, "version 2 was rolled back to version 1")
}
