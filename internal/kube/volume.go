package kube

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
)

// VolumesCaveat is for a pod whose volumes Berth cannot follow.
const VolumesCaveat = "has persistent volumes, which are not checked: they may tie it to fewer nodes"

const zoneListSeparator = "__"

// Claim is a PersistentVolumeClaim.
type Claim struct {
	// Volume is "" until the claim is bound.
	Volume string
	// SinglePod is set for the access mode ReadWriteOncePod.
	SinglePod bool
}

// VolumeAffinity is the nodes from which a volume can be reached: those that pass any of its terms, or all if it has none.
type VolumeAffinity []affinity.Selector

// Allows reports whether the volume can be reached from n.
func (t VolumeAffinity) Allows(n *Node) bool {
	return len(t) == 0 || slices.ContainsFunc(t, func(s affinity.Selector) bool { return Matches(s, n.label) })
}

func (o *Objects) addClaim(x *claimObject) error {
	title := Title(x.Metadata.namespace(), x.Metadata.Name)
	o.Claims[title] = Claim{Volume: x.Spec.VolumeName, SinglePod: slices.Contains(x.Spec.AccessModes, "ReadWriteOncePod")}
	return nil
}

func (o *Objects) addVolume(x *volumeObject) error {
	var terms VolumeAffinity
	for _, term := range x.Spec.NodeAffinity.Required.Terms {
		selector, err := term.selector()
		if err != nil {
			return fmt.Errorf("spec.nodeAffinity: %w", err)
		}
		terms = append(terms, selector)
	}
	zones := x.zones()
	if terms == nil && zones != nil {
		terms = VolumeAffinity{zones}
	}
	o.Volumes[x.Metadata.Name] = terms
	return nil
}

// zones reads the labels by which a volume older than node affinity says where it is.
func (x *volumeObject) zones() (s affinity.Selector) {
	for _, level := range []string{"region", "zone"} {
		for _, prefix := range []string{"topology.kubernetes.io/", "failure-domain.beta.kubernetes.io/"} {
			list, has := x.Metadata.Labels[prefix+level]
			if has {
				s = AppendNew(s, In("topology.kubernetes.io/"+level, strings.Split(list, zoneListSeparator)...))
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
