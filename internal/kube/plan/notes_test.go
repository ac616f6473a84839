package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
)

func cluster(t *testing.T, dump []string, manifest ...string) Cluster {
	t.Helper()
	c := Cluster{Dump: read(t, kube.Dump, slices.Concat(nodes, dump)...)}
	if manifest != nil {
		c.Manifests = append(c.Manifests, read(t, kube.Manifest, manifest...))
	}
	return c
}

func TestWhatTheFilesLeaveOpenIsNamed(t *testing.T) {
	const elsewhere = `new names no namespace and is taken to be in "default"`
	plain, fpga := workload("Deployment", 1, ""), "containers: [{resources: {limits: {example.com/fpga: 1}}}]"
	inShop := func(metadata, spec string) []string {
		return []string{system, pod("p", "namespace: shop, "+metadata, "nodeName: a1, "+spec)}
	}
	withFPGA := strings.Replace(node("f", "", ""), "pods:", "example.com/fpga: 1, pods:", 1)
	for name, c := range map[string]struct {
		dump           []string
		manifest, want string
	}{
		"only nodes":     {nil, plain, "every node is taken as empty"},
		"no -A":          {inShop("", "")[1:], plain, `only the pods of the namespace "shop"`},
		"a whole dump":   {inShop(web, ""), plain, ""},
		"a nomination":   {[]string{system, "{kind: Pod, metadata: {name: p}, status: {nominatedNodeName: a1}}"}, plain, "p is nominated"},
		"a finished Job": {[]string{system}, strings.Replace(workload("Job", 1, ""), "spec:", "status: {conditions: [{type: Complete, status: 'True'}]}, spec:", 1), "new is finished"},

		"its own pods elsewhere":   {inShop("ownerReferences: [{kind: Deployment, name: new}]", ""), plain, elsewhere},
		"its rule's pods":          {inShop(web, ""), workload("Deployment", 1, apart(toWeb)), elsewhere},
		"its spread's pods":        {inShop(web, ""), workload("Deployment", 1, spread("")), elsewhere},
		"another's rule":           {inShop("", apart(toWeb)), plain, elsewhere},
		"a namespace that is said": {inShop(web, ""), pod("new", "namespace: default", apart(toWeb)), ""},

		"a device that nodes list":      {[]string{system, withFPGA}, pod("new", "", fpga), ""},
		"one held where none is listed": {append(inShop("", fpga), withFPGA), pod("new", "", fpga), "DRA driver"},
	} {
		asked := cluster(t, c.dump, c.manifest)
		x, _ := asked.Explain(Question{})
		plan, _ := asked.Plan(nil, fleet.WhatIf{})
		for _, said := range [][]string{x.Notes, slices.DeleteFunc(plan.Warnings, func(w string) bool { return w == scoringNote })} {
			if text := strings.Join(said, "\n"); !strings.Contains(text, c.want) || c.want == "" && text != "" {
				t.Errorf("%s: got %q, want %q", name, said, c.want)
			}
		}
	}
}

func TestOnlyACopiedPodLosesItsNodeName(t *testing.T) {
	for phase, want := range map[string]int{"Pending": 1, "Running": len(nodes)} {
		x, err := cluster(t, nil, "{kind: Pod, metadata: {name: p}, spec: {containers: [{}], nodeName: b1}, status: {phase: "+phase+"}}").Explain(Question{})
		if err != nil || feasibleNodes(x) != want {
			t.Errorf("%s: got %q and %v, want %d nodes", phase, x.Summary, err, want)
		}
	}
}

func TestALostZoneMayStillCountInASpread(t *testing.T) {
	for _, c := range []struct {
		without, spec string
		warned        bool
	}{
		{"zone=b", spread(""), true},
		{"NODE_ID=a1", spread(""), false},
		{"zone=b", spread("nodeTaintsPolicy: Honor"), false},
		{"zone=b", spread("") + ", nodeSelector: {zone: a}", false},
	} {
		plan, err := cluster(t, nil, workload("Deployment", 2, c.spec)).Plan(nil, fleet.WhatIf{Without: []string{c.without}})
		if err != nil || len(plan.Placements) != 2 || strings.Contains(strings.Join(plan.Warnings, ""), "taken as deleted") != c.warned {
			t.Errorf("%v: got %v and %v", c, plan, err)
		}
	}
}
