package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// needs is a pod's spec, checked and cut down to what bears on placing. Like
// pods share one, which is found by its JSON; so the fields are exported.
type needs struct {
	Request, Held job.Resources
	Ports         []hostPort
	reach
	With, Apart []neighbours
	Spreads     []spread
	Preferences []affinity.Rule

	// Gates and Suspended keep the pod from the scheduler.
	Gates     []string
	Suspended bool

	Priority int32
	// MayPreempt is set unless the pod is known to push no other out.
	MayPreempt, PriorityUnknown bool
	// Caveats complete "the pod ...".
	Caveats []string
}

// reach is what decides the nodes that a pod could ever use.
type reach struct {
	NodeName     string
	NodeSelector affinity.Selector
	// Terms are ORed. With none, any node passes.
	Terms       []affinity.Selector
	Tolerations tolerations
}

type hostPort struct{ Label, Address string }

func (p hostPort) mend() string { return "do without " + p.Label }

// neighbours is a term of pod affinity or anti-affinity.
type neighbours struct {
	Match      affinity.Selector
	Over       string
	Namespaces []string
	// ByLabel says that the namespaces which match NamespaceLabels count too.
	ByLabel         bool
	NamespaceLabels affinity.Selector
}

// isLocal reports whether the term covers just its pod's namespace.
func (n *neighbours) isLocal() bool { return !n.ByLabel && len(n.Namespaces) == 0 }

// spread is a preference if MaxSkew is 0.
type spread struct {
	Match               affinity.Selector
	MaxSkew, MinDomains int
	policy
}

// policy says which nodes count in a spread.
type policy struct {
	Over                        string
	IgnoreAffinity, HonorTaints bool
}

func (r *reach) selects(n *Node) bool {
	return holds(r.NodeSelector, n.label) && tie(r.Terms).allows(n)
}

func (s *podSpec) needs(own labels) (*needs, error) {
	n := &needs{Request: s.request(), Ports: s.hostPorts(), Caveats: s.caveats()}
	n.Held, n.NodeSelector, n.Tolerations = n.Request, equalities(s.NodeSelector), tolerations(s.Tolerations).withDefaults()
	n.MayPreempt, n.PriorityUnknown = s.PreemptionPolicy != "Never", s.Priority == nil && s.PriorityClassName != ""
	if s.Priority != nil {
		n.Priority = int32(*s.Priority)
	}
	for _, gate := range s.SchedulingGates {
		n.Gates = append(n.Gates, gate.Name)
	}
	for i, t := range s.Tolerations {
		if err := t.check(); err != nil {
			return nil, fmt.Errorf("tolerations[%d]: %w", i, err)
		}
	}
	for i, c := range s.TopologySpreadConstraints {
		if err := n.addSpread(c, own); err != nil {
			return nil, fmt.Errorf("topologySpreadConstraints[%d]: %w", i, err)
		}
	}
	var err error
	if err = n.addNodeAffinity(s.Affinity.NodeAffinity); err != nil {
		return nil, fmt.Errorf("affinity.nodeAffinity: %w", err)
	}
	if n.With, err = n.podAffinity(s.Affinity.PodAffinity, affinity.Preferred, own); err != nil {
		return nil, fmt.Errorf("affinity.podAffinity: %w", err)
	}
	if n.Apart, err = n.podAffinity(s.Affinity.PodAntiAffinity, affinity.PreferredAnti, own); err != nil {
		return nil, fmt.Errorf("affinity.podAntiAffinity: %w", err)
	}
	return n, nil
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

const anyAddress = "0.0.0.0"

func (s *podSpec) hostPorts() (ports []hostPort) {
	sidecars := slices.DeleteFunc(slices.Clone(s.InitContainers), func(c container) bool { return !c.isSidecar() })
	for _, c := range append(sidecars, s.Containers...) {
		for _, p := range c.Ports {
			if s.HostNetwork {
				p.HostPort = cmp.Or(p.HostPort, p.ContainerPort)
			}
			if p.HostPort > 0 {
				ports = append(ports, hostPort{fmt.Sprintf("host port %d/%s", p.HostPort, cmp.Or(p.Protocol, "TCP")), cmp.Or(p.HostIP, anyAddress)})
			}
		}
	}
	return ports
}

func heaviestFirst(terms []weightedTerm) []weightedTerm {
	return slices.SortedStableFunc(slices.Values(terms), func(a, b weightedTerm) int { return cmp.Compare(b.Weight, a.Weight) })
}

func (n *needs) addNodeAffinity(a nodeAffinity) error {
	if a.Required != nil {
		if len(a.Required.Terms) == 0 {
			return errors.New("there are no nodeSelectorTerms; list one, or drop the requirement")
		}
		for _, term := range a.Required.Terms {
			selector, err := term.selector()
			if err != nil {
				return err
			}
			n.Terms = append(n.Terms, selector)
		}
	}
	for _, term := range heaviestFirst(a.Preferred) {
		selector, err := term.Preference.selector()
		if err != nil {
			return err
		}
		n.Preferences = append(n.Preferences, affinity.Rule{Kind: affinity.Resource, Type: affinity.Preferred, Selector: selector})
	}
	return nil
}

var errNoTopologyKey = errors.New("there is no topologyKey; give one, such as kubernetes.io/hostname")

func (t podTerm) neighbours(own labels) (n neighbours, err error) {
	if t.TopologyKey == "" {
		return n, errNoTopologyKey
	}
	n = neighbours{Over: plainKey(t.TopologyKey), Namespaces: t.Namespaces, ByLabel: t.NamespaceSelector != nil}
	if n.Match, err = t.LabelSelector.selector(own, t.MatchLabelKeys, t.MismatchLabelKeys); err == nil && n.ByLabel {
		n.NamespaceLabels, err = t.NamespaceSelector.selector(nil, nil, nil)
	}
	return n, err
}

// podAffinity returns the required terms, and adds the others to n's preferences.
func (n *needs) podAffinity(a podAffinity, preferred affinity.Type, own labels) (required []neighbours, _ error) {
	for _, term := range a.Required {
		found, err := term.neighbours(own)
		if err != nil {
			return nil, err
		}
		required = append(required, found)
	}
	for _, term := range heaviestFirst(a.Preferred) {
		found, err := term.Term.neighbours(own)
		if err != nil {
			return nil, err
		}
		if len(found.Match) > 0 {
			n.Preferences = append(n.Preferences, affinity.Rule{Kind: affinity.Instance, Type: preferred, Selector: found.Match, Scope: found.Over})
		}
	}
	return required, nil
}

func (n *needs) addSpread(c spreadConstraint, own labels) error {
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
		match = affinity.Selector{noPod} // here, unlike in affinity, an empty selector counts nothing
	}
	n.Spreads = append(n.Spreads, spread{
		match, int(c.MaxSkew), int(c.MinDomains),
		policy{plainKey(c.TopologyKey), c.NodeAffinityPolicy == "Ignore", c.NodeTaintsPolicy == "Honor"},
	})
	return nil
}
