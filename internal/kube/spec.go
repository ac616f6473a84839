package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// Spec is a pod's spec, validated and cut down to what bears on scheduling. Equal
// pods share one, which is found by the digest of its JSON, so every field must be exported.
type Spec struct {
	// Request is what the pod needs to be placed, and Held what it takes where it
	// is bound. They differ only during a resize.
	Request, Held job.Resources
	Ports         []HostPort
	NodeRules
	Affinity, AntiAffinity []AffinityTerm
	Spreads                []Spread
	Preferences            []affinity.Rule

	// Gates and Suspended keep the pod from the scheduler.
	Gates     []string
	Suspended bool

	Priority int32
	// MayPreempt is set unless the pod is known to preempt no other.
	MayPreempt, PriorityUnknown bool
	// Caveats complete "the pod ...".
	Caveats []string
}

// NodeRules is what decides the nodes that a pod could ever use.
type NodeRules struct {
	NodeName     string
	NodeSelector affinity.Selector
	// Terms are ORed. With none, any node passes.
	Terms       []affinity.Selector
	Tolerations Tolerations
}

// HostPort is a port that a pod takes on its node. Label is as in "host port 80/TCP".
type HostPort struct{ Label, Address string }

// AffinityTerm is a term of pod affinity or anti-affinity.
type AffinityTerm struct {
	Match       affinity.Selector
	TopologyKey string
	Namespaces  []string
	// ByLabel says that the namespaces which match NamespaceLabels count too.
	ByLabel         bool
	NamespaceLabels affinity.Selector
}

// IsLocal reports whether the term covers just its pod's namespace.
func (n *AffinityTerm) IsLocal() bool { return !n.ByLabel && len(n.Namespaces) == 0 }

// Spread is a topology spread constraint. It is a preference if MaxSkew is 0.
type Spread struct {
	Match               affinity.Selector
	MaxSkew, MinDomains int
	SpreadPolicy
}

// SpreadPolicy says which nodes count in a spread.
type SpreadPolicy struct {
	TopologyKey                 string
	IgnoreAffinity, HonorTaints bool
}

// Selects reports whether n passes the nodeSelector and the node affinity.
func (r *NodeRules) Selects(n *Node) bool {
	return Matches(r.NodeSelector, n.label) && VolumeAffinity(r.Terms).Allows(n)
}

// HardSpreadKeys are the topology keys of the spreads that are more than preferences.
func (spec *Spec) HardSpreadKeys() (keys []string) {
	for _, s := range spec.Spreads {
		if s.MaxSkew > 0 {
			keys = append(keys, s.TopologyKey)
		}
	}
	return keys
}

func (s *podSpec) schedulingSpec(own Labels) (*Spec, error) {
	request := s.request()
	spec := &Spec{
		Request:         request,
		Held:            request,
		Ports:           s.hostPorts(),
		NodeRules:       NodeRules{NodeSelector: equalities(s.NodeSelector), Tolerations: Tolerations(s.Tolerations).withDefaults()},
		MayPreempt:      s.PreemptionPolicy != "Never",
		PriorityUnknown: s.Priority == nil && s.PriorityClassName != "",
		Caveats:         s.caveats(),
	}
	if s.Priority != nil {
		spec.Priority = int32(*s.Priority)
	}
	for _, gate := range s.SchedulingGates {
		spec.Gates = append(spec.Gates, gate.Name)
	}
	for i, t := range s.Tolerations {
		if err := t.check(); err != nil {
			return nil, fmt.Errorf("tolerations[%d]: %w", i, err)
		}
	}
	for i, c := range s.TopologySpreadConstraints {
		if err := spec.addSpread(c, own); err != nil {
			return nil, fmt.Errorf("topologySpreadConstraints[%d]: %w", i, err)
		}
	}
	var err error
	if err = spec.addNodeAffinity(s.Affinity.NodeAffinity); err != nil {
		return nil, fmt.Errorf("affinity.nodeAffinity: %w", err)
	}
	spec.Affinity, err = spec.podAffinity(s.Affinity.PodAffinity, affinity.Preferred, own)
	if err != nil {
		return nil, fmt.Errorf("affinity.podAffinity: %w", err)
	}
	spec.AntiAffinity, err = spec.podAffinity(s.Affinity.PodAntiAffinity, affinity.PreferredAnti, own)
	if err != nil {
		return nil, fmt.Errorf("affinity.podAntiAffinity: %w", err)
	}
	return spec, nil
}

// dropLabelKeys is for a stored pod. The API server merged those keys into its
// terms when it was made, and the pod's labels may have changed since.
func (s *podSpec) dropLabelKeys() {
	for _, terms := range [...][]podTerm{s.Affinity.PodAffinity.Required, s.Affinity.PodAntiAffinity.Required} {
		for i := range terms {
			terms[i].MatchLabelKeys, terms[i].MismatchLabelKeys = nil, nil
		}
	}
}

