package cluster_test

import (
	"testing"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/effort"
)

func TestAPageOfNodesEndsWithItsSlice(t *testing.T) {
	l := newLab(t, cluster.Config{SliceEffort: 20 * effort.Microsecond})
	nodes, _ := externalNodes("n", 100)
	l.must(l.AddNodes(admin, nil, nodes))
	seen, pages := map[string]int{}, 0
	for page := (cluster.Page{Limit: 1000}); pages == 0 || page.After != ""; pages++ {
		list, next, err := l.Nodes("", page)
		l.must(err)
		for _, n := range list {
			seen[n.ID]++
		}
		page.After = next
	}
	for _, n := range nodes {
		if seen[n.ID] != 1 {
			t.Errorf("%s is listed %d times", n.ID, seen[n.ID])
		}
	}
	if pages < 2 {
		t.Error("it was one page")
	}
}
