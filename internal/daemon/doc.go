// Package daemon wires a store, a leader, a server and perhaps an agent into one
// running whole. It has no logic of the cluster's own.
//
// [Start] first checks all that it can without changing anything: the flags, the
// port and the agent's lock. It then starts the parts in the order in which they
// depend on each other, and they stop in reverse. If a part fails, the whole
// daemon stops, with one exception: the server goes on without a local agent
// that has joined and later fails, as other nodes depend on it.
//
// The local agent dials the server like any other. A shortcut within the process
// was rejected, so that one machine runs the same code as a thousand.
package daemon
