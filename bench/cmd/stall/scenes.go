package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// A scene is a cluster, and requests that are made of it in order. The names give the usual size.
type scene struct {
	name  string
	setUp func(context.Context, *stage) error
	acts  []act
}

// An act is one request. It checks its own answer, so that doing nothing cannot pass for speed.
type act struct {
	name        string
	run         func(context.Context, *stage) error
	stopsServer bool
}

var scenes = []scene{
	{"scale", runService, []act{
		{name: "`plan` a spread service of 10,000 at half its count", run: planHalf},
		{name: "`scale` it to half", run: scaleToHalf},
	}},
	{"queue", fillNodes, []act{
		{name: "`plan` 10,000 different jobs for 5,000 full nodes", run: planWaiters},
		{name: "submit them", run: submitWaiters},
		{name: "`attr set` of an attribute that none uses", run: setUnusedAttribute},
		{name: "cordon a node", run: cordonNode},
		{name: "add a node", run: addNode},
		{name: "restart the server", run: restart, stopsServer: true},
	}},
	{"explain", func(ctx context.Context, s *stage) error { return s.addNodes(ctx, 5000*s.size) }, []act{
		{name: "`explain` 64 rules of 64 range tests on 5,000 nodes", run: explainRanges},
		{name: "submit that job", run: submitRanges},
		{name: "`explain --together rack --spread node`", run: explainGang},
		{name: "submit that gang", run: submitGang},
	}},
	{"rebalance", runServiceWithoutZone, []act{
		{name: "`rebalance` 10,000 after a zone returns", run: rebalance},
	}},
	{"rollover", runOnePerNode, []act{
		{name: "roll 5,000 over, one to a node, to add a rule", run: rollOver},
	}},
	manyOwners,
	singleSteps,
	fleetSteps,
	watchedFleet,
	slips,
}

func expect(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("got %d %s; want %d", got, what, want)
	}
	return nil
}

func onNodes(selector string) affinity.Rule {
	parsed, err := affinity.ParseRule("on", selector)
	if err != nil {
		panic(err)
	}
	return parsed
}

func service(count int) job.Job {
	return job.Job{
		Name: "service", Count: count, Hold: true, Restart: job.RestartAlways,
		Resources: job.Resources{CPU: 1000}, Spread: []job.Spread{{Over: "zone"}},
	}
}

func runService(ctx context.Context, s *stage) error {
	if err := s.addNodes(ctx, 500*s.size); err != nil {
		return err
	}
	return s.run(ctx, service(10_000*s.size))
}

func planHalf(ctx context.Context, s *stage) error {
	plan, err := s.Plan(ctx, []job.Job{service(5000 * s.size)}, fleet.WhatIf{})
	if err != nil {
		return err
	}
	return expect("stops", len(plan.Stops), 5000*s.size)
}

func scaleToHalf(ctx context.Context, s *stage) error {
	if err := s.Scale(ctx, client.Named("service"), 5000*s.size); err != nil {
		return err
	}
	return s.await(ctx, client.Named("service"), func(j report.Job) bool { return j.Active == 5000*s.size })
}

func fillNodes(ctx context.Context, s *stage) error {
	if err := s.addNodes(ctx, 5000*s.size); err != nil {
		return err
	}
	return s.run(ctx, job.Job{Name: "filler", Count: 5000 * s.size, Hold: true, Resources: job.Resources{CPU: coresPerNode * 1000}})
}

// waiters all differ in size, and four of them share each rule.
func waiters(size int) []job.Job {
	jobs := make([]job.Job, 10_000*size)
	for i := range jobs {
		jobs[i] = job.Job{
			Name: "w" + strconv.Itoa(i), Hold: true,
			Resources:  job.Resources{CPU: 1000, Memory: int64(1000+i) << 20},
			Affinities: []affinity.Rule{onNodes("slot>=" + strconv.Itoa(i%(2500*size)))},
		}
	}
	return jobs
}

func planWaiters(ctx context.Context, s *stage) error {
	plan, err := s.Plan(ctx, waiters(s.size), fleet.WhatIf{})
	if err != nil {
		return err
	}
	return expect("unplaced", len(plan.Unplaced), 10_000*s.size)
}

func submitWaiters(ctx context.Context, s *stage) error {
	answers, err := s.SubmitAll(ctx, waiters(s.size))
	if err != nil {
		return err
	}
	return s.await(ctx, client.ByID(answers[len(answers)-1].Job.ID), hasHadItsTurn)
}

