package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/report"
)

// ofNew is a pod of the Deployment "new", which something else owns too.
func ofNew(node, metadata string) string {
	const owners = "ownerReferences: [{kind: ConfigMap, name: c}, {kind: ReplicaSet, name: new-5d, controller: true}], "
	return pod("new-5d-"+node, owners+"labels: {pod-template-hash: 5d}, "+metadata, "nodeName: "+node)
}

func TestHowManyPodsAreStarted(t *testing.T) {
	running := []string{ofNew("a1", ""), ofNew("a2", ""), ofNew("b1", ""), ofNew("x", "deletionTimestamp: now")}
	replicaSet := strings.Replace(workload("ReplicaSet", 2, ""), "name: new", "name: new-5d, ownerReferences: [{kind: Deployment, name: new}]", 1)
	autoscaled := strings.Replace(workload("Deployment", 2, ""), "replicas: 2, ", "", 1)
	byIndex := func(key, more string) string {
		return strings.Replace(workload("Job", 6, apart(toWeb+", matchLabelKeys: ["+key+"]")+", nodeSelector: {zone: a}"), "replicas", more+", parallelism", 1)
	}
	for name, c := range map[string]struct {
		dump, manifest []string
		want           int
	}{
		"kubectl get all":          {running, append(slices.Clip(running), replicaSet, workload("Deployment", 2, "")), 2},
		"kubectl get deploy,pods":  {running, append(slices.Clip(running), workload("Deployment", 2, "")), 2},
		"a number with a point":    {nil, []string{strings.Replace(replicaSet, "replicas: 2", "replicas: 2.0", 1)}, 2},
		"a ReplicaSet alone":       {nil, []string{replicaSet}, 2},
		"no replicas, and running": {running, []string{autoscaled}, 3},
		"no replicas, in a surge":  {append(slices.Clip(running), workload("Deployment", 2, "")), []string{autoscaled}, 2},
		"no replicas, and at zero": {[]string{workload("Deployment", 0, "")}, []string{autoscaled}, 0},
		"no replicas, and new":     {nil, []string{autoscaled}, 1},
		"an indexed Job's label":   {nil, []string{byIndex("batch.kubernetes.io/job-completion-index", "completionMode: Indexed")}, 6},
		"which no other Job has":   {nil, []string{byIndex("batch.kubernetes.io/job-completion-index", "completionMode: NonIndexed")}, 1},
	} {
		if plan, err := cluster(t, c.dump, c.manifest...).Plan(nil, fleet.WhatIf{}); err != nil || len(plan.Placements) != c.want {
			t.Errorf("%s: got %v and %v, want %d", name, plan.Placements, err, c.want)
		}
	}
}

func TestAReplicationControllerReplacesItsPods(t *testing.T) {
	const ofController = "ownerReferences: [{kind: ReplicationController, name: new}]"
	controller := strings.Replace(workload("ReplicationController", 1, "nodeSelector: {zone: b}"), "replicas", "selector: {app: web}, replicas", 1)
	dump := []string{pod("new-a", ofController, "nodeName: a1"), pod("new-b", ofController, "nodeName: a2")}
	expectPlan(t, cluster(t, dump, controller), fleet.WhatIf{}, "new@b1 -new-b@a2")
	if x, err := cluster(t, dump).Explain(Question{Name: "rc/new"}); x.Node != "a1" {
		t.Errorf("got %q and %v", x.Summary, err)
	}
}

func TestACronJobStandsForItsNextRun(t *testing.T) {
	const onB = "nodeSelector: {zone: b}, containers: [{resources: {requests: {cpu: 2}}}]"
	cronJob := func(options string) string {
		return "{kind: CronJob, metadata: {name: new}, spec: {" + options + "schedule: '@daily', jobTemplate: {spec: {parallelism: 3, completions: 2, template: {spec: {" + onB + "}}}}}}"
	}
	runOf := func(job string) []string {
		return []string{pod("last", "ownerReferences: [{kind: Job, name: "+job+"}]", "nodeName: b1, "+onB)}
	}
	for _, c := range []struct {
		dump          []string
		options, want string
	}{
		{nil, "", "new@b1 new@b1"},
		{nil, "suspend: true, ", ""},
		{runOf("new-29900000"), "", "new@b1 !new"},
		{runOf("new-29900000"), "concurrencyPolicy: Forbid, ", "new@b1 new@b1"},
		{runOf("new-29900000"), "concurrencyPolicy: Replace, ", "new@b1 new@b1"},
		{runOf("new-20240131"), "concurrencyPolicy: Forbid, ", "new@b1 !new"},
	} {
		expectPlan(t, cluster(t, c.dump, cronJob(c.options)), fleet.WhatIf{}, c.want)
	}
	between := cluster(t, []string{cronJob("")})
	expectPlan(t, between, fleet.WhatIf{}, "")
	for want, c := range map[report.Verdict]Cluster{report.VerdictPlaceable: between, report.VerdictPlaced: cluster(t, runOf("new-29900000"))} {
		if x, err := c.Explain(Question{Name: "cj/new"}); x.Verdict != want || x.Node != "b1" {
			t.Errorf("got %q and %v, want %s", x.Summary, err, want)
		}
	}
}

