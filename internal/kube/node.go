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
	labels      map[string]string
	taints      []taint
	allocatable job.Resources
}

func (o *nodeObject) allocatable() amounts {
	if o.Status.Allocatable == nil {
		return o.Status.Capacity
	}
	return o.Status.Allocatable
}

func (o *nodeObject) node() (*Node, error) {
	n := &Node{Name: o.Metadata.Name, labels: map[string]string{}, taints: o.Spec.Taints, allocatable: o.allocatable().resources()}
	for key, value := range o.Metadata.Labels {
		n.labels[plainKey(key)] = value
	}
	for i, t := range n.taints {
		if err := checkEffect(t.Effect); err != nil {
			return nil, fmt.Errorf("spec.taints[%d]: %w", i, err)
		}
	}
	// The scheduler sees a cordon or a failure as the taint that a controller adds within seconds.
	if o.Spec.Unschedulable {
		n.taint(cordonTaint)
	}
	for _, c := range o.Status.Conditions {
		if c.Type == "Ready" && c.Status == "Unknown" {
			n.taint(unreachableTaint)
		} else if c.Type == "Ready" && c.Status != "True" && c.Status != "true" {
			n.taint(notReadyTaint)
		}
	}
	return n, nil
}

func (n *Node) taint(key string) {
	if t := (taint{Key: key, Effect: noSchedule}); !slices.Contains(n.taints, t) {
		n.taints = append(n.taints, t)
	}
}

func (n *Node) label(key string) (string, bool) {
	if key == fleet.NodeID {
		return n.Name, true
	}
	value, has := n.labels[key]
	return value, has
}

// WithLabel returns a copy of n that has the label.
func (n *Node) WithLabel(key, value string) *Node {
	changed := *n
	changed.labels = maps.Clone(n.labels)
	changed.labels[plainKey(key)] = value
	return &changed
}

// state is how n stands to a pod: one that tolerates a cordon does not see it.
func (n *Node) state(list tolerations) (down, cordoned bool) {
	for _, t := range n.taints {
		if t.isState() && !list.cover(t) {
			down, cordoned = down || t.Key != cordonTaint, cordoned || t.Key == cordonTaint
		}
	}
	return down, cordoned
}

// Plain is n with its labels, state and capacity, but not its taints or its limit on pods.
func (n *Node) Plain() fleet.Node {
	plain := fleet.Node{ID: n.Name, Resources: n.allocatable, Attributes: make([]fleet.Attribute, 0, len(n.labels))}
	plain.Resources.Named = maps.Clone(plain.Resources.Named)
	delete(plain.Resources.Named, podSlot)
	plain.Down, plain.Cordoned = n.state(nil)
	for _, key := range slices.Sorted(maps.Keys(n.labels)) {
		plain.Attributes = append(plain.Attributes, fleet.Attribute{Name: key, Value: n.labels[key]})
	}
	return plain
}

// Dedication is the value of berth.dedicated that stands for n's first lasting taint, or "" if
// it has none. That is the taint's value if it names something, as in team=red; else its key.
func (n *Node) Dedication() string {
	for _, t := range n.taints {
		switch {
		case !t.isHard() || strings.HasPrefix(t.Key, "node.kubernetes.io/"): // those report a passing state
		case t.Value == "" || t.Value == "true" || t.Value == "present":
			return t.Key
		default:
			return t.Value
		}
	}
	return ""
}
