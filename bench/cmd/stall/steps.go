package main

import (
	"context"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// singleSteps are single commands that change many records.
var singleSteps = scene{"steps", func(context.Context, *stage) error { return nil }, []act{
	{name: "add 1,000 nodes", run: addNodesAtOnce},
	{name: "submit a job of 10,000", run: submitService},
	{name: "replace it", run: replaceService},
	{name: "scale it to 1 and back", run: shrinkAndGrowService},
	{name: "stop it", run: stopService},
	{name: "submit 1,000 jobs and change a live one", run: submitWithChange},
	{name: "`stop --owner` of those", run: stopOwner},
	{name: "place a gang of 10,000", run: placeGang},
}}

// fleetSteps are single commands on many nodes. With -factor 100 they are at the limit.
var fleetSteps = scene{"fleet", func(context.Context, *stage) error { return nil }, []act{
	{name: "add 1,000 nodes to an empty cluster", run: addNodesAtOnce},
	{name: "set an attribute on them all", run: setEverywhere},
	{name: "drain them", run: func(ctx context.Context, s *stage) error { _, err := s.Drain(ctx, nodeIDs(s)); return err }},
	{name: "remove them", run: func(ctx context.Context, s *stage) error { return s.RemoveNodes(ctx, nodeIDs(s), client.Force()) }},
}}

func nodeIDs(s *stage) []string {
	ids := make([]string, 1000*s.size)
	for i := range ids {
		ids[i] = node(i).ID
	}
	return ids
}

func setEverywhere(ctx context.Context, s *stage) error {
	part := fleet.NodeAttributes{Where: "slot", Attributes: []fleet.Attribute{{Name: "note", Value: "1"}}}
	_, err := s.ChangeAttributes(ctx, fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{part}})
	return err
}

func addNodesAtOnce(ctx context.Context, s *stage) error {
	nodes := make([]fleet.Node, 1000*s.size)
	for i := range nodes {
		nodes[i] = node(i)
	}
	return s.AddNodes(ctx, nodes, map[string]fleet.Type{"slot": fleet.Number})
}

func submitService(ctx context.Context, s *stage) error { return s.run(ctx, service(10_000*s.size)) }

func replaceService(ctx context.Context, s *stage) error {
	changed := service(10_000 * s.size)
	changed.Resources.CPU = 500
	if _, err := s.Submit(ctx, changed, client.Force()); err != nil {
		return err
	}
	return s.awaitActive(ctx, changed.Count)
}

func shrinkAndGrowService(ctx context.Context, s *stage) error {
	for _, count := range []int{1, 10_000 * s.size} {
		if err := s.Scale(ctx, client.Named("service"), count); err != nil {
			return err
		}
		if err := s.awaitActive(ctx, count); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) awaitActive(ctx context.Context, count int) error {
	return s.await(ctx, client.Named("service"), func(j report.Job) bool { return j.Active == count })
}

func stopService(ctx context.Context, s *stage) error { return s.Stop(ctx, client.Named("service")) }

func placeGang(ctx context.Context, s *stage) error {
	return s.run(ctx, job.Job{Name: "gang", Count: 10_000 * s.size, Gang: true, Hold: true, Resources: job.Resources{CPU: 1000}})
}

func submitWithChange(ctx context.Context, s *stage) error {
	if err := s.run(ctx, service(1)); err != nil {
		return err
	}
	_, err := s.SubmitAll(ctx, append(waiters(s.size)[:1000*s.size], service(2)))
	return err
}

func stopOwner(ctx context.Context, s *stage) error {
	stopped, err := s.StopOwner(ctx, "admin")
	if err != nil {
		return err
	}
	return expect("jobs stopped", len(stopped), 1000*s.size+1)
}
