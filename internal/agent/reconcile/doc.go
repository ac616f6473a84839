// Package reconcile compares what a server wants with what runs on a node, and
// says what to start, what to stop and what to report. It does no I/O of its
// own, so the simulation runs the same code as a real agent.
//
// An instance starts only if the node has no record of it and the server has
// never seen it run. Its record must therefore stay until the server has
// committed its end. The protocol has no acknowledgement for that: the server
// just stops listing the instance. Until then, each new stream is told the
// outcome again, which is safe because repeating a fact changes nothing.
package reconcile
