package server_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func TestALargeSubmissionIsWholeOrAbsentAndMadeOnce(t *testing.T) {
	const count = 3000
	s := start(t)
	ctx, admin := t.Context(), s.Admin
	check(t, admin.AddNodes(ctx, []fleet.Node{{ID: "n1", Resources: job.Resources{CPU: count - 1}}}, nil))
	expectJobs := func(want int) {
		t.Helper()
		jobs, err := client.Collect(admin.Jobs(ctx, client.JobQuery{}))
		check(t, err)
		if len(jobs) != want {
			t.Fatalf("there are %d jobs; want %d", len(jobs), want)
		}
	}
	jobs := make([]job.Job, count)
	for i := range jobs {
		jobs[i] = job.Job{Hold: true, Resources: job.Resources{CPU: 1}}
	}

	jobs[0].Name, jobs[count-1].Name = "twice", "twice"
	if _, err := admin.SubmitAll(ctx, jobs); err == nil || !strings.Contains(err.Error(), "given twice") {
		t.Fatalf("got the error %v", err)
	}
	expectJobs(0)

	jobs[count-1].Name = "last"
	var senders sync.WaitGroup
	for range 2 {
		senders.Go(func() {
			answers, err := admin.SubmitAll(ctx, jobs, client.RequestID("sweep"))
			if err != nil || len(answers) != count || answers[count-2].Job.Active != 1 || answers[count-1].Job.Cause != report.CauseNoNode {
				t.Errorf("got %d answers, the last %+v, and the error %v", len(answers), answers[max(len(answers)-1, 0):], err)
			}
		})
	}
	senders.Wait()
	expectJobs(count)

	// One that changes a live job is made in a single step.
	for i := range jobs {
		jobs[i].Name = fmt.Sprint("more", i)
	}
	jobs[count-1].Name, jobs[count-1].Count = "last", 2
	answers, err := admin.SubmitAll(ctx, jobs)
	check(t, err)
	if last := answers[count-1]; last.Outcome != report.Updated || last.Job.Waiting != 2 {
		t.Errorf("the changed job's answer is %+v", last)
	}
	expectJobs(2*count - 1)
}

func TestAJobThatMayNotWaitIsTriedBeforeItsAnswerOnABusyServer(t *testing.T) {
	s := start(t)
	ctx, admin := t.Context(), s.Admin
	check(t, admin.AddNodes(ctx, []fleet.Node{{ID: "n1", Resources: job.Resources{CPU: 1_000_000}}}, nil))
	var large sync.WaitGroup
	defer large.Wait()
	large.Go(func() {
		if _, err := admin.Submit(ctx, job.Job{Name: "large", Count: 30_000, Hold: true, Resources: job.Resources{CPU: 1}}); err != nil {
			t.Error(err)
		}
	})
	for placed := 0; placed < 30_000 && !t.Failed(); {
		answer, err := admin.Submit(ctx, job.Job{Hold: true, NoWait: true, Resources: job.Resources{GPU: 1000}})
		check(t, err)
		if !answer.Job.Unschedulable {
			t.Errorf("the answer is %+v", answer.Job)
		}
		status, _ := admin.Job(ctx, client.Named("large"))
		placed = status.Active
	}
}

func TestFewJobsThatAreSlowToCheckAreSubmittedInSlices(t *testing.T) {
	s := start(t)
	ctx, admin := t.Context(), s.Admin
	// Each test of a key that no node has is compared with every key that one has.
	node := fleet.Node{ID: "n1"}
	for i := range 200 {
		node.Attributes = append(node.Attributes, fleet.Attribute{Name: fmt.Sprint("attribute", i)})
	}
	check(t, admin.AddNodes(ctx, []fleet.Node{node}, nil))
	rule, err := affinity.ParseRule("not-on", strings.Repeat("a,", 63)+"a")
	check(t, err)
	jobs := slices.Repeat([]job.Job{{Hold: true, Affinities: []affinity.Rule{rule}}}, 80)
	answers, err := admin.SubmitAll(ctx, jobs)
	check(t, err)
	events, err := client.Collect(admin.Events(ctx, client.EventQuery{}))
	check(t, err)
	// A batch has one event for all of its jobs.
	if last := events[len(events)-1]; len(answers) != len(jobs) || !strings.HasPrefix(last.Detail, "80 jobs, from") {
		t.Errorf("there are %d answers, and the last event is %+v", len(answers), last)
	}
}
