// Package nodes has the commands that list and manage nodes: nodes, and node with its
// subcommands show, add, remove, cordon, uncordon and drain.
//
// A change is one call to the server. A drain is the server's work too: the command only
// watches it, so interrupting the command does not end the drain.
package nodes
