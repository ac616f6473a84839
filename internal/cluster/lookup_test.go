package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
)

func TestAMisspeltNameIsComparedWithFewJobs(t *testing.T) {
	l := labOf(t, "n1")
	submit := func(name string) {
		_, err := l.Submit(admin, []job.Job{{Name: name, Hold: true, Resources: job.Resources{CPU: 1}}}, false)
		l.must(err)
	}
	submit("database")
	for i := range 5000 {
		submit(fmt.Sprint("task-", i))
		if i == 2500 {
			submit("middling")
		}
	}
	submit("training")
	for slip, want := range map[string]string{"databse": `did you mean "database"`, "trainig": `did you mean "training"`, "midling": "'berth ps' lists them"} {
		_, err := l.Job(admin, slip)
		l.refused(err, refusal.NotFound, want)
	}
}

func TestAnUnknownNodeIsComparedWithFewOthers(t *testing.T) {
	l := labOf(t, "alpha", "zebra")
	nodes, _ := externalNodes("node-", 5000)
	l.must(l.AddNodes(admin, nil, nodes))
	for slip, want := range map[string]string{
		"alpah": `did you mean "alpha"`, "zebar": `did you mean "zebra"`, "node-3000x": `did you mean "node-3000"`,
		"HOST-node-4000.lab": `did you mean "node-4000"`, "aebra": "'berth nodes' lists them",
	} {
		_, err := l.Node(slip)
		l.refused(err, refusal.NotFound, want)
	}
}

// A watch asks so about every node that has been removed.
func TestLookingANodeUpByIDSearchesNothing(t *testing.T) {
	l := labOf(t)
	nodes, _ := externalNodes("node-", 100)
	l.must(l.AddNodes(admin, nil, nodes))
	before := l.Effort()
	for _, id := range []string{"node-100", "host-node-7"} {
		_, err := l.NodeByID(id)
		l.refused(err, refusal.NotFound, "there is no node")
	}
	if spent := l.Effort() - before; spent != 0 {
		t.Errorf("it spent %d", spent)
	}
	if n, err := l.NodeByID("node-7"); err != nil || n.Host != "host-node-7" {
		t.Errorf("got %+v, %v", n, err)
	}
}

func TestWarningsOfManyUnknownNodesSearchALargeFleetOnlyAFewTimes(t *testing.T) {
	l := labOf(t)
	nodes, _ := externalNodes("node-", 10_000)
	l.must(l.AddNodes(admin, nil, nodes))
	change := setting("node-0x", "rack", "r1")
	for i := range 9 {
		change.Nodes = append(change.Nodes, setting(fmt.Sprint("node-", i+1, "x"), "rack", "r1").Nodes...)
	}
	warnings, err := l.ChangeAttributes(admin, change)
	l.must(err)
	if len(warnings) != 10 || !strings.Contains(warnings[0], "did you mean") || strings.Contains(warnings[9], "did you mean") {
		t.Errorf("the warnings are %q", warnings)
	}
}
