// Package translate restates Kubernetes' nodes and pods as Berth's nodes and jobs.
//
// The promise is exact filtering: a translated pod fits the nodes that pass
// kube-scheduler's filters, and no others. Scoring is only approximated.
// Whatever falls outside the promise is named in the job's caveats, and
// 'make differential' tests the rest against kube-scheduler's own code.
//
//	nodeSelector, node affinity   on rules
//	taints, bound volumes         not-on rules
//	host ports                    labels, and not-with rules on them
//	pod affinity, anti-affinity   limits; once the pod runs, mutual not-with rules
//	topology spread               a spread, and sometimes a limit
//	a node's limit on pods        a named resource, of which each pod takes one
//
// Some of Kubernetes' rules have no equal in Berth that holds for every
// cluster, so a translation is made for one [Fleet] and one [Census] of the pods
// already placed. Teaching the engine Kubernetes' semantics was rejected: every
// one of Berth's own jobs would have paid for them.
package translate
