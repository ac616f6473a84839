package differential

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/kube"
	kubeplan "github.com/berth/berth/internal/kube/plan"
	kuberead "github.com/berth/berth/internal/kube/read"
	"github.com/berth/berth/report"
)

var seeds = flag.Uint64("seeds", 3000, "the number of clusters in each test")

// read goes through a file, in JSON or YAML, as kubectl would write it.
func read(t *testing.T, d dice, role kube.Role, items ...any) *kube.Objects {
	text, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	if err == nil && d.chance(10) {
		text, err = yaml.JSONToYAML(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	file, err := files.Read("file", bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	objects, err := kuberead.Objects(file, role)
	if err != nil || len(file.Notes) > 0 {
		t.Fatalf("%v %q\n%s", err, file.Notes, text)
	}
	return objects
}

func (c *cluster) items(withNamespaces bool) (items []any) {
	for _, n := range c.nodes {
		items = append(items, n)
	}
	for _, p := range c.pods {
		items = append(items, p)
	}
	for _, ns := range c.namespaces {
		if withNamespaces {
			items = append(items, ns)
		}
	}
	return items
}

func show(values ...any) string {
	text, _ := yaml.Marshal(values)
	return string(text)
}

func TestEachNodeGetsKubernetesVerdict(t *testing.T) {
	o, counts, total, warned := newOracle(t), map[string]int{}, 0, 0
	for seed := range *seeds {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		c, withNamespaces := d.cluster(), d.chance(90)
		dump := read(t, d, kube.Dump, c.items(withNamespaces)...)
		for range 8 {
			pod := d.pod("new", 30)
			x, err := kubeplan.Cluster{Dump: dump, Manifests: []*kube.Objects{read(t, d, kube.Manifest, pod)}}.Explain(kubeplan.Question{All: true})
			if err != nil || len(x.Nodes) != len(c.nodes) {
				t.Fatalf("seed %d: %v, with %d of %d nodes", seed, err, len(x.Nodes), len(c.nodes))
			}
			want := o.verdicts(t, c, stored(pod))
			for _, n := range x.Nodes {
				total++
				counts[want[n.Node]]++
				switch {
				case n.Feasible == (want[n.Node] == ""):
				case !withNamespaces && strings.Contains(strings.Join(x.Notes, ""), "picks namespaces by labels that the file lacks"):
					warned++
				default:
					t.Fatalf("seed %d: on %s Kubernetes says %q, and Berth %q\n%s", seed, n.Node, want[n.Node], n.Failures, show(pod, c.items(true)))
				}
			}
		}
	}
	t.Logf("%d verdicts, of which %d pass; %d differ, each with a warning that the dump lacks its namespaces", total, counts[""], warned)
	for _, verdict := range slices.Sorted(maps.Keys(counts))[1:] {
		t.Logf("%7d %s", counts[verdict], verdict)
	}
	// NodeName refuses nothing here: a pod that has one never meets the scheduler.
	if len(counts) != len(filters) || counts[""] < total/5 {
		t.Error("the clusters do not try every filter, or too few nodes pass")
	}
}

// replay binds each pod where the plan says, if Kubernetes would allow that, and
// checks that it has no node for what is left.
func replay(t *testing.T, o *oracle, c *cluster, plan report.Plan, podOf func(job string, index int) *v1.Pod) error {
	for _, p := range plan.Placements {
		pod := podOf(p.Job, p.Index)
		if verdict, known := o.verdicts(t, c, pod)[p.Node]; verdict != "" || !known {
			return fmt.Errorf("%s/%d on %s is %q", p.Job, p.Index, p.Node, verdict)
		}
		pod.Spec.NodeName = p.Node
		c.pods = append(c.pods, pod)
	}
	for _, u := range plan.Unplaced {
		for node, verdict := range o.verdicts(t, c, podOf(u.Job, u.Index)) {
			if verdict == "" {
				return fmt.Errorf("%s/%d fits %s, though %s", u.Job, u.Index, node, u.Reason)
			}
		}
	}
	return nil
}

func TestKubernetesAllowsEachStepOfAPlan(t *testing.T) {
	o, placed, unplaced := newOracle(t), 0, 0
	for seed := range *seeds {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		c := d.cluster()
		for _, p := range c.pods { // a pod with no controller would not be made again
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "owner"}}
		}
		question := kubeplan.Cluster{Dump: read(t, d, kube.Dump, c.items(true)...)}
		var whatIf fleet.WhatIf
		waiting := map[string]*v1.Pod{}
		if zone, has := c.nodes[0].Labels[v1.LabelTopologyZone]; has && d.chance(40) {
			whatIf.Without = []string{v1.LabelTopologyZone + "=" + zone}
			waiting = c.lose(zone)
		}
		expected := len(waiting)
		for _, name := range []string{"first", "second"} {
			pod, replicas := d.pod(name, 35), 1+d.Int32N(6)
			question.Manifests = append(question.Manifests, read(t, d, kube.Manifest, &appsv1.ReplicaSet{
				TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"}, ObjectMeta: pod.ObjectMeta,
				Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}},
			}))
			waiting[title(pod)], expected = stored(pod), expected+int(replicas)
		}
		plan, err := question.Plan(nil, whatIf)
		if got := len(plan.Placements) + len(plan.Unplaced); err != nil || got != expected {
			t.Fatalf("seed %d: %v, with %d of %d pods", seed, err, got, expected)
		}
		err = replay(t, o, c, plan, func(job string, index int) *v1.Pod {
			pod := waiting[job].DeepCopy()
			pod.UID = types.UID(fmt.Sprint(job, "/", index))
			return pod
		})
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, show(plan, waiting, c.items(true)))
		}
		placed, unplaced = placed+len(plan.Placements), unplaced+len(plan.Unplaced)
	}
	if t.Logf("%d placements are allowed, and %d pods that are left fit nowhere", placed, unplaced); placed == 0 || unplaced == 0 {
		t.Error("the plans do not try both outcomes")
	}
}

func title(p *v1.Pod) string { return strings.TrimPrefix(p.Namespace+"/"+p.Name, "default/") }

// lose takes a zone away, and returns the pods that its controllers would make again.
func (c *cluster) lose(zone string) map[string]*v1.Pod {
	gone, again := map[string]bool{}, map[string]*v1.Pod{}
	c.nodes = slices.DeleteFunc(c.nodes, func(n *v1.Node) bool {
		gone[n.Name] = n.Labels[v1.LabelTopologyZone] == zone
		return gone[n.Name]
	})
	c.pods = slices.DeleteFunc(c.pods, func(p *v1.Pod) bool {
		lost := gone[p.Spec.NodeName]
		if lost && p.DeletionTimestamp == nil && p.Status.Phase != v1.PodSucceeded && p.Status.Phase != v1.PodFailed {
			p.Spec.NodeName, p.Status = "", v1.PodStatus{}
			again[title(p)] = p
		}
		return lost
	})
	return again
}
