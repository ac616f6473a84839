package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestJobsWithTheSameSlipShareOneSearch(t *testing.T) {
	l := labOf(t)
	nodes, _ := externalNodes("n", 1000)
	l.must(l.AddNodes(admin, nil, nodes))
	effortOf := func(slot string) int64 {
		jobs := slices.Repeat(l.jobs(fmt.Sprintf("hold: true, affinities: [not-on: slot=%s]", slot)), 100)
		before := l.Effort()
		_, err := l.Submit(admin, jobs, false)
		l.must(err)
		l.catchUp()
		return l.Effort() - before
	}
	if right, wrong := effortOf("7"), effortOf("absent"); wrong > right*3/2 {
		t.Errorf("they cost %d, and with a value that a node has, %d", wrong, right)
	}
}

func TestANearMissFollowsTheNodesAndWhatRuns(t *testing.T) {
	l := labOf(t, "n1 room=cellar", "n2")
	l.submit("hold: true, labels: [app:cache]")
	expect := func(wantsAttic, wantsDatabase bool) {
		t.Helper()
		jobs := l.jobs("hold: true, affinities: [on: room=atic, with: app=databse]")
		answers, err := l.Submit(admin, jobs, false)
		l.must(err)
		warnings := fmt.Sprint(answers[0].Warnings)
		if strings.Contains(warnings, "attic") != wantsAttic || strings.Contains(warnings, "database") != wantsDatabase {
			t.Errorf("the warnings are %s", warnings)
		}
	}
	expect(false, false)
	l.set("n2", "room", "attic")
	expect(true, false)
	l.submit("name: db, hold: true, labels: [app:database]")
	expect(true, true)
	expect(true, true)
	l.must(l.Stop(admin, "db", nil))
	expect(true, false)
	l.must(l.RemoveNodes(admin, []string{"n2"}, true))
	expect(false, false)
}