func TestTheLaterOfTwoFilesCounts(t *testing.T) {
	for name, want := range map[string]string{"name": "new@b1", "generateName": "new@a1 new@b1"} {
		in := func(zone string) string {
			return strings.Replace(workload("Job", 1, "nodeSelector: {zone: "+zone+"}"), "name:", name+":", 1)
		}
		c := cluster(t, nil, in("a"))
		c.Manifests = append(c.Manifests, read(t, kube.Manifest, in("b")))
		expectPlan(t, c, fleet.WhatIf{}, want)
	}
}

func TestAPodGetsWhatTheAPIServerAdds(t *testing.T) {
	const (
		kata   = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 3}}, scheduling: {nodeSelector: {zone: c}, tolerations: [{key: vm, operator: Exists}]}}"
		ranges = "{kind: LimitRange, metadata: {name: r, namespace: %s}, spec: {limits: [{type: Pod, max: {cpu: 9}}, {type: Container, %s}]}}"
		onB    = "nodeSelector: {zone: b}"
	)
	for _, c := range []struct{ added, spec, want string }{
		{kata, "runtimeClassName: kata", "new@c1 !new"},
		{fmt.Sprintf(ranges, "default", "defaultRequest: {cpu: 3}, default: {cpu: 1}"), onB, "new@b1 !new"},
		{fmt.Sprintf(ranges, "default", "max: {cpu: 3}, min: {cpu: 1}"), onB, "new@b1 !new"},
		{fmt.Sprintf(ranges, "default", "default: {cpu: 3}"), onB + ", containers: [{resources: {limits: {cpu: 2}}}]", "new@b1 new@b1"},
		{fmt.Sprintf(ranges, "shop", "default: {cpu: 3}"), onB, "new@b1 new@b1"},
	} {
		vm, w := node("c1", "zone: c", "taints: [{key: vm, effect: NoSchedule}]"), workload("Deployment", 2, c.spec)
		expectPlan(t, cluster(t, []string{vm, c.added}, w), fleet.WhatIf{}, c.want)
		expectPlan(t, cluster(t, []string{vm}, w, c.added), fleet.WhatIf{}, c.want)
	}
}

func TestScalingDownStopsThePodsLeftOver(t *testing.T) {
	const ofSet = "ownerReferences: [{kind: StatefulSet, name: new}]"
	dump := []string{pod("new-10", ofSet, "nodeName: a1"), pod("new-11", ofSet, ""), pod("new-8", ofSet, "nodeName: a2"), pod("new-9", ofSet, "nodeName: b1")}
	for replicas, want := range []string{"new-8 new-9 new-10", "new-9 new-10", "new-10", "", "", ""} {
		plan, err := cluster(t, dump, workload("StatefulSet", replicas, "")).Plan(nil, fleet.WhatIf{})
		var got []string
		for _, s := range plan.Stops {
			got = append(got, s.Job)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("to %d: got %q and %v, want %q", replicas, got, err, want)
		}
	}
}

func TestAManifestsNamespaceKeepsItsOtherLabels(t *testing.T) {
	dump := []string{"{kind: Namespace, metadata: {name: shop, labels: {team: red}}}", pod("p", "namespace: shop, "+web, "nodeName: b1")}
	spec := with(toWeb + ", namespaceSelector: {matchLabels: {team: red}}")
	if x, _ := cluster(t, dump, "{kind: Namespace, metadata: {name: shop}}", pod("new", "", spec)).Explain(Question{}); x.Node != "b1" {
		t.Errorf("got %s", x.Summary)
	}
}

func TestNamesAreTakenAsKubectlTakesThem(t *testing.T) {
	dumped := cluster(t, []string{ofNew("b1", "namespace: shop")})
	for name, found := range map[string]bool{
		"new": true, "shop/new": true, "deploy/new": true, "deployment.apps/new": true, "deployment/shop/new": true, "rs/new-5d": true, "pod/new-5d-b1": true,
		"sts/new": false, "lab/new": false, "deploy/lab/new": false, "pod/new": false, "shop/": false,
	} {
		if x, err := dumped.Explain(Question{Name: name}); (err == nil) != found || found && x.Node != "b1" {
			t.Errorf("%s: got %q and %v", name, x.Node, err)
		}
	}
	both := cluster(t, []string{ofNew("b1", ""), ofNew("x", "namespace: shop"), pod("new-0", "ownerReferences: [{kind: CloneSet, name: new}]", "nodeName: a1")})
	if _, err := both.Explain(Question{Name: "new"}); err == nil || !strings.HasSuffix(err.Error(), ": cloneset/new, deployment/new") {
		t.Errorf("got %v", err)
	}
	for name, want := range map[string]string{"deployment/new": "b1", "cloneset/new": "a1", "deployment/shop/new": "x", "shop/new": "x"} {
		if x, err := both.Explain(Question{Name: name}); x.Node != want {
			t.Errorf("%s: got %q and %v", name, x.Node, err)
		}
	}
	twins := cluster(t, nil, workload("Deployment", 1, "nodeSelector: {zone: a}"), workload("Job", 1, "nodeSelector: {zone: b}"))
	if _, err := twins.Explain(Question{Name: "new"}); err == nil || !strings.HasSuffix(err.Error(), "deployment/new, job/new") {
		t.Errorf("got %v", err)
	}
	expectPlan(t, twins, fleet.WhatIf{}, "deployment/new@a1 job/new@b1")
	if x, err := twins.Explain(Question{Name: "job/new"}); x.Node != "b1" {
		t.Errorf("got %q and %v", x.Node, err)
	}
}
