package kube

import (
	"fmt"
	"slices"
	"strconv"
)

// The taints by which Kubernetes says that a node is cordoned or down.
const (
	cordonTaint      = "node.kubernetes.io/unschedulable"
	notReadyTaint    = "node.kubernetes.io/not-ready"
	unreachableTaint = "node.kubernetes.io/unreachable"
)

const (
	noSchedule       = "NoSchedule"
	noExecute        = "NoExecute"
	preferNoSchedule = "PreferNoSchedule"
)

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

func (t taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// attribute is the name under which a node carries the taint.
func (t taint) attribute() string { return "(taint " + t.String() + ")" }

func (t taint) mend() string { return "tolerate " + t.String() }

func (t taint) toleration() toleration {
	return toleration{Key: t.Key, Value: t.Value, Effect: t.Effect}
}

func (t taint) isHard() bool { return t.Effect != preferNoSchedule }

// isState reports whether Berth has a state of nodes for the taint.
func (t taint) isState() bool {
	return t.isHard() && (t.Key == cordonTaint || t.Key == notReadyTaint || t.Key == unreachableTaint)
}

func checkEffect(effect string) error {
	if effect != noSchedule && effect != noExecute && effect != preferNoSchedule {
		return fmt.Errorf("%q is not an effect; use NoSchedule, PreferNoSchedule or NoExecute", effect)
	}
	return nil
}

type toleration struct {
	_        struct{} `also:"tolerationSeconds"`
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Value    string   `json:"value"`
	Effect   string   `json:"effect"`
}

func (t toleration) check() error {
	switch {
	case !slices.Contains([]string{"", "Equal", "Exists", "Gt", "Lt"}, t.Operator):
		return fmt.Errorf("%q is not an operator; use Equal or Exists", t.Operator)
	case t.Effect != "":
		return checkEffect(t.Effect)
	}
	return nil
}

func (t toleration) covers(x taint) bool {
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

type tolerations []toleration

func (list tolerations) cover(x taint) bool {
	return slices.ContainsFunc(list, func(t toleration) bool { return t.covers(x) })
}

// repelledBy reports whether n has a hard taint that the list does not cover.
func (list tolerations) repelledBy(n *Node) bool {
	return slices.ContainsFunc(n.taints, func(x taint) bool { return x.isHard() && !list.cover(x) })
}

// withDefaults adds the two that the API server gives every pod.
func (list tolerations) withDefaults() tolerations {
	for _, key := range []string{notReadyTaint, unreachableTaint} {
		if !slices.ContainsFunc(list, func(t toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == noExecute || t.Effect == "")
		}) {
			list = append(slices.Clip(list), toleration{Key: key, Operator: "Exists", Effect: noExecute})
		}
	}
	return list
}
