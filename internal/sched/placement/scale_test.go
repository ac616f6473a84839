package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

func slotNode(i, slot int) fleet.Node {
	return fleet.Node{ID: fmt.Sprintf("n%05d", i), Resources: job.Resources{CPU: 4000, Memory: 32 << 30}, Attributes: []fleet.Attribute{
		{Name: "rack", Value: fmt.Sprint("r", i/40)}, {Name: "slot", Value: fmt.Sprint(slot), Type: fleet.Number},
	}}
}

// slotFleet has two nodes for each value of slot, and 40 in each rack. On each, taken CPU is in use.
func slotFleet(nodes int, taken int64) *placement.Engine {
	e := placement.New()
	filler := e.NewRequest(&job.Job{Name: "filler", Resources: job.Resources{CPU: taken}})
	for i := range nodes {
		n := slotNode(i, i%(nodes/2))
		e.SetNode(n)
		e.Restore(&placement.Allocation{}, filler, n.ID, nil)
	}
	return e
}

func slotJob(i, nodes int) *job.Job {
	return &job.Job{
		Name: fmt.Sprint("j", i), Resources: job.Resources{CPU: 1000, Memory: int64(1+i) << 10},
		Affinities: rules("on", fmt.Sprint("slot>=", i*7919%(nodes/2))),
	}
}

// manyRanges has 64 rules of 64 range tests, and no node meets any of them.
func manyRanges() *job.Job {
	j := &job.Job{Name: "ranges", Resources: job.Resources{CPU: 1000}}
	for r := range 64 {
		tests := []string{fmt.Sprint("slot<", r)}
		for k := range 63 {
			tests = append(tests, fmt.Sprint("slot>=", 64+r*32+k))
		}
		j.Affinities = append(j.Affinities, rules("on", strings.Join(tests, ", "))...)
	}
	return j
}

func rackGang(count, maxSkew int, limits ...job.Limit) *job.Job {
	return &job.Job{
		Name: "gang", Count: count, Resources: job.Resources{CPU: 1000}, Together: "rack",
		Spread: []job.Spread{{Over: "node", MaxSkew: maxSkew}}, Limits: limits,
	}
}

// largeQuestions are those whose cost once grew faster than the fleet.
var largeQuestions = []struct {
	name  string
	taken int64
	job   *job.Job
}{
	{"ranges", 0, manyRanges()},
	{"gang-too-large", 0, rackGang(200, 0)},
	{"gang-waits", 2000, rackGang(100, 0)},
	{"gang-with-skew", 0, rackGang(100, 1)},
	{"gang-with-skew-on-full-nodes", 4000, rackGang(30, 1)},
	{"gang-one-per-node", 0, rackGang(100, 0, job.Limit{Per: "node", Max: new(1)})},
	{"gang-on-full-nodes", 4000, rackGang(100, 0)},
}

func explain(e *placement.Engine, j *job.Job) {
	e.Explain(placement.Question{Request: e.NewRequest(j), Count: max(j.Count, 1)})
}

func spent(e *placement.Engine, work func()) int64 {
	before := e.Meter().Spent()
	work()
	return e.Meter().Spent() - before
}

func TestExplainingGrowsWithTheFleetAndNoFaster(t *testing.T) {
	for _, c := range largeQuestions {
		small, large := slotFleet(1000, c.taken), slotFleet(10_000, c.taken)
		less, more := spent(small, func() { explain(small, c.job) }), spent(large, func() { explain(large, c.job) })
		if more > 15*less || more > 1000*effort.Millisecond {
			t.Errorf("%s: %d units on 1,000 nodes, and %d on 10,000", c.name, less, more)
		}
	}
}

