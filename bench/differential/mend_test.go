package differential

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/kube"
	kubeplan "github.com/berth/berth/internal/kube/plan"
)

var (
	tolerateStep = regexp.MustCompile(`^tolerate ([^=:]+)=?(.*):(\w+)$`)
	nodeStep     = regexp.MustCompile(`^(uncordon|bring) (\S+)`)
	dropStep     = regexp.MustCompile(`^drop '(podAffinity|podAntiAffinity|spread) .* (?:per|over) ([^ ']+)`)
	honorStep    = regexp.MustCompile(`^set nodeTaintsPolicy: Honor in (?:each spread|the spread over ([^,]+)),`)
	endStep      = regexp.MustCompile(`(?:^end|,) (\S+) on `)
)

// dropOne fails unless the key tells which rule is meant.
func dropOne[T any](rules *[]T, meant func(T) bool) bool {
	before := len(*rules)
	*rules = slices.DeleteFunc(*rules, meant)
	return len(*rules) == before-1
}

// follow does one step of a mend as its reader would, and reports whether it knew how.
func follow(step string, c *cluster, pod *v1.Pod) bool {
	if m := tolerateStep.FindStringSubmatch(step); m != nil {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: m[1], Value: m[2], Effect: v1.TaintEffect(m[3])})
		return true
	}
	if m := nodeStep.FindStringSubmatch(step); m != nil {
		at := slices.IndexFunc(c.nodes, func(n *v1.Node) bool { return n.Name == m[2] })
		if c.nodes[at] = c.nodes[at].DeepCopy(); m[1] == "uncordon" {
			c.nodes[at].Spec.Unschedulable = false
		} else {
			c.nodes[at].Status.Conditions[0].Status = v1.ConditionTrue
		}
		return true
	}
	if m := honorStep.FindStringSubmatch(step); m != nil {
		changed := 0
		for i := range pod.Spec.TopologySpreadConstraints {
			if s := &pod.Spec.TopologySpreadConstraints[i]; m[1] == "" || s.TopologyKey == m[1] {
				s.NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
				changed++
			}
		}
		return m[1] == "" || changed == 1
	}
	if m := dropStep.FindStringSubmatch(step); m != nil {
		key, a := m[2], pod.Spec.Affinity
		meant := func(t v1.PodAffinityTerm) bool { return t.TopologyKey == key }
		switch m[1] {
		case "podAffinity":
			return dropOne(&a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, meant)
		case "podAntiAffinity":
			return dropOne(&a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, meant)
		}
		return dropOne(&pod.Spec.TopologySpreadConstraints, func(s v1.TopologySpreadConstraint) bool { return s.TopologyKey == key })
	}
	for _, m := range endStep.FindAllStringSubmatch(step, -1) {
		c.pods = slices.DeleteFunc(c.pods, func(p *v1.Pod) bool { return title(p) == m[1] })
	}
	return strings.HasPrefix(step, "end ")
}

func TestAMendWorksInKubernetes(t *testing.T) {
	o, followed := newOracle(t), 0
	for seed := range *seeds {
		d := dice{rand.New(rand.NewPCG(seed, 3))}
		c := d.cluster()
		dump := read(t, d, kube.Dump, c.items(true)...)
		for range 8 {
			pod := d.pod("new", 40)
			x, err := kubeplan.Cluster{Dump: dump, Manifests: []*kube.Objects{read(t, d, kube.Manifest, pod)}}.Explain(kubeplan.Question{})
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range x.Mends {
				after, mended := &cluster{c.namespaces, slices.Clone(c.nodes), slices.Clone(c.pods)}, pod.DeepCopy()
				if slices.ContainsFunc(slices.Compact(strings.Split(m.Text, " and ")), func(step string) bool { return !follow(step, after, mended) }) {
					continue
				}
				followed++
				if verdict := o.verdicts(t, after, stored(mended))[m.Node]; verdict != "" {
					t.Errorf("seed %d: after %q, %s is %s", seed, m.Text, m.Node, verdict)
				}
			}
		}
	}
	if t.Logf("%d mends were followed, and each is enough", followed); followed == 0 {
		t.Error("no mend was followed")
	}
}
