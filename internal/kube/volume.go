package kube

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
)

const (
	volumesCaveat     = "has persistent volumes, which are not checked: they may tie it to fewer nodes"
	noClaimsCaveat    = volumesCaveat + "; to check them, add pv,pvc to the kubectl command"
	unboundCaveat     = "has a claim with no volume in the dump, which is not checked: the volume that it gets may tie it to fewer nodes"
	singleUserCaveat  = "has a ReadWriteOncePod claim, and whether another pod uses it is not checked"
	zoneListSeparator = "__"
)

// claim is a PersistentVolumeClaim.
type claim struct {
	// volume is "" until the claim is bound.
	volume     string
	singleUser bool
}

// tie is the nodes from which a volume can be reached: those that pass any of its terms, or all if it has none.
type tie []affinity.Selector

func (t tie) allows(n *Node) bool {
	return len(t) == 0 || slices.ContainsFunc(t, func(s affinity.Selector) bool { return holds(s, n.label) })
}

func (o *Objects) addClaim(x *claimObject) error {
	o.claims[title(x.Metadata.namespace(), x.Metadata.Name)] = claim{x.Spec.VolumeName, slices.Contains(x.Spec.AccessModes, "ReadWriteOncePod")}
	return nil
}

func (o *Objects) addVolume(x *volumeObject) error {
	var terms tie
	for _, term := range x.Spec.NodeAffinity.Required.Terms {
		selector, err := term.selector()
		if err != nil {
			return fmt.Errorf("spec.nodeAffinity: %w", err)
		}
		terms = append(terms, selector)
	}
	if zones := x.zones(); terms == nil && zones != nil {
		terms = tie{zones}
	}
	o.volumes[x.Metadata.Name] = terms
	return nil
}

// zones reads the labels by which a volume older than node affinity says where it is.
func (x *volumeObject) zones() (s affinity.Selector) {
	for _, level := range []string{"region", "zone"} {
		for _, prefix := range []string{"topology.kubernetes.io/", "failure-domain.beta.kubernetes.io/"} {
			if list, has := x.Metadata.Labels[prefix+level]; has {
				s = appendNew(s, is("topology.kubernetes.io/"+level, strings.Split(list, zoneListSeparator)...))
			}
		}
	}
	return s
}

// claimNames are those of the claims that the pod mounts, in its namespace.
func (s *podSpec) claimNames() (names []string) {
	for _, v := range s.Volumes {
		if v.PersistentVolumeClaim != nil {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// addVolumes keeps p to the nodes that its bound volumes can be reached from, and returns their ties.
func (f *Fleet) addVolumes(j *Job, p *Pod) (ties []tie) {
	for _, name := range p.claims {
		c := f.claims[title(p.namespace, name)]
		t, bound := f.volumes[c.volume]
		switch {
		case len(f.claims) == 0 || c.volume != "" && len(f.volumes) == 0:
			j.caveat(noClaimsCaveat)
		case !bound:
			j.caveat(unboundCaveat)
		case len(t) > 0:
			ties = append(ties, t)
			f.addTie(j, name, t)
		}
		if c.singleUser {
			j.caveat(singleUserCaveat)
		}
	}
	return ties
}

// addTie uses not-on rules, as a job has only one set of ORed terms and the pod's node affinity takes it.
func (f *Fleet) addTie(j *Job, claim string, t tie) {
	var places []string
	for _, term := range t {
		places = append(places, term.String())
	}
	text := fmt.Sprintf("the volume of %s, at %s", claim, strings.Join(places, " or "))
	phrase := placement.Phrase{Text: text, Failure: "it cannot reach " + text}
	if len(t) == 1 && !slices.ContainsFunc(t[0], func(o affinity.Operator) bool { return o.Op != affinity.In }) {
		for _, o := range t[0] {
			j.keepOff(affinity.Operator{Op: affinity.NoneOf, Key: o.Key, Values: o.Values}, phrase)
		}
		return
	}
	// Any other tie has no short negation, so its nodes are listed.
	others := affinity.Operator{Op: affinity.NoneOf, Key: fleet.NodeID}
	for _, n := range f.nodes {
		if t.allows(n) {
			others.Values = append(others.Values, n.Name)
		}
	}
	j.keepOff(others, phrase)
}