func TestANodeChangeCostsNoPassOverTheFleet(t *testing.T) {
	const nodes = 20_000
	e := slotFleet(nodes, 4000)
	asked, unasked := e.NewRequest(slotJob(1, nodes)), e.NewRequest(slotJob(2, nodes))
	place := func() { e.Place(&placement.Allocation{}, asked, placement.Options{}) }
	place()
	warm := spent(e, place)
	e.SetNode(slotNode(0, nodes))
	reaches := spent(e, func() {
		if !e.Reaches(asked, "n00000") || !e.Reaches(unasked, "n00000") || e.Reaches(asked, "n00001") {
			t.Error("Reaches does not follow the node's new slot")
		}
	})
	if again := spent(e, place); reaches > effort.Microsecond || again > warm+effort.Microsecond {
		t.Errorf("Reaches cost %d units, and a placement %d against %d before the change", reaches, again, warm)
	}
}

// The oracle's fleets are too small for an ordered index to have prefixes.
func TestRangesFollowChangingNodes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	e, slots := placement.New(), map[string]int{}
	holds := map[string]func(slot, bound int) bool{
		"<": func(s, b int) bool { return s < b }, "<=": func(s, b int) bool { return s <= b }, "=": func(s, b int) bool { return s == b },
		">": func(s, b int) bool { return s > b }, ">=": func(s, b int) bool { return s >= b },
	}
	for step := range 3000 {
		slot := random.IntN(50 + step/4)
		n := slotNode(random.IntN(600), slot)
		n.Attributes[1].Value += []string{"", ".0", "000m"}[random.IntN(3)]
		if _, known := slots[n.ID]; known && random.IntN(4) == 0 {
			e.RemoveNode(n.ID)
			delete(slots, n.ID)
		} else {
			e.SetNode(n)
			slots[n.ID] = slot
		}
		op, bound := []string{"<", "<=", "=", ">", ">="}[step%5], random.IntN(50+step/4)
		want := []string{}
		for id, slot := range slots {
			if holds[op](slot, bound) {
				want = append(want, id)
			}
		}
		slices.Sort(want)
		if got := e.Select(rules("on", fmt.Sprint("slot", op, bound))[0].Selector); !slices.Equal(got, want) {
			t.Fatalf("step %d: slot%s%d selects %v; want %v", step, op, bound, got, want)
		}
	}
}

// measure reports the counted effort beside the time, so that the two can be compared.
func measure(b *testing.B, e *placement.Engine, step func(i int)) {
	step(0)
	before, i := e.Meter().Spent(), 0
	for b.Loop() {
		i++
		step(i)
	}
	b.ReportMetric(float64(e.Meter().Spent()-before)/float64(b.N), "units/op")
}

// BenchmarkWaiting times each question about a job with a size and a range of its own, on full nodes.
func BenchmarkWaiting(b *testing.B) {
	for _, nodes := range []int{5000, 50_000} {
		e := slotFleet(nodes, 4000)
		jobs, requests := make([]*job.Job, 10_000), make([]*placement.Request, 10_000)
		for i := range jobs {
			jobs[i] = slotJob(i, nodes)
			requests[i] = e.NewRequest(jobs[i])
		}
		run := func(name string, ask func(i int)) {
			b.Run(fmt.Sprint(nodes, "/", name), func(b *testing.B) { measure(b, e, func(i int) { ask(i % len(jobs)) }) })
		}
		run("Review", func(i int) { _, _ = e.Review(jobs[i]) })
		run("Reaches", func(i int) { e.Reaches(requests[i], "n00007") })
		run("Place", func(i int) { e.Place(&placement.Allocation{}, requests[i], placement.Options{}) })
		run("Obstacle", func(i int) { e.Obstacle(requests[i], 1, placement.Options{}) })
		run("Reason", func(i int) { e.Reason(placement.Question{Request: requests[i], Count: 1}) })
		run("FindReservation", func(i int) { e.FindReservation(requests[i], 1, allEndSoon) })
	}
}

func BenchmarkExplain(b *testing.B) {
	for _, nodes := range []int{5000, 50_000} {
		for _, c := range largeQuestions {
			b.Run(fmt.Sprint(nodes, "/", c.name), func(b *testing.B) {
				e := slotFleet(nodes, c.taken)
				measure(b, e, func(int) { explain(e, c.job) })
			})
		}
	}
}
