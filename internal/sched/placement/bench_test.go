package placement_test

import (
	"fmt"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// evenFleet has nodes of 4 CPU and 32 GiB in 3 zones and 50 racks. Each runs
// one instance, which on every third node is labelled app:db.
func evenFleet(nodes int) *placement.Engine {
	e := placement.New()
	db, other := e.NewRequest(&job.Job{Name: "db", Labels: []string{"app:db"}}), e.NewRequest(&job.Job{Name: "other"})
	for i := range nodes {
		id := fmt.Sprintf("n%05d", i)
		e.SetNode(fleet.Node{ID: id, Resources: job.Resources{CPU: 4000, Memory: 32 << 30}, Attributes: []fleet.Attribute{
			{Name: "zone", Value: fmt.Sprint("z", i%3)}, {Name: "rack", Value: fmt.Sprint("r", i%50)}, {Name: "cores", Value: fmt.Sprint(8 << (i % 4)), Type: fleet.Number},
		}})
		e.Restore(&placement.Allocation{}, []*placement.Request{db, other, other}[i%3], id, nil)
	}
	return e
}

func rules(wordsAndTexts ...string) (list []affinity.Rule) {
	for i := 0; i < len(wordsAndTexts); i += 2 {
		r, err := affinity.ParseRule(wordsAndTexts[i], wordsAndTexts[i+1])
		if err != nil {
			panic(err)
		}
		list = append(list, r)
	}
	return list
}

var eachRuleType = []job.Job{
	{Name: "none"},
	{Name: "pack", Strategy: job.StrategyPack},
	{Name: "on", Affinities: rules("on", "zone=z1, cores>=16")},
	{Name: "on-2-percent", Affinities: rules("on", "rack=r7")},
	{Name: "not-on", Affinities: rules("not-on", "zone=z1")},
	{Name: "prefer-on", Affinities: rules("prefer-on", "rack=r7", "prefer-on", "zone=z1")},
	{Name: "prefer-not-on", Affinities: rules("prefer-not-on", "zone=z1")},
	{Name: "with", Affinities: rules("with", "app=db @zone")},
	{Name: "not-with", Affinities: rules("not-with", "app=web")},
	{Name: "prefer-with", Affinities: rules("prefer-with", "app=db")},
	{Name: "prefer-not-with", Affinities: rules("prefer-not-with", "app=web")},
	{Name: "limit", Limits: []job.Limit{{Per: "rack", Max: new(50), Mutual: true}}},
	{Name: "spread", Spread: []job.Spread{{Over: "zone", MaxSkew: 1}, {Over: "rack"}}},
}

// churn returns a step that places one instance of j, and ends the one placed 2,000 steps before.
func churn(tb testing.TB, e *placement.Engine, j job.Job) func() {
	j.Resources, j.Labels = job.Resources{CPU: 100, Memory: 500 << 20}, []string{"app:web"}
	request, allocations, next := e.NewRequest(&j), make([]placement.Allocation, 2000), 0
	step := func() {
		r := &allocations[next%len(allocations)]
		if next++; r.Placed() {
			e.Remove(r)
		}
		if !e.Place(r, request, placement.Options{}) {
			tb.Fatal("an instance found no node")
		}
	}
	for range 2 * len(allocations) {
		step()
	}
	return step
}

// BenchmarkPlace times one placement and one ending.
func BenchmarkPlace(b *testing.B) {
	for _, nodes := range []int{5000, 50_000} {
		for _, j := range eachRuleType {
			b.Run(fmt.Sprint(nodes, "/", j.Name), func(b *testing.B) {
				step := churn(b, evenFleet(nodes), j)
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
			})
		}
	}
}

func TestPlacingDoesNotAllocate(t *testing.T) {
	for _, j := range eachRuleType {
		if allocations := testing.AllocsPerRun(500, churn(t, evenFleet(5000), j)); allocations > 0 {
			t.Errorf("%s: %v allocations a placement", j.Name, allocations)
		}
	}
}
