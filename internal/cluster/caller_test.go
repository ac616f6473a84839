package cluster_test

import (
	"testing"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
)

func TestAnAdminMayResizeAndStopAnothersJobButNotChangeWhatItRuns(t *testing.T) {
	l := labOf(t, "n1")
	ann := cluster.Caller{Name: "ann", UnixUser: "ann"}
	const web = "name: web, restart: always"
	_, err := l.Submit(ann, l.jobs(web), false)
	l.must(err)
	for _, replace := range []bool{false, true} {
		_, err = l.Submit(admin, l.jobs(web+", env: {SECRET: x}"), replace)
		l.refused(err, refusal.Conflict, "belongs to ann")
	}
	l.contains(l.submit(web+", count: 2, priority: 1").Outcome, "UPDATED")
	if list := l.Assignments("n1"); len(list) != 2 || list[0].UnixUser != "ann" || list[1].UnixUser != "ann" {
		t.Errorf("the node is to run %+v", list)
	}

	l.obey()
	l.must(l.Stop(admin, "web", nil))
	_, err = l.Submit(admin, l.jobs(web), true)
	l.refused(err, refusal.Conflict, "belongs to ann")
	l.obey()
	if owner := l.submit(web).Job.Owner; owner != admin.Name {
		t.Errorf("the next job of that name belongs to %s", owner)
	}
}

func TestACapOfZeroAllowsNone(t *testing.T) {
	l := labOf(t, "n1")
	ann := cluster.Caller{Name: "ann", Caps: cluster.Caps{Resources: map[string]int64{"gpu": 0, "board": 0}}}
	for resources, want := range map[string]string{"gpu: 1": "no gpu", "gpu: 0.25": "no gpu", "cpu: 1, board: 1": "no board"} {
		_, err := l.Submit(ann, l.jobs("resources: {"+resources+"}"), false)
		l.refused(err, refusal.Denied, want)
	}
	_, err := l.Submit(ann, l.jobs("resources: {cpu: 1000}"), false)
	l.must(err)
}
