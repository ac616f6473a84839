package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// These tests are about leaving room for the work that comes next.

func engineOf(nodes ...fleet.Node) *placement.Engine {
	e := placement.New()
	for _, n := range nodes {
		e.SetNode(n)
	}
	return e
}

// start places and learns a job as a server does.
func start(t *testing.T, e *placement.Engine, j job.Job) (placed []*placement.Allocation) {
	t.Helper()
	request := e.NewRequest(&j)
	for range max(j.Count, 1) {
		a := &placement.Allocation{}
		if !e.Place(a, request, placement.Options{}) {
			t.Fatalf("%s found no node", j.Resources)
		}
		placed = append(placed, a)
	}
	e.Learn(request)
	return placed
}

func nodesOf(placed []*placement.Allocation) string {
	var ids []string
	for _, a := range placed {
		ids = append(ids, a.Node())
	}
	return strings.Join(ids, " ")
}

func TestWorkWithoutGPUsKeepsOffGPUNodes(t *testing.T) {
	for want, j := range map[string]job.Job{
		"plain plain gpu": {Count: 3},
		"gpu":             {Strategy: job.StrategySpread},
		"gpu gpu":         {Count: 2, Affinities: rules("prefer-on", "model=T4")},
		"plain gpu":       {Count: 2, Spread: []job.Spread{{Over: "node"}}},
	} {
		e := engineOf(gpuNode("gpu", "T4", 64, 8), gpuNode("plain", "", 16, 0))
		j.Resources.CPU = 8000
		x, _ := e.Explain(placement.Question{Request: e.NewRequest(&j), Count: 1})
		saysSo := strings.Contains(strings.Join(x.Why, "\n"), "keeps off GPU nodes")
		got := nodesOf(start(t, e, j))
		if got != want || saysSo != (x.Node == "plain") {
			t.Errorf("went to %s because %q; want %s", got, x.Why, want)
		}
	}
}

func TestThriftyOpensNoSecondNodeForWhatFitsOnOne(t *testing.T) {
	var try func(sequence []int64, left int64)
	try = func(sequence []int64, left int64) {
		for _, cpuPerGPU := range []int64{0, 4} {
			e := engineOf(gpuNode("a", "T4", 64, 8), gpuNode("b", "T4", 64, 8))
			for _, gpu := range sequence {
				if nodesOf(start(t, e, job.Job{Resources: job.Resources{GPU: gpu, CPU: cpuPerGPU * gpu}})) != "a" {
					t.Fatalf("%v opened a second node", sequence)
				}
			}
		}
		for _, gpu := range []int64{500, 1000, 2000, 3000, 4000} {
			whole := max(gpu, 1000)
			if whole <= left && len(sequence) < 5 {
				try(append(slices.Clone(sequence), gpu), left-whole)
			}
		}
	}
	try(nil, 8000)
}

func TestPackTakesTheFewestDomains(t *testing.T) {
	for count, want := range map[int]string{1: "a1", 2: "b1 b2", 3: "c1 c2 c3", 5: "c1 c2 c3 b1 b2", 7: "c1 c2 c3 b1 b2 a1 0"} {
		e := engineOf(gpuNode("0", "", 1, 0))
		for _, id := range []string{"a1", "b1", "b2", "c1", "c2", "c3"} {
			n := gpuNode(id, "", 1, 0)
			n.Attributes = []fleet.Attribute{{Name: "rack", Value: id[:1], Type: fleet.String}}
			e.SetNode(n)
		}
		placed := start(t, e, job.Job{Name: "j", Count: count, Pack: []string{"rack"}, Resources: job.Resources{CPU: 1000}})
		if nodesOf(placed) != want {
			t.Errorf("%d went to %s; want %s", count, nodesOf(placed), want)
		}
		crowd := placement.NewCrowd[*placement.Allocation](e, placed[0].Request(), false)
		for i, a := range slices.Backward(placed) {
			crowd.Add(a, a, -i)
		}
		crowd.Arrange(func() bool { return false })
		first, _ := crowd.Pop()
		if count == 5 && first.Node() != "b1" {
			t.Errorf("scaling down starts on %s, and not in the emptier rack", first.Node())
		}
		if count == 5 {
			e.Remove(placed[0])
			if e.Gain(placed[4], placement.Options{}) == nil || e.Gain(placed[1], placement.Options{}) != nil {
				t.Error("a rebalance should move instances to the fuller rack, and only there")
			}
		}
	}
}

func TestAShareIsHeldAndKeepsNoGPUIdle(t *testing.T) {
	e := engineOf(gpuNode("a", "T4", 64, 8))
	share := func(gpus int64) string {
		return start(t, e, job.Job{Resources: job.Resources{GPU: gpus * 1000}})[0].Share().Resources().String()
	}
	cpus := func(count int64) *job.Job { return &job.Job{Resources: job.Resources{CPU: count * 1000}} }
	got := []string{share(2)}
	if e.WouldPlace(e.NewRequest(cpus(49)), 1, placement.Options{}) != "" {
		t.Error("other work may take the share")
	}
	start(t, e, *cpus(36))
	got = append(got, share(1))
	e.Reserve(e.NewRequest(cpus(3)), []string{"a"})
	got = append(got, share(1), share(4))
	want := "[cpu=16,memory=256Gi cpu=8,memory=128Gi cpu=0.5,memory=128Gi memory=523968Mi]"
	if fmt.Sprint(got) != want {
		t.Errorf("the shares are %q; want %s", got, want)
	}
}

func TestSharesLeaveRoomForJobsThatStateNothing(t *testing.T) {
	for _, gpus := range []int{1, 8} {
		e := engineOf(gpuNode("a", "T4", 16, int64(gpus)))
		start(t, e, job.Job{Count: gpus, Resources: job.Resources{GPU: 1000}})
		if e.WouldPlace(e.NewRequest(&job.Job{Resources: job.Resources{CPU: 1000}}), 1, placement.Options{}) != "" {
			t.Errorf("the shares of %d GPUs leave a whole core", gpus)
		}
		if got := nodesOf(start(t, e, job.Job{Count: 5})); got != "a a a a a" {
			t.Errorf("beside the shares of %d GPUs, five small jobs went to %q", gpus, got)
		}
	}
}

func TestAJobOfOnlyGPUsAvoidsACrowdedNode(t *testing.T) {
	e := engineOf(gpuNode("a", "T4", 64, 8), gpuNode("b", "T4", 64, 8))
	start(t, e, job.Job{Resources: job.Resources{CPU: 60_000}})
	placed := start(t, e, job.Job{Count: 3, Resources: job.Resources{GPU: 4000}})
	if nodesOf(placed) != "b b a" || !placed[0].Standing.AvoidedCrowding {
		t.Errorf("went to %s, with %+v", nodesOf(placed), placed[0].Standing)
	}
}
