// Package clusterfile reads and writes cluster files: the nodes of a cluster,
// and optionally the work on them.
//
// People write one by hand to plan without a server, and 'berth snapshot'
// writes one of a live cluster. A plan on a snapshot must equal the live plan,
// so whatever is written reads back exactly, and the tests hold every field of
// fleet.Snapshot to that.
//
// [Read] also takes a table or a Kubernetes dump, through packages table and
// kube/read. Those give only nodes.
package clusterfile
