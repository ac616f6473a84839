// Package store keeps opaque records in etcd, embedded or external.
//
// A commit is one put of a whole [Batch] at the end of a log. A key for each
// record was rejected: a commit's cost in etcd would grow with its records, and a
// large change would not fit into one transaction. In the background the log is
// merged into the base, a row of sorted chunks. The state is the base with the
// log replayed over it. Replaying a batch twice changes nothing, so a merge may
// stop anywhere.
//
// Only the [Writer], won by [Store.Campaign], touches the log or the base. Each of
// its transactions is fenced: it holds only if the leader's key is as the Writer
// last wrote it. So a deposed leader can neither write, nor see half of its
// successor's merge. docs/project/state.md lists the keys and the guarantees.
package store
