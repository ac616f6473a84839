package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

func engineOfGPUNodes(count int) *placement.Engine {
	e := placement.New()
	for i := range count {
		e.SetNode(gpuNode(fmt.Sprintf("n%04d", i), "T4", 64, 8))
	}
	return e
}

func TestTheMixHoldsShapesAndNothingElse(t *testing.T) {
	e := engineOfGPUNodes(2)
	j := thriftyJob(job.Resources{GPU: 500}, "T4")
	want := fleet.Demand{Resources: j.Resources, Rules: slices.Clone(j.Affinities), Tolerate: []string{"x"}, Count: 3 + 1 + 256, Price: 1 << 30}
	j.Tolerate, j.Count = want.Tolerate, 3
	other, huge := *j, *j
	other.Count, other.Strategy, other.Labels, other.Hold, other.Command = 0, job.StrategyPack, []string{"app"}, false, []string{"secret"}
	other.Affinities = append(other.Affinities, affinity.Rule{Kind: affinity.Resource, Type: affinity.Preferred, Selector: j.Affinities[0].Selector})
	huge.Count = 100_000
	for _, j := range []*job.Job{j, &other, &huge} {
		if !e.Learn(e.NewRequest(j)) {
			t.Errorf("nothing was learned from %+v", j)
		}
	}
	if diff := cmp.Diff(fleet.Mix{Seen: want.Count, Demands: []fleet.Demand{want}}, e.Mix()); diff != "" {
		t.Error(diff)
	}
}

func TestSomeJobsTeachNothing(t *testing.T) {
	e := engineOfGPUNodes(2)
	for name, j := range map[string]*job.Job{
		"no device and another strategy": {Resources: job.Resources{CPU: 1000}},
		"no amount of anything":          thriftyJob(job.Resources{Named: map[string]int64{"fpga": 0}}),
		"rules too long to keep":         thriftyJob(job.Resources{GPU: 1000}, strings.Repeat("x", 1024)),
	} {
		if e.Learn(e.NewRequest(j)) || !cmp.Equal(e.Mix(), fleet.Mix{}) {
			t.Errorf("a job with %s made the mix %+v", name, e.Mix())
		}
	}
}

func TestTheMixIsBoundedAndFollowsRecentWork(t *testing.T) {
	e := engineOfGPUNodes(1024)
	old, usual := job.Resources{GPU: 8000}, job.Resources{GPU: 250}
	countOf := func(need job.Resources) int64 {
		demands := e.Mix().Demands
		if at := slices.IndexFunc(demands, func(d fleet.Demand) bool { return cmp.Equal(d.Resources, need) }); at >= 0 {
			return demands[at].Count
		}
		return 0
	}
	for range 4 {
		e.Learn(e.NewRequest(thriftyJob(old)))
	}
	before := e.Mix()
	e.Suppose(func() {
		for i := range int64(3 * 4096) {
			need := usual
			if i%4 != 0 {
				need = job.Resources{CPU: i, GPU: 1000}
			}
			e.Learn(e.NewRequest(thriftyJob(need)))
			if i%256 == 250 { // just before a review
				if err := placement.New().SetMix(e.Mix()); err != nil {
					t.Fatalf("after %d requests the mix could not be loaded: %v", i, err)
				}
			}
			if i == 4000 && countOf(old) != 4 {
				t.Errorf("shapes seen once pushed out one seen 4 times")
			}
		}
		if countOf(old) != 0 || countOf(usual) < 512 {
			t.Errorf("the old shape counts %d, and the usual one %d", countOf(old), countOf(usual))
		}
	})
	if diff := cmp.Diff(before, e.Mix()); diff != "" {
		t.Errorf("the trial was not undone:\n%s", diff)
	}
}

func TestAFaultyMixIsRefusedWhole(t *testing.T) {
	good := fleet.Demand{Resources: job.Resources{GPU: 1000}, Count: 1, Price: 1}
	with := func(change func(*fleet.Demand)) fleet.Mix {
		d := good
		change(&d)
		return fleet.Mix{Demands: []fleet.Demand{good, d}}
	}
	for _, c := range []struct {
		mix  fleet.Mix
		want string
	}{
		{fleet.Mix{Seen: -1}, "seen: -1"},
		{fleet.Mix{Demands: make([]fleet.Demand, 769)}, "the limit is 768"},
		{with(func(*fleet.Demand) {}), "demands[1] has the same shape as demands[0]"},
		{with(func(d *fleet.Demand) { d.Resources.GPU = 0 }), "demands[1]: it asks for no resource"},
		{with(func(d *fleet.Demand) { d.Resources.GPU = 1500 }), "demands[1]: gpu: 1.5"},
		{with(func(d *fleet.Demand) { d.Count = -1 }), "demands[1]: its count or its price"},
		{with(func(d *fleet.Demand) { d.Price = 1 << 31 }), "demands[1]: its count or its price"},
		{with(func(d *fleet.Demand) { d.Rules = []affinity.Rule{{Kind: affinity.Instance, Type: affinity.Required}} }), "neither on nor not-on"},
		{with(func(d *fleet.Demand) { d.Rules = []affinity.Rule{{Kind: affinity.Resource, Type: affinity.Required}} }), "operator"},
	} {
		e := placement.New()
		if err := e.SetMix(c.mix); err == nil || !strings.Contains(err.Error(), c.want) || !cmp.Equal(e.Mix(), fleet.Mix{}) {
			t.Errorf("got %v and the mix %+v; want %q and no mix", err, e.Mix(), c.want)
		}
	}
}
