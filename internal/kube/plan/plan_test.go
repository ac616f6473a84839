package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/kube"
	kuberead "github.com/berth/berth/internal/kube/read"
)

// These cases name the places where Kubernetes' meaning is not Berth's default.
// The module bench holds random ones against the real scheduler.

func read(t *testing.T, role kube.Role, objects ...string) *kube.Objects {
	t.Helper()
	file, err := files.Read("test", strings.NewReader("kind: List\nitems:\n- "+strings.Join(objects, "\n- ")))
	if err != nil {
		t.Fatal(err)
	}
	read, err := kuberead.Objects(file, role)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func node(name, labels, spec string) string {
	return fmt.Sprintf("{kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s}, status: {allocatable: {cpu: 4, memory: 1Gi, pods: 3}}}", name, labels, spec)
}

func podSpec(spec string) string {
	if strings.Contains(spec, "containers:") {
		return spec
	}
	return "containers: [{}], " + spec
}

func pod(name, metadata, spec string) string {
	return fmt.Sprintf("{kind: Pod, metadata: {name: %s, %s}, spec: {%s}}", name, metadata, podSpec(spec))
}

func workload(kind string, replicas int, spec string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: new}, spec: {replicas: %d, template: {metadata: {%s}, spec: {%s}}}}", kind, replicas, web, podSpec(spec))
}

const (
	web      = "labels: {app: web}"
	toWeb    = "labelSelector: {matchLabels: {app: web}}, topologyKey: zone"
	required = "requiredDuringSchedulingIgnoredDuringExecution"
)

func on(expression string) string {
	return "affinity: {nodeAffinity: {" + required + ": {nodeSelectorTerms: [" + expression + "]}}}"
}
func with(term string) string { return "affinity: {podAffinity: {" + required + ": [{" + term + "}]}}" }
func apart(term string) string {
	return "affinity: {podAntiAffinity: {" + required + ": [{" + term + "}]}}"
}
func spread(more string) string {
	return "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + toWeb + ", " + more + "}]"
}
func cpu(amount string) string { return "resources: {requests: {cpu: " + amount + "}}" }

// x is in no zone.
var nodes = []string{node("a1", "zone: a, size: 16", ""), node("a2", "zone: a, size: 4k, old: ''", ""), node("b1", "zone: b, size: 08", ""), node("x", "", "")}

var system = pod("dns", "namespace: kube-system", "nodeName: x")

func TestWhichNodesFit(t *testing.T) {
	webOn := func(node, metadata string) string { return pod("web-"+node, web+metadata, "nodeName: "+node) }
	tainted := node("c1", "zone: c", "taints: [{key: spot, effect: NoExecute}]")
	for name, c := range map[string]struct {
		dump       []string
		spec, want string
	}{
		"NotIn passes an absent key":    {nil, on("{matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}"), "b1 x"},
		"Gt reads only whole numbers":   {nil, on("{matchExpressions: [{key: size, operator: Gt, values: ['7']}]}"), "a1 b1"},
		"an empty term matches nothing": {nil, on("{}"), ""},
		"nodeSelector binds every term": {nil, "nodeSelector: {zone: a}, " + on("{matchExpressions: [{key: old, operator: Exists}]}, {matchFields: [{key: metadata.name, operator: In, values: [b1]}]}"), "a2"},

		"anti-affinity passes a node without the key":    {[]string{webOn("a1", ""), webOn("x", "")}, apart(toWeb), "b1 x"},
		"anti-affinity is mutual":                        {[]string{pod("shy", "", "nodeName: a1, "+apart(toWeb))}, "", "b1 x"},
		"a stored term is not narrowed by a later label": {[]string{pod("shy", "labels: {rev: '2'}", "nodeName: a1, "+apart(toWeb+", matchLabelKeys: [rev]"))}, "", "b1 x"},
		"a term keeps to its namespace":                  {[]string{webOn("a1", ", namespace: shop")}, apart(toWeb), "a1 a2 b1 x"},
		"an empty namespaceSelector takes all":           {[]string{webOn("a1", ", namespace: shop")}, apart(toWeb + ", namespaceSelector: {}"), "b1 x"},
		"a new revision is apart only from itself":       {[]string{webOn("a1", "")}, apart(toWeb + ", matchLabelKeys: [pod-template-hash]"), "a1 a2 b1 x"},
		"the first pod meets its own affinity":           {nil, with(toWeb), "a1 a2 b1"},
		"the second does not":                            {[]string{webOn("b1", "")}, with(toWeb), "b1"},
		"a selector is not met by two pods together": {
			[]string{webOn("a1", ""), pod("front", "labels: {tier: front}", "nodeName: a1")}, with("topologyKey: zone, labelSelector: {matchLabels: {app: web, tier: front}}"), "",
		},

		"a spread fills the emptiest":         {[]string{webOn("a1", "")}, spread(""), "b1"},
		"a tainted zone counts as empty":      {[]string{tainted, webOn("a1", ""), webOn("b1", "")}, spread(""), ""},
		"unless taints are honoured":          {[]string{tainted, webOn("a1", ""), webOn("b1", "")}, spread("nodeTaintsPolicy: Honor"), "a1 a2 b1"},
		"minDomains supposes an empty one":    {[]string{webOn("a1", ""), webOn("b1", "")}, spread("minDomains: 3"), ""},
		"a terminating pod is not counted":    {[]string{webOn("a1", ", deletionTimestamp: now")}, spread(""), "a1 a2 b1"},
		"nor is one on a node that is passed": {[]string{webOn("a2", "")}, spread("") + ", " + on("{matchExpressions: [{key: old, operator: DoesNotExist}]}"), "a1 b1"},

		"a cordon can be tolerated": {[]string{node("c1", "", "unschedulable: true"), node("c2", "", "taints: [{key: k, effect: NoSchedule}]")},
			"tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]", "a1 a2 b1 c1 x"},
		"host ports clash by address and protocol": {
			[]string{
				pod("all", "", "nodeName: a1, hostNetwork: true, containers: [{ports: [{containerPort: 53}]}]"),
				pod("udp", "", "nodeName: a2, containers: [{ports: [{hostPort: 53, protocol: UDP}]}]"),
				pod("other", "", "nodeName: b1, containers: [{ports: [{hostPort: 53, hostIP: 127.0.0.2}]}]"),
			},
			"containers: [{ports: [{hostPort: 53, hostIP: 127.0.0.1}]}]", "a2 b1 x",
		},
		"a nodeName passes a cordon, NoSchedule and other pods' rules": {
			[]string{node("c1", "zone: c", "unschedulable: true, taints: [{key: k, effect: NoSchedule}]"), pod("shy", web, "nodeName: c1, "+apart(toWeb))},
			"nodeName: c1, " + apart(toWeb) + ", " + spread("minDomains: 9"), "c1",
		},
		"but not NoExecute":              {[]string{tainted}, "nodeName: c1", ""},
		"nor a nodeSelector":             {nil, "nodeName: a1, nodeSelector: {zone: b}", ""},
		"a node takes only so many pods": {[]string{pod("p", "", "nodeName: x"), pod("q", "", "nodeName: x"), pod("r", "", "nodeName: x")}, "", "a1 a2 b1"},
		"an init container runs beside earlier sidecars, with the overhead": {
			[]string{pod("p", "", "nodeName: a1, containers: [{"+cpu("501m")+"}]"), pod("q", "", "nodeName: a2, containers: [{"+cpu("0.5")+"}]")},
			"overhead: {cpu: 500m}, containers: [{" + cpu("1") + "}], initContainers: [{restartPolicy: Always, " + cpu("1") + "}, {" + cpu("2") + "}, {restartPolicy: Always, " + cpu("0.5") + "}]", "a2 b1 x",
		},
	} {
		x, err := Cluster{read(t, kube.Dump, slices.Concat(nodes, c.dump)...), []*kube.Objects{read(t, kube.Manifest, workload("Deployment", 1, c.spec))}}.Explain(Question{All: true})
		var fit []string
		for _, n := range x.Nodes {
			if n.Feasible {
				fit = append(fit, n.Node)
			}
		}
		if slices.Sort(fit); err != nil || strings.Join(fit, " ") != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, fit, err, c.want)
		}
	}
}

