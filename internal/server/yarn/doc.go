// Package yarn speaks YARN's interfaces for node attributes: its two command
// lines, its REST routes and its RPC.
//
// Each is a thin adapter that parses a request into one [fleet.Change], or
// prints nodes in YARN's form. The package keeps no state. The cluster resolves
// the nodes and checks the change, so it has the same meaning, and is as
// atomic, whichever interface it came through.
package yarn
