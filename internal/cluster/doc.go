// Package cluster is what is true: the nodes, the jobs, and the life of each instance.
//
// It is a pure state machine, with no I/O, clock or goroutine. Commands and the time
// go in, and changed records come out of [Cluster.Flush]. The same commands always
// give the same records, which is what lets the simulation replay a seed.
//
// Who goes next, and where, is for package sched to say. The cluster tells it which
// instances wait, and records its decisions. All that follows from them is here:
// starts and ends, restarts, rollouts, silent nodes, and history.
//
// # Layers
//
// Each of these types embeds the next, and cannot call the one above it.
//
//	Cluster    checks and records commands, and answers questions
//	worker     does what they set off, in slices: placing, moving, timers
//	lifecycle  follows one stop, end or failure to its next instance
//	ledger     keeps records and indexes in step
//	registry   finds nodes by name
//
// # Records and indexes
//
// [Records] is the durable state, and everything else is worked out from it. The ledger
// holds both, and every change goes through its edit, editJob or editNode. They keep the
// indexes true, note the record for the next Flush, and record their inverse in the
// undo journal. That is why a dry run can be the real command.
//
// # Commands and slices
//
// A command checks everything before it changes anything, so it is whole or absent.
// What it sets off is another matter: one freed node may let ten thousand jobs start.
// That work is done in slices of bounded effort, the first within the command and the
// rest in later calls of [Cluster.Advance], with other commands between. Nearly always
// the first slice is enough, and the command returns with everything placed.
package cluster