func TestAPlanRereadsTheRulesAsPodsAreBound(t *testing.T) {
	for spec, want := range map[string]string{
		with(toWeb):  "a1 a1 a1 a2 a2 a2",
		apart(toWeb): "a1 b1 x x x",
		spread(""):   "a1 b1 a1 b1 a1 b1 a2",
	} {
		plan, err := Cluster{read(t, kube.Dump, nodes...), []*kube.Objects{read(t, kube.Manifest, workload("StatefulSet", 9, spec))}}.Plan(nil, fleet.WhatIf{})
		var got []string
		for _, p := range plan.Placements {
			got = append(got, p.Node)
		}
		if err != nil || strings.Join(got, " ") != want || len(got)+len(plan.Unplaced) != 9 {
			t.Errorf("%s: got %q and %v, want %s", spec, got, err, want)
		}
	}
}

func TestWhatIsNotExactIsNamed(t *testing.T) {
	for spec, want := range map[string]string{
		"volumes: [{configMap: {}}, {emptyDir: {}}]": "",
		"volumes: [{ephemeral: {}}]":                 "new has persistent volumes",
		"resourceClaims: [{name: gpu}]":              "new has resource claims",
		"schedulerName: volcano":                     `new asks for the scheduler "volcano"`,
		"runtimeClassName: kata":                     `new has the runtime class "kata"`,

		"containers: [{resources: {limits: {gpu: 1}}}]":                                                   `new asks for "gpu", which Kubernetes would refuse`,
		"containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]":                                        "if a DRA driver provides it",
		"priorityClassName: high, containers: [{" + cpu("9") + "}]":                                       "new may outrank running pods",
		"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}":      "new has preferences, whose weights",
		"topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]": "new has a ScheduleAnyway spread",
		apart(toWeb + ", namespaceSelector: {matchLabels: {team: red}}"):                                  "new picks namespaces by labels that the file lacks",
		apart("labelSelector: {}, topologyKey: zoen"):                                                     `new keeps apart by "zoen", which no node has`,
	} {
		c := Cluster{read(t, kube.Dump, slices.Concat(nodes, []string{system})...), []*kube.Objects{read(t, kube.Manifest, workload("Job", 1, spec))}}
		x, _ := c.Explain(Question{})
		plan, _ := c.Plan(nil, fleet.WhatIf{})
		for _, said := range [][]string{x.Notes, slices.DeleteFunc(plan.Warnings, func(w string) bool { return w == scoringNote })} {
			if text := strings.Join(said, "\n"); !strings.Contains(text, want) || want == "" && text != "" {
				t.Errorf("%s: got %q, want %q", spec, said, want)
			}
		}
	}
}

func TestAFailureNamesThePodThatRepels(t *testing.T) {
	x, err := cluster(t, []string{pod("shy", "", "nodeName: a1, "+apart(toWeb))}, workload("Deployment", 1, "")).Explain(Question{Nodes: []string{"a2"}})
	want := "a running pod's podAntiAffinity to app=web per zone: zone a runs shy"
	if err != nil || !slices.Equal(x.Nodes[0].Failures, []string{want}) {
		t.Errorf("got %+v and %v", x.Nodes, err)
	}
}
