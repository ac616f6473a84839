// Package pick reads the arguments that select existing jobs and nodes: JOB, JOB/INDEX
// and @ID, and lists of nodes or --where.
//
// An empty argument is always refused. It usually comes from an unset shell variable,
// and taking it to mean "all" would silently widen a change.
package pick
