// Package agents is the server's side of the agents' protocol. It passes
// assignments down and facts up, notices silent nodes, and relays logs and tunnels.
//
// The [Hub] has one session for each attached agent. A session has a goroutine
// that listens (session.go) and one that commits what was heard and sends the
// node's assignments (sync.go), so a heartbeat never waits for a commit. An agent
// is sent only what has been committed. Any failure just ends the stream: the
// next one begins with the agent's whole report and the whole list.
//
// Heartbeats stay in the leader's memory (presence.go). Storing them was
// rejected, as an idle cluster would then write all the time. Only a node's
// change to UP or DOWN is committed, and a new leader gives each node a fresh
// grace period.
//
// An agent of an older protocol may attach, so that its instances are followed
// and can be stopped. Its node has a fault, and so gets no work.
package agents
