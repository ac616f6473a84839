package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func set(node, name, value string) fleet.Change {
	return fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{{Node: node, Attributes: []fleet.Attribute{{Name: name, Value: value}}}}}
}

func TestAJobWaitsUntilAnAttributeLetsItRun(t *testing.T) {
	c, ctx := start(t, 2).Admin, t.Context()
	db := held(t, "db", "on", "disk=ssd")
	submission, err := c.Submit(ctx, db)
	if err != nil || submission.Outcome != report.Created || submission.Job.Waiting != 1 {
		t.Fatalf("got %+v, %v", submission, err)
	}
	why, err := c.Explain(ctx, client.Question{Name: "db"})
	if err != nil || why.Verdict != report.VerdictImpossible {
		t.Errorf("got %+v, %v", why, err)
	}
	ssd := set("n2", "disk", "ssd")
	why, err = c.Explain(ctx, client.Question{Job: new(held(t, "", "on", "disk=ssd")), WhatIf: fleet.WhatIf{Changes: []fleet.Change{ssd}}})
	if err != nil || why.Node != "n2" {
		t.Errorf("what if: got %+v, %v", why, err)
	}

	placed := make(chan error)
	go func() {
		_, err := c.WaitPlaced(ctx, client.Named("db"))
		placed <- err
	}()
	_, err = c.ChangeAttributes(ctx, ssd)
	check(t, errors.Join(err, <-placed))
	if node := nodeOf(t, c, "db"); node != "n2" {
		t.Errorf("it is on %q", node)
	}

	check(t, c.Stop(ctx, client.Named("db")))
	status, err := c.Wait(ctx, client.ByID(submission.Job.ID))
	if err != nil || status.State != report.Stopped || !cmp.Equal(status.Spec.Affinities, db.Affinities) {
		t.Errorf("got %+v, %v", status, err)
	}
}

// Each change is made twice under one id, after a dry run: only the first may count.
func TestEveryChangeHasADryRunAndIsMadeOnce(t *testing.T) {
	c, ctx := start(t, 3).Admin, t.Context()
	web := job.Job{Name: "web", Hold: true, Count: 2, Restart: job.RestartAlways}
	type options = []client.ChangeOption
	state := func() any {
		snapshot, err := c.Snapshot(ctx)
		check(t, err)
		events, err := client.Collect(c.Events(ctx, client.EventQuery{}))
		check(t, err)
		return []any{snapshot, events}
	}
	for _, step := range []struct {
		name    string
		planned bool
		change  func(options) error
	}{
		{"submit", true, func(o options) error { _, err := c.Submit(ctx, web, o...); return err }},
		{"scale", true, func(o options) error { return c.Scale(ctx, client.Named("web"), 3, o...) }},
		{"priority", false, func(o options) error { _, err := c.SetPriority(ctx, client.Named("web"), -3, o...); return err }},
		{"drain", true, func(o options) error { _, err := c.Drain(ctx, []string{"n1"}, o...); return err }},
		{"uncordon", false, func(o options) error { return c.Uncordon(ctx, []string{"n1"}, o...) }},
		{"cordon", false, func(o options) error { return c.Cordon(ctx, []string{"n2"}, o...) }},
		{"add", false, func(o options) error { return c.AddNodes(ctx, []fleet.Node{{ID: "n4"}}, nil, o...) }},
		{"set", false, func(o options) error { _, err := c.ChangeAttributes(ctx, set("n4", "cores", "8"), o...); return err }},
		{"retype", false, func(o options) error { return c.Retype(ctx, "cores", fleet.Number, o...) }},
		{"remove", false, func(o options) error { return c.RemoveNodes(ctx, []string{"n4"}, o...) }},
		{"stop one", true, func(o options) error { return c.StopInstance(ctx, client.Named("web"), 2, o...) }},
		{"stop", true, func(o options) error { return c.Stop(ctx, client.Named("web"), o...) }},
	} {
		before := state()
		var plan report.Plan
		if err := step.change(options{client.DryRun(&plan)}); err != nil {
			t.Fatalf("%s: %v", step.name, err)
		}
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Fatalf("%s: the dry run changed:\n%s", step.name, diff)
		}
		if planned := len(plan.Placements)+len(plan.Stops) > 0; planned != step.planned {
			t.Errorf("%s: the plan is %+v", step.name, plan)
		}
		check(t, step.change(options{client.RequestID(step.name)}))
		after := state()
		if cmp.Equal(before, after) {
			t.Errorf("%s changed nothing", step.name)
		}
		check(t, step.change(options{client.RequestID(step.name)}))
		if diff := cmp.Diff(after, state()); diff != "" {
			t.Errorf("%s: the retry changed:\n%s", step.name, diff)
		}
	}
}

