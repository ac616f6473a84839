package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// busyLab has 5,000 nodes of 32 CPU in 3 zones and 50 racks, and 100,000
// instances of 1 CPU in 10,000 jobs, each of which keeps its own apart.
func busyLab(b *testing.B) *lab {
	l := newLab(b, cluster.Config{KeepInstances: 1000, KeepEvents: 1000})
	nodes := make([]fleet.Node, 5000)
	for i := range nodes {
		nodes[i] = fleet.Node{ID: fmt.Sprintf("n%04d", i), Resources: job.Resources{CPU: 32000, Memory: 128 << 30}, Attributes: []fleet.Attribute{
			{Name: "zone", Value: fmt.Sprint("z", i%3)}, {Name: "rack", Value: fmt.Sprint("r", i%50)}, {Name: "disk", Value: []string{"ssd", "hdd"}[i%7%2]},
		}}
	}
	l.must(l.AddNodes(admin, nil, nodes))
	for i := range 10_000 {
		l.submit(fmt.Sprintf("name: s%d, hold: true, count: 10, resources: {cpu: 1}, labels: [app:s%d, team:t%d], affinities: [{not-with: app=s%d}]", i, i, i%20, i))
	}
	l.Flush()
	return l
}

func BenchmarkExplainWithMends(b *testing.B) {
	l := busyLab(b)
	j := l.jobs(`hold: true, resources: {cpu: 16}, affinities: [{on: "disk=ssd, zone=z1"}, {not-with: team=t3}, {prefer-on: rak=r1}], limits: [{per: rack, max: 2}]`)[0]
	for b.Loop() {
		if x, err := l.Explain(admin, cluster.Question{Job: &j}); err != nil || len(x.Mends) == 0 {
			b.Fatal(x.Summary, err)
		}
	}
}

func BenchmarkPlanOneJob(b *testing.B) {
	l := busyLab(b)
	jobs := l.jobs("hold: true, count: 3, labels: [app:new], affinities: [{on: disk=ssd}]")
	for b.Loop() {
		if plan, err := l.Plan(admin, jobs, fleet.WhatIf{}); err != nil || len(plan.Placements) != 3 {
			b.Fatal(plan, err)
		}
	}
}

func BenchmarkGangOf1000(b *testing.B) {
	for name, rules := range map[string]string{"anywhere": "gang: true, spread: [{over: rack}]", "together": "together: zone, limits: [{max: 1}]"} {
		b.Run(name, func(b *testing.B) {
			l := busyLab(b)
			for b.Loop() {
				if j := l.submit("name: gang, hold: true, count: 1000, resources: {cpu: 4}, " + rules).Job; j.Active != 1000 {
					b.Fatal(j.Reason)
				}
				b.StopTimer()
				l.must(l.Stop(admin, "gang", nil))
				l.Advance(l.now)
				l.Flush()
				b.StartTimer()
			}
		})
	}
}

// BenchmarkPlacingBesideWaitingWork times the submission and the end of one
// small job, while 100,000 others wait for room, for a label or for a node.
func BenchmarkPlacingBesideWaitingWork(b *testing.B) {
	for _, waiting := range []int{0, 100_000} {
		b.Run(fmt.Sprint(waiting), func(b *testing.B) {
			l := busyLab(b)
			for i := range waiting {
				fields := []string{
					fmt.Sprintf("resources: {cpu: %d}", 20+i%12),
					fmt.Sprintf("affinities: [{with: app=absent%d}]", i),
					fmt.Sprintf("affinities: [{on: rack=absent%d}]", i),
				}[i%3]
				l.submit("hold: true, " + fields)
			}
			if counts := l.Counts(); counts.Waiting != waiting {
				b.Fatalf("%+v", counts)
			}
			small := l.jobs("name: small, hold: true, labels: [app:small]")[0]
			for b.Loop() {
				if answers, err := l.Submit(admin, []job.Job{small}, false); err != nil || answers[0].Job.Active != 1 {
					b.Fatal(answers, err)
				}
				l.must(l.Stop(admin, "small", nil))
				l.Advance(l.now)
				l.Flush()
			}
		})
	}
}

func BenchmarkExplainBehindALongQueue(b *testing.B) {
	l := busyLab(b)
	for i := range 2000 {
		l.submit(fmt.Sprintf("name: w%d, hold: true, count: 4, resources: {cpu: 16}, labels: [app:w%d], affinities: [{not-with: app=w%d}]", i, i, i))
	}
	for b.Loop() {
		if x := l.explain("w1999"); len(x.Mends) == 0 {
			b.Fatal(x.Summary)
		}
	}
}

