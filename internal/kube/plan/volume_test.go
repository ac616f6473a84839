package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
)

// boundClaim is a claim, and its volume with those terms of node affinity.
func boundClaim(name, terms string) []string {
	return []string{
		fmt.Sprintf("{kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {volumeName: pv-%[1]s}}", name),
		fmt.Sprintf("{kind: PersistentVolume, metadata: {name: pv-%s}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [%s]}}}}", name, terms),
	}
}

func inZone(zone string) string {
	return "{matchExpressions: [{key: zone, operator: In, values: [" + zone + "]}]}"
}

const mountsData = "volumes: [{persistentVolumeClaim: {claimName: data}}]"

func TestAPodStaysWithItsVolume(t *testing.T) {
	running := pod("db", owned, "nodeName: a1, "+mountsData)
	labelled := []string{
		boundClaim("data", "")[0], "{kind: PersistentVolume, metadata: {name: pv-data, labels: {failure-domain.beta.kubernetes.io/zone: c__d}}}",
		node("d1", "topology.kubernetes.io/zone: d", ""),
	}
	for _, c := range []struct {
		volume        []string
		without, want string
	}{
		{boundClaim("data", inZone("a")), "NODE_ID=a1", "db@a2"},
		{boundClaim("data", inZone("a")), "zone=a", "!db -db@a1"},
		{boundClaim("data", inZone("a")+", {matchExpressions: [{key: zone, operator: DoesNotExist}]}"), "zone=a", "db@x"},
		{boundClaim("data", inZone("a")+", "+inZone("c")), "zone=a", "!db -db@a1"},
		{boundClaim("data", ""), "zone=a", "db@b1"},
		{labelled, "zone=a", "db@d1"},
	} {
		expectPlan(t, cluster(t, append(c.volume, running)), fleet.WhatIf{Without: []string{c.without}}, c.want)
	}
}

func TestEachPodOfAStatefulSetHasItsOwnVolume(t *testing.T) {
	set := func(spec string) string {
		return strings.Replace(workload("StatefulSet", 2, spec), "replicas", "volumeClaimTemplates: [{metadata: {name: data}}], replicas", 1)
	}
	expectPlan(t, cluster(t, slices.Concat(boundClaim("data-new-0", inZone("b")), boundClaim("data-new-1", inZone("a"))), set("")), fleet.WhatIf{}, "new@b1 new@a1")
	// A zone that the volume rules out still counts in the spread.
	bothInB := slices.Concat(boundClaim("data-new-0", inZone("b")), boundClaim("data-new-1", inZone("b")))
	expectPlan(t, cluster(t, bothInB, set(spread(""))), fleet.WhatIf{}, "new@b1 !new")
}

func TestAVolumeThatIsNotCheckedIsNamed(t *testing.T) {
	for want, dump := range map[string][]string{
		"add pv,pvc to the kubectl command": nil,
		"a claim with no volume":            boundClaim("other", ""),
		"":                                  boundClaim("data", inZone("a")),
	} {
		x, err := cluster(t, append(dump, system), pod("new", "", mountsData)).Explain(Question{})
		if notes := strings.Join(x.Notes, "\n"); err != nil || !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("got %q and %v, want %q", notes, err, want)
		}
	}
}
