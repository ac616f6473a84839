package plan

import (
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

func daemonSet(spec string) string {
	return strings.Replace(workload("DaemonSet", 1, spec), "replicas: 1, ", "", 1)
}

// daemonPod is as the controller stores it, pinned to its node.
func daemonPod(node, spec string) string {
	pin := on("{matchFields: [{key: metadata.name, operator: In, values: [" + node + "]}]}")
	return pod("new-"+node, "ownerReferences: [{kind: DaemonSet, name: new}]", pin+", "+spec)
}

func TestADaemonSetHasAPodForEachOfItsNodes(t *testing.T) {
	const inC = "nodeSelector: {zone: c}"
	tainted := func(name, key, effect string) string {
		return node(name, "zone: c", "taints: [{key: "+key+", effect: "+effect+"}]")
	}
	troubled := []string{
		node("cordoned", "zone: c", "unschedulable: true"),
		tainted("full", "node.kubernetes.io/disk-pressure", "NoSchedule"),
		tainted("offline", "node.kubernetes.io/network-unavailable", "NoSchedule"),
		tainted("unready", "node.kubernetes.io/not-ready", "NoSchedule"),
		tainted("kept", "team", "NoSchedule"),
		tainted("shunned", "team", "PreferNoSchedule"),
	}
	for name, c := range map[string]struct {
		dump       []string
		spec, want string
	}{
		"every node":             {nil, "", "new@a1 new@a2 new@b1 new@x"},
		"node affinity":          {nil, on("{matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}"), "new@b1 new@x"},
		"a nodeName":             {nil, "nodeName: a2", "new@a2"},
		"no node":                {nil, inC, ""},
		"its own tolerations":    {troubled, inC, "new@cordoned new@full new@shunned"},
		"on the host's network":  {troubled, inC + ", hostNetwork: true", "new@cordoned new@full new@offline new@shunned"},
		"tolerating everything":  {troubled, inC + ", tolerations: [{operator: Exists}]", "new@cordoned new@full new@offline new@unready new@kept new@shunned"},
		"a pod cannot move":      {[]string{pod("big", "", "nodeName: a1, containers: [{"+cpu("4")+"}]")}, "nodeSelector: {zone: a}, containers: [{" + cpu("1") + "}]", "new@a2 !new"},
		"its pods keep apart":    {nil, apart(toWeb), "new@a1 new@b1 new@x !new"},
		"a spread sees one node": {[]string{node("a3", "zone: a", "")}, spread(""), "new@a1 new@a2 new@b1 new@a3 !new"},
		"unless told otherwise":  {[]string{node("a3", "zone: a", "")}, spread("nodeAffinityPolicy: Ignore"), "new@a1 new@b1 new@a3 !new !new"},
		"a rollout frees its port, and leaves a node": {
			[]string{daemonPod("b1", "nodeName: b1, containers: [{ports: [{hostPort: 80}]}]"), daemonPod("x", "nodeName: x")},
			"nodeSelector: {zone: b}, containers: [{ports: [{hostPort: 80}]}]", "new@b1 -new-x@x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			asked := cluster(t, c.dump, daemonSet(c.spec))
			expectPlan(t, asked, fleet.WhatIf{}, c.want)
			x, err := asked.Explain(Question{})
			if fits := c.want != "" && !strings.Contains(c.want, "!"); err != nil || (x.Verdict == report.VerdictPlaceable) != fits {
				t.Errorf("explain says %s %q, and %v", x.Verdict, x.Summary, err)
			}
		})
	}
}

func TestADaemonSetIsPlacedBeforeWhatCanGoElsewhere(t *testing.T) {
	big := "containers: [{" + cpu("3") + "}], "
	c := cluster(t, nil, pod("other", "", big+"nodeSelector: {zone: a}"), daemonSet(big+"nodeSelector: {size: 16}"))
	expectPlan(t, c, fleet.WhatIf{}, "new@a1 other@a2")
}

func TestADaemonsMendsKeepItOnItsNode(t *testing.T) {
	big := "containers: [{" + cpu("3") + "}]"
	full := []string{pod("p", "", "nodeName: a2, "+big), pod("q", "", "nodeName: b1, "+big)}
	expectMends(t, cluster(t, full, daemonSet(big)), Question{}, "free 2 CPU on a2")
	expectMends(t, cluster(t, full, daemonSet(big)), Question{Nodes: []string{"b1"}}, "free 2 CPU on b1")
	expectMends(t, cluster(t, append(full, daemonPod("b1", big))), Question{Name: "ds/new"}, "free 2 CPU on b1")
}

func TestTheDumpsDaemonSetsFollowAWhatIf(t *testing.T) {
	relabel := fleet.WhatIf{Changes: []fleet.Change{{Nodes: []fleet.NodeAttributes{
		{Where: "NODE_ID=b1", Attributes: []fleet.Attribute{{Name: "zone", Value: "c"}}},
		{Where: "NODE_ID=x", Attributes: []fleet.Attribute{{Name: "zone", Value: "b"}}},
	}}}}
	inB := daemonSet(on("{matchExpressions: [{key: zone, operator: In, values: [b]}]}"))
	expectPlan(t, cluster(t, []string{inB}), fleet.WhatIf{}, "new-b1@b1")
	expectPlan(t, cluster(t, []string{inB, daemonPod("b1", "nodeName: b1")}), relabel, "new-x@x -new-b1@b1")
	expectPlan(t, cluster(t, []string{daemonPod("b1", "nodeName: b1, nodeSelector: {zone: b}")}), relabel, "-new-b1@b1")
	expectPlan(t, cluster(t, []string{daemonPod("b1", "nodeName: b1")}, daemonSet("")), fleet.WhatIf{Without: []string{"zone"}}, "new@x")
}
