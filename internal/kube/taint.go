package kube

import (
	"fmt"
	"slices"
	"strconv"
)

// The taints by which Kubernetes says that a node is cordoned or down.
const (
	CordonTaint      = "node.kubernetes.io/unschedulable"
	notReadyTaint    = "node.kubernetes.io/not-ready"
	unreachableTaint = "node.kubernetes.io/unreachable"
)

// The effects of a taint.
const (
	NoSchedule       = "NoSchedule"
	noExecute        = "NoExecute"
	preferNoSchedule = "PreferNoSchedule"
)

// Taint keeps off a node the pods that do not tolerate it.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// Toleration tolerates exactly t.
func (t Taint) Toleration() Toleration {
	return Toleration{Key: t.Key, Value: t.Value, Effect: t.Effect}
}

// IsHard reports whether t is more than a preference.
func (t Taint) IsHard() bool { return t.Effect != preferNoSchedule }

// IsState reports whether Berth has a state of nodes for the taint.
func (t Taint) IsState() bool {
	return t.IsHard() && (t.Key == CordonTaint || t.Key == notReadyTaint || t.Key == unreachableTaint)
}

func checkEffect(effect string) error {
	if effect != NoSchedule && effect != noExecute && effect != preferNoSchedule {
		return fmt.Errorf("%q is not an effect; use NoSchedule, PreferNoSchedule or NoExecute", effect)
	}
	return nil
}

// Toleration lets a pod ignore the taints that it matches.
type Toleration struct {
	_        struct{} `also:"tolerationSeconds"`
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Value    string   `json:"value"`
	Effect   string   `json:"effect"`
}

func (t Toleration) check() error {
	switch {
	case !slices.Contains([]string{"", "Equal", "Exists", "Gt", "Lt"}, t.Operator):
		return fmt.Errorf("%q is not an operator; use Equal or Exists", t.Operator)
	case t.Effect != "":
		return checkEffect(t.Effect)
	}
	return nil
}

func (t Toleration) tolerates(x Taint) bool {
	if t.Effect != "" && t.Effect != x.Effect || t.Key != "" && t.Key != x.Key {
		return false
	}
	switch t.Operator {
	case "Exists":
		return true
	case "Gt", "Lt":
		own, isWhole := plainInteger(x.Value)
		bound, isBound := plainInteger(t.Value)
		return isWhole && isBound && (t.Operator == "Gt" && own > bound || t.Operator == "Lt" && own < bound)
	}
	return t.Value == x.Value
}

func plainInteger(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}

// Tolerations are those of one pod.
type Tolerations []Toleration

// Tolerate reports whether any of the list matches x.
func (list Tolerations) Tolerate(x Taint) bool {
	return slices.ContainsFunc(list, func(t Toleration) bool { return t.tolerates(x) })
}

// RepelledBy reports whether n has a hard taint that the list does not tolerate.
func (list Tolerations) RepelledBy(n *Node) bool {
	return slices.ContainsFunc(n.Taints, func(x Taint) bool { return x.IsHard() && !list.Tolerate(x) })
}

// withDefaults adds the two that the API server gives every pod.
func (list Tolerations) withDefaults() Tolerations {
	for _, key := range []string{notReadyTaint, unreachableTaint} {
		stated := slices.ContainsFunc(list, func(t Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == noExecute || t.Effect == "")
		})
		if !stated {
			list = append(slices.Clip(list), Toleration{Key: key, Operator: "Exists", Effect: noExecute})
		}
	}
	return list
}
