// Package probe finds out whether a node's instances are ready to serve.
//
// A [Check] asks an instance once: by an HTTP request, a TCP connection or a command. A
// [Prober] repeats each instance's check, and turns the answers into a [Verdict]:
//
//   - One success makes an instance ready. Until then it is asked often, so that a
//     rollover waits no longer than the instance takes to start.
//   - It is not ready once its checks have failed for a while. A single failure changes nothing.
//   - Before either has happened there is no verdict, and the server keeps the one that it has.
//     That is why a restart of the agent takes no instance out of the endpoints, although
//     the prober stores nothing.
//
// The prober only observes. What follows from a verdict, such as a restart or a rollback,
// is for the server to decide. Probing from the server was rejected, as the server need
// not be able to reach a node, and its work would grow with the fleet.
package probe
