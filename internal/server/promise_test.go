package server_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func expectStale(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, client.ErrStalePreview) || !errors.Is(err, client.ErrConflict) {
		t.Fatalf("got the error %v; want that of a stale preview", err)
	}
}

// Of the two sizes, the first is checked in the step that makes the change, and the second on a copy and in slices.
func TestAForcedDrainStopsOnlyWhatItsPreviewListed(t *testing.T) {
	for _, count := range []int{1, 4000} {
		t.Run(fmt.Sprint(count, " nodes"), func(t *testing.T) {
			s := start(t)
			ctx, admin := t.Context(), s.Admin
			nodes, ids := make([]fleet.Node, count), make([]string, count)
			for i := range nodes {
				ids[i] = fmt.Sprint("n", i)
				nodes[i] = fleet.Node{ID: ids[i], Resources: job.Resources{CPU: 1000}}
			}
			spare := fleet.Node{ID: "spare", Resources: job.Resources{CPU: 9000}}
			check(t, admin.AddNodes(ctx, nodes, nil))
			hold := func(name string, cpu int64) {
				_, err := admin.Submit(ctx, job.Job{Name: name, Hold: true, Resources: job.Resources{CPU: cpu}})
				check(t, err)
			}
			drain := func(options ...client.ChangeOption) error {
				_, err := admin.Drain(ctx, ids, append(options, client.Force())...)
				return err
			}

			var plan report.Plan
			check(t, drain(client.DryRun(&plan)))
			hold("late", 100)
			expectStale(t, drain(client.Expect(plan.Promise)))
			late, err := admin.Job(ctx, client.Named("late"))
			check(t, err)
			if late.Active != 1 {
				t.Fatalf("the job that the preview did not list is %s", late.State)
			}

			check(t, drain(client.DryRun(&plan)))
			check(t, admin.AddNodes(ctx, []fleet.Node{spare}, nil))
			hold("elsewhere", 2000)
			for range 2 { // the second time, it gets its first answer
				check(t, drain(client.Expect(plan.Promise), client.RequestID("drain")))
			}
			late, err = admin.Job(ctx, client.Named("late"))
			check(t, err)
			if late.State != report.Stopped {
				t.Errorf("the job that the second preview listed is %s", late.State)
			}
		})
	}
}

func TestASubmissionReplacesOnlyWhatItsPreviewShowed(t *testing.T) {
	for _, count := range []int{1, 1500} {
		t.Run(fmt.Sprint(count, " jobs"), func(t *testing.T) {
			s := start(t)
			ctx, admin := t.Context(), s.Admin
			jobs := make([]job.Job, count)
			for i := range jobs {
				jobs[i] = job.Job{Name: fmt.Sprint("j", i), Hold: true}
			}
			submit := func(option client.ChangeOption) error {
				_, err := admin.SubmitAll(ctx, jobs, client.Force(), option)
				return err
			}
			var plan report.Plan
			check(t, submit(client.DryRun(&plan)))
			_, err := admin.Submit(ctx, job.Job{Name: "j0", Hold: true, Labels: []string{"precious"}})
			check(t, err)
			expectStale(t, submit(client.Expect(plan.Promise)))
			check(t, submit(client.DryRun(&plan)))
			check(t, submit(client.Expect(plan.Promise)))
		})
	}
}

func TestAPromiseIsGoodOnlyForItsOwnRequest(t *testing.T) {
	s := start(t)
	ctx, admin, web := t.Context(), s.Admin, client.Named("web")
	_, err := admin.Submit(ctx, job.Job{Name: "web", Hold: true})
	check(t, err)
	var plan report.Plan
	check(t, admin.Scale(ctx, web, 2, client.DryRun(&plan)))
	expectStale(t, admin.Scale(ctx, web, 3, client.Expect(plan.Promise)))
	for _, bad := range []string{"", "yes", plan.Promise[2:]} {
		if err := admin.Scale(ctx, web, 2, client.Expect(bad)); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("the promise %q gives the error %v", bad, err)
		}
	}
	check(t, admin.Scale(ctx, web, 2, client.Expect(plan.Promise)))
}

func TestOthersWorkOnTheSameNodesBreaksNoPromise(t *testing.T) {
	s := start(t)
	s.AddNodes(4)
	ctx, admin, web := t.Context(), s.Admin, client.Named("web")
	_, err := admin.Submit(ctx, job.Job{Name: "web", Hold: true, Count: 8, Restart: job.RestartAlways})
	check(t, err)
	others := 0
	confirm := func(what string, change func(client.ChangeOption) error) {
		t.Helper()
		var plan report.Plan
		check(t, change(client.DryRun(&plan)))
		others++
		_, err := admin.Submit(ctx, job.Job{Name: fmt.Sprint("other", others), Hold: true, Count: others % 5, Resources: job.Resources{CPU: 300}})
		check(t, err)
		if others > 2 {
			check(t, admin.Stop(ctx, client.Named(fmt.Sprint("other", others-2))))
		}
		if err := change(client.Expect(plan.Promise)); err != nil {
			t.Fatalf("%s: %v", what, err)
		}
	}
	for round := range 4 {
		node := []string{fmt.Sprint("n", round+1)}
		note := fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{{Where: "rack=r1", Attributes: []fleet.Attribute{{Name: "note", Value: node[0]}}}}}
		confirm("scaling down", func(o client.ChangeOption) error { return admin.Scale(ctx, web, 3, o) })
		confirm("scaling up", func(o client.ChangeOption) error { return admin.Scale(ctx, web, 8, o) })
		confirm("a drain", func(o client.ChangeOption) error { _, err := admin.Drain(ctx, node, o); return err })
		confirm("an uncordon", func(o client.ChangeOption) error { return admin.Uncordon(ctx, node, o) })
		confirm("a rebalance", func(o client.ChangeOption) error { _, err := admin.Rebalance(ctx, "", o); return err })
		confirm("an attribute", func(o client.ChangeOption) error { _, err := admin.ChangeAttributes(ctx, note, o); return err })
	}
	confirm("a stop", func(o client.ChangeOption) error { return admin.Stop(ctx, web, o) })
}
