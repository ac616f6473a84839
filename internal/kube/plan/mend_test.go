package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// expectPlan takes "job@node" for a placement, then "!job" for what is unplaced, then "-job@node" for a stop.
func expectPlan(t *testing.T, c Cluster, whatIf fleet.WhatIf, want string) {
	t.Helper()
	plan, err := c.Plan(nil, whatIf)
	var got []string
	for _, p := range plan.Placements {
		got = append(got, p.Job+"@"+p.Node)
	}
	for _, u := range plan.Unplaced {
		got = append(got, "!"+u.Job)
	}
	for _, s := range plan.Stops {
		got = append(got, "-"+s.Job+"@"+s.Node)
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func expectMends(t *testing.T, c Cluster, q Question, want ...string) {
	t.Helper()
	x, err := c.Explain(q)
	var got []string
	for _, m := range x.Mends {
		got = append(got, m.Text)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestASpreadIsMendedByItsOptions(t *testing.T) {
	const (
		honor = "set nodeTaintsPolicy: Honor in the spread over zone, so that tainted nodes do not count"
		drop  = "drop 'spread of app=web over zone with maxSkew 1'"
	)
	even := []string{pod("p", web, "nodeName: a1"), pod("q", web, "nodeName: b1")}
	with := func(more string) []string { return append(slices.Clip(even), more) }
	tainted := node("c1", "zone: c", "taints: [{key: kept, effect: NoSchedule}]")
	for _, c := range []struct {
		dump []string
		spec string
		want []string
	}{
		{with(tainted), spread(""), []string{honor, drop, "tolerate kept:NoSchedule"}},
		{with(node("c1", "zone: c", "unschedulable: true")), spread(""), []string{honor, drop, "uncordon c1"}},
		{even, spread("minDomains: 3"), []string{"drop minDomains from the spread over zone", drop}},
		{even[:1], spread("nodeAffinityPolicy: Ignore") + ", nodeSelector: {zone: a}", []string{"set nodeAffinityPolicy: Honor in the spread over zone, so that only its own nodes count", drop, "drop 'on zone=a'"}},
	} {
		expectMends(t, cluster(t, c.dump, workload("Deployment", 1, c.spec)), Question{}, c.want...)
	}
	later := []string{"for new/2, " + honor, "for new/2, " + drop, "for new/2, tolerate kept:NoSchedule"}
	expectMends(t, cluster(t, []string{tainted}, workload("Deployment", 3, spread(""))), Question{}, later...)
	expectMends(t, cluster(t, []string{tainted, ofNew("a1", "")}, workload("Deployment", 3, spread(""))), Question{}, later...)
}

func TestAMendIsTriedOnThePodItself(t *testing.T) {
	// Zone c counts for nothing while it is tainted. Once it is tolerated, its pods count, and it is the fullest.
	dump := []string{
		node("c1", "zone: c", "taints: [{key: kept, effect: NoSchedule}]"), pod("p", web, "nodeName: c1"),
		pod("a1", "", "nodeName: a1, containers: [{"+cpu("4")+"}]"), pod("a2", "", "nodeName: a2, containers: [{"+cpu("4")+"}]"),
		pod("b1", "", "nodeName: b1, containers: [{"+cpu("4")+"}]"),
	}
	c := cluster(t, dump, workload("Deployment", 1, spread("nodeTaintsPolicy: Honor")+", containers: [{"+cpu("1")+"}]"))
	expectMends(t, c, Question{}, "free 1 CPU on a1", "drop 'spread of app=web over zone with maxSkew 1'")

	misspelt := workload("Deployment", 1, strings.Replace(spread(""), "zone", "zoen", 1))
	expectMends(t, cluster(t, nil, misspelt), Question{}, `write "zone" for "zoen"`, "drop 'spread of app=web over zoen with maxSkew 1'")
}

func TestExplainMendsWhatAnotherWorkloadCrowdsOut(t *testing.T) {
	big := "nodeSelector: {zone: b}, containers: [{" + cpu("3") + "}]"
	c := cluster(t, nil, pod("first", "", big), pod("second", "", big))
	expectMends(t, c, Question{Name: "first"})
	expectMends(t, c, Question{Name: "second"}, "for second/0, free 2 CPU on b1", "for second/0, drop 'on zone=b'")
}

func TestAHeldPodTakesNoRoom(t *testing.T) {
	big := "nodeSelector: {zone: b}, containers: [{" + cpu("3") + "}]"
	gated, ready := pod("new", "", big+", schedulingGates: [{name: later}]"), pod("ready", "", big)
	suspended := strings.Replace(workload("Job", 1, big), "replicas: 1", "suspend: true", 1)
	for mend, c := range map[string][]Cluster{
		"remove the scheduling gate later": {cluster(t, []string{gated, ready}), cluster(t, nil, gated, ready)},
		"set suspend to false":             {cluster(t, nil, suspended, ready)},
	} {
		for _, asked := range c {
			expectPlan(t, asked, fleet.WhatIf{}, "ready@b1 !new")
			x, err := asked.Explain(Question{Name: "new"})
			if err != nil || x.Verdict != report.VerdictWaiting || !slices.Equal(x.Mends, []report.Mend{{Text: mend, Node: "b1", Fits: 1}}) {
				t.Errorf("got %s with %v, and %v", x.Verdict, x.Mends, err)
			}
		}
	}
}

func TestANominatedPodKeepsItsRoom(t *testing.T) {
	big := "containers: [{" + cpu("3") + "}], "
	nominee := "{kind: Pod, metadata: {name: nominee}, spec: {" + big + "priority: 5}, status: {nominatedNodeName: b1}}"
	rival := func(priority string) string {
		return pod("rival", "", big+"nodeSelector: {zone: b}, priority: "+priority)
	}
	expectPlan(t, cluster(t, []string{nominee}, rival("5")), fleet.WhatIf{}, "!rival")
	expectPlan(t, cluster(t, []string{nominee}, rival("6")), fleet.WhatIf{}, "rival@b1")
	expectPlan(t, cluster(t, []string{rival("5"), nominee, pod("small", "", "nodeSelector: {zone: b}, containers: [{"+cpu("1")+"}]")}), fleet.WhatIf{}, "nominee@b1 small@b1 !rival")
}

func TestLikeNomineesEachUseTheirOwnRoom(t *testing.T) {
	const inZoneB = "nodeSelector: {zone: b}, "
	nominee := func(name string) string {
		return "{kind: Pod, metadata: {name: " + name + "}, spec: {" + inZoneB + "containers: [{" + cpu("1") + "}]}, status: {nominatedNodeName: b1}}"
	}
	last := pod("last", "", inZoneB+"containers: [{"+cpu("2")+"}]")
	expectPlan(t, cluster(t, []string{nominee("first"), nominee("second"), last}), fleet.WhatIf{}, "first@b1 second@b1 last@b1")
}
