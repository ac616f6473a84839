// Package agent is a node's side of Berth. It dials a server, reports what the
// node has, and runs what it is assigned.
//
// The agent keeps one stream open to the leader (dial.go, session.go). Down it
// come lists of assignments; up it go the node's report, facts about instances,
// and output that a reader has asked for (relay.go). Package reconcile compares
// each list with the node's records. For each instance that should start, the
// agent picks the account, devices and variables (convert.go), and hands the
// task to a driver. Package facts gathers the report, and package probe finds out
// which instances are ready (readiness.go). A user's terminal or port
// gets a connection of its own, which the agent also dials (tunnel.go), and so
// does the fetching of a job's files (upload.go). A job's image comes from its registry (images.go).
//
// Three rules hold throughout:
//
//   - Each list is the whole of the node's assignments. Sending differences was
//     rejected, as a lost message or a restart of either side would need repair.
//   - Nothing is stopped unless a server of the agent's own cluster says so. An
//     instance that is missing from a list is left to run, as the server may
//     have been restored from an old backup.
//   - The agent holds nothing in memory that an instance needs, so it can be
//     killed or upgraded at any moment.
package agent
