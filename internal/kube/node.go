package kube

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// defaultPodSlots is the kubelet's default limit on pods.
const defaultPodSlots = 110

// Node is a Kubernetes node.
type Node struct {
	Name        string
	Labels      map[string]string
	Taints      []Taint
	Allocatable job.Resources
}

func (o *nodeObject) allocatable() amounts {
	if o.Status.Allocatable == nil {
		return o.Status.Capacity
	}
	return o.Status.Allocatable
}

func (o *nodeObject) node() (*Node, error) {
	n := &Node{Name: o.Metadata.Name, Labels: map[string]string{}, Taints: o.Spec.Taints, Allocatable: o.allocatable().resources()}
	for key, value := range o.Metadata.Labels {
		n.Labels[escapeKey(key)] = value
	}
	for i, t := range n.Taints {
		if err := checkEffect(t.Effect); err != nil {
			return nil, fmt.Errorf("spec.taints[%d]: %w", i, err)
		}
	}
	// The scheduler sees a cordon or a failure as the taint that a controller adds within seconds.
	if o.Spec.Unschedulable {
		n.addTaint(CordonTaint)
	}
	for _, c := range o.Status.Conditions {
		if c.Type == "Ready" && c.Status == "Unknown" {
			n.addTaint(unreachableTaint)
		} else if c.Type == "Ready" && c.Status != "True" && c.Status != "true" {
			n.addTaint(notReadyTaint)
		}
	}
	return n, nil
}

func (n *Node) addTaint(key string) {
	t := Taint{Key: key, Effect: NoSchedule}
	if !slices.Contains(n.Taints, t) {
		n.Taints = append(n.Taints, t)
	}
}

func (n *Node) label(key string) (string, bool) {
	if key == fleet.NodeID {
		return n.Name, true
	}
	value, has := n.Labels[key]
	return value, has
}

// WithLabel returns a copy of n that has the label.
func (n *Node) WithLabel(key, value string) *Node {
	changed := *n
	changed.Labels = maps.Clone(n.Labels)
	changed.Labels[escapeKey(key)] = value
	return &changed
}

// State is how n stands to a pod: one that tolerates a cordon does not see it.
func (n *Node) State(list Tolerations) (down, cordoned bool) {
	for _, t := range n.Taints {
		if t.IsState() && !list.Tolerate(t) {
			down = down || t.Key != CordonTaint
			cordoned = cordoned || t.Key == CordonTaint
		}
	}
	return down, cordoned
}

// Plain is n with its labels, state and capacity, but not its taints or its limit on pods.
func (n *Node) Plain() fleet.Node {
	plain := fleet.Node{ID: n.Name, Resources: n.Allocatable, Attributes: make([]fleet.Attribute, 0, len(n.Labels))}
	plain.Resources.Named = maps.Clone(plain.Resources.Named)
	delete(plain.Resources.Named, PodSlot)
	plain.Down, plain.Cordoned = n.State(nil)
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		plain.Attributes = append(plain.Attributes, fleet.Attribute{Name: key, Value: n.Labels[key]})
	}
	return plain
}

// Dedication is the value of berth.dedicated that stands for n's first lasting taint, or "" if
// it has none. That is the taint's value if it names something, as in team=red; else its key.
func (n *Node) Dedication() string {
	for _, t := range n.Taints {
		switch {
		case !t.IsHard() || strings.HasPrefix(t.Key, "node.kubernetes.io/"): // those report a passing state
		case t.Value == "" || t.Value == "true" || t.Value == "present":
			return t.Key
		default:
			return t.Value
		}
	}
	return ""
}
