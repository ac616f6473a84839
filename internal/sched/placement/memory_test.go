package placement

import (
	"fmt"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// Caches are swept all through this stream, so it also shows that a tally that
// was dropped comes back right.
func TestIndexesThatNobodyHoldsAreFreed(t *testing.T) {
	e := New()
	for i := range 3 {
		e.SetNode(fleet.Node{ID: fmt.Sprint("n", i), Resources: job.Resources{CPU: 4000, Memory: 1 << 30}, Attributes: []fleet.Attribute{{Name: "rack", Value: fmt.Sprint(i)}}})
	}
	const slack = 8
	e.compiler.labels.slack, e.compiler.terms.slack, e.sets.slack, e.tallies.slack = slack, slack, slack, slack
	apart := func(name string) *Request {
		return e.NewRequest(&job.Job{Name: name, Labels: []string{"app:" + name}, Affinities: []affinity.Rule{
			{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: labelIs("app", name), Scope: "rack", Mutual: true},
			{Kind: affinity.Resource, Type: affinity.RequiredAnti, Selector: labelIs("key-"+name, "x")},
		}})
	}
	lasting, kept := apart("lasting"), newAllocations(3)
	for i := range 1000 {
		var r Allocation
		if !e.Place(&r, apart(fmt.Sprint("j", i)), Options{}) {
			t.Fatal("no node")
		}
		if e.Remove(&r); i%300 == 0 {
			if at := i / 300; at < len(kept) != e.Place(append(kept, &r)[at], lasting, Options{}) {
				t.Fatalf("instance %d of a job that takes one of three racks each", at)
			}
		}
	}
	for _, r := range kept {
		e.Remove(r)
	}
	for what, size := range map[string]int{
		"sizings": len(e.compiler.sizings.entries), "label sets": len(e.compiler.labels.entries), "terms": len(e.compiler.terms.entries), "sets": len(e.sets.entries), "tallies": len(e.tallies.entries),
		"watches": len(e.counting.keys["app"].byValue), "columns": len(e.columns),
	} {
		if size > 4*slack {
			t.Errorf("%d %s are left", size, what)
		}
	}
	if len(e.labels)+len(e.guards)+len(e.guarding.keys) > 0 {
		t.Errorf("with nothing running, labels %v and guards %v are left", e.labels, e.guards)
	}
}

func TestChangingAScopeWithManyTalliesKeepsThemRight(t *testing.T) {
	e := New()
	set := func(id, rack string) {
		e.SetNode(fleet.Node{ID: id, Resources: job.Resources{CPU: 64000, Memory: 64 << 30}, Attributes: []fleet.Attribute{{Name: "rack", Value: rack}}})
	}
	set("n1", "a")
	set("n2", "a")
	var requests []*Request
	for i := range 100 {
		request := e.NewRequest(&job.Job{Name: fmt.Sprint("j", i), Limits: []job.Limit{{Per: "rack", Max: new(1)}}})
		if requests = append(requests, request); !e.PlaceOn(&Allocation{}, request, "n1", Options{}) || e.Place(&Allocation{}, request, Options{}) {
			t.Fatal("one rack takes one instance")
		}
	}
	set("n1", "b")
	for _, request := range requests {
		if r := (&Allocation{}); !e.Place(r, request, Options{}) || r.Node() != "n2" || e.Place(&Allocation{}, request, Options{}) {
			t.Fatal("once n1 has left rack a, that rack takes one more")
		}
	}
}

func TestEqualSharesTieExactlyAndNearOnesDoNot(t *testing.T) {
	const big = 1 << 49
	for _, c := range []struct {
		a, ofA, b, ofB size
		want           int
	}{
		{size{1, 1}, size{2, 4}, size{1, 5}, size{3, 12}, 0},
		{size{1, big - 1}, size{3, big}, size{1, big - 2}, size{3, big - 1}, 1},
		{size{-1, 1}, size{2, 2}, size{0, 0}, size{7, 0}, 0},
	} {
		if got := compareShares(c.a, c.ofA, c.b, c.ofB); got != c.want || compareShares(c.b, c.ofB, c.a, c.ofA) != -c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
