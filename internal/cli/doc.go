// Package cli is the berth command. This package builds the tree of commands, and
// makes every mistake in a command line fail in the same way. The commands are in
// a package for each group, with a file for each command:
//
//	jobs   run, ps, logs, wait, stop, scale, endpoints, rollback, rebalance
//	ask    explain, plan, replay, events, snapshot, ui
//	nodes  nodes, node
//	attr   attr, and YARN's two commands
//	admin  start, token, login, ca, backup, restore, resume
//	demo   demo
//
// A command parses its arguments, calls the Go client, and prints the answer. A group
// exports only its commands' constructors, and imports no other group. What several
// groups need is in these packages:
//
//	jobflags  the flags and files that describe a job
//	pick      the arguments that select existing jobs and nodes
//	change    --dry-run, and the result of a change
//	show      plans, explanations and names as text
//	cmdline   the types of flag values, and checks of arguments
//	session   one invocation: its streams, its server and its exit status
//	terminal  safe lines, tables, colours and progress
//
// Results go to standard output and everything else to standard error, so that a pipe
// gets only results. A command decides by states, causes and error classes, never by
// the wording of a reason or an error, which a server of another version may change.
//
// The whole tree is built on every start, so a constructor only declares flags. It
// must not read a file or contact a server.
package cli