func TestDrainAndRebalanceSayWhatTheyMoved(t *testing.T) {
	c, ctx := start(t, 2).Admin, t.Context()
	web := held(t, "web", "prefer-on", "rack=r1")
	web.Restart = job.RestartAlways
	submit(t, c, web)
	moved := func(plan report.Plan, err error, from, to string) {
		t.Helper()
		if err != nil || len(plan.Placements) != 1 || plan.Placements[0].From != from || plan.Placements[0].Node != to || nodeOf(t, c, "web") != to {
			t.Errorf("got %+v, %v; want a move from %s to %s", plan, err, from, to)
		}
	}
	plan, err := c.Drain(ctx, []string{"n1"})
	moved(plan, err, "n1", "n2")
	check(t, c.Uncordon(ctx, []string{"n1"}))
	plan, err = c.Rebalance(ctx, "")
	moved(plan, err, "n2", "n1")
}

func TestListsAreWholeAcrossPages(t *testing.T) {
	const count = 1100
	c, ctx := start(t, count).Admin, t.Context()
	jobs := make([]job.Job, count)
	for i := range jobs {
		jobs[i] = held(t, fmt.Sprint("j", i))
	}
	submit(t, c, jobs...)
	distinct := func(what string, want int, names []string) {
		listed := len(names)
		if slices.Sort(names); listed != want || len(slices.Compact(names)) != want {
			t.Errorf("%d %s were listed, of %d", listed, what, want)
		}
	}
	distinct("nodes", count, names(t, c.Nodes(ctx, ""), func(n report.Node) string { return n.ID }))
	distinct("nodes on a rack", count/2, names(t, c.Nodes(ctx, "rack=r1"), func(n report.Node) string { return n.ID }))
	distinct("holders", count, names(t, c.Attributes(ctx), func(h report.Holder) string { return h.Node }))
	distinct("jobs", count, names(t, c.Jobs(ctx, client.JobQuery{}), func(j report.Job) string { return j.Name }))
	distinct("instances", count, names(t, c.Instances(ctx, client.InstanceQuery{}), func(i report.Instance) string { return i.ID }))
	last, err := client.Collect(c.Events(ctx, client.EventQuery{Last: 1}))
	if err != nil || len(last) != 1 || last[0].Seq < count {
		t.Fatalf("the last event is %+v, %v", last, err)
	}
	distinct("events", int(last[0].Seq), names(t, c.Events(ctx, client.EventQuery{}), func(e report.Event) string { return fmt.Sprint(e.Seq) }))
}

func names[T any](t *testing.T, list func(func(T, error) bool), name func(T) string) (all []string) {
	for item, err := range list {
		check(t, err)
		all = append(all, name(item))
	}
	return all
}

func TestEachKindOfErrorHasItsType(t *testing.T) {
	s := start(t, 1)
	c, ctx := s.Admin, t.Context()
	submit(t, c, held(t, "db"))

	_, err := c.Submit(ctx, job.Job{Name: "idle"})
	wantError(t, err, client.ErrInvalid, "there is nothing to run")
	_, err = c.Submit(ctx, job.Job{Hold: true, Affinities: []affinity.Rule{{
		Kind: affinity.Resource, Type: affinity.Required, Selector: affinity.Selector{{Op: "LABLE_IN", Key: "a"}},
	}}})
	wantError(t, err, client.ErrInvalid, `did you mean "LABEL_IN"?`)
	_, err = c.Node(ctx, "caf\xe9")
	wantError(t, err, client.ErrInvalid, "not UTF-8")
	_, err = client.Collect(c.Nodes(ctx, "a=1 and b"))
	wantError(t, err, client.ErrInvalid, "column 5")
	_, err = c.Wait(ctx, client.Named("nothing"))
	wantError(t, err, client.ErrNotFound, "nothing")
	_, err = c.Submit(ctx, held(t, "db", "on", "rack"))
	wantError(t, err, client.ErrConflict, "db")
	_, err = c.Submit(ctx, held(t, "db", "on", "rack"), client.Force(), client.RequestID("twice"))
	check(t, err)
	wantError(t, c.Stop(ctx, client.Named("db"), client.RequestID("twice")), client.ErrConflict, "used for a different request")

	viewer := s.Token(client.TokenRequest{Name: "vera", Role: client.RoleViewer})
	wantError(t, s.Client(client.Options{Token: viewer}).Stop(ctx, client.Named("db")), client.ErrDenied, "needs the role user")
	check(t, c.RevokeToken(ctx, viewer))
	_, err = s.Client(client.Options{Token: viewer}).Info(ctx)
	wantError(t, err, client.ErrBadToken, "revoked")

	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_, err = c.Wait(brief, client.Named("db"))
	wantError(t, err, client.ErrTimeout, "")
	wantError(t, err, context.DeadlineExceeded, "")

	picky := held(t, "picky", "on", "rak=r1")
	picky.NoWait = true
	submit(t, c, picky)
	_, err = c.Wait(ctx, client.Named("picky"))
	if failed, ok := errors.AsType[*client.UnschedulableError](err); !ok || failed.Explanation.Verdict != report.VerdictImpossible || len(failed.Explanation.Funnel) == 0 {
		t.Errorf("got %#v", err)
	}
}

