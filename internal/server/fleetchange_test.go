package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

func TestALargeChangeToNodesIsWholeOrAbsentAndMadeOnce(t *testing.T) {
	const count = 6000
	s := start(t)
	ctx, admin := t.Context(), s.Admin
	expectNodes := func(selector string, want int) {
		t.Helper()
		nodes, err := client.Collect(admin.Nodes(ctx, selector))
		check(t, err)
		if len(nodes) != want {
			t.Fatalf("%d nodes match %q; want %d", len(nodes), selector, want)
		}
	}
	nodes, ids := make([]fleet.Node, count), make([]string, count)
	for i := range nodes {
		ids[i] = fmt.Sprint("n", i)
		nodes[i] = fleet.Node{ID: ids[i], Resources: job.Resources{CPU: 1000}, Attributes: []fleet.Attribute{{Name: "rack", Value: "r1"}}}
	}

	if err := admin.AddNodes(ctx, append(nodes, nodes[0]), nil); err == nil || !strings.Contains(err.Error(), "given twice") {
		t.Fatalf("got the error %v", err)
	}
	expectNodes("", 0)
	check(t, admin.AddNodes(ctx, nodes, nil))
	expectNodes("rack=r1", count)

	// A second removal would be refused, as the nodes are gone.
	var senders sync.WaitGroup
	for range 2 {
		senders.Go(func() {
			if err := admin.RemoveNodes(ctx, ids[1:], client.RequestID("retire")); err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	expectNodes("", 1)
}
