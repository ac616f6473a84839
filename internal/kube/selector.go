package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// NamespaceLabel holds a pod's namespace, so that a selector can test it. No
// Kubernetes key has brackets, so it cannot clash with one.
const NamespaceLabel = "(namespace)"

// These operators match nothing.
var (
	NoPod  = affinity.Operator{Op: affinity.NotExists, Key: NamespaceLabel}
	noNode = affinity.Operator{Op: affinity.NotExists, Key: fleet.NodeID}
)

// escapeKey renames the keys that have a meaning in Berth and none in Kubernetes.
func escapeKey(key string) string {
	if key == fleet.NodeID || key == fleet.Dedicated || key == job.NameLabel {
		return key + " (label)"
	}
	return key
}

// In is the operator that holds if key has one of the values.
func In(key string, values ...string) affinity.Operator {
	return affinity.Operator{Op: affinity.In, Key: key, Values: values}
}

// Kubernetes' NotIn passes an absent key, so it is not Berth's NotIn.
var operators = map[string]affinity.Op{
	"In": affinity.In, "NotIn": affinity.NoneOf, "Exists": affinity.Exists, "DoesNotExist": affinity.NotExists,
	"Gt": affinity.GT, "Lt": affinity.LT,
}

func (r requirement) operator(ofNodes bool) (affinity.Operator, error) {
	o := affinity.Operator{Op: operators[r.Operator], Key: escapeKey(r.Key), Values: r.Values}
	compares := o.Op == affinity.GT || o.Op == affinity.LT
	switch {
	case r.Key == "":
		return o, errors.New("an expression has no key; give one")
	case o.Op == "" || compares && !ofNodes:
		return o, fmt.Errorf("%s: %q is not an operator here; use In, NotIn, Exists or DoesNotExist, or for nodes Gt or Lt", r.Key, r.Operator)
	case compares && len(r.Values) != 1:
		return o, fmt.Errorf("%s: %s takes exactly one value", r.Key, r.Operator)
	case (o.Op == affinity.Exists || o.Op == affinity.NotExists) && len(r.Values) > 0:
		return o, fmt.Errorf("%s: %s takes no values; drop them, or use In or NotIn", r.Key, r.Operator)
	case (o.Op == affinity.In || o.Op == affinity.NoneOf) && len(r.Values) == 0:
		return o, fmt.Errorf("%s: %s has no values; list one, or use Exists or DoesNotExist", r.Key, r.Operator)
	}
	return o, nil
}

func appendRequirements(s affinity.Selector, list []requirement, ofNodes bool) (affinity.Selector, error) {
	for _, r := range list {
		o, err := r.operator(ofNodes)
		if err != nil {
			return nil, err
		}
		s = append(s, o)
	}
	return s, nil
}

func equalities(labels map[string]string) (s affinity.Selector) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		s = append(s, In(escapeKey(key), labels[key]))
	}
	return s
}

func (t nodeTerm) selector() (affinity.Selector, error) {
	if len(t.MatchExpressions)+len(t.MatchFields) == 0 {
		return affinity.Selector{noNode}, nil
	}
	fields, err := appendRequirements(nil, t.MatchFields, true)
	if err != nil {
		return nil, err
	}
	for i := range fields {
		if fields[i].Key != "metadata.name" {
			return nil, fmt.Errorf("matchFields takes only metadata.name; put %q under matchExpressions", fields[i].Key)
		}
		fields[i].Key = fleet.NodeID
	}
	return appendRequirements(fields, t.MatchExpressions, true)
}

// selector is empty if l matches everything. The pod's own values of the keys
// in same must match too, and those in different must not.
func (l *labelSelector) selector(own Labels, same, different []string) (affinity.Selector, error) {
	if l == nil {
		return affinity.Selector{NoPod}, nil
	}
	s, err := appendRequirements(equalities(l.MatchLabels), l.MatchExpressions, false)
	for i, key := range slices.Concat(same, different) {
		value, has := own.Get(escapeKey(key))
		o := In(escapeKey(key), value)
		if i >= len(same) {
			o.Op = affinity.NoneOf
		}
		if has {
			s = AppendNew(s, o) // the API server has done this already to a pod that it stored
		}
	}
	return s, err
}

// AppendNew appends o to s, unless s has it already.
func AppendNew(s affinity.Selector, o affinity.Operator) affinity.Selector {
	for _, old := range s {
		if old.Key == o.Key && old.Op == o.Op && slices.Equal(old.Values, o.Values) {
			return s
		}
	}
	return append(s, o)
}

// Labels are "key:value", in order. A large dump has too many pods to give each a map.
type Labels []string

func labelsOf(pairs map[string]string) Labels {
	list := make(Labels, 0, len(pairs))
	for key, value := range pairs {
		list = append(list, escapeKey(key)+":"+value)
	}
	slices.Sort(list)
	return list
}

// Get returns the value of a key.
func (l Labels) Get(key string) (value string, has bool) {
	for _, label := range l {
		if len(label) > len(key) && label[len(key)] == ':' && strings.HasPrefix(label, key) {
			return label[len(key)+1:], true
		}
	}
	return "", false
}

// Matches tests a selector on one object's labels, as Kubernetes does.
func Matches(s affinity.Selector, get func(key string) (string, bool)) bool {
	for _, o := range s {
		value, has := get(o.Key)
		if !Satisfies(o, value, has) {
			return false
		}
	}
	return true
}

// Satisfies tests one operator on a label, which the object may not have.
func Satisfies(o affinity.Operator, value string, has bool) bool {
	switch o.Op {
	case affinity.Exists:
		return has
	case affinity.NotExists:
		return !has
	case affinity.In:
		return has && slices.Contains(o.Values, value)
	case affinity.NoneOf:
		return !has || !slices.Contains(o.Values, value)
	}
	own, isWhole := ParseLabelInt(value)
	bound, isBound := ParseLabelInt(o.Values[0])
	return isWhole && isBound && (o.Op == affinity.GT && own > bound || o.Op == affinity.LT && own < bound)
}

// ParseLabelInt reads a label as Gt and Lt do: it has no sign, unit or fraction.
func ParseLabelInt(text string) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return n, err == nil
}