// rackLab has nodes of 64 CPU in 5 zones and in racks of 20, and a service of 1 CPU that is spread over the zones.
func rackLab(b testing.TB, nodeCount, instances int) *lab {
	l := newLab(b, cluster.Config{})
	nodes := make([]fleet.Node, nodeCount)
	for i := range nodes {
		nodes[i] = fleet.Node{ID: fmt.Sprint("n", i), External: true, Resources: job.Resources{CPU: 64000, Memory: 256 << 30}, Attributes: []fleet.Attribute{
			{Name: "zone", Value: fmt.Sprint("z", i%5)}, {Name: "rack", Value: fmt.Sprint("r", i/20)}, {Name: "slot", Value: fmt.Sprint(i / 2)},
		}}
	}
	l.must(l.AddNodes(admin, nil, nodes))
	if instances > 0 {
		l.submit(spreadService(instances))
	}
	for l.Busy() {
		l.Advance(l.now)
	}
	l.Flush()
	return l
}

func spreadService(count int) string {
	return fmt.Sprintf("name: web, hold: true, restart: always, count: %d, resources: {cpu: 1}, spread: [{over: zone}]", count)
}

// BenchmarkCopy times what a long question pays before it starts, which is also the core's part of a restart.
func BenchmarkCopy(b *testing.B) {
	for _, size := range []struct{ nodes, instances int }{{50_000, 0}, {5000, 100_000}} {
		b.Run(fmt.Sprint(size.nodes, "-nodes"), func(b *testing.B) {
			l := rackLab(b, size.nodes, size.instances)
			b.ReportAllocs()
			for b.Loop() {
				_, err := l.Copy().Ask(func() bool { return false }, func(*cluster.Cluster) {})
				l.must(err)
			}
		})
	}
}

func BenchmarkPlanAScaleDown(b *testing.B) {
	l := rackLab(b, 5000, 100_000)
	half := l.jobs(spreadService(50_000))
	b.ReportAllocs()
	for b.Loop() {
		plan, err := l.Plan(admin, half, fleet.WhatIf{})
		if err != nil || len(plan.Stops) != 50_000 {
			b.Fatal(len(plan.Stops), err)
		}
	}
}

func BenchmarkExplainAGangThatNoRackHolds(b *testing.B) {
	l := rackLab(b, 50_000, 0)
	before := l.Effort()
	gang := l.jobs("hold: true, count: 1281, resources: {cpu: 1}, together: rack, spread: [{over: node}]")[0]
	b.ReportAllocs()
	for b.Loop() {
		x, err := l.Explain(admin, cluster.Question{Job: &gang})
		if err != nil || len(x.Mends) == 0 {
			b.Fatal(x.Summary, err)
		}
	}
	b.ReportMetric(float64(l.Effort()-before)/float64(b.N), "effort/op")
}

func BenchmarkRollOverOneToANode(b *testing.B) {
	l := rackLab(b, 50_000, 0)
	submit := func(rule string) {
		l.submit("name: web, hold: true, restart: always, count: 50000, resources: {cpu: 1}, limits: [{max: 1}], affinities: [{on: " + rule + "}]")
		for l.Busy() {
			l.Advance(l.now)
			l.Flush()
		}
	}
	submit("zone")
	for round := 0; b.Loop(); round++ {
		submit(fmt.Sprint("zone!=absent", round))
	}
}

// BenchmarkDifferentJobsOnFullNodes times the plan of 100,000 jobs of as many sizes, which must all wait.
func BenchmarkDifferentJobsOnFullNodes(b *testing.B) {
	l := rackLab(b, 50_000, 0)
	l.must(l.Retype(admin, "slot", fleet.Number))
	l.submit("hold: true, count: 50000, resources: {cpu: 64}")
	jobs := make([]job.Job, 100_000)
	for i := range jobs {
		rule, err := affinity.ParseRule("on", fmt.Sprint("slot>=", i%25_000))
		l.must(err)
		jobs[i] = job.Job{Name: fmt.Sprint("w", i), Hold: true, Resources: job.Resources{CPU: 1000, Memory: int64(1000+i) << 20}, Affinities: []affinity.Rule{rule}}
	}
	for b.Loop() {
		plan, err := l.Plan(admin, jobs, fleet.WhatIf{})
		if err != nil || len(plan.Unplaced) != len(jobs) {
			b.Fatal(len(plan.Unplaced), err)
		}
	}
}

// The clock moves and the owner holds something throughout, so each commit has usage to store.
func BenchmarkPlaceEndAndStore(b *testing.B) {
	l := labOf(b, "n1")
	l.run("name: service, resources: {cpu: 1}")
	spec := l.jobs("name: short, resources: {cpu: 1}")[0]
	tick := func() {
		l.commit()
		l.pass(time.Second)
	}
	for b.Loop() {
		_, err := l.Submit(admin, []job.Job{spec}, false)
		l.must(err)
		tick()
		l.observe("n1", cluster.Fact{Instance: l.Assignments("n1")[1].Instance, State: report.Succeeded, ExitCode: new(0)})
		tick()
	}
}