func setUnusedAttribute(ctx context.Context, s *stage) error {
	note := fleet.NodeAttributes{Node: nodeID(7), Attributes: []fleet.Attribute{{Name: "note", Value: "loud"}}}
	_, err := s.ChangeAttributes(ctx, fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{note}})
	return err
}

func cordonNode(ctx context.Context, s *stage) error { return s.Cordon(ctx, []string{nodeID(8)}) }

// addNode adds one that every waiting job may use.
func addNode(ctx context.Context, s *stage) error {
	if err := s.AddNodes(ctx, []fleet.Node{node(5000 * s.size)}, nil); err != nil {
		return err
	}
	return s.await(ctx, client.Named("w0"), func(j report.Job) bool { return j.Active == 1 })
}

func restart(ctx context.Context, s *stage) error {
	s.Close()
	s.server.Kill()
	return s.start(ctx)
}

func manyRanges(size int) job.Job {
	j := job.Job{Name: "ranges", Count: 1, Hold: true}
	for i := range 64 {
		tests := make([]string, 64)
		for k := range tests {
			tests[k] = "slot>=" + strconv.Itoa((64*i+k)*size)
		}
		j.Affinities = append(j.Affinities, onNodes(strings.Join(tests, ",")))
	}
	return j
}

func explainRanges(ctx context.Context, s *stage) error {
	return explain(ctx, s, manyRanges(s.size), report.VerdictPlaceable)
}

func submitRanges(ctx context.Context, s *stage) error {
	j := manyRanges(s.size)
	j.Affinities[0] = onNodes("slot<0") // so that it gains nothing from the explanation's caches
	return s.run(ctx, j)
}

// largeGang asks for more than a rack can hold, so that every rack must be ruled out.
func largeGang() job.Job {
	return job.Job{
		Hold: true, Count: nodesPerRack*coresPerNode + 1, Resources: job.Resources{CPU: 1000},
		Together: "rack", Spread: []job.Spread{{Over: affinity.NodeScope}},
	}
}

func explainGang(ctx context.Context, s *stage) error {
	return explain(ctx, s, largeGang(), report.VerdictImpossible)
}

func submitGang(ctx context.Context, s *stage) error {
	answer, err := s.Submit(ctx, largeGang())
	if err != nil {
		return err
	}
	return expect("waiting", answer.Job.Waiting, largeGang().Count)
}

func explain(ctx context.Context, s *stage, j job.Job, want report.Verdict) error {
	explanation, err := s.Explain(ctx, client.Question{Job: &j})
	if err == nil && explanation.Verdict != want {
		return fmt.Errorf("the verdict is %s, and should be %s: %s", explanation.Verdict, want, explanation.Summary)
	}
	return err
}

func firstZone(s *stage) (ids []string) {
	for i := 0; i < 500*s.size; i += zones {
		ids = append(ids, nodeID(i))
	}
	return ids
}

func runServiceWithoutZone(ctx context.Context, s *stage) error {
	if err := s.addNodes(ctx, 500*s.size); err != nil {
		return err
	}
	if err := s.Cordon(ctx, firstZone(s)); err != nil {
		return err
	}
	if err := s.run(ctx, service(10_000*s.size)); err != nil {
		return err
	}
	return s.Uncordon(ctx, firstZone(s))
}

func rebalance(ctx context.Context, s *stage) error {
	if _, err := s.Rebalance(ctx, "service"); err != nil {
		return err
	}
	return s.awaitMoves(ctx, "service", 10_000*s.size/zones)
}

func onePerNode(count int) job.Job {
	j := service(count)
	j.Spread, j.Limits = nil, []job.Limit{{Max: new(1)}}
	return j
}

func runOnePerNode(ctx context.Context, s *stage) error {
	if err := s.addNodes(ctx, 5000*s.size); err != nil {
		return err
	}
	return s.run(ctx, onePerNode(5000*s.size))
}

func rollOver(ctx context.Context, s *stage) error {
	j := onePerNode(5000 * s.size)
	j.Affinities = []affinity.Rule{onNodes("slot>=0")}
	if _, err := s.Submit(ctx, j); err != nil {
		return err
	}
	return s.awaitMoves(ctx, j.Name, j.Count)
}
