// Package kube is Berth's model of Kubernetes: nodes, pods and workloads, cut
// down to what bears on scheduling.
//
// Three packages stand on it. Package read cuts a file into objects and gives
// each to [Objects.Add]. Package translate restates the pods as Berth's jobs.
// Package plan answers questions with those jobs on Berth's scheduler.
//
// This package does what the API server and the controllers do before the
// scheduler sees a pod. It validates and defaults each spec, sums a pod's
// requests, makes the pods of a workload, and applies LimitRanges and
// RuntimeClasses. What Berth cannot judge as Kubernetes would is never dropped
// silently: it becomes a caveat on the pod, which the user is shown.
//
// Kubernetes' own Go types were rejected. They would add its modules to the
// binary, and keep every field of a dump that has 150,000 pods. The types in
// api.go declare only the fields that are used, and pods with equal specs share
// one [Spec], so nothing that a [Pod] points to may be changed.
package kube
