// Package demo is the demo command. It starts a real server and agents inside its own
// process, runs the example jobs on them, and removes everything when it ends.
//
// Only the hardware, and the usage from before it started, are made up. The demo uses the same client as any other command, so
// what it shows is what a real cluster would do.
package demo