func TestTokensKeepTheirCaps(t *testing.T) {
	s := start(t, 1)
	caps := client.Caps{Resources: map[string]string{"cpu": "1", "gpu": "0"}, MaxPriority: new(5), TimeLimit: time.Hour, Tolerate: []string{"lab"}, Mutual: true}
	made, secret, err := s.Admin.CreateToken(t.Context(), client.TokenRequest{Name: "alice", Role: client.RoleUser, UnixUser: "al", Team: "vision", Share: 2, Caps: caps, TTL: time.Hour})
	check(t, err)
	want := client.Token{ID: made.ID, Name: "alice", Role: client.RoleUser, UnixUser: "al", Team: "vision", Share: 2, Caps: caps, Created: made.Created, Expires: made.Created.Add(time.Hour)}
	alice := s.Client(client.Options{Token: secret})
	info, err := alice.Info(t.Context())
	check(t, err)
	all, err := s.Admin.Tokens(t.Context())
	check(t, err)
	if diff := cmp.Diff([]client.Token{want, want, want}, []client.Token{made, info.Caller, all[len(all)-1]}); diff != "" {
		t.Error(diff)
	}
	_, err = alice.Submit(t.Context(), job.Job{Hold: true, TimeLimit: time.Minute, Resources: job.Resources{CPU: 2000}})
	wantError(t, err, client.ErrDenied, "cpu")
	_, err = alice.Submit(t.Context(), job.Job{Hold: true, TimeLimit: time.Minute, Resources: job.Resources{GPU: 1000}})
	wantError(t, err, client.ErrDenied, "no gpu")
	_, err = alice.Submit(t.Context(), job.Job{Hold: true, TimeLimit: time.Minute, Tolerate: []string{"prod"}})
	wantError(t, err, client.ErrDenied, "prod")
}

func TestAChangeByIDKeepsToItsOwnRun(t *testing.T) {
	c, ctx := start(t, 1).Admin, t.Context()
	submit := func() client.Ref {
		submission, err := c.Submit(ctx, job.Job{Name: "web", Hold: true, Count: 2})
		check(t, err)
		return client.ByID(submission.Job.ID)
	}
	want := func(ref client.Ref, live int) {
		t.Helper()
		instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: ref, LiveOnly: true}))
		if err != nil || len(instances) != live {
			t.Fatalf("got %d live instances, %v; want %d", len(instances), err, live)
		}
	}
	first := submit()
	check(t, c.Scale(ctx, first, 3))
	want(first, 3)
	check(t, c.StopInstance(ctx, first, 0))
	want(first, 2)
	check(t, c.Stop(ctx, first))
	want(first, 0)

	second := submit()
	check(t, errors.Join(c.Stop(ctx, first), c.StopInstance(ctx, first, 1)))
	wantError(t, c.Scale(ctx, first, 5), client.ErrConflict, "has ended")
	wantError(t, c.Stop(ctx, client.ByID("999")), client.ErrNotFound, "no job with the id")
	wantError(t, c.Stop(ctx, client.Ref{}), client.ErrInvalid, "jobId")
	want(second, 2)
}