// AnyAddress is that of a host port which is taken on every address of its node.
const AnyAddress = "0.0.0.0"

func (s *podSpec) hostPorts() (ports []HostPort) {
	sidecars := slices.DeleteFunc(slices.Clone(s.InitContainers), func(c container) bool { return !c.isSidecar() })
	for _, c := range append(sidecars, s.Containers...) {
		for _, p := range c.Ports {
			if s.HostNetwork {
				p.HostPort = cmp.Or(p.HostPort, p.ContainerPort)
			}
			if p.HostPort > 0 {
				ports = append(ports, HostPort{fmt.Sprintf("host port %d/%s", p.HostPort, cmp.Or(p.Protocol, "TCP")), cmp.Or(p.HostIP, AnyAddress)})
			}
		}
	}
	return ports
}

func heaviestFirst(terms []weightedTerm) []weightedTerm {
	return slices.SortedStableFunc(slices.Values(terms), func(a, b weightedTerm) int { return cmp.Compare(b.Weight, a.Weight) })
}

func (spec *Spec) addNodeAffinity(a nodeAffinity) error {
	if a.Required != nil {
		if len(a.Required.Terms) == 0 {
			return errors.New("there are no nodeSelectorTerms; list one, or drop the requirement")
		}
		for _, term := range a.Required.Terms {
			selector, err := term.selector()
			if err != nil {
				return err
			}
			spec.Terms = append(spec.Terms, selector)
		}
	}
	for _, term := range heaviestFirst(a.Preferred) {
		selector, err := term.Preference.selector()
		if err != nil {
			return err
		}
		spec.Preferences = append(spec.Preferences, affinity.Rule{Kind: affinity.Resource, Type: affinity.Preferred, Selector: selector})
	}
	return nil
}

var errNoTopologyKey = errors.New("there is no topologyKey; give one, such as kubernetes.io/hostname")

func (t podTerm) affinityTerm(own Labels) (n AffinityTerm, err error) {
	if t.TopologyKey == "" {
		return n, errNoTopologyKey
	}
	n = AffinityTerm{TopologyKey: escapeKey(t.TopologyKey), Namespaces: t.Namespaces, ByLabel: t.NamespaceSelector != nil}
	n.Match, err = t.LabelSelector.selector(own, t.MatchLabelKeys, t.MismatchLabelKeys)
	if err == nil && n.ByLabel {
		n.NamespaceLabels, err = t.NamespaceSelector.selector(nil, nil, nil)
	}
	return n, err
}

// podAffinity returns the required terms, and adds the others to n's preferences.
func (spec *Spec) podAffinity(a podAffinity, preferred affinity.Type, own Labels) (required []AffinityTerm, _ error) {
	for _, term := range a.Required {
		found, err := term.affinityTerm(own)
		if err != nil {
			return nil, err
		}
		required = append(required, found)
	}
	for _, term := range heaviestFirst(a.Preferred) {
		found, err := term.Term.affinityTerm(own)
		if err != nil {
			return nil, err
		}
		if len(found.Match) > 0 {
			spec.Preferences = append(spec.Preferences, affinity.Rule{Kind: affinity.Instance, Type: preferred, Selector: found.Match, Scope: found.TopologyKey})
		}
	}
	return required, nil
}

func (spec *Spec) addSpread(c spreadConstraint, own Labels) error {
	match, err := c.LabelSelector.selector(own, c.MatchLabelKeys, nil)
	known := func(policy string) bool { return policy == "" || policy == "Honor" || policy == "Ignore" }
	switch {
	case err != nil:
		return err
	case c.TopologyKey == "":
		return errNoTopologyKey
	case c.MaxSkew < 1:
		return errors.New("maxSkew must be 1 or more")
	case !known(c.NodeAffinityPolicy) || !known(c.NodeTaintsPolicy):
		return errors.New("nodeAffinityPolicy and nodeTaintsPolicy take Honor or Ignore")
	case c.WhenUnsatisfiable == "ScheduleAnyway":
		c.MaxSkew = 0
	case c.WhenUnsatisfiable != "DoNotSchedule" && c.WhenUnsatisfiable != "":
		return fmt.Errorf("whenUnsatisfiable: %q is neither DoNotSchedule nor ScheduleAnyway", c.WhenUnsatisfiable)
	}
	if len(match) == 0 {
		match = affinity.Selector{NoPod} // here, unlike in affinity, an empty selector counts nothing
	}
	spec.Spreads = append(spec.Spreads, Spread{
		Match:      match,
		MaxSkew:    int(c.MaxSkew),
		MinDomains: int(c.MinDomains),
		SpreadPolicy: SpreadPolicy{
			TopologyKey:    escapeKey(c.TopologyKey),
			IgnoreAffinity: c.NodeAffinityPolicy == "Ignore",
			HonorTaints:    c.NodeTaintsPolicy == "Honor",
		},
	})
	return nil
}
