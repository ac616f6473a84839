package plan

import (
	"slices"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

func TestAPodIsRetriedOnceTheRestHaveHadTheirTurn(t *testing.T) {
	c := cluster(t, nil,
		pod("follower", "", with(toWeb)),
		pod("leader", web, "nodeSelector: {zone: b}"),
		pod("other", "", "nodeSelector: {zone: b}"),
	)
	expectPlan(t, c, fleet.WhatIf{}, "leader@b1 other@b1 follower@b1")
}

func TestAGangIsPlacedWholeOrNotAtAll(t *testing.T) {
	gang := func(name string, count int) job.Job {
		return job.Job{Name: name, Hold: true, Gang: true, Count: count, Resources: job.Resources{CPU: 3000}}
	}
	plan, err := cluster(t, nil).Plan([]job.Job{gang("large", 5), gang("small", 4)}, fleet.WhatIf{})
	if err != nil || len(plan.Placements) != 4 || len(plan.Unplaced) != 5 {
		t.Fatalf("got %+v and %v", plan, err)
	}
	last := plan.Unplaced[4]
	if last.Job != "large" || last.Index != 4 || last.Reason == "" {
		t.Errorf("got %+v", last)
	}
}

func TestWhyNamesAJobsOwnRulesAndNoTaint(t *testing.T) {
	rule := func(how affinity.Type, text string) affinity.Rule {
		selector, err := affinity.ParseSelector(affinity.Resource, text)
		if err != nil {
			t.Fatal(err)
		}
		return affinity.Rule{Kind: affinity.Resource, Type: how, Selector: selector}
	}
	tainted := []string{
		node("c1", "zone: c", "taints: [{key: spot, effect: PreferNoSchedule}]"),
		node("c2", "zone: c", "taints: [{key: kept, effect: NoSchedule}]"),
	}
	j := job.Job{Hold: true, Affinities: []affinity.Rule{
		rule(affinity.Required, "zone=c"), rule(affinity.RequiredAnti, "zone=a"), rule(affinity.PreferredAnti, "zone=b"),
	}}
	x, err := cluster(t, tainted).Explain(Question{Job: &j})
	want := []string{
		"met on zone=c", "met prefer-not-on zone=b", "met not-on zone=a",
		"of the nodes as good, it had the most CPU and memory free (strategy spread), or tied and had the lowest id",
	}
	if err != nil || x.Node != "c1" || !slices.Equal(x.Why, want) {
		t.Errorf("got %s, %q and %v; want c1 and %q", x.Node, x.Why, err, want)
	}
}
