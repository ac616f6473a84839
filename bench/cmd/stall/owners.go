package main

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const jobsPerOwner = 100

var manyOwners = scene{"owners", queueForManyOwners, []act{
	{name: "`queue` of 10,000 jobs of 100 owners, on 500 nodes", run: listQueue},
	{name: "`ps` of them", run: listWaiting},
	{name: "`explain` one of them", run: explainWaiting},
}}

func queueForManyOwners(ctx context.Context, s *stage) error {
	if err := s.addNodes(ctx, 500*s.size); err != nil {
		return err
	}
	// It leaves a core of each node for the bystander.
	filler := job.Job{Name: "filler", Count: 500 * s.size, Hold: true, TimeLimit: time.Hour, Resources: job.Resources{CPU: (coresPerNode - 1) * 1000}}
	if err := s.run(ctx, filler); err != nil {
		return err
	}
	for owner := range 100 * s.size {
		if err := submitAsNewOwner(ctx, s, fmt.Sprint("u", owner)); err != nil {
			return err
		}
	}
	return nil
}

func submitAsNewOwner(ctx context.Context, s *stage, name string) error {
	_, secret, err := s.CreateToken(ctx, client.TokenRequest{Name: name, Role: client.RoleUser})
	if err != nil {
		return err
	}
	owner, err := client.New(client.Options{Addr: s.Addr(), Token: secret, Timeout: 5 * time.Minute})
	if err != nil {
		return err
	}
	defer owner.Close()
	jobs := make([]job.Job, jobsPerOwner)
	for i := range jobs {
		jobs[i] = job.Job{
			Name: fmt.Sprint(name, "-", i), Hold: true, TimeLimit: time.Duration(1+i%24) * time.Hour,
			Resources: job.Resources{CPU: 2000 << (i % 5), Memory: int64(1+i) << 30},
		}
	}
	_, err = owner.SubmitAll(ctx, jobs)
	return err
}

func listQueue(ctx context.Context, s *stage) error {
	queue, err := s.Queue(ctx, client.QueueQuery{})
	if err != nil {
		return err
	}
	waiting := queue.Omitted
	for _, entry := range queue.Jobs {
		if entry.Owner != "bystander" {
			waiting++
		}
	}
	return expect("waiting jobs", waiting, 100*jobsPerOwner*s.size)
}

func listWaiting(ctx context.Context, s *stage) error {
	waiting := 0
	for j, err := range s.Jobs(ctx, client.JobQuery{LiveOnly: true}) {
		if err != nil {
			return err
		}
		if j.Cause == report.CauseNoNode && j.Reason != "" {
			waiting++
		}
	}
	return expect("jobs that say why they wait", waiting, 100*jobsPerOwner*s.size)
}

func explainWaiting(ctx context.Context, s *stage) error {
	explanation, err := s.Explain(ctx, client.Question{Name: "u99-99"})
	if err == nil && explanation.Verdict != report.VerdictWaiting {
		return fmt.Errorf("the verdict is %s: %s", explanation.Verdict, explanation.Summary)
	}
	return err
}
