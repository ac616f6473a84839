// Package plan answers plan and explain about a dump of a Kubernetes cluster.
//
// Each question builds a planner: a scheduler that has the dump's nodes, as the
// what-if leaves them, and an allocation for each running pod. The pods to place
// are queued in the order that Kubernetes would take them.
//
// # Pods are translated late
//
// What a pod's rules mean can depend on the pods that run. The first pod of a
// workload meets its own podAffinity anywhere, for example, and the second only
// beside the first. So a pod is translated into a Berth job just before its turn,
// and again whenever it is retried. That is why a dump is not turned into a
// snapshot for the cluster package, whose jobs are fixed when they are submitted.
//
// For the same reason the scheduler cannot tell what would help a pod that failed.
// The planner suspends it, and retries all such pods after each pass over the queue
// that placed something.
//
// # A pod has two forms
//
// While it waits, a pod is a job with all its rules. Once it has a node, that
// allocation is exchanged for one with only what later pods can see: its requests,
// labels, ports and anti-affinity. A pod that a plan has placed and one that ran in
// the dump are then alike.
package plan
