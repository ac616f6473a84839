package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

const owned = "ownerReferences: [{kind: ReplicaSet, name: owner}]"

func TestAPodWithNoControllerIsLostWithItsNode(t *testing.T) {
	big := "containers: [{" + cpu("3") + "}], nodeSelector: {zone: b}, "
	c := cluster(t, []string{pod("bare", "", big+"nodeName: a1"), pod("kept", owned, big+"nodeName: a2")})
	whatIf := fleet.WhatIf{Without: []string{"zone=a"}}
	expectPlan(t, c, whatIf, "kept@b1 !bare -bare@a1")
	expectMends(t, c, Question{Name: "bare", WhatIf: whatIf}, "create it again and free 2 CPU on b1", "create it again and drop 'on zone=b'")
}

func TestExplainAgreesWithThePlanOfALoss(t *testing.T) {
	big := func(name, metadata, spec string) string {
		return pod(name, metadata, "containers: [{"+cpu("3")+"}], "+spec)
	}
	const ofDB = "ownerReferences: [{kind: StatefulSet, name: db}]"
	c := cluster(t, []string{
		big("db-0", ofDB, "nodeName: x"),
		big("db-1", ofDB, "nodeName: a1"),
		big("vip", web+", "+owned, "nodeName: a2, priority: 9"),
		pod("follower", owned, "nodeName: a1, priority: 10, "+with(toWeb)),
	})
	whatIf := fleet.WhatIf{Without: []string{"zone=a"}}
	plan, err := c.Plan(nil, whatIf)
	if err != nil || len(plan.Placements) != 2 || len(plan.Unplaced) != 1 || plan.Unplaced[0].Job != "db-1" {
		t.Fatalf("got %+v and %v", plan, err)
	}
	for name, want := range map[string]string{"vip": "b1", "follower": "b1", "db-1": "", "db": "", "db-0": "x"} {
		x, err := c.Explain(Question{Name: name, WhatIf: whatIf})
		notes := strings.Join(x.Notes, "\n")
		if err != nil || x.Node != want || strings.Contains(notes, "could not be placed again") || !strings.Contains(notes, "1 of the pods that lose their node") {
			t.Errorf("%s: got %q, %q and %v, want %q", name, x.Node, notes, err, want)
		}
	}
}

func TestALabelIsCreditedOnlyWithItsOwnStarts(t *testing.T) {
	c := cluster(t, []string{
		system, pod("free", "", ""), pod("helped", "", "nodeSelector: {disk: ssd}"), pod("stuck", "", "nodeSelector: {disk: hdd}"),
		pod("hurt", "", "nodeSelector: {zone: b}, "+on("{matchExpressions: [{key: disk, operator: DoesNotExist}]}")),
	})
	change := fleet.Change{Nodes: []fleet.NodeAttributes{{Where: "zone=b", Attributes: []fleet.Attribute{{Name: "disk", Value: "ssd"}}}}}
	plan, err := c.Plan(nil, fleet.WhatIf{Changes: []fleet.Change{change}})
	if err != nil || !slices.ContainsFunc(plan.Placements, func(p report.Placement) bool { return p.Job == "helped" }) {
		t.Fatalf("got %+v and %v", plan, err)
	}
	said := strings.Join(plan.Warnings, "\n")
	for _, want := range []string{"free would start without the change too", "stuck stays pending", "hurt would start without the change, and does not"} {
		if !strings.Contains(said, want) || strings.Contains(said, "helped") {
			t.Errorf("got %q, want %q", said, want)
		}
	}
}

func TestExplainNamesWhatIsNotExactInTheMovesOfALoss(t *testing.T) {
	c := cluster(t, []string{
		system,
		pod("moved", owned, "nodeName: a1, volumes: [{ephemeral: {}}]"),
		pod("stranded", owned, "nodeName: a2, priority: 9, nodeSelector: {zone: a}"),
	})
	x, err := c.Explain(Question{Name: "dns", WhatIf: fleet.WhatIf{Without: []string{"zone=a"}}})
	for _, want := range []string{"owner has persistent volumes", "owner may outrank running pods"} {
		if err != nil || !strings.Contains(strings.Join(x.Notes, "\n"), want) {
			t.Errorf("got %q and %v, want %q", x.Notes, err, want)
		}
	}
}
