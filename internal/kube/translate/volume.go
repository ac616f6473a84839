package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
)

const (
	noClaimsCaveat  = kube.VolumesCaveat + "; to check them, add pv,pvc to the kubectl command"
	unboundCaveat   = "has a claim with no volume in the dump, which is not checked: the volume that it gets may tie it to fewer nodes"
	singlePodCaveat = "has a ReadWriteOncePod claim, and whether another pod uses it is not checked"
)

// addVolumes keeps p to the nodes that its bound volumes can be reached from, and returns those volumes.
func (f *Fleet) addVolumes(j *Job, p *kube.Pod) (volumes []kube.VolumeAffinity) {
	for _, name := range p.Claims {
		claim := f.claims[kube.Title(p.Namespace(), name)]
		volume, bound := f.volumes[claim.Volume]
		switch {
		case len(f.claims) == 0 || claim.Volume != "" && len(f.volumes) == 0:
			j.addCaveat(noClaimsCaveat)
		case !bound:
			j.addCaveat(unboundCaveat)
		case len(volume) > 0:
			volumes = append(volumes, volume)
			f.addVolume(j, name, volume)
		}
		if claim.SinglePod {
			j.addCaveat(singlePodCaveat)
		}
	}
	return volumes
}

// addVolume uses not-on rules, as a job has only one set of ORed terms and the pod's node affinity takes it.
func (f *Fleet) addVolume(j *Job, claim string, volume kube.VolumeAffinity) {
	var places []string
	for _, term := range volume {
		places = append(places, term.String())
	}
	text := fmt.Sprintf("the volume of %s, at %s", claim, strings.Join(places, " or "))
	phrase := placement.Phrase{Text: text, Failure: "it cannot reach " + text}

	onlyIn := !slices.ContainsFunc(volume[0], func(o affinity.Operator) bool { return o.Op != affinity.In })
	if len(volume) == 1 && onlyIn {
		for _, o := range volume[0] {
			j.keepTo(o.Key, o.Values, phrase)
		}
		return
	}
	// Any other affinity has no short negation, so its nodes are listed.
	var reachable []string
	for _, n := range f.nodes {
		if volume.Allows(n) {
			reachable = append(reachable, n.Name)
		}
	}
	j.keepTo(fleet.NodeID, reachable, phrase)
}
